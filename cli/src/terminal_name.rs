//! Finds the terminal that a title, an agent's name or the start of an id stands for.

use berth_shared::error::quote;
use berth_shared::ids::TerminalId;
use berth_shared::methods::{TerminalList, Terminals, WorktreeList};
use berth_shared::terminal::Terminal;
use berth_shared::time::Timestamp;
use berth_shared::{Code, Error, Result};
use serde_json::{Value, json};

use crate::commands::terminal::status;
use crate::context::Context;

const ID_PREFIX: &str = "t_";
const ID_LENGTH: usize = 12;
/// A shorter word, such as the title `db` of a terminal that has gone, would often begin some id.
pub const SHORTEST_BARE_START: usize = 4;
/// The candidates that a message names. The error's `candidates` has them all.
const NAMED: usize = 10;

/// What someone has typed for a terminal.
#[derive(Debug, Clone)]
pub struct TerminalName(String);

impl std::str::FromStr for TerminalName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "" | ID_PREFIX => {
                Err(Error::invalid("give a title, an agent's name or the start of an id"))
            }
            _ => Ok(Self(text.to_owned())),
        }
    }
}

impl TerminalName {
    /// Titles and names count before the starts of ids, whose `t_` may be left out.
    pub async fn find(&self, context: &Context) -> Result<TerminalId> {
        if let Some(id) = self.whole_id() {
            return Ok(id);
        }
        self.likeliest(context, &list(context).await?)
    }

    fn likeliest(&self, context: &Context, listed: &Terminals) -> Result<TerminalId> {
        let Terminals { terminals, loading } = listed;
        let mut fitting: Vec<_> = terminals.iter().filter(|it| self.names(it)).collect();
        if fitting.is_empty()
            && (self.0.starts_with(ID_PREFIX) || self.0.len() >= SHORTEST_BARE_START)
        {
            let start = self.0.strip_prefix(ID_PREFIX).unwrap_or(&self.0);
            let start = format!("{ID_PREFIX}{start}");
            fitting.extend(terminals.iter().filter(|it| it.id.as_str().starts_with(&start)));
        }
        match fitting[..] {
            // The server says what has become of an id.
            [] if self.0.starts_with(ID_PREFIX) => self.0.parse(),
            [] if *loading => Err(still_loading()),
            _ => self.only(context, &fitting),
        }
    }

    /// As [`Self::find`], for a flag that may be left out. Without it no call is made.
    pub async fn find_if_given(
        name: Option<Self>,
        context: &Context,
    ) -> Result<Option<TerminalId>> {
        match name {
            Some(name) => name.find(context).await.map(Some),
            None => Ok(None),
        }
    }

    /// For a command that cannot be undone: no reading of a text may fit another terminal, and a
    /// word is never taken for the start of an id. Each terminal is returned once.
    pub async fn find_for_certain(names: &[Self], context: &Context) -> Result<Vec<TerminalId>> {
        let terminals = match names.iter().all(|name| name.whole_id().is_some()) {
            true => Vec::new(),
            false => {
                Some(list(context).await?)
                    .filter(|it| !it.loading)
                    .ok_or_else(still_loading)?
                    .terminals
            }
        };
        let mut ids = Vec::new();
        for name in names {
            let id = match name.whole_id() {
                Some(id) => id,
                None => name.certain(context, &terminals)?,
            };
            if !ids.contains(&id) {
                ids.push(id);
            }
        }
        Ok(ids)
    }

    /// As [`Self::find`], where an agent is expected: an agent's exact name wins over any title,
    /// also after its release.
    pub async fn find_agent(&self, context: &Context) -> Result<TerminalId> {
        Ok(Self::find_agents(std::slice::from_ref(self), context).await?.remove(0))
    }

    /// As [`Self::find_agent`], for a flag that may be left out. Without it no call is made.
    pub async fn find_agent_if_given(
        name: Option<Self>,
        context: &Context,
    ) -> Result<Option<TerminalId>> {
        Ok(Self::find_agents(name.as_slice(), context).await?.pop())
    }

    /// An agent by its exact name, and else as [`Self::find_for_certain`]. A name whose agents are
    /// all released means the last to be released, unless something could be lost by that guess:
    /// a worktree that one of them has left, or `with_children` an agent below one of them.
    pub async fn find_agent_for_certain(
        &self,
        context: &Context,
        with_children: bool,
    ) -> Result<TerminalId> {
        if let Some(id) = self.whole_id() {
            return Ok(id);
        }
        let mut link = context.connect().await?;
        let open = link.call(&TerminalList::default()).await?.value;
        if open.loading {
            return Err(still_loading());
        }
        let all = match open.terminals.iter().any(|it| self.names_agent(it)) {
            true => open.terminals.clone(),
            false => link.call(&TerminalList { all: Some(true) }).await?.value.terminals,
        };
        let (mut released, holders): (Vec<_>, Vec<_>) =
            all.iter().filter(|it| self.names_agent(it)).partition(|it| released_at(it).is_some());
        if !holders.is_empty() {
            return self.only(context, &holders);
        }
        released.sort_by_key(|it| released_at(it));
        let Some(last) = released.pop() else { return self.certain(context, &open.terminals) };

        let worktrees = link.call(&WorktreeList::default()).await?.value;
        if worktrees.loading {
            return Err(still_loading());
        }
        let has_something_left = |agent: &Terminal| {
            let owned = agent.agent.as_ref().is_some_and(|it| !it.borrows_worktree);
            let mut left = worktrees.worktrees.iter().map(|it| Some(&it.id));
            (owned && left.any(|id| id == agent.worktree.as_ref()))
                || (with_children && has_unreleased_descendant(agent, &all))
        };
        released.retain(|it| has_something_left(it));
        if released.is_empty() && !has_something_left(last) {
            return Ok(last.id.clone());
        }
        released.push(last);
        released.extend(open.terminals.iter().filter(|it| it.title == self.0));
        self.only(context, &released)
    }

