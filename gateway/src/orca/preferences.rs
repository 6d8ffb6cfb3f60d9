//! What Orca's clients keep on their server and share through it, as JSON in the server's notes.

use berth_shared::ids::NoteName;
use berth_shared::methods::{ServerAnnotate, ServerNotes};
use berth_shared::{Code, Error};
use serde_json::{Map, Value};
use tokio::sync::Mutex;

use super::Result;
use super::native::NativeClient;

/// One document, which a client gets whole in one reply.
const DOCUMENT_BYTES: usize = 1 << 20;

/// The documents. Each is a JSON object.
#[derive(Clone, Copy)]
pub(super) enum Document {
    Settings,
    /// Such as the order and the filters of the sidebar.
    Interface,
    /// Comments on diffs, by the id of their worktree.
    Reviews,
}

impl Document {
    fn name(self) -> NoteName {
        let name = match self {
            Self::Settings => "orca-settings",
            Self::Interface => "orca-interface",
            Self::Reviews => "orca-reviews",
        };
        name.parse().expect("it is a valid id")
    }

    /// Empty for a limited token, since settings may hold secrets.
    pub async fn read(self, native: &NativeClient) -> Result<Map<String, Value>> {
        let name = self.name();
        match native.call(ServerNotes { prefix: Some(name.to_string()) }).await {
            Err(error) if error.code == Code::Forbidden => Ok(Map::new()),
            listed => {
                let text = listed?.notes.remove(&name);
                Ok(text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default())
            }
        }
    }

    /// Changes it, and returns it as it is then.
    pub async fn edit(
        self,
        native: &NativeClient,
        change: impl FnOnce(&mut Map<String, Value>),
    ) -> Result<Map<String, Value>> {
        let _turn = native.adapter.preferences.turn.lock().await;
        let mut document = self.read(native).await?;
        change(&mut document);
        let text = berth_shared::rpc::to_json(&document);
        if text.len() > DOCUMENT_BYTES {
            let message = format!("{} would take more than {DOCUMENT_BYTES} bytes", self.name());
            return Err(Error::new(Code::LimitReached, message).into());
        }
        native.call(ServerAnnotate { notes: [(self.name(), Some(text))].into() }).await?;
        Ok(document)
    }
}

/// Lets one change at a time read a document and write it back.
#[derive(Default)]
pub(super) struct Preferences {
    turn: Mutex<()>,
}
