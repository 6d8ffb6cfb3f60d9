//! Agents in words.

use berth_shared::message::MessageState;
use berth_shared::methods::{Agents, Answer, Explanation, Profiles, Released, Resumed, Waited};
use berth_shared::status::{Question, StatusState};
use berth_shared::terminal::Terminal;
use berth_shared::time::Timestamp;

use crate::commands::terminal::{doing, note_loading, spared, status};
use crate::commands::worktree::saved;
use crate::context::Context;
use crate::output::{self, escape, note, roughly, table_dropping};

const HEADER: [&str; 8] = ["HOST", "ID", "NAME", "STATUS", "FOR", "SOURCE", "PARENT", "MESSAGE"];
const DISPENSABLE: [&str; 2] = ["SOURCE", "PARENT"];

fn name(terminal: &Terminal) -> &str {
    terminal.agent.as_ref().map_or(terminal.id.as_str(), |agent| &agent.name)
}

/// A table of agents. With none, it prints a note on how to start one.
pub fn list(context: &Context, Agents { agents, loading }: &Agents) -> String {
    note_loading(*loading);
    if agents.is_empty() && !loading {
        note(&format!("No agents. Start one with `{}`.", context.spell("agent start")));
    }
    let mut sorted: Vec<_> = agents.iter().collect();
    sorted.sort_by_key(|agent| !needs_input(agent));
    let rows = sorted.into_iter().map(|agent| row(agent, agents.iter()));
    table_dropping(&HEADER[1..], &DISPENSABLE, rows)
}

/// A table of the agents of several hosts, each with its host's name.
pub fn by_host(agents: &[(String, Terminal)]) -> String {
    let mut sorted: Vec<_> = agents.iter().collect();
    sorted.sort_by_key(|(_, agent)| !needs_input(agent));
    let rows = sorted.into_iter().map(|(host, agent)| {
        [vec![host.clone()], row(agent, agents.iter().map(|(_, other)| other))].concat()
    });
    table_dropping(&HEADER, &DISPENSABLE, rows)
}

fn needs_input(terminal: &Terminal) -> bool {
    terminal.status.state == StatusState::NeedsInput
}

/// A parent that is among the `listed` goes by its name.
fn row<'a>(terminal: &'a Terminal, mut listed: impl Iterator<Item = &'a Terminal>) -> Vec<String> {
    let agent = terminal.agent.as_ref();
    let told = &terminal.status;
    let parent = agent.and_then(|agent| agent.parent.as_ref());
    let parent = parent.map(|id| listed.find(|other| other.id == *id).map_or(id.as_str(), name));
    let released = agent.is_some_and(|agent| agent.released_at.is_some());
    let ending = terminal.exit.as_ref().map(|_| status(terminal));
    vec![
        terminal.id.to_string(),
        name(terminal).to_owned(),
        if released { "released".to_owned() } else { told.state.to_string() },
        roughly(Timestamp::now().since(told.since)),
        output::name(&told.source),
        parent.unwrap_or_default().to_owned(),
        remark(terminal).or(ending).unwrap_or_default(),
    ]
}

/// The status's message, cut to fit a table, after a count of the messages that wait or have failed.
fn remark(terminal: &Terminal) -> Option<String> {
    const MOST_BYTES: usize = 100;
    let queued = terminal.messages.iter().filter(|message| message.is_queued()).count();
    let has_failed = terminal.messages.last().is_some_and(|it| it.state == MessageState::Failed);
    let message = terminal.status.message.as_ref().map(|text| match text.len() > MOST_BYTES {
        true => format!("{}…", &text[..text.floor_char_boundary(MOST_BYTES)]),
        false => text.clone(),
    });
    let counts = [
        (queued > 0).then(|| format!("[{queued} queued]")),
        has_failed.then(|| "[message failed]".into()),
    ];
    let parts: Vec<_> = counts.into_iter().chain([message]).flatten().collect();
    Some(parts.join(" ")).filter(|text| !text.is_empty())
}

/// The lines that end a wait.
pub fn waited(context: &Context, Waited { terminal, agents }: &Waited) -> String {
    let all = if agents.is_empty() { std::slice::from_ref(terminal) } else { agents };
    all.iter().map(|terminal| doing_now(context, terminal)).collect::<Vec<_>>().join("\n")
}

/// How the agent ended, or its status with any question.
pub fn doing_now(context: &Context, terminal: &Terminal) -> String {
    let name = name(terminal);
    match (&terminal.exit, &terminal.status.question) {
        (Some(_), _) => escape(&format!("{name} has ended: {}.", status(terminal))),
        (None, Some(question)) => {
            format!("{} asks:\n{}", escape(name), asked(context, name, question))
        }
        (None, None) => escape(&format!("{name}: {}", doing(terminal))),
    }
}

