//! Carries out the user's actions: each moves the focus, opens a dialog or queues a request.

use berth_shared::ids::{self, TerminalId};
use berth_shared::methods::{
    AgentResume, AgentStart, ProfileSummary, TabResize, TerminalCreate, TerminalRestart,
    TerminalSplit,
};
use berth_shared::terminal::{State, Terminal};
use berth_shared::workspace::Direction;
use ratatui::layout::Position;

use super::action::Action;
use super::app::{App, Mode};
use super::dialog::{Dialog, contents, places};
use super::hosts::Asking;
use super::input::Input;
use super::layout::{Side, divide, size_of};
use super::request::Request;
use super::{reach, routing};

/// How far a key moves a divider, in columns and in rows.
const DIVIDER_STEP: Position = Position::new(5, 2);

/// Does what the user has asked for, or says why it cannot be done.
pub fn perform(app: &mut App, action: Action) {
    let done = match look_around(app, &action) {
        Some(done) => done,
        None if app.options.is_read_only => Err("This token may only watch."),
        None => change(app, &action),
    };
    match done {
        Err(why) if matches!(action, Action::NewTerminal | Action::Split(_)) => app.drop_keys(why),
        done => done.unwrap_or_else(|why| app.say(why)),
    }
    app.arrange();
}

/// Opens the form for a new agent, once the server has said which are installed.
pub fn ask_for_task(app: &mut App, mut profiles: Vec<ProfileSummary>) {
    profiles.retain(|profile| profile.installed);
    if profiles.is_empty() {
        return app.fail("No coding agent is installed on the server; see `berth agent profiles`.");
    }
    let TerminalCreate { cols, rows, .. } = filling_the_stage(app);
    let size = AgentStart { cols, rows, ..AgentStart::default() };
    open(app, contents::new_agent(&app.navigator, &profiles, size));
}

/// Nothing, or why an action cannot be carried out.
type Done = Result<(), &'static str>;

/// Carries out an action that changes nothing on the server. `None` for any other.
fn look_around(app: &mut App, action: &Action) -> Option<Done> {
    let navigator = &app.navigator;
    let (target, otherwise): (Option<TerminalId>, _) = match action {
        Action::Show(id) => {
            (navigator.outline.tab_of(id).map(|_| id.clone()), "That terminal has been closed.")
        }
        Action::ShowHost(host, id) => {
            app.destination = Some((host.clone(), id.clone()));
            return Some(Ok(()));
        }
        Action::NextAsking => {
            let asking = app.asking();
            let ids: Vec<_> = asking.iter().map(|asking| &asking.terminal.id).collect();
            let next = navigator.next_among(&ids);
            match asking.iter().find(|asking| Some(&asking.terminal.id) == next) {
                Some(next) => return look_around(app, &show(app, next)),
                None => (None, "Nobody needs you."),
            }
        }
        Action::LastTerminal if app.came_from.is_some() => {
            return look_around(app, &Action::ShowHost(app.came_from.clone()?, None));
        }
        Action::StepTab(step) => (navigator.tab_after(*step), "There is no tab."),
        Action::Tab(index) => {
            let tabs = navigator.outline.tabs_in(navigator.place.as_ref());
            (tabs.get(*index).and_then(|tab| navigator.entry_of(tab)), "There is no such tab.")
        }
        Action::LastTerminal => {
            let last = navigator.recent().find(|id| Some(*id) != navigator.focus.as_ref());
            (last.cloned(), "You have been at no other terminal.")
        }
        Action::NextPane => {
            let next = navigator.tab().and_then(|tab| navigator.next_among(&tab.root.terminals()));
            (next.cloned(), NO_TERMINAL)
        }
        Action::Neighbour(side) => {
            let next = navigator.focus.as_ref().and_then(|id| app.layout.neighbour(id, *side));
            (next.map(|placed| placed.id.clone()), "There is no pane on that side.")
        }
        _ => return change_view(app, action),
    };
    if target.is_some() && target != app.navigator.focus {
        app.came_from = None;
    }
    if target.is_some() {
        app.awaited = None;
        app.navigator.wanted = None;
    }
    Some(target.map(|id| _ = app.navigator.show(&id)).ok_or(otherwise))
}

/// The action that goes to a terminal that needs the user, on whichever host it is.
pub fn show(app: &App, Asking { host, terminal, .. }: &Asking) -> Action {
    match *host == app.host && app.navigator.outline.tab_of(&terminal.id).is_some() {
        true => Action::Show(terminal.id.clone()),
        false => Action::ShowHost(host.clone(), Some(terminal.id.clone())),
    }
}

fn change_view(app: &mut App, action: &Action) -> Option<Done> {
    let has_hosts = app.hosts.has_others(&app.host);
    match action {
        Action::ShowWorktree(id) => {
            app.came_from = None;
            app.navigator.show_place(Some(id.clone()));
        }
        Action::Pick => open(app, places::go_to(app)),
        Action::PickHost if has_hosts => open(app, places::go_to_host(app)),
        Action::PickHost => return Some(Err("There is no other host; `berth host add` adds one.")),
        Action::Help => open(app, contents::help(app.options.prefix, has_hosts)),
        Action::Zoom => app.zoomed = app.navigator.focus.clone().filter(|_| !app.is_zoomed()),
        Action::ToggleSidebar => app.shows_sidebar = Some(app.layout.sidebar.is_empty()),
        Action::Detach => app.is_detached = true,
        Action::Scrollback | Action::PageUp | Action::Search => {
            match app.focused_pane_mut().and_then(|pane| pane.open_scrollback()) {
                Some(scrollback) if *action == Action::Search => scrollback.begin_search(),
                Some(scrollback) if *action == Action::PageUp => scrollback.page_up(),
                Some(_) => {}
                None => return Some(Err("There is no screen to scroll.")),
            }
        }
        _ => return None,
    }
    Some(Ok(()))
}

