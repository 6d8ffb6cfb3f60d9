//! Makes tools of methods, and fills in what a caller leaves out.

use berth_shared::ids;
use berth_shared::methods::*;
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::JsonSchema;

use super::schema;
use crate::context::Context;
use crate::selector::absolute;

/// A whole history would fill a model's context.
const READ_LINES: u32 = 200;
/// So would a thousand matches.
const SEARCH_MATCHES: u32 = 100;
/// The parameter that runs hooks which nobody has trusted. No tool takes it.
pub const TRUST_ONCE: &str = "trustOnce";

/// An MCP tool, and the method behind it.
pub struct Offer {
    pub method: &'static str,
    pub tool: Tool,
    /// Whether it is made again when the gateway restarts under it.
    pub is_repeatable: bool,
}

/// A tool for each method that the table of methods marks as one.
pub fn all() -> Vec<Offer> {
    struct Collector(Vec<Offer>);

    impl Visitor for Collector {
        fn method<M: Method + JsonSchema>(&mut self) {
            if const { M::TRAITS.is_tool } {
                self.0.push(offer::<M>());
            }
        }
    }
    let mut offers = Collector(Vec::new());
    visit_all(&mut offers);
    offers.0
}

fn offer<M: Method + JsonSchema>() -> Offer {
    let effect = M::TRAITS.effect;
    let (mut description, mut schema) = schema::of::<M>();
    if M::NAME == TerminalRead::NAME {
        description += &format!(
            " As a tool it reads the last {READ_LINES} lines unless given lines, screen or cursor."
        );
    }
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
    /// Fills in what the command line would, as far as that needs no server.
    pub fn complete(&self, arguments: &mut JsonObject, context: &Context) {
        let takes = |name: &str| self.tool.input_schema["properties"].get(name).is_some();
        let lacks = |names: &[&str]| !names.iter().any(|name| arguments.contains_key(*name));
        let mut defaults = JsonObject::new();
        if takes("key") {
            // With a key, the call can be repeated when its reply is lost.
            defaults.insert("key".to_owned(), ids::random_key().into());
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
        if self.method == TerminalSearch::NAME {
            defaults.insert("limit".to_owned(), SEARCH_MATCHES.into());
        }
        for (name, value) in defaults {
            arguments.entry(name).or_insert(value);
        }
    }
}
