//! The containment that a server would get, for `berth doctor`. It moves and limits nothing.

use berth_shared::Result;
use berth_shared::cgroup::Cgroup;
use berth_shared::stats::{Containment, ContainmentLevel};

use super::systemd::Systemd;
use super::{ASKED_FOR_SUBREAPER, Level, NO_ROOT, directory, fleet_name, refuse, survives_restart};
use crate::config::Config;

/// Fails where a server that this process started would.
pub async fn foresee_containment(config: &Config) -> Result<Containment> {
    let (wanted, name) = (config.fleet.containment, fleet_name(config));
    let (level, controllers, reason) = match (wanted, config.fleet.cgroup_root.clone()) {
        (Some(ContainmentLevel::Cgroup), None) => return Err(refuse(NO_ROOT.to_owned())),
        (None | Some(ContainmentLevel::Cgroup), Some(root)) => {
            let root = Cgroup(root);
            directory::check(&root).map_err(refuse)?;
            (Level::Cgroup(root.child(name)), root.controllers(), None)
        }
        (Some(ContainmentLevel::Subreaper), _) => {
            (Level::Subreaper, Vec::new(), Some(ASKED_FOR_SUBREAPER.to_owned()))
        }
        _ => match Systemd::probe(&name).await {
            Ok((systemd, _, controllers)) => (Level::Systemd(systemd), controllers, None),
            Err(why) if wanted.is_some() => return Err(refuse(why)),
            Err(why) => (Level::Subreaper, Vec::new(), Some(why)),
        },
    };
    let survives_restart = survives_restart(&level);
    Ok(Containment { level: level.name(), survives_restart, controllers, reason })
}
