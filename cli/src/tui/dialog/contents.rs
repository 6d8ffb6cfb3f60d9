//! What each dialog says, and what it asks of the server.

use std::collections::HashSet;

use berth_shared::ids::{self, TerminalId};
use berth_shared::methods::{
    AgentAnswer, AgentRelease, AgentStart, ProfileSummary, RepoAdd, TabRename, TerminalClose,
    TerminalCreate, TerminalRename, WorktreeCreate,
};
use berth_shared::status::Question;
use berth_shared::terminal::Terminal;
use berth_shared::workspace::Tab;
use berth_shared::worktree::Trust;
use ratatui::text::{Line, Span};

use super::form::Field;
use super::menu::Item;
use super::picker::Entry;
use super::{Dialog, Form, Menu, Picker, TextField};
use crate::tty::control_key::ControlKey;
use crate::tui::action::{Action, bindings};
use crate::tui::draw::theme::ACCENT;
use crate::tui::navigator::Navigator;
use crate::tui::outline::Outline;
use crate::tui::request::Request;

/// Enough to tell tasks apart, and short enough for a row of the sidebar.
const NAME_WORDS: usize = 4;
const NAME_BYTES: usize = 32;

/// The keys, as a list in which each can also be looked for and run.
pub fn help(prefix: ControlKey, has_hosts: bool) -> Dialog {
    let entries = bindings().into_iter().filter_map(|binding| {
        let keys = Span::styled(format!("{:9}", binding.label), ACCENT);
        let line = Line::from_iter([keys, Span::raw(binding.help)]);
        let (_, action) = binding.keys.into_iter().next()?;
        let action = Some(action).filter(|action| has_hosts || *action != Action::PickHost)?;
        Some(Entry { line, text: binding.help.to_owned(), action })
    });
    let title = format!("Keys after {prefix} (twice sends it to the program)");
    Dialog::Picker(Picker::new(title, entries.collect()))
}

/// A question with its choices. The server refuses the answer if the question has changed since.
pub fn answer(terminal: &Terminal, question: &Question) -> Dialog {
    let items = question.choices.iter().zip(1..).map(|(label, choice)| {
        let answer =
            AgentAnswer { id: terminal.id.to_string(), question: question.id.clone(), choice };
        let key = char::from_digit(choice, 10);
        Item { key, label: label.clone(), request: Some(Request::Answer(answer)) }
    });
    let title = format!("{} asks", terminal.title);
    Dialog::Menu(Menu::new(title, question.text.clone(), items.collect()))
}

/// Asks before a terminal is closed. It does so for one that has ended too, since the `y` that
/// follows by habit would otherwise go to the next terminal.
pub fn close(terminal: &Terminal) -> Dialog {
    let item =
        |key, label: &str, request| Item { key: Some(key), label: label.to_owned(), request };
    let close = Request::Close(TerminalClose { id: terminal.id.clone() });
    let mut items = vec![item('y', "Close it", Some(close))];
    if terminal.agent.as_ref().is_some_and(|agent| !agent.borrows_worktree) {
        let release = AgentRelease { id: terminal.id.to_string(), ..AgentRelease::default() };
        let label = "Close it, and remove its worktree unless that would lose work";
        items.push(item('r', label, Some(Request::Release(release))));
    }
    items.push(item('n', "Keep it", None));
    let text = "Closing ends every process that the terminal has started.".to_owned();
    Dialog::Menu(Menu::new(format!("Close {}?", terminal.title), text, items))
}

/// Asks for a terminal's title.
pub fn rename_terminal(id: TerminalId, title: &str) -> Dialog {
    let note = "Without a title, it goes by the name of its command.";
    Dialog::Form(Form::new(
        "Rename the terminal",
        vec![text("Title", title)],
        note,
        move |values| {
            Request::RenameTerminal(TerminalRename { id: id.clone(), title: values[0].to_owned() })
        },
    ))
}

/// Asks for a tab's title.
pub fn rename_tab(tab: &Tab) -> Dialog {
    let id = tab.id.clone();
    let fields = vec![text("Title", tab.title.as_deref().unwrap_or_default())];
    let note = "Without a title, it goes by that of its first terminal.";
    Dialog::Form(Form::new("Rename the tab", fields, note, move |values| {
        Request::RenameTab(TabRename { id: id.clone(), title: values[0].to_owned() })
    }))
}

