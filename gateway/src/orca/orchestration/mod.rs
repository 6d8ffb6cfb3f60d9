//! Orca's orchestration: a coordinator's runs, their tasks, the workers that do them, and mail.
//!
//! A worker is one of Berth's agents, and its task is that agent's first message. The records say
//! only what was asked for and what was reported. They never start anything, and whether a worker
//! still runs is always read from its terminal.

mod ledger;
mod messaging;
mod model;
mod planning;
mod preamble;
mod rows;
mod starting;
mod workers;

use berth_shared::ids::random_key;
use futures_util::FutureExt;
use sha2::{Digest, Sha256};

pub(super) use self::ledger::Ledger;
use super::Result;
use super::methods::Handler;
use super::native::NativeClient;
use super::params::Params;
use super::wire::envelope::Failure;

/// The work of an `orchestration.*` method; `None` for any other.
pub(super) fn handler<'a>(
    native: &'a NativeClient,
    method: &str,
    params: &'a Params,
) -> Option<Handler<'a>> {
    let work = match method.strip_prefix("orchestration.")? {
        "runCreate" => planning::create_run(native, params).boxed(),
        "runUse" => planning::use_run(native, params).boxed(),
        "runCurrent" => planning::current_run(native, params).boxed(),
        "runList" => planning::list_runs(native, params).boxed(),
        "runShow" => planning::show_run(native, params).boxed(),
        "taskCreate" => planning::create_task(native, params).boxed(),
        "taskList" => planning::list_tasks(native, params).boxed(),
        "taskUpdate" => planning::update_task(native, params).boxed(),
        "gateCreate" => planning::create_gate(native, params).boxed(),
        "gateResolve" => planning::resolve_gate(native, params).boxed(),
        "gateList" => planning::list_gates(native, params).boxed(),
        "reset" => planning::reset(native, params).boxed(),

        "send" => messaging::send(native, params).boxed(),
        "check" => messaging::check(native, params).boxed(),
        "ask" => messaging::ask(native, params).boxed(),
        "reply" => messaging::reply(native, params).boxed(),
        "inbox" => messaging::inbox(native, params).boxed(),

        "workerStart" => starting::start_worker(native, params).boxed(),
        "dispatch" => starting::dispatch(native, params).boxed(),
        "dispatchShow" => starting::show_dispatch(native, params).boxed(),
        "workerShow" => workers::show(native, params).boxed(),
        "workerList" => workers::list(native, params).boxed(),
        "workerRead" => workers::read(native, params).boxed(),
        "workerStop" => workers::stop(native, params).boxed(),
        "workerAbandon" => workers::abandon(native, params).boxed(),
        "workerRelease" => workers::release(native, params).boxed(),
        "workerRetain" => workers::retain(native, params).boxed(),
        // The page says this whenever someone types, so it does not look at every worker first.
        "workerTerminalUserInput" => return Some(workers::take_over(native, params).boxed()),
        _ => return None,
    };
    Some(Box::pin(async move {
        ledger::observe(native).await?;
        work.await
    }))
}

/// The id of what a call makes. A repeat of the call gives the same one, and so finds what the first
/// made, whatever became of its reply.
fn new_id(prefix: &str, params: &Params) -> Result<String> {
    Ok(format!("{prefix}_{:.12x}", Sha256::digest(params.key()?.unwrap_or_else(random_key))))
}

/// A parameter that is a list of texts, written as JSON.
fn json_list(params: &Params, name: &str) -> Result<Vec<String>> {
    let text = params.get::<String>(name)?.unwrap_or("[]".to_owned());
    serde_json::from_str(&text)
        .map_err(|_| Failure::invalid(format!("{name} is no JSON array of strings")))
}
