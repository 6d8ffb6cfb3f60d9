//! `agent start`.

use berth_shared::methods::AgentStart;
use berth_shared::time::Span;
use berth_shared::{Error, Result, ids};

use super::place;
use crate::commands::terminal::{Resources, Surroundings};
use crate::context::Context;
use crate::output::note;
use crate::selector::selector;
use crate::terminal_name::TerminalName;

#[derive(clap::Args)]
#[command(mut_arg("queue", |queue| queue.help("Wait this long for free memory [default: 1h]")))]
pub struct Start {
    /// An id, a name or a path [default: the repository that holds this directory]
    #[arg(long, value_name = "R")]
    repo: Option<String>,
    /// Of the agent, its worktree and its branch
    #[arg(
        long,
        value_name = "N",
        allow_hyphen_values = true,
        required_unless_present = "worktree"
    )]
    name: Option<String>,
    /// Start in this existing worktree, which the agent's release then leaves alone
    #[arg(long, value_name = "W", conflicts_with_all = ["base", "existing", "fetch", "no_hooks"])]
    worktree: Option<String>,
    /// One of `berth agent profiles` [default: that of the command's program]
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// The first message, delivered once the agent can take it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Where the branch starts [default: a remote's branch of this name, else the main checkout's HEAD]
    #[arg(long, value_name = "REF", allow_hyphen_values = true)]
    base: Option<String>,
    /// Check out the branch that already has this name, here or on a remote
    #[arg(long, conflicts_with = "base")]
    existing: bool,
    /// Fetch from the repository's remotes first
    #[arg(long)]
    fetch: bool,
    /// Copy nothing and run no setup hook
    #[arg(long)]
    no_hooks: bool,
    /// The terminal on whose behalf it runs [default: the one that this command runs in]
    #[arg(long, value_name = "ID")]
    parent: Option<TerminalName>,
    /// Record no parent
    #[arg(long, conflicts_with = "parent")]
    no_parent: bool,
    /// Release it once it has been idle or ended for this long
    #[arg(long, value_name = "DURATION", allow_hyphen_values = true)]
    release_after: Option<Span>,
    /// The same key gives the same agent, even after its release
    #[arg(long, allow_hyphen_values = true)]
    key: Option<String>,
    #[command(flatten)]
    surroundings: Surroundings,
    /// A program and its arguments [default: the profile's program]
    #[arg(last = true, required_unless_present = "profile")]
    command: Vec<String>,
    #[command(flatten)]
    resources: Resources,
}

impl Start {
    /// Starts an agent, under the default parent unless one is named or `--no-parent` is given.
    pub async fn run(self, context: &Context) -> Result<()> {
        let candidates = place::candidates(context, self.key.is_some()).await?;
        if candidates.is_some()
            && (self.repo.is_none() || self.worktree.is_some() || self.parent.is_some())
        {
            return Err(Error::invalid(
                "--host auto needs --repo, and takes no --worktree or --parent",
            )
            .hint("give the name that the repository has on the hosts"));
        }
        let worktree = self.worktree.map(|typed| selector(context, Some(typed))).transpose()?;
        let needs_repo = self.repo.is_some() || worktree.is_none();
        let repo = if needs_repo { selector(context, self.repo)? } else { String::new() };
        let Resources { memory_max, swap_max, cpu_max, pids_max, reserve, queue } = self.resources;
        let mut params = AgentStart {
            repo,
            name: self.name.unwrap_or_default(),
            worktree,
            profile: self.profile,
            command: self.command,
            prompt: self.prompt,
            parent: None,
            base: self.base,
            existing: Some(self.existing),
            // Left out unless asked for, since the server of another host may be older.
            fetch: self.fetch.then_some(true),
            no_hooks: Some(self.no_hooks),
            env: self.surroundings.variables(),
            key: self.key,
            cols: self.surroundings.cols,
            rows: self.surroundings.rows,
            memory_max,
            swap_max,
            cpu_max,
            pids_max,
            reserve,
            queue,
            release_after: self.release_after,
            ballot: None,
        };
        let reply = if let Some(members) = candidates {
            let (host, mut reply) =
                place::start(context, &members, &params, !self.no_parent).await?;
            if !context.output.json {
                note(&format!("It is on {host}."));
            }
            reply.json["host"] = host.into();
            reply
        } else {
            let mut link = context.connect_as_login().await?;
            params.parent = match TerminalName::find_agent_if_given(self.parent, context).await? {
                None if !self.no_parent => super::default_parent(context, &mut link).await,
                given => given,
            };
            // With a key, a repeat after a lost reply cannot start what has been released.
            params.key.get_or_insert_with(ids::random_key);
            link.call(&params).await?
        };
        context.output.result(&reply.json, || {
            let warnings = reply.value.agent.iter().flat_map(|agent| &agent.warnings);
            warnings.for_each(|warning| note(&format!("warning: {warning}")));
            reply.value.id.to_string()
        });
        Ok(())
    }
}
