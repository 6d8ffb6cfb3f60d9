//! Screens recorded from the real agents, and the prompts and menus of other programs.

use std::path::Path;

use berth_screen::{HistoryLimit, Screen, Size};
use berth_shared::profile::{BUILT_IN, Profile};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn screen(cols: u16, rows: u16, output: &[u8]) -> Screen {
    let mut screen = Screen::new(Size { cols, rows }, HistoryLimit::default());
    screen.feed(output, &mut Vec::new(), &mut Vec::new());
    screen
}

fn rules(agent: &str) -> Rules {
    let (_, text) = BUILT_IN.iter().find(|(name, _)| *name == agent).unwrap();
    Rules::new(&toml::from_str::<Profile>(text).unwrap().screen)
}

/// How the choices of each recorded dialog begin, and words of its text.
fn dialog_of(agent: &str, scene: &str) -> (&'static str, &'static [&'static str]) {
    match (agent, scene) {
        ("claude", "first-run-1") => ("Trust this", &["No, exit", "Yes, I trust this"]),
        ("claude", "first-run-2") => {
            ("Make auto mode", &["Yes, set auto mode as my default permission mode", "No"])
        }
        ("claude", _) => ("Do you want to proceed?", &["Yes", "Yes, and", "Yes, and", "No"]),
        ("codex", "first-run-1") => ("Trust this folder?", &["Trust and continue", ""]),
        ("codex", _) => ("Would you like to run", &["Yes, proceed", "Yes, and", "No, and tell"]),
        ("gemini", "first-run-1") => {
            ("Do you trust the files", &["Trust folder", "Trust parent", "Don't trust"])
        }
        ("gemini", _) => ("Allow execution of", &["Allow once", "Allow for this session", "No"]),
        _ => ("Permission required", &["Allow once", "Allow always", "Reject"]),
    }
}

/// Each file is named `AGENT.SCENE.COLSxROWS.raw`. `docs/testing.md` says how to record them.
#[test]
fn every_recorded_screen_is_read_as_what_it_shows() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../agent-tests/screens");
    let (mut count, mut wrong) = (0, Vec::new());
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_name().unwrap().to_str().unwrap();
        let [agent, scene, size, "raw"] = name.split('.').collect::<Vec<_>>()[..] else { continue };
        let (cols, rows) = size.split_once('x').unwrap();
        let screen =
            screen(cols.parse().unwrap(), rows.parse().unwrap(), &std::fs::read(&path).unwrap());
        let sight = Sight::of(&screen, Reads::Keys, Some(&rules(agent)));
        let Sight { dialog, input, is_working, error } = &sight;
        let is_at_rest = !is_working && dialog.is_none();
        let is_right = match scene {
            "fresh" | "idle" => is_at_rest && *input == Some(InputBox::Empty) && error.is_none(),
            "draft" => is_at_rest && matches!(input, Some(InputBox::Draft(_))) && error.is_none(),
            "working" => *is_working && dialog.is_none() && *input == Some(InputBox::Empty),
            // OpenCode draws an error as it draws a message, so only its hook tells.
            "error" => {
                is_at_rest
                    && (agent == "opencode"
                        || error.as_ref().is_some_and(|it| it.contains("credit")))
            }
            _ => dialog.as_ref().is_some_and(|Dialog { text, choices, control }| {
                let (words, starts) = dialog_of(agent, scene);
                let text = text.replace('\n', " ");
                text.contains(words)
                    && (scene != "permission" || text.contains("sleep 3;"))
                    && choices.len() == starts.len()
                    && choices.iter().zip(starts).all(|(choice, start)| choice.starts_with(start))
                    && matches!(control, Control::Arrows { selected: 0, .. })
            }),
        };
        wrong.extend(
            (!is_right).then(|| format!("{name}: {sight:?}\n{}", Page::of(&screen).marked())),
        );
        count += 1;
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert_eq!(count, 84);
}

#[test]
fn gemini_is_resuming_until_it_has_drawn_something_above_its_input_box() {
    let input = format!("\r\n   ? for shortcuts\r\n{}\r\n edits\r\n--\r\n > ", "─".repeat(60));
    let earlier = format!(" > Hello\r\n✦ Hi\r\n{input}\r\n");
    let first = screen(60, 20, earlier.as_bytes()).cursor_line();
    let (cleared, long) = ("\x1b[2J\x1b[H", " > Hello\r\n✦ Hi\r\n".repeat(30));
    for (printed, is_resuming) in
        [("", true), (cleared, true), (" > Hello\r\n✦ Hi\r\n", false), (&long, false)]
    {
        let screen = screen(60, 20, format!("{earlier}{printed}{input}").as_bytes());
        assert_eq!(rules("gemini").is_resuming(&screen, first), is_resuming, "{printed:?}");
        assert!(!rules("claude").is_resuming(&screen, first));
    }
}

#[test]
fn a_title_that_still_asks_is_no_question_once_the_spinner_is_back() {
    let working = include_bytes!("../../../../agent-tests/screens/gemini.working.120x40.raw");
    let screen =
        screen(120, 40, &[&working[..], "\x1b]0;✋  Action Required\x07".as_bytes()].concat());
    let sight = Sight::of(&screen, Reads::Keys, Some(&rules("gemini")));
    assert!(sight.is_working && sight.dialog.is_none(), "{sight:?}");
}

#[test]
fn gemini_asks_when_it_has_no_key() {
    let rows = ["Enter Gemini API Key", "", "(Press Enter to submit, Esc to cancel, Ctrl+C)"];
    let rows: String = rows.map(|row| format!("│ {row:56} │\r\n")).concat();
    let drawn = format!("{HIDE}╭{0}╮\r\n{rows}╰{0}╯\r\n", "─".repeat(58));
    let sight = Sight::of(&screen(60, 20, drawn.as_bytes()), Reads::Keys, Some(&rules("gemini")));
    assert!(sight.dialog.unwrap().text.contains("API Key"));
}

