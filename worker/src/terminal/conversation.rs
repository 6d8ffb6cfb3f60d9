//! Which conversation a terminal's agent holds, and what it last answered.
//!
//! Every process in a terminal can report to it, an agent that the first one has started included.
//! So a report that names a session counts only if that is the terminal's.

use berth_shared::ipc::terminal::{Hook, HookEvent};
use berth_shared::limits::{ANSWER_BYTES, LABEL_BYTES};
use berth_shared::methods::Answer;
use berth_shared::time::Timestamp;

/// The state machine of one terminal's conversation. It does no I/O.
#[derive(Debug, Default)]
pub struct Conversation {
    /// The session whose reports count.
    speaker: Option<String>,
    /// The launch or one of Berth's own hooks has named the speaker, so no other can take over.
    is_certain: bool,
    /// One of Berth's own hooks has run.
    has_hooks: bool,
    /// The speaker is in the middle of a turn, in this foreground group.
    busy_in: Option<i32>,
    /// The speaker's session holds something, so the agent can continue it.
    is_resumable: bool,
    answer: Option<Answer>,
    /// A hook has told how the latest turn ended.
    is_turn_reported: bool,
    /// Reports that were about other sessions.
    pub ignored: u32,
}

/// A session's id becomes an argument, so it must not pass for an option.
fn is_usable(session: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.:".contains(&byte);
    (1..=LABEL_BYTES).contains(&session.len())
        && !session.starts_with('-')
        && session.bytes().all(is_plain)
}

impl Conversation {
    /// `continued` is the session that the command resumes, and `new` the one that it begins.
    pub fn new(continued: Option<String>, new: Option<String>, answer: Option<Answer>) -> Self {
        let is_resumable = continued.is_some();
        let speaker = continued.or(new);
        Self { is_certain: speaker.is_some(), speaker, is_resumable, answer, ..Self::default() }
    }

    /// The session to continue after the terminal has ended.
    pub fn resumable(&self) -> Option<&str> {
        self.speaker.as_deref().filter(|it| self.is_certain && self.is_resumable && is_usable(it))
    }

    pub fn answer(&self) -> Option<&Answer> {
        self.answer.as_ref()
    }

    pub fn forget_answer(&mut self) {
        self.answer = None;
    }

    /// Takes in an event, and says whether it counts. `group` is the one in the foreground.
    pub fn handle_hook(&mut self, hook: &Hook, group: Option<i32>) -> bool {
        let is_other = hook.session.is_some() && hook.session != self.speaker;
        let is_taken = self.is_certain || (self.busy_in.is_some() && self.busy_in == group);
        if is_other && is_taken && !hook.is_own {
            self.ignored = self.ignored.saturating_add(1);
            return false;
        }
        if is_other {
            (self.speaker, self.is_resumable) = (hook.session.clone(), false);
        }
        self.has_hooks |= hook.is_own;
        self.is_certain |= hook.is_own && hook.session.is_some();
        self.is_resumable |= hook.is_own && hook.event != HookEvent::Began;
        match hook.event {
            HookEvent::Began | HookEvent::Resumed => {}
            HookEvent::Working | HookEvent::NeedsInput => {
                (self.busy_in, self.is_turn_reported) = (group, false);
            }
            HookEvent::Failed => self.busy_in = None,
            HookEvent::Idle => {
                self.busy_in = None;
                if let Some(text) = hook.text.as_ref().filter(|text| !text.is_empty()) {
                    self.set_answer(text.clone(), false);
                    self.is_turn_reported = true;
                }
            }
        }
        true
    }

    /// Notes that the terminal has come to rest, which it also does after an interrupt, of which
    /// no hook tells.
    pub fn handle_rest(&mut self) {
        self.busy_in = None;
    }

    /// Notes that the screen shows the agent at work. So the session that the launch named has begun.
    pub fn handle_work(&mut self) {
        self.is_resumable |= !self.has_hooks;
    }

    /// Notes that the screen shows the end of a turn. An agent with hooks gives its answer itself,
    /// and that of any other is taken from `on_screen`.
    pub fn handle_turn_end(&mut self, on_screen: impl FnOnce() -> Option<(String, bool)>) {
        if !self.has_hooks
            && !std::mem::take(&mut self.is_turn_reported)
            && let Some((text, is_partial)) = on_screen()
        {
            self.set_answer(text, is_partial);
        }
    }

    fn set_answer(&mut self, mut text: String, is_partial: bool) {
        let partial = is_partial || text.len() > ANSWER_BYTES;
        text.truncate(text.floor_char_boundary(ANSWER_BYTES));
        self.answer = Some(Answer { text, answered_at: Timestamp::now(), partial });
    }
}

#[cfg(test)]
mod tests {
    use HookEvent::*;

    use super::*;

    fn hook(event: HookEvent, session: &str, is_own: bool) -> Hook {
        Hook {
            event,
            session: Some(session.into()),
            text: Some(format!("of {session}")),
            ttl: None,
            is_own,
        }
    }

    #[test]
    fn a_session_is_resumable_only_once_it_holds_something() {
        let mut conversation = Conversation::default();
        for (event, session, resumable) in [
            (Began, "a", None),
            (Working, "a", Some("a")),
            (Began, "a", Some("a")),
            (Began, "cleared", None),
            (Resumed, "b", Some("b")),
            (Working, "--option", None),
        ] {
            conversation.handle_hook(&hook(event, session, true), Some(1));
            assert_eq!(conversation.resumable(), resumable, "{event:?} {session}");
        }
        let mut named = Conversation::new(None, Some("a".into()), None);
        assert_eq!(named.resumable(), None);
        named.handle_work();
        assert_eq!(named.resumable(), Some("a"));
    }

    #[test]
    fn an_agent_that_another_has_started_does_not_speak_for_it() {
        for is_own in [false, true] {
            let mut conversation = Conversation::default();
            assert!(conversation.handle_hook(&hook(Working, "outer", is_own), Some(1)));
            assert!(!conversation.handle_hook(&hook(Idle, "inner", false), Some(1)));
            assert!(conversation.handle_hook(&hook(Idle, "outer", is_own), Some(1)));
            assert_eq!(conversation.answer().unwrap().text, "of outer");
            // The user's own hooks cannot tell the next conversation from a stranger's.
            assert_eq!(conversation.handle_hook(&hook(Working, "next", false), Some(1)), !is_own);
            assert_eq!(conversation.handle_hook(&hook(Idle, "job", false), Some(2)), !is_own);
            assert_eq!(conversation.resumable(), is_own.then_some("outer"));
        }
    }
}
