//! The commands, one module to a group. A new group adds a variant and an arm here.

mod agent;
mod cp;
mod doctor;
mod events;
mod forward;
mod host;
mod init;
mod links;
mod mcp;
mod orca;
mod page;
pub mod preview;
mod reference;
mod repo;
mod rescue;
mod review;
mod serve;
mod service;
mod stats;
mod stop;
mod tab;
pub mod terminal;
mod token;
mod top;
mod worktree;

use std::process::ExitCode;

use berth_shared::{Error, Result};

pub use self::tab::TabName;
use crate::attach::Attach;
use crate::context::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the server
    Serve(serve::Serve),
    /// Run the server as a container's first process, and start it again whenever it ends
    Init(init::Init),
    /// Create, list, type into, read and close terminals
    #[command(subcommand)]
    Terminal(terminal::Command),
    /// Use a terminal in this one
    Attach(Attach),
    /// List, rename and order tabs
    #[command(subcommand)]
    Tab(tab::Command),
    /// Add, list and forget repositories, and trust their hooks
    #[command(subcommand)]
    Repo(repo::Command),
    /// Create, list, look into and remove worktrees
    #[command(subcommand)]
    Worktree(worktree::Command),
    /// List, restore and drop what removals have saved of worktrees
    #[command(subcommand)]
    Rescue(rescue::Command),
    /// Start agents in worktrees of their own, see who needs you, and release them
    #[command(subcommand)]
    Agent(agent::Command),
    /// Comment on a worktree's changes, and send the comments to its agent
    #[command(subcommand)]
    Review(review::Command),
    /// Copy files between this machine and the server
    Cp(cp::Cp),
    /// Open a terminal's dev server in your own browser
    #[command(subcommand)]
    Preview(preview::Command),
    /// Reach terminals' ports from this machine, with any TCP client
    Forward(forward::Forward),
    /// Offer and list links for you to open, and finish sign-ins that lead to localhost
    #[command(subcommand)]
    Link(links::Command),
    /// Open, look at and script offscreen browser pages
    #[command(subcommand)]
    Page(page::Command),
    /// Offer terminals, worktrees, agents and pages as MCP tools, on standard input and output
    Mcp,
    /// Print changes to terminals, tabs and worktrees as they happen
    Events,
    /// Give and take back access to the server
    #[command(subcommand)]
    Token(token::Command),
    /// Connect Orca's clients to a server that runs with --orca
    #[command(subcommand)]
    Orca(orca::Command),
    /// Name other servers, for --host
    #[command(subcommand)]
    Host(host::Command),
    /// Show the server's health, counts and memory
    Stats(stats::Show),
    /// Watch what each terminal uses
    Top(top::Top),
    /// Stop the server; its terminals go on unless --all is given
    Stop(stop::Stop),
    /// Run the server as a systemd user service
    #[command(subcommand)]
    Service(service::Command),
    /// Check this host and the server's settings, and say how to fix what is wrong
    Doctor,
    /// Print a shell's completion script
    Completions(reference::Completions),
    /// Write the manual pages
    #[command(hide = true)]
    Manual(reference::Manual),
}

impl Command {
    /// Runs the chosen command, and returns the process's exit status.
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        match self {
            Self::Serve(serve::Serve { instead: Some(serve::Instead::Stats(show)), .. })
            | Self::Stats(show) => client(show.run(context)),
            // The end of PID 1 is the end of every terminal, so that must not be the gateway.
            Self::Serve(serve) if rustix::process::getpid().is_init() => {
                return init::Init::from(serve.flags).run(context);
            }
            Self::Serve(serve) => serve.run(context),
            Self::Init(init) => return init.run(context),
            Self::Terminal(command) => return client(command.run(context)),
            Self::Attach(attach) => return client(attach.run(context)),
            Self::Tab(command) => client(command.run(context)),
            Self::Repo(command) => client(command.run(context)),
            Self::Worktree(command) => client(command.run(context)),
            Self::Rescue(command) => client(command.run(context)),
            Self::Agent(command) => client(command.run(context)),
            Self::Review(command) => client(command.run(context)),
            Self::Cp(cp) => return client(cp.run(context)),
            Self::Preview(command) => client(command.run(context)),
            Self::Forward(forward) => client(forward.run(context)),
            Self::Link(command) => client(command.run(context)),
            Self::Page(command) => client(command.run(context)),
            Self::Mcp => client(mcp::run(context)),
            Self::Events => client(events::run(context)),
            Self::Token(command) => client(command.run(context)),
            Self::Orca(command) => client(command.run(context)),
            Self::Host(command) => client(command.run(context)),
            Self::Top(top) => client(top.run(context)),
            Self::Stop(stop) => client(stop.run(context)),
            Self::Service(command) => client(command.run(context)),
            Self::Doctor => return client(doctor::run(context)),
            Self::Completions(completions) => completions.run(context),
            Self::Manual(manual) => manual.run(context),
        }
        .map(|()| ExitCode::SUCCESS)
    }
}

/// Runs a command that talks to a server, on this thread alone so that it starts fast.
pub fn client<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|cause| Error::internal(format!("cannot start: {cause}")))?;
    let result = runtime.block_on(command);
    // A read of standard input or a name lookup may never return.
    runtime.shutdown_background();
    result
}
