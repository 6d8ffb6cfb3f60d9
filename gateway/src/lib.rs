//! The gateway: a heartbeat plane that owns the sockets, and a work plane that drives the workers.
//!
//! The planes share only `auth`, `health`, `inbound`, `quota`, `setup` and `bridge`, none of which the
//! heartbeat plane can be kept waiting by.

// A debug build copies a future at each level that awaits it, which can overflow a thread's stack.
#![warn(clippy::large_futures)]

mod auth;
mod bounds;
mod bridge;
pub mod config;
mod descriptors;
mod health;
mod heartbeat;
mod in_use;
mod inbound;
mod log;
pub mod orca;
mod quota;
mod resident;
mod runtime_dir;
mod service;
mod setup;
mod sys;
mod work;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use berth_shared::methods::Executable;
use berth_shared::{Error, Result, kernel, limits};
use futures_util::future::select_all;
use rustix::process::Signal;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot};

use crate::auth::Keyring;
use crate::config::Config;
use crate::health::Health;
pub use crate::resident::run_from_memory;
use crate::runtime_dir::Claim;
use crate::service::Handover;
use crate::setup::Observed;
pub use crate::work::foresee_containment;

/// One can be busy with a flood, or be preempted, and the other still answers.
const THREADS_PER_PLANE: usize = 2;
/// How long a stopping gateway waits for its work plane, which may be stuck.
const STOP_DEADLINE: Duration = Duration::from_secs(3);

/// What a server says of itself once it takes connections.
#[derive(Debug, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ready {
    pub url: String,
    /// Holds a secret, so it belongs in no log.
    pub login_url: String,
    pub pid: u32,
}

/// Serves until a signal or `server.stop`. Call it on the process's only thread, with what
/// [`run_from_memory`] returned.
pub fn serve(
    config: Config,
    executable: Executable,
    on_ready: impl FnOnce(Ready) + Send + 'static,
) -> Result<()> {
    kernel::check_terminals()?;
    let handover = Handover::take(&config.runtime_dir)?;
    let log = log::start(config.log).map_err(Error::internal)?;
    exit_on_panic(log.clone());
    if let Err(error) = kernel::check() {
        tracing::warn!("{error}");
    }
    let outcome = run(Arc::new(config), handover, executable, on_ready);
    log.flush();
    outcome
}

/// A panic may leave a lock poisoned or a task gone, in a gateway whose probes still say `ok`.
/// Terminals outlive the process, so the safe thing is to end it and be started again.
fn exit_on_panic(log: log::Log) {
    /// What Rust exits with after a panic on the main thread.
    const PANICKED: i32 = 101;
    std::panic::set_hook(Box::new(move |panic| {
        tracing::error!(panic = ?panic.to_string(), "stopping after a fault in Berth; terminals run on");
        log.flush();
        std::process::exit(PANICKED);
    }));
}

