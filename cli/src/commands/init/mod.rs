//! `berth init`: a container's first process, which keeps a gateway running.
//!
//! A container ends with its first process, and takes every terminal with it. So the gateway runs
//! as a child, where it can crash, hang or be stopped, and be started again.

mod children;
mod gateway;
mod supervisor;

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use berth_shared::time::Span;
use berth_shared::{Error, Result};

use self::gateway::Launch;
use self::supervisor::Supervisor;
use super::serve::{self, Flags};
use crate::context::Context;
use crate::global::Global;

/// As in the systemd units: a busy host delays the gateway's heartbeat by far less.
const DEFAULT_WATCHDOG: Duration = Duration::from_secs(30);
/// With less, a gateway could be killed before it has started, every time.
const SHORTEST_WATCHDOG: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Init {
    #[command(flatten)]
    flags: Flags,
    /// Replace a server whose heartbeat has been silent for this long [default: 30s]
    #[arg(long, value_name = "TIME")]
    watchdog: Option<Span>,
}

impl From<Flags> for Init {
    fn from(flags: Flags) -> Self {
        Self { flags, watchdog: None }
    }
}

impl Init {
    /// Runs gateways until a signal comes, or until one fails and there is no terminal to keep.
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        serve::check_local(context)?;
        let watchdog = self.watchdog.map_or(DEFAULT_WATCHDOG, |span| span.0);
        if watchdog < SHORTEST_WATCHDOG {
            return Err(Error::invalid(format!(
                "--watchdog must be {SHORTEST_WATCHDOG:?} or more"
            )));
        }
        // A stalled disk must not stop this process either. Its gateways share the copy.
        let executable = berth_gateway::run_from_memory().map_err(Error::internal)?;
        let arguments = serve_arguments(&context.global, self.flags);
        let launch = Launch { program: executable.path.into(), arguments, watchdog };
        super::client(async {
            let supervised = async { Supervisor::new(launch)?.run().await };
            supervised.await.map_err(|cause| Error::internal(format!("berth init: {cause}")))
        })
    }
}

/// The command line of a `berth serve` with the flags that this process was given.
fn serve_arguments(global: &Global, flags: Flags) -> Vec<OsString> {
    let mut arguments = vec![OsString::from("serve")];
    arguments.extend(global.json.then(|| "--json".into()));
    let paths = [
        ("--config=", global.config.clone().map(OsString::from)),
        ("--state-dir=", global.state_dir.clone().map(OsString::from)),
        ("--runtime-dir=", global.runtime_dir.clone().map(OsString::from)),
    ];
    let join =
        |(flag, path): (&str, Option<OsString>)| Some([flag.into(), path?].into_iter().collect());
    arguments.extend(paths.into_iter().filter_map::<OsString, _>(join));
    arguments.extend(flags.arguments().into_iter().map(OsString::from));
    arguments
}