/// Asks for a repository, which worktrees and agents need.
pub fn add_repo(suggested_path: &str) -> Dialog {
    let note =
        "Worktrees and agents need a repository. Give its folder on the server, or a URL to clone.";
    let fields = vec![text("Path or URL", suggested_path)];
    Dialog::Form(Form::new("Add a repository", fields, note, |values| {
        Request::AddRepo(RepoAdd { path: values[0].trim().to_owned() })
    }))
}

/// Asks for a worktree's name, and starts `terminal` in it. There must be a repository.
pub fn new_worktree(navigator: &Navigator, terminal: TerminalCreate) -> Dialog {
    let mut fields = vec![repos(navigator), text("Name", "")];
    fields.extend(hooks(&navigator.outline));
    let note = "The worktree and its branch get this name. A terminal opens in it.";
    Dialog::Form(Form::new("New worktree", fields, note, move |values| {
        let worktree = WorktreeCreate {
            repo: values[0].to_owned(),
            name: values[1].trim().to_owned(),
            no_hooks: Some(values.get(2) == Some(&SKIP)),
            key: Some(ids::random_key()),
            ..WorktreeCreate::default()
        };
        Request::CreateWorktree(worktree, terminal.clone())
    }))
}

/// Asks for an agent's task. There must be a repository and a profile. `size` has the terminal's.
pub fn new_agent(navigator: &Navigator, profiles: &[ProfileSummary], size: AgentStart) -> Dialog {
    let profiles = profiles.iter().map(|profile| (profile.title.clone(), profile.name.clone()));
    let profiles = ("Agent", Field::Choice(profiles.collect(), 0));
    let mut fields = vec![repos(navigator), profiles, text("Task", ""), text("Name", "")];
    fields.extend(hooks(&navigator.outline));
    let workspace = &navigator.outline.workspace;
    let agents = workspace.terminals.iter().filter_map(|terminal| terminal.agent.as_ref());
    let taken = workspace.worktrees.iter().map(|worktree| worktree.name.clone());
    let taken: HashSet<_> = taken.chain(agents.map(|agent| agent.name.clone())).collect();
    let note = "It gets a worktree and a branch of its own. Without a name, the task gives one.";
    Dialog::Form(Form::new("New agent", fields, note, move |values| {
        let task = values[2].trim();
        let name = Some(values[3].trim().to_owned()).filter(|name| !name.is_empty());
        Request::StartAgent(AgentStart {
            repo: values[0].to_owned(),
            profile: Some(values[1].to_owned()),
            prompt: (!task.is_empty()).then(|| task.to_owned()),
            name: name.unwrap_or_else(|| suggest_name(task, &taken)),
            no_hooks: Some(values.get(4) == Some(&SKIP)),
            key: Some(ids::random_key()),
            ..size.clone()
        })
    }))
}

fn text(label: &'static str, value: &str) -> (&'static str, Field) {
    (label, Field::Text(TextField::new(value)))
}

/// A choice of repository, which starts at that of the present worktree.
fn repos(navigator: &Navigator) -> (&'static str, Field) {
    let repos = &navigator.outline.workspace.repos;
    let here = navigator.place.as_ref().and_then(|place| navigator.outline.worktree(place));
    let chosen = here.and_then(|here| repos.iter().position(|repo| repo.id == here.repo));
    let options = repos.iter().map(|it| (format!("{} ({})", it.name, it.path), it.id.to_string()));
    ("Repository", Field::Choice(options.collect(), chosen.unwrap_or(0)))
}

const SKIP: &str = "skip";

/// A way past hooks that are broken or not trusted, if any repository has hooks.
fn hooks(outline: &Outline) -> Option<(&'static str, Field)> {
    let options = ["run", SKIP].map(|word| (word.to_owned(), word.to_owned()));
    let has_hooks = outline.workspace.repos.iter().any(|repo| repo.hooks != Trust::None);
    has_hooks.then(|| ("Hooks", Field::Choice(options.into(), 0)))
}

/// The first words of a task, in a form that any branch and folder may have, and none of `taken`.
fn suggest_name(task: &str, taken: &HashSet<String>) -> String {
    let task = task.to_lowercase();
    let words = task.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut stem = words.take(NAME_WORDS).collect::<Vec<_>>().join("-");
    stem.truncate(NAME_BYTES);
    let stem = Some(stem.trim_end_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("agent");
    let numbered = (2..).map(|number| format!("{stem}-{number}"));
    let mut names = std::iter::once(stem.to_owned()).chain(numbered);
    names.find(|name| !taken.contains(name)).expect("the numbers do not end")
}
