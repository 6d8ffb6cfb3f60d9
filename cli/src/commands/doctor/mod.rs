//! `berth doctor`: what stands between this host and Berth's promises, and how to fix it.
//!
//! It judges the running server if there is one, and else the one that `berth serve` would start.

mod containment;
mod finding;
mod host;
mod network;
mod previews;
mod rescues;
mod server;

use std::process::ExitCode;

use berth_shared::methods::{ServerSetup, ServerStats, Setup};
use berth_shared::stats::Stats;
use berth_shared::{Code, Error, Result};
use serde_json::json;

use self::finding::{Check, Finding, Status};
use crate::config;
use crate::context::Context;
use crate::output::count;

/// Prints all findings. The exit status is a failure for a problem, but not for a warning.
pub async fn run(context: &Context) -> Result<ExitCode> {
    let findings = match context.host {
        Some(_) => remote(context).await?,
        None => local(context).await,
    };
    let problems = findings.iter().filter(|finding| finding.status == Status::Problem).count();
    let mut result = json!({ "ok": problems == 0, "findings": findings });
    if problems > 0 {
        let message = format!("found {}", count(problems, "problem"));
        result["error"] = json!(Error::new(Code::CheckFailed, message));
    }
    context.output.result(&result, || finding::describe(&findings));
    Ok(if problems == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn ask(context: &Context) -> Result<(Stats, Setup)> {
    let mut link = context.connect().await?;
    let stats = link.call(&ServerStats {}).await?.value;
    Ok((stats, link.call(&ServerSetup {}).await?.value))
}

/// Only what the server tells: the host's own checks need `berth doctor` to run there.
async fn remote(context: &Context) -> Result<Vec<Finding>> {
    let (stats, setup) = ask(context).await?;
    let mut findings = server::health(&stats);
    findings.extend(containment::check(&stats.containment));
    findings.extend(server::code_in_memory(&setup));
    findings.extend(rescues::check(context).await);
    findings.push(host::open_files(&setup));
    findings.extend(network::check(&setup));
    Ok(findings)
}

async fn local(context: &Context) -> Vec<Finding> {
    let check = Check("configuration");
    let config = config::load(&context.global, Vec::new());
    let mut findings = vec![match (&config, config::file(&context.global)) {
        (Err(error), _) => check.failure(error.clone(), "correct it; no server starts until then"),
        (_, Ok(Some((path, _)))) if path.exists() => check.ok(format!("{path:?} is valid")),
        _ => check.ok("there is no file, and none is needed"),
    }];
    let runtime_dir = config::runtime_dir(&context.global).ok();
    let listens = |dir: &berth_shared::paths::RuntimeDir| {
        std::os::unix::net::UnixStream::connect(dir.socket()).is_ok()
    };
    let asked = match runtime_dir.as_ref().is_some_and(listens) {
        true => Some(ask(context).await),
        false => None,
    };
    let mut setup = config.as_ref().ok().map(|config| config.setup());
    match asked {
        Some(Ok((stats, running))) => {
            findings.extend(server::health(&stats));
            findings.extend(server::binary(&stats, &running));
            findings.extend(server::code_in_memory(&running));
            findings.extend(containment::check(&stats.containment));
            findings.push(server::supervision(&running, stats.pid));
            findings.extend(rescues::check(context).await);
            setup = Some(running);
        }
        Some(Err(error)) => findings.push(server::silent(&error)),
        None => {
            findings.push(server::absent());
            if let Ok(config) = &config {
                findings.extend(containment::foresee(config).await);
                findings.extend(network::port(config.listen));
            }
        }
    }
    findings.push(host::kernel());
    findings.push(host::linger().await);
    findings.extend(runtime_dir.iter().map(host::runtime_dir));
    findings.extend(setup.iter().map(host::open_files));
    findings.extend(host::limits());
    findings.push(host::git(setup.as_ref().and_then(|setup| setup.path.as_deref())).await);
    findings.extend(setup.iter().flat_map(network::check));
    if let Some(setup) = &setup {
        findings.extend(previews::check(setup).await);
    }
    findings
}
