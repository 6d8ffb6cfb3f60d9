//! The lists of places to go to: terminals, worktrees and hosts.

use berth_shared::terminal::Terminal;
use ratatui::text::{Line, Span};

use super::picker::Entry;
use super::{Dialog, Picker};
use crate::output::count;
use crate::tui::action::Action;
use crate::tui::app::App;
use crate::tui::commands;
use crate::tui::draw::hosts;
use crate::tui::draw::theme::{self, FAINT, PLAIN};
use crate::tui::hosts::{Asking, HostKey};
use crate::tui::outline::{Outline, Row, asks};

/// Every terminal and worktree of the shown host: those that need the user first, and then the
/// recently used. Those that need the user elsewhere follow the first, and the hosts come last.
pub fn go_to(app: &App) -> Dialog {
    let navigator = &app.navigator;
    let outline = &navigator.outline;
    let mut entries = Vec::new();
    let mut worktrees = Vec::new();
    for row in &outline.rows {
        match *row {
            Row::Terminal(index) => entries.push(&outline.workspace.terminals[index]),
            Row::Worktree(index) => worktrees.push(&outline.workspace.worktrees[index]),
            Row::Repo(_) | Row::Loose => {}
        }
    }
    let recent: Vec<_> = navigator.recent().skip(usize::from(navigator.focus.is_some())).collect();
    let age = |id| recent.iter().position(|other| *other == id).unwrap_or(usize::MAX);
    entries.sort_by_cached_key(|terminal| (!asks(terminal), age(&terminal.id)));
    let asking_here = entries.partition_point(|terminal| asks(terminal));
    let mut entries: Vec<_> = entries.into_iter().map(|it| terminal_entry(outline, it)).collect();
    let elsewhere = app.asking().into_iter().filter(|asking| asking.host != app.host);
    entries.splice(asking_here..asking_here, elsewhere.map(|asking| asking_entry(app, &asking)));
    entries.extend(worktrees.into_iter().map(|worktree| {
        let name = outline.place_name(worktree);
        let spans = [Span::raw("  "), theme::text(&name, PLAIN), Span::styled("  worktree", FAINT)];
        let action = Action::ShowWorktree(worktree.id.clone());
        Entry { line: Line::from_iter(spans), text: name, action }
    }));
    entries.extend(app.hosts.keys(&app.host).into_iter().map(|key| host_entry(app, key)));
    Dialog::Picker(Picker::new("Go to".to_owned(), entries))
}

/// Every host, the home server first.
pub fn go_to_host(app: &App) -> Dialog {
    let entries = app.hosts.keys(&app.host).into_iter().map(|key| host_entry(app, key));
    Dialog::Picker(Picker::new("Go to a host".to_owned(), entries.collect()))
}

fn host_entry(app: &App, key: HostKey) -> Entry {
    let is_shown = key == app.host;
    let terminals = match key == HostKey::Home && is_shown {
        true => Some(app.navigator.outline.running()),
        false => app.hosts.terminals(&key),
    };
    let details = [
        Some(if is_shown { "this host" } else { "host" }.to_owned()),
        terminals.map(|terminals| count(terminals, "terminal")),
        app.hosts.summary(&key).and_then(|host| host.problem.clone()),
    ];
    let details = details.into_iter().flatten().collect::<Vec<_>>().join(" · ");
    let [name, remarks] = hosts::label(&app.hosts, &key);
    let text = format!("{name}{remarks}");
    let spans = [Span::raw("  "), name, remarks, theme::text(&format!("  {details}"), FAINT)];
    Entry { line: Line::from_iter(spans), text, action: Action::ShowHost(key, None) }
}

fn asking_entry(app: &App, asking: &Asking) -> Entry {
    let terminal = asking.terminal;
    let [host, remarks] = hosts::label(&app.hosts, &asking.host);
    let details = format!("on {host}{remarks} · needs input · {}", theme::subtitle(terminal));
    let spans = [
        theme::mark(terminal, asking.is_stale),
        theme::text(&terminal.title, PLAIN),
        theme::text(&format!("  {details}"), FAINT),
    ];
    Entry {
        line: Line::from_iter(spans),
        text: format!("{} {details} {}", terminal.title, terminal.id),
        action: commands::show(app, asking),
    }
}

/// These terminals, in this order.
pub fn attach_to(outline: &Outline, terminals: &[&Terminal]) -> Dialog {
    let entries = terminals.iter().map(|terminal| terminal_entry(outline, terminal));
    Dialog::Picker(Picker::new("Attach to".to_owned(), entries.collect()))
}

fn terminal_entry(outline: &Outline, terminal: &Terminal) -> Entry {
    let verdict = theme::verdict(terminal);
    let worktree = terminal.worktree.as_ref().and_then(|id| outline.worktree(id));
    let tab = outline.tab_of(&terminal.id);
    let details = (worktree.map(|worktree| outline.place_name(worktree)).into_iter())
        .chain(tab.and_then(|tab| tab.title.clone()))
        .chain([verdict.words, theme::subtitle(terminal)]);
    let details = details.collect::<Vec<_>>().join(" · ");
    let title = theme::text(&terminal.title, PLAIN);
    Entry {
        line: Line::from_iter([verdict.mark, title, theme::text(&format!("  {details}"), FAINT)]),
        text: format!("{} {details} {}", terminal.title, terminal.id),
        action: Action::Show(terminal.id.clone()),
    }
}
