//! Which methods are tools, and what is filled in for a caller that leaves it out.
//!
//! Tokens, stopping the server and trusting hooks are left to people.

use berth_shared::ids;
use berth_shared::methods::*;
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::JsonSchema;

use super::schema;
use crate::context::Context;
use crate::selector::absolute;

/// A whole history would fill a model's context.
const READ_LINES: u32 = 200;
/// The parameter that runs hooks which nobody has trusted. No tool takes it.
pub const TRUST_ONCE: &str = "trustOnce";

pub struct Offer {
    pub method: &'static str,
    pub tool: Tool,
    /// Whether it is made again when the gateway restarts under it.
    pub is_repeatable: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Reads,
    Adds,
    Removes,
    /// Starts a program, which may do anything.
    Starts,
    /// Does it again each time.
    Acts,
}

pub fn all() -> Vec<Offer> {
    use Effect::{Acts, Adds, Reads, Removes, Starts};
    vec![
        offer::<TerminalCreate>(Starts),
        offer::<TerminalList>(Reads),
        offer::<TerminalShow>(Reads),
        offer::<TerminalSend>(Acts),
        offer::<TerminalRead>(Reads).noting(&format!(
            "As a tool it reads the last {READ_LINES} lines unless given lines, screen or cursor."
        )),
        offer::<TerminalWait>(Reads),
        offer::<TerminalRestart>(Acts),
        offer::<TerminalClose>(Removes),
        offer::<RepoAdd>(Adds),
        offer::<RepoList>(Reads),
        offer::<WorktreeCreate>(Adds),
        offer::<WorktreeList>(Reads),
        offer::<WorktreeShow>(Reads),
        offer::<WorktreeRm>(Removes),
        offer::<GitStatus>(Reads),
        offer::<GitDiff>(Reads),
        offer::<AgentStart>(Starts),
        offer::<AgentList>(Reads),
        offer::<AgentWait>(Reads),
        offer::<AgentRelease>(Removes),
        offer::<PageOpen>(Starts),
        offer::<PageList>(Reads),
        offer::<PageScreenshot>(Reads),
        offer::<PageEval>(Acts),
        offer::<PageClose>(Removes),
    ]
}

fn offer<M: Method + JsonSchema>(effect: Effect) -> Offer {
    let (description, mut schema) = schema::of::<M>();
    schema["properties"].as_object_mut().map(|properties| properties.remove(TRUST_ONCE));
    let annotations = ToolAnnotations::new()
        .read_only(effect == Effect::Reads)
        .destructive(!matches!(effect, Effect::Reads | Effect::Adds))
        .open_world(matches!(effect, Effect::Starts | Effect::Acts));
    // Model APIs allow no dot in a name.
    let tool = Tool::new(M::NAME.replace('.', "_"), description, schema).annotate(annotations);
    Offer { method: M::NAME, tool, is_repeatable: effect != Effect::Acts }
}

impl Offer {
    fn noting(mut self, note: &str) -> Self {
        self.tool.description = self.tool.description.map(|text| format!("{text} {note}").into());
        self
    }

    /// Fills in what the command line would, as far as that needs no server.
    pub fn complete(&self, arguments: &mut JsonObject, context: &Context) {
        let takes = |name: &str| self.tool.input_schema["properties"].get(name).is_some();
        let lacks = |names: &[&str]| !names.iter().any(|name| arguments.contains_key(*name));
        let mut defaults = JsonObject::new();
        if takes("key") {
            // With a key, the call can be repeated when its reply is lost.
            let key = ids::random_key();
            defaults.insert("key".to_owned(), key.into());
        }
        if takes("cwd")
            && lacks(&["worktree"])
            && let Ok(here) = absolute(context, "cwd", ".".to_owned())
        {
            defaults.insert("cwd".to_owned(), here.into());
        }
        if self.method == TerminalRead::NAME && lacks(&["screen", "cursor"]) {
            defaults.insert("lines".to_owned(), READ_LINES.into());
        }
        for (name, value) in defaults {
            arguments.entry(name).or_insert(value);
        }
    }
}
