//! Findings about how well terminals are contained.

use berth_gateway::config::Config;
use berth_shared::stats::{Containment, ContainmentLevel};

use super::finding::{Check, Finding};
use crate::output::name;

const CHECK: Check = Check("containment");
/// Each has a limit that people can ask for.
const CONTROLLERS: [&str; 3] = ["memory", "cpu", "pids"];

/// Judges the containment that a server with these settings would get.
pub async fn foresee(config: &Config) -> Vec<Finding> {
    match berth_gateway::foresee_containment(config).await {
        Ok(containment) => check(&containment),
        Err(error) => vec![CHECK.failure(error, "correct or unset `containment` and `cgroupRoot`")],
    }
}

/// Judges a level of containment, and the controllers that it lacks.
pub fn check(containment: &Containment) -> Vec<Finding> {
    let Containment { level, survives_restart, controllers, reason } = containment;
    let lacks = |wanted: &&str| !controllers.iter().any(|name| name == wanted);
    let missing = CONTROLLERS.into_iter().filter(lacks).collect::<Vec<_>>().join(", ");
    let without = format!("{}, without these controllers and their limits: {missing}", name(level));
    let mut findings = vec![match level {
        ContainmentLevel::Subreaper => CHECK.warning(
            format!(
                "subreaper, which limits only memory, by sampling: {}",
                reason.as_deref().unwrap_or("the server does not say why")
            ),
            "under systemd, install dbus-user-session, log in again and run `berth service \
             install`; in a container, set `cgroupRoot` to a delegated cgroup v2 directory",
        ),
        _ if missing.is_empty() => {
            CHECK.ok(format!("{}, with hard limits on memory, CPU time and processes", name(level)))
        }
        ContainmentLevel::Systemd => CHECK.warning(
            without,
            "run `sudo systemctl edit user@.service`, put `Delegate=cpu io memory pids` under \
             [Service], and reboot; the host has to use cgroup v2 alone",
        ),
        ContainmentLevel::Cgroup => {
            CHECK.warning(without, "enable them in cgroup.subtree_control above `cgroupRoot`")
        }
    }];
    if !survives_restart {
        findings.push(CHECK.warning(
            "terminals are inside the server's own unit, and end when it stops or restarts",
            "get the systemd level: `berth service install` and berth@.service both do",
        ));
    }
    findings
}
