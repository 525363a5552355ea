//! Durations as Kubernetes users write them.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::time;

use serde::{Deserialize, Deserializer, de};

use crate::{Context, Error, Result};

const MILLIS_IN: [(&str, u64); 5] = [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];

/// A length of time in config, such as `90s`, `1h30m` or `7d`. Numbers are whole, and need a unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duration {
    millis: u64,
}

impl Duration {
    /// A duration for a default value.
    pub const fn from_secs(seconds: u64) -> Self {
        Self { millis: seconds.saturating_mul(1000) }
    }

    /// The length in milliseconds.
    pub const fn as_millis(self) -> u64 {
        self.millis
    }
}

impl From<Duration> for time::Duration {
    fn from(duration: Duration) -> Self {
        Self::from_millis(duration.millis)
    }
}

impl FromStr for Duration {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let millis = millis(text).with_context(|| format!("\"{text}\" is no duration, such as 90s or 1h30m"))?;
        Ok(Self { millis })
    }
}

fn millis(mut text: &str) -> Option<u64> {
    let mut total = 0u64;
    loop {
        let (number, rest) = text.split_at(text.find(|character: char| !character.is_ascii_digit())?);
        let (unit, rest) = rest.split_at(rest.find(|character: char| character.is_ascii_digit()).unwrap_or(rest.len()));
        let (_, millis) = MILLIS_IN.iter().find(|(name, _)| *name == unit)?;
        total = total.checked_add(number.parse::<u64>().ok()?.checked_mul(*millis)?)?;
        if rest.is_empty() {
            return Some(total);
        }
        text = rest;
    }
}

impl Display for Duration {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.millis == 0 {
            return formatter.write_str("0s");
        }
        let mut rest = self.millis;
        for (unit, millis) in MILLIS_IN {
            if rest >= millis {
                write!(formatter, "{}{unit}", rest / millis)?;
                rest %= millis;
            }
        }
        Ok(())
    }
}

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Text;

        impl de::Visitor<'_> for Text {
            type Value = Duration;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("a duration with its unit, such as 90s")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Duration, E> {
                text.parse().map_err(E::custom)
            }
        }

        deserializer.deserialize_str(Text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_need_whole_numbers_and_units() {
        for (given, shown) in [("90s", "1m30s"), ("1h30m", "1h30m"), ("48h", "2d"), ("1500ms", "1s500ms"), ("0s", "0s")]
        {
            assert_eq!(given.parse::<Duration>().unwrap().to_string(), shown);
        }
        for text in ["", "60", "m", "1h30", "-1s", "1.5h", "1 h", "1w", "999999999999999d"] {
            assert!(text.parse::<Duration>().is_err(), "{text}");
        }
    }
}
