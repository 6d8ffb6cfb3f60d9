//! Follows the question on a screen from look to look: a state machine that is given the time.
//!
//! A question stands from the second look that finds it until the second that does not, since one
//! look may come in the middle of a redraw.

use std::time::{Duration, Instant};

use berth_shared::ids::QuestionId;
use berth_shared::status::{Question, Source, StatusState};

use super::reading::Reading;
use crate::terminal::sight::Dialog;

/// How far apart those two looks must be.
pub const CONFIRMATION: Duration = Duration::from_millis(150);

/// The question that stands, if any does.
#[derive(Debug, Default)]
pub struct Questions {
    /// With the digest of its dialog.
    standing: Option<(u64, Reading)>,
    /// The digest of what the screen has shown in its place, and since when.
    change: Option<(Option<u64>, Instant)>,
}

impl Questions {
    /// The status while a question stands.
    pub fn reading(&self) -> Option<&Reading> {
        self.standing.as_ref().map(|(_, reading)| reading)
    }

    /// Whether `dialog` is the question that stands, under the name `id`.
    pub fn is_asked(&self, id: &QuestionId, dialog: &Dialog) -> bool {
        self.standing.as_ref().is_some_and(|(digest, reading)| {
            *digest == dialog.digest() && reading.question.as_ref().is_some_and(|it| it.id == *id)
        })
    }

    /// Whether another look is needed to confirm a change.
    pub fn is_in_doubt(&self) -> bool {
        self.change.is_some()
    }

    /// Takes in what a look has found.
    pub fn handle_look(&mut self, dialog: Option<&Dialog>, now: Instant) {
        let shown = dialog.map(Dialog::digest);
        if shown == self.standing.as_ref().map(|(digest, _)| *digest) {
            self.change = None;
            return;
        }
        self.change.take_if(|(earlier, _)| *earlier != shown);
        if now < self.change.get_or_insert((shown, now)).1 + CONFIRMATION {
            return;
        }
        self.change = None;
        self.standing = dialog.map(|Dialog { text, choices, .. }| {
            let mut reading = Reading::new(StatusState::NeedsInput, Source::Screen, now);
            reading.set(StatusState::NeedsInput, Source::Screen, Some(text), now);
            let id = QuestionId::generate();
            reading.question = Some(Question { id, text: text.clone(), choices: choices.clone() });
            (shown.unwrap_or_default(), reading)
        });
    }

    /// Notes a key that may have answered the question. If the screen then shows the same words, they
    /// may be the next question, which an answer that is on its way must not reach.
    pub fn handle_key(&mut self) {
        let question = self.standing.as_mut().and_then(|(_, reading)| reading.question.as_mut());
        question.into_iter().for_each(|question| question.id = QuestionId::generate());
    }
}