/// The text and the choices that are found in a plain program's output.
fn asked(output: &str, reads: Reads) -> Option<(String, Vec<String>)> {
    let screen = screen(60, 20, output.replace('\n', "\r\n").as_bytes());
    Sight::of(&screen, reads, None).dialog.map(|dialog| (dialog.text, dialog.choices))
}

const HIDE: &str = "\x1b[?25l";

#[test]
fn the_prompts_and_menus_of_other_programs_are_questions() {
    use Reads::*;
    for (output, reads, text, choices) in [
        ("[sudo] password for dev: ", HiddenLine, "[sudo] password for dev:", &[][..]),
        ("Passwort: ", HiddenLine, "Passwort:", &[]),
        ("? Enter your password: ***", Keys, "? Enter your password:", &[]),
        ("Do you want to continue? [Y/n] ", Line, "Do you want to continue? [Y/n]", &["Yes", "No"]),
        ("Run it? (y/n)\n", Keys, "Run it? (y/n)", &["Yes", "No"]),
        ("Go on (yes/no/[fingerprint])? ", Line, "Go on (yes/no/[fingerprint])?", &["Yes", "No"]),
        ("rm: remove file 'a'? ", Line, "rm: remove file 'a'?", &[]),
        ("Really wipe it? ", Keys, "Really wipe it?", &[]),
        ("1) red\n2) green\n#? ", Line, "#?", &["red", "green"]),
        ("$ init\n? Colour?\n  red\n❯ green\x1b[?25l", Keys, "? Colour?", &["red", "green"]),
        ("│\n◆  Select:\n│  ● Vue\n│  ○ React\n└\n", Keys, "◆  Select:", &["Vue", "React"]),
        ("Pick\n> 1. one\n  2. two\n\nenter to go\x1b[?25l", Keys, "Pick", &["one", "two"]),
        ("│ Sure?      │\n│ \x1b[41m<Yes>\x1b[m  <No> │\n", Keys, "Sure?", &["Yes", "No"]),
    ] {
        let expected = (text.to_owned(), choices.iter().map(|it| (*it).to_owned()).collect());
        assert_eq!(asked(output, reads), Some(expected), "{output:?}");
    }
}

#[test]
fn what_only_looks_like_a_question_is_none() {
    use Reads::*;
    for (output, reads) in [
        ("dev@host:~$ ", Keys),
        ("❯ ", Keys),
        ("Is it done?\n❯ git st\n  stash\n  status\x1b[2A", Keys),
        ("Steps:\n1. one\n2. two\n>>> ", Keys),
        ("Steps:\n1. one\n2. two\nYou: ", Line),
        ("? Colour?\n❯ red\n  green\ndev@host:~$ ", Keys),
        ("Continue? [y/N] y\n", Line),
        ("Continue? [y/N] ", Nothing),
        ("? Colour?\n❯ red\n  green\n", Nothing),
        ("the password is wrong\n", Line),
        ("ready> ", HiddenLine),
    ] {
        assert_eq!(asked(output, reads), None, "{output:?}");
    }
    let scrolled = format!("Pick\n> 1. one\n  2. two\n{}{HIDE}", "log\n".repeat(7));
    assert_eq!(asked(&scrolled, Keys), None);
}

#[test]
fn a_menu_in_an_answer_is_no_question_and_a_dim_suggestion_is_no_draft() {
    let rule = "─".repeat(40);
    let output = format!(
        "● Proceed?\r\n  ❯ 1. Yes\r\n    2. No\r\n{rule}\r\n❯ \x1b7\x1b[7mr\x1b[0;2mun it\x1b[m\r\n{rule}\x1b8{HIDE}"
    );
    let sight = Sight::of(&screen(40, 10, output.as_bytes()), Reads::Keys, Some(&rules("claude")));
    assert_eq!(sight, Sight { input: Some(InputBox::Empty), ..Sight::default() });
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(16),
        failure_persistence: None,
        cases: 3000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_screen_can_be_read_and_a_selection_is_one_of_the_choices(
        pieces in prop::collection::vec(prop::sample::select(&[
            "\r\n", "\r\n", " ", "  ", "❯ ", "● ", "1. ", "2) ", "│", "┃", "◆", "?", "[y/n]", "<Yes>", "Allow once",
            "Reject", "語", "e\u{301}", "İ", "‸", "\u{a0}", "enter", "\x1b[41m", "\x1b[2m", "\x1b[m", "\x1b[A", "\x1b[D", HIDE,
        ][..]), 0..50),
        cols in 2..40_u16,
    ) {
        thread_local!(static RULES: [Rules; 2] = ["claude", "opencode"].map(rules));
        let screen = screen(cols, 8, pieces.concat().as_bytes());
        let mut sights = RULES.with(|all| {
            all.iter().for_each(|rules| drop(rules.last_answer(&screen)));
            all.iter().map(|rules| Sight::of(&screen, Reads::Keys, Some(rules))).collect::<Vec<_>>()
        });
        sights.extend([Reads::Keys, Reads::Line].map(|reads| Sight::of(&screen, reads, None)));
        for Dialog { choices, control, .. } in sights.into_iter().filter_map(|sight| sight.dialog) {
            match control {
                Control::Arrows { selected, .. } => prop_assert!(selected < choices.len()),
                Control::Typed(answers) => prop_assert_eq!(answers.len(), choices.len()),
                Control::Secret | Control::Unknown => prop_assert!(choices.is_empty()),
            }
        }
    }
}
