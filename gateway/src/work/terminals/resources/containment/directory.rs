//! The `cgroup` level: a directory of the v2 tree that has been handed over.

use berth_shared::cgroup::Cgroup;
use berth_shared::resources::Limits;
use rustix::fs::{Access, access};

use super::FLEET_WEIGHT;

/// Whether this process could start terminals in `root`.
pub fn check(root: &Cgroup) -> Result<(), String> {
    if !root.exists() {
        return Err(format!("cgroupRoot {:?} is not a cgroup v2 directory", root.0));
    }
    let own = Cgroup::of(std::process::id());
    // Moving a process takes write access to the cgroup that holds both where it is and where it
    // goes.
    let common = root.ancestry().find(|above| own.iter().any(|own| own.0.starts_with(&above.0)));
    if common.is_some_and(|it| access(it.0.join("cgroup.procs"), Access::WRITE_OK).is_err()) {
        return Err(format!("the server must itself be started inside cgroupRoot {:?}", root.0));
    }
    Ok(())
}

/// Makes the fleet's cgroup in a `root` that has passed [`check`]. Returns the controllers that a
/// terminal's cgroup gets.
pub fn take_over(root: &Cgroup, fleet: &Cgroup) -> Result<Vec<String>, String> {
    let failed = |cause| format!("cannot use cgroupRoot {:?}: {cause}", root.0);
    // A cgroup passes controllers on only while it has no process of its own.
    if Cgroup::of(std::process::id()).as_ref() == Some(root) {
        let leaf = root.child("gateway");
        leaf.create().and_then(|()| leaf.enter()).map_err(failed)?;
    }
    fleet.create().map_err(failed)?;
    root.delegate_controllers();
    fleet.delegate_controllers();
    let passed = fleet.read("cgroup.subtree_control").unwrap_or_default();
    Ok(passed.split_whitespace().map(str::to_owned).collect())
}

/// Sets the weight and the limits of the cgroup that holds all terminals.
pub fn limit(fleet: &Cgroup, limits: &Limits) -> Result<(), String> {
    fleet.weigh(FLEET_WEIGHT);
    fleet.limit(limits).map_err(|cause| format!("{:?}: {cause}", fleet.0))
}
