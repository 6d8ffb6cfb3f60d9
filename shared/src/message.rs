//! A message to an agent, and what has become of it.

use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::ids::MessageId;
use crate::limits::MESSAGE_PREVIEW_BYTES;
use crate::time::Timestamp;

/// A text that waits in a terminal's worker until its program can take it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
#[ts(rename = "AgentMessage")]
pub struct Message {
    pub id: MessageId,
    pub state: MessageState,
    /// How the text begins, on one line.
    pub preview: String,
    pub created_at: Timestamp,
    /// Why it has failed, or why it is still queued.
    pub reason: Option<String>,
}

/// A message is queued until it is delivered or has failed, and both of those are final.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum MessageState {
    Queued,
    Delivered,
    Failed,
}

impl Message {
    /// A message that has just been handed in.
    pub fn queued(id: MessageId, text: &str, now: Timestamp) -> Self {
        let preview = crate::text::one_line(text, MESSAGE_PREVIEW_BYTES);
        Self { id, state: MessageState::Queued, preview, created_at: now, reason: None }
    }

    pub fn is_queued(&self) -> bool {
        self.state == MessageState::Queued
    }

    /// Gives up on it, unless its fate is already known.
    pub fn fail(&mut self, reason: &str) {
        if self.is_queued() {
            self.state = MessageState::Failed;
            self.reason = Some(reason.to_owned());
        }
    }
}
