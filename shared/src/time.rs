//! Moments and durations as they appear in JSON.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use ts_rs::TS;

use crate::error::{Error, quote};

/// A moment on the wall clock, to the millisecond; RFC 3339 in JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, TS)]
pub struct Timestamp(#[ts(type = "string")] u64);

impl Timestamp {
    /// The moment this many milliseconds after the Unix epoch.
    pub const fn from_millis(millis: u64) -> Self {
        Self(millis)
    }

    /// The milliseconds since 1970.
    pub const fn millis(self) -> u64 {
        self.0
    }

    /// The present by the wall clock, which can jump backwards.
    pub fn now() -> Self {
        SystemTime::now().into()
    }

    /// How long after `earlier` this is; zero if it is not.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

impl std::ops::Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span.as_millis() as u64))
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64)
    }
}

impl std::fmt::Display for Timestamp {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(self.0)).fmt(f)
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        humantime::parse_rfc3339(&text).map(Self::from).map_err(de::Error::custom)
    }
}

/// A duration as people write it: `"500ms"`, `"30s"`, `"1h"`, or a bare number of seconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, TS)]
pub struct Span(#[ts(type = "string | number")] pub Duration);

impl Span {
    /// A century: far enough to mean "never", near enough that no clock arithmetic overflows.
    const LONGEST: Duration = Duration::from_secs(100 * 365 * 86_400);

    fn bounded(duration: Option<Duration>, written: &str) -> Result<Self, Error> {
        duration.filter(|duration| *duration <= Self::LONGEST).map(Self).ok_or_else(|| {
            let written = quote(written);
            Error::invalid(format!("{written} is not a duration: write 500ms, 30s, 1h or 7d"))
        })
    }
}

impl std::str::FromStr for Span {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let duration = match text.trim().parse::<f64>() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => sum_of_terms(text),
        };
        Self::bounded(duration, text)
    }
}

/// Reads `1h 30m` one term at a time, because `humantime` panics on a sum of exactly 2^64 seconds.
fn sum_of_terms(text: &str) -> Option<Duration> {
    let mut rest = text.trim();
    let mut sum = Duration::ZERO;
    loop {
        let unit = rest.find(char::is_alphabetic)?;
        let after = rest[unit..].trim_start_matches(char::is_alphabetic);
        let term = &rest[..rest.len() - after.len()];
        sum = sum.checked_add(humantime::parse_duration(term).ok()?)?;
        if after.is_empty() {
            return Some(sum);
        }
        rest = after;
    }
}

impl std::fmt::Display for Span {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

impl schemars::JsonSchema for Span {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Span".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string", "examples": ["500ms", "30s", "5m"] })
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(
            untagged,
            expecting = "expected a duration such as \"30s\", or a number of seconds"
        )]
        enum Written {
            Text(String),
            Seconds(f64),
        }
        match Written::deserialize(deserializer)? {
            Written::Text(text) => text.parse(),
            Written::Seconds(seconds) => seconds.to_string().parse(),
        }
        .map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_as_people_write_them() {
        let read = |json| serde_json::from_str::<Span>(json).map(|span| span.0.as_millis()).ok();
        assert_eq!(read("\"500ms\""), Some(500));
        assert_eq!(read("\"1h 30m\""), Some(5_400_000));
        assert_eq!(read("\"2\""), Some(2000));
        assert_eq!(read("1.5"), Some(1500));
        for bad in ["-1", "\"soon\"", "\"inf\"", "1e30", "\"9999years\"", "true", "\"\""] {
            assert_eq!(read(bad), None, "{bad}");
        }
    }

    #[test]
    fn terms_are_added_and_no_sum_overflows() {
        let read = |text: &str| text.parse::<Span>().map(|span| span.0.as_micros()).ok();
        assert_eq!(read(" 1m30s 2.5 ms 7µs "), Some(90_002_507));
        for bad in [
            "1h 30",
            "1h m",
            "18446744073709551615s 1000ms",
            "18446744073709551615.5s500ms",
            "1000ms 18446744073709551615s",
        ] {
            assert_eq!(read(bad), None, "{bad}");
        }
    }
}
