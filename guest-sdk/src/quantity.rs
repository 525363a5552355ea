//! Kubernetes quantities.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Context, Error, Json, Result};

const NANOS: i128 = 1_000_000_000;
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/// From 10^-9 up, in steps of a thousand.
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

/// An exact amount, such as `80Gi` or `1500m`. As in Kubernetes, what is finer than `1n` rounds
/// away from zero. It displays in its shortest exact form, so equal amounts read the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity {
    nanos: i128,
}

impl Quantity {
    /// The amount, rounded away from zero and held within an `i64`.
    pub fn value(self) -> i64 {
        self.in_units_of(NANOS)
    }

    /// As [`value`](Self::value), in thousandths.
    pub fn milli_value(self) -> i64 {
        self.in_units_of(NANOS / 1000)
    }

    fn in_units_of(self, nanos: i128) -> i64 {
        let units = self.nanos / nanos + (self.nanos % nanos).signum();
        units.clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }

    /// The sum, unless it overflows.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        Some(Self { nanos: self.nanos.checked_add(other.nanos)? })
    }

    /// The difference, unless it overflows.
    pub fn checked_sub(self, other: Self) -> Option<Self> {
        Some(Self { nanos: self.nanos.checked_sub(other.nanos)? })
    }
}

impl From<i64> for Quantity {
    fn from(value: i64) -> Self {
        Self { nanos: i128::from(value) * NANOS }
    }
}

impl FromStr for Quantity {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let nanos = nanos(text).with_context(|| format!("\"{text}\" is no quantity, such as 80Gi or 1500m"))?;
        Ok(Self { nanos })
    }
}

fn nanos(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let suffix = unsigned.trim_start_matches(|character: char| character.is_ascii_digit() || character == '.');
    let number = unsigned.strip_suffix(suffix)?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let mut digits: u128 = [whole, fraction].concat().parse().ok()?;

    let mut exponent = 9 - i64::try_from(fraction.len()).ok()?;
    if let Some(index) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        digits = digits.checked_mul(1024 << (10 * index))?;
    } else if let Some(index) = DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
        exponent += 3 * index as i64 - 9;
    } else {
        exponent += i64::from(suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?);
    }

    let scale = u32::try_from(exponent.unsigned_abs()).ok().and_then(|power| 10u128.checked_pow(power));
    let magnitude =
        if exponent < 0 { digits.div_ceil(scale.unwrap_or(u128::MAX)) } else { digits.checked_mul(scale?)? };
    Some(i128::try_from(magnitude).ok()? * if text.starts_with('-') { -1 } else { 1 })
}

impl Display for Quantity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.nanos == 0 {
            return formatter.write_str("0");
        }
        let decimal = DECIMAL_SUFFIXES.iter().zip(0..).map(|(suffix, index)| (1000i128.pow(index), suffix));
        let binary = BINARY_SUFFIXES.iter().zip(1..).map(|(suffix, index)| (NANOS << (10 * index), suffix));
        let exact = decimal.chain(binary).filter(|(unit, _)| self.nanos % unit == 0);
        let (unit, suffix) = exact.max_by_key(|(unit, _)| *unit).unwrap_or((1, &"n"));
        write!(formatter, "{}{suffix}", self.nanos / unit)
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Json::deserialize(deserializer)? {
            Json::String(text) => text.parse(),
            other => other.to_string().parse(),
        }
        .map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quantity(text: &str) -> Quantity {
        text.parse().unwrap()
    }

    #[test]
    fn equal_amounts_are_equal_however_they_are_written() {
        for (given, shortest) in [
            ("4000m", "4"),
            ("1.5Gi", "1536Mi"),
            ("81920Mi", "80Gi"),
            ("12e6", "12M"),
            ("1E", "1E"),
            ("1E3", "1k"),
            ("+.5", "500m"),
            ("-5.", "-5"),
            ("1e-999", "1n"),
            ("-0Gi", "0"),
        ] {
            assert_eq!(quantity(given).to_string(), shortest);
            assert_eq!(quantity(given), quantity(shortest));
        }
        assert!(quantity("80G") < quantity("81559Mi") && quantity("81559Mi") < quantity("80Gi"));
        assert_eq!(serde_json::from_str::<[Quantity; 2]>(r#"[1.5, "1500m"]"#).unwrap(), [quantity("1.5"); 2]);
    }

    #[test]
    fn values_round_away_from_zero_and_saturate() {
        assert_eq!([quantity("1001m").value(), quantity("-1001m").value(), quantity("1u").milli_value()], [2, -2, 1]);
        assert_eq!(quantity("100E").value(), i64::MAX);
    }

    #[test]
    fn malformed_and_overflowing_text_is_refused() {
        for text in ["", ".", "Gi", "1GB", "1K", "1 Gi", "1.2.3", "--1", "1e", "1e999", "1e-2147483649", "１"] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }
}
