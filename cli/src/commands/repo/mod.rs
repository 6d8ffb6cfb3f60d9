//! `berth repo`: the repositories whose worktrees the server keeps.

mod add;

use berth_shared::Result;
use berth_shared::methods::{HookReview, RepoHooks, RepoList, RepoRm, RepoTrust, Repos};

use super::terminal::note_loading;
use crate::context::Context;
use crate::output::{escape, name, note, table};
use crate::selector::selector;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a repository with the worktrees that it already has, or clone one
    Add(add::Add),
    /// List the repositories
    #[command(visible_alias = "ls")]
    List,
    /// Forget a repository and its worktrees; no file is deleted
    Rm(Which),
    /// Show the hooks in its berth.toml or orca.yaml
    Hooks(Which),
    /// Let its hooks run, for as long as they stay as they are now
    Trust {
        #[command(flatten)]
        which: Which,
        /// Trust them only if they have this hash, as shown by `repo hooks`
        #[arg(long)]
        hash: Option<String>,
        /// Take the trust back
        #[arg(long, conflicts_with = "hash")]
        revoke: bool,
    },
}

#[derive(clap::Args)]
pub struct Which {
    /// An id, a name or a path [default: the current directory]
    repo: Option<String>,
}

impl Command {
    /// Runs one `berth repo` subcommand.
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Add(add) => add.run(context).await,
            Self::List => context.call(RepoList {}, list).await,
            Self::Rm(Which { repo }) => {
                let removed =
                    context.call(RepoRm { id: selector(context, repo)? }, |gone| match &gone.id {
                        Some(id) => format!("Forgot {id}. Its files are untouched."),
                        None => "It was gone already.".to_owned(),
                    });
                removed.await
            }
            Self::Hooks(Which { repo }) => {
                context.call(RepoHooks { id: selector(context, repo)? }, review).await
            }
            Self::Trust { which, hash, revoke } => {
                let id = selector(context, which.repo)?;
                context.call(RepoTrust { id, hash, revoke: Some(revoke) }, review).await
            }
        }
    }
}

fn list(Repos { repos, loading }: &Repos) -> String {
    note_loading(*loading);
    if repos.is_empty() && !loading {
        note("No repositories. Add one with `berth repo add PATH`.");
    }
    for repo in repos {
        repo.problem.iter().for_each(|problem| note(&format!("{}: {problem}", repo.name)));
    }
    let rows = repos.iter().map(|repo| {
        vec![
            repo.id.to_string(),
            repo.name.clone(),
            name(&repo.state),
            name(&repo.hooks),
            repo.path.clone(),
        ]
    });
    table(&["ID", "NAME", "STATE", "HOOKS", "PATH"], rows)
}

fn review(review: &HookReview) -> String {
    let Some(hooks) = &review.hooks else { return "It has no hooks.".to_owned() };
    let trust = if review.trusted { "trusted" } else { "not trusted" };
    let mut text = format!("{} ({trust}), hash {}\n", hooks.source, hooks.hash);
    let lines =
        |script: &Option<String>| script.iter().flat_map(|s| s.lines()).map(String::from).collect();
    let sections: [(_, Vec<String>); 7] = [
        ("setup", lines(&hooks.setup)),
        ("archive", lines(&hooks.archive)),
        ("check", lines(&hooks.check)),
        ("timeout", hooks.timeout.iter().map(ToString::to_string).collect()),
        ("copy", hooks.copy.clone()),
        ("link", hooks.link.clone()),
        ("disposable", hooks.disposable.clone()),
    ];
    let scripts =
        hooks.run.iter().map(|(name, it)| (format!("run {name}"), lines(&Some(it.clone()))));
    let sections = sections.into_iter().map(|(title, lines)| (title.to_owned(), lines));
    for (title, lines) in sections.chain(scripts).filter(|(_, lines)| !lines.is_empty()) {
        text += &format!("{title}:\n");
        text.extend(lines.iter().map(|line| format!("  {}\n", escape(line))));
    }
    text
}
