//! Finds the tab that a title or the start of an id stands for.

use berth_shared::error::quote;
use berth_shared::ids::TabId;
use berth_shared::methods::WorkspaceGet;
use berth_shared::workspace::Tab;
use berth_shared::{Code, Error, Result};
use serde_json::json;

use super::layout;
use crate::context::Context;
use crate::terminal_name::{SHORTEST_BARE_START, ambiguous, still_loading};

const ID_PREFIX: &str = "tab_";
const ID_LENGTH: usize = 14;

/// What someone has typed for a tab.
#[derive(Debug, Clone)]
pub struct TabName(String);

impl std::str::FromStr for TabName {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "" | ID_PREFIX => Err(Error::invalid("give a tab's title or the start of its id")),
            _ => Ok(Self(text.to_owned())),
        }
    }
}

impl TabName {
    /// Titles count before the starts of ids, whose `tab_` may be left out.
    pub async fn find(&self, context: &Context) -> Result<TabId> {
        let text = self.0.as_str();
        let has_prefix = text.starts_with(ID_PREFIX);
        if let Some(id) = text.parse().ok().filter(|_| has_prefix && text.len() == ID_LENGTH) {
            return Ok(id);
        }
        let workspace = context.connect().await?.call(&WorkspaceGet {}).await?.value;
        let tabs = workspace.tabs.iter();
        let mut fitting: Vec<_> =
            tabs.clone().filter(|it| it.title.as_deref() == Some(text)).collect();
        if fitting.is_empty() && (has_prefix || text.len() >= SHORTEST_BARE_START) {
            let start = format!("{ID_PREFIX}{}", text.strip_prefix(ID_PREFIX).unwrap_or(text));
            fitting.extend(tabs.filter(|tab| tab.id.as_str().starts_with(&start)));
        }
        match fitting[..] {
            [tab] => Ok(tab.id.clone()),
            [] if workspace.loading => Err(still_loading()),
            [] => Err(Error::new(Code::NotFound, format!("there is no tab {}", quote(text)))
                .hint(format!("`{}` shows their ids and titles", context.spell("tab list")))),
            _ => Err(ambiguous(
                text,
                &fitting,
                describe,
                |tab| json!({ "id": tab.id, "title": tab.title, "worktree": tab.worktree }),
            )),
        }
    }
}

fn describe(tab: &Tab) -> String {
    format!("{} (with {})", tab.id, layout(&tab.root))
}
