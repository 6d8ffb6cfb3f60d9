//! `terminal close`, of one terminal or of several.

use berth_shared::Result;
use berth_shared::ids::TerminalId;
use berth_shared::methods::TerminalClose;
use berth_shared::terminal::Terminal;
use futures_util::StreamExt;
use serde_json::json;

use super::spared;
use crate::context::Context;
use crate::terminal_name::TerminalName;

/// A close may last a whole grace period, so several go at once.
const AT_ONCE: usize = 16;

#[derive(clap::Args)]
pub struct Close {
    #[arg(required = true, value_name = "ID")]
    names: Vec<TerminalName>,
}

impl Close {
    /// Closes none unless every name is clear. A close that fails does not keep the others from theirs.
    pub async fn run(self, context: &Context) -> Result<()> {
        let ids = TerminalName::find_for_certain(&self.names, context).await?;
        let close = async |id: TerminalId| {
            let closed =
                async { context.connect().await?.call(&TerminalClose { id: id.clone() }).await };
            closed.await.map_err(|error| (id, error))
        };
        let outcomes: Vec<_> =
            futures_util::stream::iter(ids).map(close).buffered(AT_ONCE).collect().await;
        let failed: Vec<_> = outcomes.iter().filter_map(|it| it.as_ref().err()).collect();
        let closed: Vec<_> = outcomes.iter().flatten().collect();
        let describe =
            || closed.iter().map(|it| describe(&it.value)).collect::<Vec<_>>().join("\n");
        let all = json!({ "terminals": closed.iter().map(|it| &it.json).collect::<Vec<_>>() });
        if let Some((_, error)) = failed.first() {
            if !context.output.json && !closed.is_empty() {
                context.output.result(&all, describe);
            }
            return Err(error
                .clone()
                .with("failed", failed.iter().map(|(id, _)| id).collect::<Vec<_>>()));
        }
        context.output.result(if self.names.len() == 1 { &closed[0].json } else { &all }, describe);
        Ok(())
    }
}

fn describe(terminal: &Terminal) -> String {
    match terminal.incarnation {
        0 => format!("{} is not on record, so there was nothing to close.", terminal.id),
        _ => {
            let daemons = terminal.daemons.iter().map(|daemon| format!("\n  {}", spared(daemon)));
            format!("Closed {}.{}", terminal.id, daemons.collect::<String>())
        }
    }
}