    /// As [`Self::find_agent`], for each of `names` in turn.
    pub async fn find_agents(names: &[Self], context: &Context) -> Result<Vec<TerminalId>> {
        if let Some(ids) = names.iter().map(Self::whole_id).collect() {
            return Ok(ids);
        }
        let mut link = context.connect().await?;
        let open = link.call(&TerminalList::default()).await?.value;
        let is_open = |name: &Self| {
            name.whole_id().is_some() || open.terminals.iter().any(|it| name.names_agent(it))
        };
        // The list with the closed ones may be far longer.
        let all = match names.iter().all(is_open) {
            true => None,
            false => Some(link.call(&TerminalList { all: Some(true) }).await?.value),
        };
        let terminals = &all.as_ref().unwrap_or(&open).terminals;
        let find = |name: &Self| {
            let named = terminals.iter().filter(|it| name.names_agent(it));
            let holders: Vec<_> = named.clone().filter(|it| released_at(it).is_none()).collect();
            match (name.whole_id(), named.max_by_key(|it| it.created_at)) {
                (Some(id), _) => Ok(id),
                (None, Some(latest)) if holders.is_empty() => Ok(latest.id.clone()),
                (None, Some(_)) => name.only(context, &holders),
                (None, None) => name.likeliest(context, &open),
            }
        };
        names.iter().map(find).collect()
    }

    fn certain(&self, context: &Context, terminals: &[Terminal]) -> Result<TerminalId> {
        let fits = |terminal: &&Terminal| {
            self.names(terminal)
                || (self.0.starts_with(ID_PREFIX) && terminal.id.as_str().starts_with(&self.0))
        };
        self.only(context, &terminals.iter().filter(fits).collect::<Vec<_>>())
    }

    /// This needs no list, and also reaches a terminal that is closed.
    fn whole_id(&self) -> Option<TerminalId> {
        self.0.parse().ok().filter(|_| self.0.starts_with(ID_PREFIX) && self.0.len() == ID_LENGTH)
    }

    fn names(&self, terminal: &Terminal) -> bool {
        terminal.title == self.0 || self.names_agent(terminal)
    }

    fn names_agent(&self, terminal: &Terminal) -> bool {
        terminal.agent.as_ref().is_some_and(|agent| agent.name == self.0)
    }

    fn only(&self, context: &Context, fitting: &[&Terminal]) -> Result<TerminalId> {
        match fitting {
            [terminal] => Ok(terminal.id.clone()),
            [] => Err(Error::new(
                Code::NotFound,
                format!("there is no terminal or agent {}", quote(&self.0)),
            )
            .hint(format!("`{}` shows their ids and titles", context.spell("terminal list")))),
            _ => Err(ambiguous(
                &self.0,
                fitting,
                |it| format!("{} ({} in {}, {})", it.id, it.title, it.cwd, status(it)),
                |it| json!({ "id": it.id, "title": it.title, "cwd": it.cwd, "state": it.state }),
            )),
        }
    }
}

impl std::fmt::Display for TerminalName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.0)
    }
}

/// The error for a `text` that fits several things. Its message describes the first few, and its
/// `candidates` has the JSON of all.
pub fn ambiguous<T>(
    text: &str,
    fitting: &[&T],
    describe: impl Fn(&T) -> String,
    as_json: impl Fn(&T) -> Value,
) -> Error {
    let mut named: Vec<_> = fitting.iter().take(NAMED).map(|it| describe(it)).collect();
    named.extend((fitting.len() > NAMED).then(|| format!("{} more", fitting.len() - NAMED)));
    Error::new(Code::Ambiguous, format!("{} could be {}", quote(text), named.join(" or ")))
        .hint("name it by its id")
        .with("candidates", fitting.iter().map(|it| as_json(it)).collect::<Vec<_>>())
}

fn released_at(terminal: &Terminal) -> Option<Timestamp> {
    terminal.agent.as_ref()?.released_at
}

fn has_unreleased_descendant(parent: &Terminal, all: &[Terminal]) -> bool {
    let is_child =
        |it: &&Terminal| it.agent.iter().any(|it| it.parent.as_ref() == Some(&parent.id));
    let mut children = all.iter().filter(is_child);
    children.any(|child| released_at(child).is_none() || has_unreleased_descendant(child, all))
}

async fn list(context: &Context) -> Result<Terminals> {
    Ok(context.connect().await?.call(&TerminalList::default()).await?.value)
}

/// The error for a name that cannot be judged from a list that is not whole yet.
pub fn still_loading() -> Error {
    Error::new(Code::StorageStalled, "the server is still loading its records")
        .hint("give the whole id, or try again")
}