fn run(
    config: Arc<Config>,
    Handover { mut tcp, unix, notifier }: Handover,
    executable: Executable,
    on_ready: impl FnOnce(Ready) + Send + 'static,
) -> Result<()> {
    sys::prepare_process().map_err(Error::internal)?;
    let (claim, unix) = Claim::take(&config.runtime_dir, &config.state_dir, unix)?;
    let activated = !tcp.is_empty();
    if !activated {
        tcp.push(heartbeat::bind(config.listen)?);
    }
    let addresses = tcp.iter().map(|listener| listener.local_addr().map_err(Error::internal));
    let addresses = addresses.collect::<Result<Vec<_>>>()?;
    let url = url(addresses[0], &config.base_path);
    let setup = Arc::new(Observed::new(&config, &addresses, activated, notifier.is_watched()));

    let (heartbeat, work) = (plane("heartbeat")?, plane("work")?);
    // With one thread, no flood of an app's can take more than one core from the planes.
    let previews = runtime("previews", 1)?;
    let (forwards, forward_requests) = mpsc::channel(limits::FORWARDS);
    let relay = plane("relay")?;
    let (relays, relay_requests) = mpsc::channel(limits::RELAYED_SOCKETS);
    let (health, keyring) = (Arc::new(Health::default()), Arc::new(Keyring::default()));
    let (calls, jobs) = bridge::queue(health.quotas.calls.clone());
    let (relisten, listeners) = mpsc::channel(1);
    let signalled = {
        let _inside = heartbeat.enter();
        stop_signal().map_err(Error::internal)?
    };
    let public_url = config.public_url.clone().unwrap_or_else(|| url.clone());
    let (services, mirrored) = work::WorkPlane::new(
        config.clone(),
        health.clone(),
        keyring.clone(),
        setup.clone(),
        work::Addresses { public_url, listening: addresses },
        work::Carriers {
            previews: previews.handle().clone(),
            forwards: forward_requests,
            relay: relay.handle().clone(),
            relays: relay_requests,
        },
        work.handle(),
    )?;
    // Only now, since looking up the account may have loaded more libraries.
    let on_disk = executable.on_disk.or(resident::lock_files().err());
    if let Some(reason) = &on_disk {
        tracing::warn!("a stalled disk could stop this server: {reason}");
    }
    setup.set_executable(Executable { on_disk, ..executable });
    let state = Arc::new(heartbeat::HeartbeatState {
        config,
        health: health.clone(),
        keyring,
        setup,
        calls,
        compressors: bridge::Compressors::start().map_err(Error::internal)?,
        forwards,
        relays,
    });
    let adapter = state.config.orca.then(|| plane("orca")).transpose()?;
    let routes = adapter.as_ref().map(|adapter| orca::start(&state, &heartbeat, adapter));
    let routes = routes.transpose()?.unwrap_or_default();
    let answered = heartbeat.block_on(state.start(routes, tcp, unix, listeners));
    let answered = answered.map_err(Error::internal)?;
    heartbeat.spawn(notifier.clone().feed_watchdog());

    let (ready, login_url) = oneshot::channel();
    work.spawn(services.clone().run(mirrored, claim, relisten, jobs, ready));
    let announce = async {
        if let Ok(login_url) = login_url.await {
            tracing::info!(%url, release = berth_shared::RELEASE, "serving");
            tokio::spawn(notifier.clone().ready(url.clone()));
            let ready = Ready { url, login_url, pid: std::process::id() };
            // Standard output may block.
            std::thread::spawn(move || on_ready(ready));
        }
        std::future::pending().await
    };
    let outcome = heartbeat.block_on(async {
        let outcome = tokio::select! {
            never = announce => never,
            () = signalled => Ok(()),
            outcome = health.stop_requested() => outcome,
        };
        health.stop(outcome.clone());
        notifier.stopping();
        let wound_down = tokio::time::timeout(STOP_DEADLINE, work.spawn(services.wind_down()));
        let _ = tokio::join!(wound_down, answered);
        outcome
    });
    tracing::info!("stopped");
    // Dropping a runtime waits for its threads, and one may be blocked. The process ends anyway.
    std::mem::forget((heartbeat, work, previews, relay, adapter));
    outcome
}

fn plane(name: &str) -> Result<Runtime> {
    runtime(name, THREADS_PER_PLANE)
}

fn runtime(name: &str, threads: usize) -> Result<Runtime> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(threads).max_blocking_threads(work::BLOCKING_THREADS);
    builder.thread_name(name).enable_all().build().map_err(Error::internal)
}

fn stop_signal() -> std::io::Result<impl Future<Output = ()> + use<>> {
    let mut kinds = vec![SignalKind::terminate(), SignalKind::interrupt()];
    // Under `nohup`, a hang-up is not meant to stop anything.
    if !sys::ignores(Signal::HUP) {
        kinds.push(SignalKind::hangup());
    }
    let mut signals = kinds.into_iter().map(signal).collect::<std::io::Result<Vec<_>>>()?;
    Ok(async move {
        select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    })
}

/// The address at which someone on this host reaches the server.
fn url(mut address: SocketAddr, base_path: &str) -> String {
    match address {
        _ if !address.ip().is_unspecified() => {}
        SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
    }
    format!("http://{address}{base_path}")
}

/// The settings of a property test that tries the same cases in every run.
#[cfg(test)]
fn seeded(seed: u64, cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(seed);
    proptest::test_runner::Config {
        rng_seed,
        cases,
        failure_persistence: None,
        ..Default::default()
    }
}
