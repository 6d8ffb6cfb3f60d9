//! Profiles: what Berth knows of each coding agent, as data.
//!
//! The built-in ones are the files in `shared/profiles/`. A user's files have the same form, which
//! `docs/agent-profiles.md` describes.

mod command;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::command::{Conversation, Placeholders};

/// The names and the text of the profiles that are built in.
pub const BUILT_IN: [(&str, &str); 4] = [
    ("claude", include_str!("../../profiles/claude.toml")),
    ("codex", include_str!("../../profiles/codex.toml")),
    ("gemini", include_str!("../../profiles/gemini.toml")),
    ("opencode", include_str!("../../profiles/opencode.toml")),
];

/// Stands where the cursor is, in the text that the rules of a screen are matched against.
pub const CURSOR: char = '‸';

/// How to start one kind of agent, continue its conversation and read its screen.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Profile {
    /// The name of its file, without `.toml`.
    #[serde(skip)]
    pub name: String,
    /// The user's file that adds or changes it.
    #[serde(skip)]
    pub file: Option<String>,
    /// What people call the agent.
    pub title: String,
    /// The names of its program. The first is the one to run.
    pub programs: Vec<String>,
    /// The version of the agent that the profile was run against.
    pub tested_with: Option<String>,
    pub launch: LaunchRules,
    pub options: OptionRules,
    pub screen: ScreenRules,
}

/// What is added to the user's command.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct LaunchRules {
    /// Arguments that go before the user's own.
    pub args: Vec<String>,
    /// Variables, each of which is set only if the user has not set it.
    pub env: BTreeMap<String, String>,
    /// Files to write under `{files}`, by their relative paths.
    pub files: BTreeMap<String, String>,
    /// Whether these give the agent a hook for the start of each turn.
    pub hooks: bool,
    /// Arguments that pass the first prompt. Without them it is delivered as any message is.
    pub prompt: Vec<String>,
    /// Arguments that begin a conversation with the id `{session}`, for an agent with no hooks.
    pub new_session: Vec<String>,
    /// Arguments that continue the conversation `{session}`.
    pub resume: Vec<String>,
}

/// Enough of the agent's command line to tell its settings from its task.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct OptionRules {
    /// Options that take one value.
    pub values: Vec<String>,
    /// Options that take every word up to the next option.
    pub lists: Vec<String>,
    /// Options that give the task. They are left out when the agent runs again.
    pub task: Vec<String>,
    /// Options that choose the conversation. They are left out as well.
    pub session: Vec<String>,
    /// Options and subcommands with which the program holds no conversation on this terminal.
    pub plain: Vec<String>,
}

/// How the agent's screen is read. Each optional text is a regular expression.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct ScreenRules {
    /// How its window titles begin, for an agent that its process's name does not give away.
    pub titles: Vec<String>,
    /// The input box, with the cursor in it.
    pub input: Option<String>,
    /// It counts only while the cursor is visible.
    pub input_shows_cursor: bool,
    /// The input box, with no draft in it.
    pub empty: Option<String>,
    pub working: Option<String>,
    pub working_title: Option<String>,
    /// A dialog whose choices cannot be read.
    pub asking: Option<String>,
    pub asking_title: Option<String>,
    /// A dialog that has been answered, and stays on the screen.
    pub answered: Option<String>,
    /// All that a resumed agent has printed, while its input box shows too early to be used.
    pub resuming: Option<String>,
    /// The first row of a dialog.
    pub dialog: Option<String>,
    /// The labels of choices that stand side by side, and are selected by their colour.
    pub buttons: Vec<String>,
    /// The first row of a message, an answer or an error in the conversation.
    pub entry: Option<String>,
    /// The mark that begins an entry which is an answer.
    pub answer: Option<String>,
    /// A row after an answer that is no part of it.
    pub after_answer: Option<String>,
    /// The mark that begins an entry which is an error.
    pub error: Option<String>,
    /// An entry that looks like an error, and is none.
    pub not_error: Option<String>,
}

/// The part of a profile that a terminal's worker needs, to know the agent wherever it was started.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Appearance {
    pub name: String,
    pub programs: Vec<String>,
    pub screen: ScreenRules,
}

impl Profile {
    /// Whether `program`, a name or a path, is this agent's.
    pub fn is_for(&self, program: &str) -> bool {
        let name = program.rsplit('/').next().unwrap_or(program);
        self.programs.iter().any(|known| known == name)
    }

    /// `None` for a profile that cannot find the input box. Its agent counts as any program does.
    pub fn appearance(&self) -> Option<Appearance> {
        self.screen.input.as_ref().map(|_| Appearance {
            name: self.name.clone(),
            programs: self.programs.clone(),
            screen: self.screen.clone(),
        })
    }
}

impl ScreenRules {
    /// Each pattern that is set, with its key.
    pub fn patterns(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let all = [
            ("input", &self.input),
            ("empty", &self.empty),
            ("working", &self.working),
            ("workingTitle", &self.working_title),
            ("asking", &self.asking),
            ("askingTitle", &self.asking_title),
            ("answered", &self.answered),
            ("resuming", &self.resuming),
            ("dialog", &self.dialog),
            ("entry", &self.entry),
            ("answer", &self.answer),
            ("afterAnswer", &self.after_answer),
            ("error", &self.error),
            ("notError", &self.not_error),
        ];
        all.into_iter().filter_map(|(key, pattern)| Some((key, pattern.as_deref()?)))
    }
}
