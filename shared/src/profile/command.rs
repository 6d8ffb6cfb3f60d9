//! Builds the command line that starts an agent, or starts it again without its task.

use super::{OptionRules, Profile};

/// Which conversation a run of an agent holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Conversation<'a> {
    /// The first run, with the command as the user wrote it.
    First,
    /// A later run, when there is nothing to continue.
    Fresh,
    Continued(&'a str),
}

/// The values of `{berth}` and `{files}`.
pub struct Placeholders<'a> {
    pub berth: &'a str,
    pub files: &'a str,
}

impl Placeholders<'_> {
    /// Puts the values in the place of their names.
    pub fn fill(&self, template: &str) -> String {
        template.replace("{berth}", self.berth).replace("{files}", self.files)
    }
}

/// An option with its values, or a word that belongs to no option.
struct Argument<'a> {
    option: Option<&'a str>,
    words: &'a [String],
}

impl Argument<'_> {
    fn is_any_of(&self, options: &[String]) -> bool {
        options.iter().any(|option| Some(option.as_str()) == self.option)
    }
}

impl OptionRules {
    /// An option that is not listed is taken to have no value. If it has one, the next run fails
    /// with the agent's own complaint; the opposite guess could hand it its task again.
    fn split<'a>(&self, mut words: &'a [String]) -> Vec<Argument<'a>> {
        let is_option = |word: &str| {
            word.starts_with('-') && !word.split('=').next().unwrap_or(word).contains(' ')
        };
        let mut arguments = Vec::new();
        while let Some((first, rest)) = words.split_first() {
            let option = first.split('=').next().filter(|_| first != "--" && is_option(first));
            let values = rest.iter().take_while(|word| !is_option(word)).count();
            let length = match option {
                None if first == "--" => words.len(),
                _ if self.lists.contains(first) => 1 + values,
                _ if self.values.contains(first) => 1 + values.min(1),
                _ => 1,
            };
            arguments.push(Argument { option, words: &words[..length] });
            words = &words[length..];
        }
        arguments
    }
}

impl Profile {
    /// Whether the agent holds a conversation on its terminal when it is run as `command`.
    pub fn is_interactive(&self, command: &[String]) -> bool {
        let plain = &self.options.plain;
        let arguments = self.options.split(command.get(1..).unwrap_or_default());
        let subcommand = arguments.iter().find(|argument| argument.option.is_none());
        !arguments.iter().any(|argument| argument.is_any_of(plain))
            && !subcommand.is_some_and(|word| plain.contains(&word.words[0]))
    }

    /// The command to run in place of the user's, and the id of its conversation if that is known
    /// beforehand. `new_id` is used only by a profile that names its conversations itself.
    pub fn command(
        &self,
        command: &[String],
        conversation: Conversation<'_>,
        new_id: &str,
        placeholders: &Placeholders<'_>,
    ) -> (Vec<String>, Option<String>) {
        let Some((program, words)) = command.split_first() else { return (Vec::new(), None) };
        let OptionRules { task, session, .. } = &self.options;
        let mut own = self.options.split(words);
        if conversation != Conversation::First {
            own.retain(|it| it.option.is_some() && !it.is_any_of(task) && !it.is_any_of(session));
        }
        let chooses_session = own.iter().any(|argument| argument.is_any_of(session));
        let (template, id) = match conversation {
            Conversation::Continued(id) => (self.launch.resume.as_slice(), id),
            _ if chooses_session => (&[][..], new_id),
            _ => (self.launch.new_session.as_slice(), new_id),
        };
        // Some programs refuse a switch that is given twice.
        let is_repeat = |added: &Argument<'_>| own.iter().any(|it| it.words == added.words);
        let added = self.options.split(&self.launch.args);
        let added = added.iter().filter(|added| !is_repeat(added)).flat_map(|added| added.words);

        let mut full = vec![program.clone()];
        full.extend(added.map(|word| placeholders.fill(word)));
        full.extend(template.iter().map(|word| word.replace("{session}", id)));
        full.extend(own.iter().flat_map(|argument| argument.words).cloned());
        (full, (!template.is_empty()).then(|| id.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::profile::BUILT_IN;

    /// A built-in profile, without the long arguments for hooks.
    fn profile(name: &str) -> Profile {
        let (_, text) = BUILT_IN.iter().find(|(known, _)| *known == name).unwrap();
        let mut profile: Profile = toml::from_str(text).unwrap();
        profile.launch.args.retain(|word| word == "--no-daemon");
        profile
    }

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(|word| word.replace('_', " ")).collect()
    }

    fn run(command: &[String], conversation: Conversation<'_>) -> Vec<String> {
        let placeholders = Placeholders { berth: "", files: "" };
        profile(&command[0]).command(command, conversation, "NEW", &placeholders).0
    }

    #[test]
    fn a_later_run_keeps_the_settings_and_drops_the_task() {
        for (first, later) in [
            ("claude Fix_it", "claude --resume ID"),
            ("claude --model opus Fix_it", "claude --resume ID --model opus"),
            ("claude --verbose fix", "claude --resume ID --verbose"),
            ("claude -_fix_this", "claude --resume ID"),
            ("claude --model=opus fix -c", "claude --resume ID --model=opus"),
            ("claude --add-dir a b -- -fix", "claude --resume ID --add-dir a b"),
            ("claude --resume old --fork-session", "claude --resume ID"),
            ("codex -m big fix", "codex --no-daemon resume ID -m big"),
            ("codex --no-daemon resume --last", "codex resume ID --no-daemon"),
            ("gemini -i fix -y", "gemini --resume ID -y"),
            ("opencode --prompt=fix -m a/b", "opencode --session ID -m a/b"),
        ] {
            assert_eq!(run(&words(first), Conversation::Continued("ID")), words(later), "{first}");
        }
        assert_eq!(
            run(&words("gemini fix"), Conversation::Fresh),
            words("gemini --session-id NEW")
        );
    }

    #[test]
    fn a_first_run_keeps_every_word_and_a_session_that_the_user_chose() {
        for (given, full) in [
            ("gemini -i fix", "gemini --session-id NEW -i fix"),
            ("gemini --resume latest", "gemini --resume latest"),
            ("codex fix", "codex --no-daemon fix"),
        ] {
            assert_eq!(run(&words(given), Conversation::First), words(full), "{given}");
        }
    }

    #[test]
    fn a_command_that_holds_no_conversation_is_known() {
        for (command, is_interactive) in [
            ("claude -p fix", false),
            ("claude mcp list", false),
            ("claude --model mcp", true),
            ("codex -m big exec fix", false),
            ("codex resume --last", true),
            ("gemini --prompt=fix", false),
            ("opencode --prompt fix", true),
        ] {
            let command = words(command);
            assert_eq!(
                profile(&command[0]).is_interactive(&command),
                is_interactive,
                "{command:?}"
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(16),
            failure_persistence: None,
            cases: 64,
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_mix_of_options_carries_the_task_into_a_later_run(
            before in prop::collection::vec(
                prop::sample::select(&["--verbose", "--new-switch", "--model opus", "--effort=low", "-c"][..]),
                0..5,
            ),
        ) {
            let command = words(&[&["claude"], &before[..], &["TASK"]].concat().join(" "));
            prop_assert!(run(&command, Conversation::First).ends_with(&command[1..]));
            for later in [Conversation::Fresh, Conversation::Continued("ID")] {
                prop_assert!(!run(&command, later).contains(&"TASK".to_owned()));
            }
        }
    }
}
