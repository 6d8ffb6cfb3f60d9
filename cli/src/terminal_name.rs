//! Finds the terminal that a title, an agent's name or the start of an id stands for.

use berth_shared::error::quote;
use berth_shared::ids::TerminalId;
use berth_shared::methods::{TerminalList, Terminals};
use berth_shared::terminal::Terminal;
use berth_shared::{Code, Error, Result};
use serde_json::json;

use crate::commands::terminal::status;
use crate::context::Context;

const ID_PREFIX: &str = "t_";
const ID_LENGTH: usize = 12;
/// A shorter word, such as the title `db` of a terminal that has gone, would often begin some id.
const SHORTEST_BARE_START: usize = 4;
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
        let Terminals { terminals, loading } = list(context).await?;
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
            [] if loading => Err(still_loading()),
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
            let fits = |terminal: &&Terminal| {
                name.names(terminal)
                    || (name.0.starts_with(ID_PREFIX) && terminal.id.as_str().starts_with(&name.0))
            };
            let id = match name.whole_id() {
                Some(id) => id,
                None => name.only(context, &terminals.iter().filter(fits).collect::<Vec<_>>())?,
            };
            if !ids.contains(&id) {
                ids.push(id);
            }
        }
        Ok(ids)
    }

    /// This needs no list, and also reaches a terminal that is closed.
    fn whole_id(&self) -> Option<TerminalId> {
        self.0.parse().ok().filter(|_| self.0.starts_with(ID_PREFIX) && self.0.len() == ID_LENGTH)
    }

    fn names(&self, terminal: &Terminal) -> bool {
        terminal.title == self.0
            || terminal.agent.as_ref().is_some_and(|agent| agent.name == self.0)
    }

    fn only(&self, context: &Context, fitting: &[&Terminal]) -> Result<TerminalId> {
        match fitting {
            [terminal] => Ok(terminal.id.clone()),
            [] => {
                Err(Error::new(Code::NotFound, format!("there is no terminal {}", quote(&self.0)))
                    .hint(format!(
                        "`{}` shows their ids and titles",
                        context.spell("terminal list")
                    )))
            }
            _ => Err(self.ambiguous(fitting)),
        }
    }

    fn ambiguous(&self, fitting: &[&Terminal]) -> Error {
        let describe =
            |it: &&Terminal| format!("{} ({} in {}, {})", it.id, it.title, it.cwd, status(it));
        let mut named: Vec<_> = fitting.iter().take(NAMED).map(describe).collect();
        named.extend((fitting.len() > NAMED).then(|| format!("{} more", fitting.len() - NAMED)));
        let candidates: Vec<_> = fitting
            .iter()
            .map(|it| json!({ "id": it.id, "title": it.title, "cwd": it.cwd, "state": it.state }))
            .collect();
        Error::new(Code::Ambiguous, format!("{} could be {}", quote(&self.0), named.join(" or ")))
            .hint("name it by its id")
            .with("candidates", candidates)
    }
}

async fn list(context: &Context) -> Result<Terminals> {
    Ok(context.connect().await?.call(&TerminalList::default()).await?.value)
}

fn still_loading() -> Error {
    Error::new(Code::StorageStalled, "the server is still loading its records")
        .hint("give the whole id, or try again")
}