/// A question with its numbered choices, and the command that answers it.
fn asked(context: &Context, agent: &str, Question { id, text, choices }: &Question) -> String {
    let mut lines: Vec<_> = text.lines().map(|line| format!("  {line}")).collect();
    lines.extend(choices.iter().zip(1..).map(|(choice, number)| format!("    {number}. {choice}")));
    lines.push(match choices.is_empty() {
        true => "Answer it in the terminal.".to_owned(),
        false => {
            let command = format!("agent answer {agent} --question {id} --choice N");
            format!("Answer with `{}`.", context.spell(&command))
        }
    });
    lines.iter().map(|line| escape(line)).collect::<Vec<_>>().join("\n")
}

/// A status, and below it each sign.
pub fn explained(context: &Context, agent: &str, explanation: &Explanation) -> String {
    let Explanation { status, profile, signs } = explanation;
    let age = roughly(Timestamp::now().since(status.since));
    let read_as =
        profile.as_ref().map_or("with no profile".into(), |it| format!("with the profile {it}"));
    let mut lines =
        vec![format!("{} for {age}, by {}, {read_as}", status.state, output::name(&status.source))];
    lines.extend(status.message.clone().filter(|_| status.question.is_none()));
    lines.extend(
        signs.iter().map(|sign| format!("  {:<8} {}", output::name(&sign.source), sign.text)),
    );
    let question =
        status.question.as_ref().map(|it| format!("It asks:\n{}", asked(context, agent, it)));
    lines.iter().map(|line| escape(line)).chain(question).collect::<Vec<_>>().join("\n")
}

/// The answer's text, with its line breaks and tabs.
pub fn answer(Answer { text, partial, .. }: &Answer) -> String {
    if *partial {
        note("This is only a part of the answer.");
    }
    let line = |line: &str| line.split('\t').map(escape).collect::<Vec<_>>().join("\t") + "\n";
    text.lines().map(line).collect()
}

pub fn asleep(terminal: &Terminal) -> String {
    escape(&format!("{} is asleep. A message wakes it.", name(terminal)))
}

/// A line for each agent that runs again, and for each that does not.
pub fn resumed(resumed: &Resumed) -> String {
    let (agents, failures) = match resumed {
        Resumed::One(terminal) => (std::slice::from_ref(&**terminal), &[][..]),
        Resumed::All { agents, failures } => (&agents[..], &failures[..]),
    };
    let mut lines: Vec<_> = agents.iter().map(|it| format!("Resumed {}.", name(it))).collect();
    lines.extend(failures.iter().map(|it| format!("Did not resume {}: {}.", it.title, it.error)));
    if lines.is_empty() {
        lines.push("No agent has ended.".to_owned());
    }
    lines.iter().map(|line| escape(line) + "\n").collect()
}

pub fn profiles(Profiles { profiles, .. }: &Profiles) -> String {
    let rows = profiles.iter().map(|profile| {
        vec![
            profile.name.clone(),
            profile.title.clone(),
            profile.tested_with.clone().unwrap_or_default(),
            profile.path.clone().unwrap_or_else(|| "not installed".to_owned()),
            profile.file.clone().unwrap_or_else(|| "built in".to_owned()),
        ]
    });
    table_dropping(&["PROFILE", "AGENT", "TESTED WITH", "PROGRAM", "FROM"], &["AGENT"], rows)
}

/// What became of each released agent and its worktree, the children first.
pub fn released(context: &Context, released: &Released) -> String {
    let mut lines = Vec::new();
    for one in released.children.iter().chain([released]) {
        let name = name(&one.terminal);
        lines.push(match (&one.terminal.agent, one.removed, &one.kept) {
            (None, ..) => format!("{name} is not on record, so there was nothing to release."),
            (_, true, _) => format!("Released {name}; its worktree is gone."),
            (_, false, None) => format!("Released {name}, and kept its worktree."),
            (_, false, Some(why)) => format!("Released {name}, and kept its worktree: {why}."),
        });
        if let Some(id) = one.terminal.worktree.as_ref().filter(|_| one.kept.is_some()) {
            let dry_run = context.spell(&format!("worktree rm {id} --dry-run"));
            lines.push(format!("  See `{dry_run}`; release it again when that is settled."));
        }
        lines.extend(one.terminal.daemons.iter().map(|daemon| format!("  {}", spared(daemon))));
        lines.extend(one.warnings.iter().map(|warning| format!("  Note: {warning}.")));
        let saved = saved(context, &one.kept_folders, &one.rescues);
        lines.extend(saved.iter().map(|line| format!("  {line}")));
    }
    lines.iter().map(|line| escape(line) + "\n").collect()
}
