//! Picks the profile of a terminal's command, and applies it to one run.

use std::collections::BTreeMap;

use berth_shared::error::quote;
use berth_shared::ids::random;
use berth_shared::ipc::disk::Preflight;
use berth_shared::ipc::record::{Spec, TerminalRecord};
use berth_shared::methods::{ProfileSummary, Profiles};
use berth_shared::profile::{Conversation, Placeholders, Profile};
use berth_shared::{Code, Error, Result};

use super::TerminalService;
use crate::runtime_dir;
use crate::work::workers::blocking;

/// Names Berth's own program for the hooks of a profile.
const PROGRAM_VAR: &str = "BERTH_PROGRAM";

/// What one run of a terminal starts.
#[derive(Default)]
pub struct Run {
    pub command: Vec<String>,
    /// Each is set only if the user has not set it.
    pub variables: BTreeMap<String, String>,
    /// The first message, unless the command carries it.
    pub prompt: Option<String>,
    pub new_session: Option<String>,
    pub has_hooks: bool,
}

impl TerminalService {
    /// The profile with this name.
    pub fn profile(&self, name: &str) -> Result<&Profile> {
        let profiles = &self.config.agents.profiles;
        profiles.iter().find(|profile| profile.name == name).ok_or_else(|| {
            let names: Vec<_> = profiles.iter().map(|profile| profile.name.as_str()).collect();
            Error::new(Code::NotFound, format!("there is no profile {}", quote(name)))
                .hint(format!("the profiles are {}", names.join(", ")))
        })
    }

    /// The profile that a spec names, or else that of its program. A command that holds no
    /// conversation, such as `claude -p`, has none.
    pub fn profile_of(&self, spec: &Spec) -> Option<&Profile> {
        let program = spec.command.first()?;
        let named = spec.profile.as_deref().and_then(|name| self.profile(name).ok());
        let picked = || self.config.agents.profiles.iter().find(|profile| profile.is_for(program));
        named.or_else(picked).filter(|profile| profile.is_interactive(&spec.command))
    }

    /// Every profile, with where its program is on the user's PATH.
    pub async fn list_profiles(&self) -> Profiles {
        self.environment.login.check().await;
        let path = self.environment.with_login().remove("PATH").unwrap_or_default();
        let find = async |program: &str| {
            let path = std::env::split_paths(&path).filter(|folder| folder.is_absolute()).collect();
            let job = Preflight { program: program.to_owned(), path, ..Preflight::default() };
            self.disk.preflights().run(job).await.found.map(|it| it.display().to_string())
        };
        let mut profiles = Vec::new();
        for Profile { name, title, programs, tested_with, file, .. } in
            self.config.agents.profiles.clone()
        {
            let program = programs.into_iter().next().unwrap_or_default();
            let path = find(&program).await;
            let installed = path.is_some();
            profiles.push(ProfileSummary {
                name,
                title,
                program,
                installed,
                path,
                tested_with,
                file,
            });
        }
        Profiles { profiles, has_git: find("git").await.is_some() }
    }

    /// The command of `record`'s run. Only the first run is given the task; a later one continues
    /// the conversation, if one is known.
    pub(super) async fn prepare_run(&self, record: &TerminalRecord) -> Run {
        let (spec, is_first) = (&record.spec, record.incarnation == 1);
        let mut prompt = spec.agent.as_ref().and_then(|it| it.prompt.clone()).filter(|_| is_first);
        let Some(profile) = self.profile_of(spec) else {
            return Run { command: spec.command.clone(), prompt, ..Run::default() };
        };
        let folder = self.config.runtime_dir.profile_files(&profile.name);
        let (to, files) = (folder.clone(), profile.launch.files.clone());
        if let Err(cause) = blocking(move || runtime_dir::write_files(&to, &files)).await {
            tracing::warn!(?folder, %cause, "cannot write a profile's files, so its agent starts without");
        }
        // The worker's own executable is in memory, of the worker's release, and there as long as
        // the terminal is. `berth` need not be on any PATH.
        let berth = format!("/proc/{}/exe", record.worker.pid);
        let placeholders = Placeholders { berth: &berth, files: &folder.to_string_lossy() };
        let conversation = match &record.session {
            Some(session) if !profile.launch.resume.is_empty() => Conversation::Continued(session),
            _ if is_first => Conversation::First,
            _ => Conversation::Fresh,
        };
        let (mut command, session) =
            profile.command(&spec.command, conversation, &uuid(), &placeholders);
        if let Some(prompt) = prompt.take_if(|_| !profile.launch.prompt.is_empty()) {
            command
                .extend(profile.launch.prompt.iter().map(|word| word.replace("{prompt}", &prompt)));
        }
        let variables =
            profile.launch.env.iter().map(|(name, it)| (name.clone(), placeholders.fill(it)));
        let variables = variables.chain([(PROGRAM_VAR.to_owned(), berth.clone())]).collect();
        let new_session = session.filter(|_| record.session.is_none());
        Run { command, variables, prompt, new_session, has_hooks: profile.launch.hooks }
    }
}

/// A random UUID, which is what agents take for the id of a session.
fn uuid() -> String {
    let hex = format!("{:032x}", u128::from_ne_bytes(random()));
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}