const NO_TERMINAL: &str = "There is no terminal here.";

/// Carries out an action that changes something on the server, or opens its dialog.
fn change(app: &mut App, action: &Action) -> Done {
    let has_repo = !app.navigator.outline.workspace.repos.is_empty();
    let is_unseen = app.is_offline && app.navigator.outline.workspace.loading;
    match action {
        // Its repositories are not known, so the form for a first one would mislead.
        Action::NewWorktree | Action::NewAgent if is_unseen => {
            app.drop_keys(&reach::not_connected(app))
        }
        // It is meant for a terminal that a late host has yet to open, and would hit the one before.
        _ if app.is_opening() && !matches!(action, Action::NewTerminal) => app.give_up_waiting(),
        Action::NewTerminal => {
            let worktree = app.navigator.place.as_ref().map(ToString::to_string);
            let cwd = app.options.cwd.clone().filter(|_| worktree.is_none());
            app.send(Request::Create(TerminalCreate { worktree, cwd, ..filling_the_stage(app) }));
        }
        Action::Paste => {
            let text = app.copied.clone().ok_or("Nothing has been copied.")?.replace('\n', "\r");
            let paste = [Input::PasteStart, Input::PasteText(text.into_bytes()), Input::PasteEnd];
            paste.into_iter().for_each(|input| routing::handle(app, input));
        }
        Action::NewWorktree if has_repo => {
            open(app, contents::new_worktree(&app.navigator, filling_the_stage(app)));
        }
        Action::NewAgent if has_repo => _ = app.send(Request::ListProfiles),
        Action::AddRepo | Action::NewWorktree | Action::NewAgent => {
            open(app, contents::add_repo(app.options.cwd.as_deref().unwrap_or_default()));
        }
        Action::RenameTab => {
            open(app, contents::rename_tab(app.navigator.tab().ok_or(NO_TERMINAL)?))
        }
        _ => {
            return change_terminal(
                app,
                app.navigator.terminal().ok_or(NO_TERMINAL)?.clone(),
                action,
            );
        }
    }
    Ok(())
}

fn change_terminal(app: &mut App, terminal: Terminal, action: &Action) -> Done {
    let id = terminal.id.clone();
    let has_ended = terminal.state == State::Ended;
    let request = match action {
        Action::Split(direction) => split(app, id, *direction)?,
        Action::MoveDivider(side) => {
            move_divider(app, &id, *side).ok_or("There is no such divider.")?
        }
        Action::Restart if !has_ended => return Err("It is still running."),
        Action::Restart if terminal.session.is_some() => {
            Request::Resume(AgentResume { id: Some(id.to_string()), ..AgentResume::default() })
        }
        Action::Restart => {
            Request::Restart(TerminalRestart { id, incarnation: Some(terminal.incarnation) })
        }
        _ => {
            let dialog = match (action, &terminal.status.question) {
                (Action::Close, _) => contents::close(&terminal),
                (Action::RenameTerminal, _) => contents::rename_terminal(id, &terminal.title),
                (_, None) => return Err("It asks nothing."),
                (_, Some(question)) if question.choices.is_empty() => {
                    return Err("Its question has no choices: type the answer.");
                }
                (_, Some(question)) => contents::answer(&terminal, question),
            };
            open(app, dialog);
            return Ok(());
        }
    };
    app.send(request);
    Ok(())
}

fn split(app: &App, id: TerminalId, direction: Direction) -> Result<Request, &'static str> {
    let whole = app.layout.find(&id).ok_or(NO_TERMINAL)?.whole();
    let [_, _, half] = divide(whole, direction, 0.5).ok_or("The pane is too small to split.")?;
    Ok(Request::Split(TerminalSplit {
        id,
        direction: Some(direction),
        ratio: None,
        command: None,
        cwd: None,
        env: None,
        title: None,
        key: Some(ids::random_key()),
        cols: Some(half.width.into()),
        // One row is its title.
        rows: Some(u32::from(half.height - 1).max(1)),
    }))
}

fn move_divider(app: &mut App, id: &TerminalId, side: Side) -> Option<Request> {
    let sideways = matches!(side, Side::Left | Side::Right);
    let divider =
        app.layout.divider_of(id, if sideways { Direction::Right } else { Direction::Down })?;
    let Position { x, y } = divider.line.as_position();
    let ratio = divider.ratio_at(match side {
        Side::Left | Side::Up => {
            Position::new(x.saturating_sub(DIVIDER_STEP.x), y.saturating_sub(DIVIDER_STEP.y))
        }
        Side::Right | Side::Down => Position::new(x + DIVIDER_STEP.x, y + DIVIDER_STEP.y),
    });
    let resize =
        TabResize { id: app.navigator.tab()?.id.clone(), split: divider.split.clone(), ratio };
    app.navigator.set_ratio(&resize.split, ratio);
    Some(Request::MoveDivider(resize))
}

/// A login shell of the size that the only pane of a tab has.
fn filling_the_stage(app: &App) -> TerminalCreate {
    let size = size_of(app.layout.stage);
    TerminalCreate {
        cols: Some(size.cols.into()),
        rows: Some(size.rows.into()),
        key: Some(ids::random_key()),
        ..TerminalCreate::default()
    }
}

fn open(app: &mut App, dialog: Dialog) {
    app.set_mode(Mode::Dialog(dialog));
}
