//! How the settings about agents and the webhook are read.

use std::time::Duration;

use berth_shared::error::quote;
use berth_shared::status::StatusState;

use super::value::{Read, Value};
use berth_shared::address::Address;

/// An event is given up after an hour, so it has to be due well before.
pub const WEBHOOK_DELAYS: std::ops::RangeInclusive<Duration> =
    Duration::ZERO..=Duration::from_secs(1800);

/// Zero is refused, since it could be meant as "never" and would release every agent that pauses.
pub fn release_after(value: &Value) -> Read<Option<Duration>> {
    match value.text() {
        Ok("" | "never") => Ok(None),
        _ => value.duration(Duration::from_secs(1)..=Duration::MAX).map(Some),
    }
}

/// The URL is often the secret, so an error does not repeat it.
pub fn webhook_url(text: &str) -> Read<Option<String>> {
    if text.is_empty() {
        return Ok(None);
    }
    let address = Address::parse(text.split('?').next().unwrap_or_default()).ok();
    let is_http = address.is_some_and(|address| matches!(&*address.scheme, "http" | "https"));
    match is_http && !text.contains('#') && text.parse::<http::Uri>().is_ok() {
        true => Ok(Some(text.to_owned())),
        false => Err("write a URL such as https://ntfy.sh/TOPIC, with no password or #".to_owned()),
    }
}

/// Checks a bearer token. An empty one is none.
pub fn webhook_token(text: &str) -> Read<Option<String>> {
    match text.bytes().all(|byte| byte.is_ascii_graphic()) {
        true => Ok(Some(text.to_owned()).filter(|token| !token.is_empty())),
        false => Err("a token is printable ASCII with no blanks".to_owned()),
    }
}

/// The statuses to post, of `needs_input`, `idle` and `ended`.
pub fn webhook_events(value: &Value) -> Read<Vec<StatusState>> {
    let event = |name: &str| match name.parse() {
        Ok(state @ (StatusState::NeedsInput | StatusState::Idle | StatusState::Ended)) => Ok(state),
        _ => Err(format!("{} is not one of needs_input, idle and ended", quote(name))),
    };
    value.list()?.into_iter().map(event).collect()
}
