//! Reads the parameters of a request. Unknown names are ignored, since clients send private ones.

use berth_shared::ids::TerminalId;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Result;
use super::wire::envelope::{Failure, Request};

/// A request's parameters as JSON, read by name.
pub(super) struct Params(pub Value);

impl Params {
    /// Parses a request's parameters. Absent ones read as `null`.
    pub fn of(request: &Request) -> Result<Self> {
        let text = request.params.as_ref().map_or("null", |params| params.get());
        let mut params: Value =
            serde_json::from_str(text).map_err(|cause| Failure::invalid(cause.to_string()))?;
        if let (Some(fields), Some(key)) = (params.as_object_mut(), &request.retry_key) {
            fields.insert("clientMutationId".to_owned(), key.as_str().into());
        }
        Ok(Self(params))
    }

    /// Null and the empty string count as absent.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        match &self.0[name] {
            value if value.is_null() || value == "" => Ok(None),
            value => T::deserialize(value)
                .map(Some)
                .map_err(|_| Failure::invalid(format!("{name} has the wrong type or value"))),
        }
    }

    /// A string that the request must have.
    pub fn text(&self, name: &str) -> Result<String> {
        self.get(name)?.ok_or_else(|| Failure::invalid(format!("{name} is missing")))
    }

    /// A boolean that is false if absent.
    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.get(name)? == Some(true))
    }

    /// A terminal's handle is its id.
    pub fn terminal(&self) -> Result<TerminalId> {
        self.text("terminal")?
            .parse()
            .map_err(|error| Failure::named("terminal_handle_stale", error))
    }

    /// The `limit` parameter, which must be 1 or more; `usual` if absent.
    pub fn limit(&self, usual: usize) -> Result<usize> {
        match self.get("limit") {
            Ok(None) => Ok(usual),
            Ok(Some(limit @ 1..)) => Ok(limit),
            _ => Err(Failure::named("invalid_limit", "a limit is a whole number from 1")),
        }
    }

    /// The key that makes a create safe to repeat.
    pub fn key(&self) -> Result<Option<String>> {
        Ok(self.get::<String>("clientMutationId")?.map(|id| format!("orca {id}")))
    }
}
