//! Times as Kubernetes writes them: RFC 3339 in UTC, to the second.

use jiff::Timestamp;
use lazaret_sdk::clock;

pub fn now() -> String {
    format(clock::unix_millis()).unwrap_or_default()
}

/// Milliseconds since the Unix epoch.
pub fn parse(text: &str) -> Option<i64> {
    text.parse().ok().map(Timestamp::as_millisecond)
}

pub(crate) fn format(millis: i64) -> Option<String> {
    Timestamp::from_second(millis.div_euclid(1000)).ok().map(|time| time.to_string())
}
