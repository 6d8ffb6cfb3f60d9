//! `terminal create` and `terminal split`.

use std::collections::BTreeMap;
use std::io::IsTerminal;

use berth_shared::Result;
use berth_shared::ids;
use berth_shared::methods::{Method, TerminalCreate, TerminalSplit};
use berth_shared::resources::{Bytes, Cores};
use berth_shared::terminal::Terminal;
use berth_shared::time::Span;
use berth_shared::workspace::Direction;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::attach::DEFAULT_KEY;
use crate::context::Context;
use crate::output::note;
use crate::selector::{absolute, selector};
use crate::terminal_name::TerminalName;

#[derive(clap::Args)]
pub struct Create {
    /// Start at the top of this worktree: an id, a name, a branch or a path
    #[arg(long, value_name = "W")]
    worktree: Option<String>,
    #[command(flatten)]
    new: New,
    #[command(flatten)]
    resources: Resources,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Resources")]
pub struct Resources {
    /// Past this much memory, such as 512M, its largest process is killed
    #[arg(long, value_name = "SIZE")]
    pub memory_max: Option<Bytes>,
    /// The swap that it may use [default: 0 with --memory-max]
    #[arg(long, value_name = "SIZE")]
    pub swap_max: Option<Bytes>,
    /// The cores that it may use, such as 2 or 50%
    #[arg(long, value_name = "CORES")]
    pub cpu_max: Option<Cores>,
    /// The processes and threads that it may have
    #[arg(long, value_name = "N")]
    pub pids_max: Option<u32>,
    /// The memory that it will grow to, which has to be free for it to start
    #[arg(long, value_name = "SIZE")]
    pub reserve: Option<Bytes>,
    /// Wait this long for free memory, such as 10m, in place of failing
    #[arg(long, value_name = "TIME")]
    pub queue: Option<Span>,
}

#[derive(clap::Args)]
pub struct Surroundings {
    /// Its width [default: 120]
    #[arg(long, value_name = "N")]
    pub cols: Option<u32>,
    /// Its height [default: 40]
    #[arg(long, value_name = "N")]
    pub rows: Option<u32>,
    /// Set a variable, to its value here if none is given; may be repeated
    #[arg(long, value_name = "NAME[=VALUE]", value_parser = assignment)]
    env: Vec<(String, String)>,
}

#[derive(clap::Args)]
struct New {
    /// Where it starts [default: here; on another host, the home directory]
    #[arg(long, value_name = "DIR", allow_hyphen_values = true)]
    cwd: Option<String>,
    /// What to call it [default: the name of the command]
    #[arg(long, allow_hyphen_values = true)]
    title: Option<String>,
    /// Makes the command safe to repeat: the same key gives the same terminal
    #[arg(long, allow_hyphen_values = true)]
    key: Option<String>,
    #[command(flatten)]
    surroundings: Surroundings,
    /// A program and its arguments [default: the login shell]
    #[arg(last = true)]
    command: Vec<String>,
}

#[derive(clap::Args)]
#[command(mut_arg("cwd", |cwd| cwd.help("Where it starts [default: where the other one is now]")))]
pub struct Split {
    /// The terminal whose pane is split
    id: TerminalName,
    /// Where the new pane goes
    #[arg(long, default_value = "right", value_parser = direction())]
    direction: Direction,
    /// The share that the old pane keeps [default: 0.5]
    #[arg(long, value_parser = ratio)]
    ratio: Option<f64>,
    #[command(flatten)]
    new: New,
}

impl Create {
    /// Starts a terminal: on this machine and with no worktree, by default in the current folder.
    pub async fn run(mut self, context: &Context) -> Result<()> {
        if context.host.is_none() && self.worktree.is_none() {
            self.new.cwd.get_or_insert_with(|| ".".to_owned());
        }
        let worktree = self.worktree.map(|typed| selector(context, Some(typed))).transpose()?;
        let Resources { memory_max, swap_max, cpu_max, pids_max, reserve, queue } = self.resources;
        let limited =
            TerminalCreate { memory_max, swap_max, cpu_max, pids_max, ..self.new.params(context)? };
        start(context, TerminalCreate { worktree, reserve, queue, ..limited }).await
    }
}

impl Surroundings {
    /// The variables given on the command line; `None` if there are none.
    pub fn variables(&self) -> Option<BTreeMap<String, String>> {
        (!self.env.is_empty()).then(|| self.env.iter().cloned().collect())
    }
}

impl New {
    fn params(self, context: &Context) -> Result<TerminalCreate> {
        let Self { cwd, title, key, surroundings, command } = self;
        // With a key, the call can be repeated when its reply is lost.
        let key = key.unwrap_or_else(ids::random_key);
        Ok(TerminalCreate {
            command: Some(command).filter(|command| !command.is_empty()),
            cwd: cwd.map(|cwd| absolute(context, "--cwd", cwd)).transpose()?,
            env: surroundings.variables(),
            title,
            key: Some(key),
            cols: surroundings.cols,
            rows: surroundings.rows,
            ..TerminalCreate::default()
        })
    }
}

impl Split {
    /// Starts a terminal in a new pane beside another.
    pub async fn run(self, context: &Context) -> Result<()> {
        let TerminalCreate { command, cwd, env, title, key, cols, rows, .. } =
            self.new.params(context)?;
        let (id, direction, ratio) =
            (self.id.find(context).await?, Some(self.direction), self.ratio);
        let params =
            TerminalSplit { id, direction, ratio, command, cwd, env, title, key, cols, rows };
        start(context, params).await
    }
}

/// Prints the id alone, so that `id=$(berth terminal create)` works.
async fn start(context: &Context, params: impl Method<Output = Terminal>) -> Result<()> {
    let reply = context.connect_as_login().await?.call(&params).await?;
    let id = &reply.value.id;
    context.output.result(&reply.json, || id.to_string());
    if !context.output.json && std::io::stdout().is_terminal() {
        let attach = context.spell(&format!("attach {id}"));
        note(&format!("Use it with `{attach}`, and leave it running with {DEFAULT_KEY}."));
    }
    Ok(())
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = match text.split_once('=') {
        Some(("", _)) => return Err("write NAME=VALUE, or NAME alone"),
        Some((name, value)) => (name, value.to_owned()),
        None => (text, std::env::var(text).map_err(|_| "it is not set here; write NAME=VALUE")?),
    };
    Ok((name.to_owned(), value))
}

fn direction() -> impl TypedValueParser<Value = Direction> {
    PossibleValuesParser::new(["right", "down"])
        .map(|name| if name == "down" { Direction::Down } else { Direction::Right })
}

/// JSON has no NaN, so one would reach the server as no ratio at all.
fn ratio(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|ratio: &f64| ratio.is_finite()).ok_or("write a number such as 0.3")
}
