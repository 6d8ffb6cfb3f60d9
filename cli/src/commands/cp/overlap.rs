//! Refuses a copy that would write to its own source, as it can when the server is on this machine.

use std::collections::HashMap;
use std::path::Path;

use berth_shared::methods::{CopyStep, FileKind};
use berth_shared::{Code, Error, Result};

use super::plan::{Plan, show};
use super::side::Side;

/// Fails if the copy would write to a source or below one. The first `named` items of `plan` are the
/// sources. Inodes are compared, since a mount can give one folder two paths.
pub async fn refuse(plan: &Plan, named: usize, source: &mut Side, to: &mut Side) -> Result<()> {
    if machine(source).await? != machine(to).await? {
        return Ok(());
    }
    let (named, below) = plan.items.split_at(named);
    let folders = below.iter().filter(|item| item.entry.kind == FileKind::Directory);
    let items = named.iter().chain(folders);
    let mut read = HashMap::new();
    for item in items.clone() {
        read.extend(identity(source, &item.from).await?.map(|identity| (identity, item)));
    }
    let above = Path::new(&plan.destination).ancestors().filter_map(Path::to_str);
    for path in items.map(|item| item.to.as_str()).chain(above) {
        let Some(item) = identity(to, path).await?.and_then(|it| read.get(&it)) else { continue };
        let from = show(&item.from);
        return Err(Error::invalid(match item.entry.kind {
            FileKind::Directory => format!("the folder {from} would be copied into itself"),
            _ => format!("{from} and {} are the same file", show(path)),
        }));
    }
    Ok(())
}

async fn machine(side: &mut Side) -> Result<Option<String>> {
    let root = identity(side, "/").await?;
    Ok(root.and_then(|identity| Some(identity.split_once(':')?.0.to_owned())))
}

/// `None` if the path leads to nothing. The step that needs it then makes it, or says what is wrong.
async fn identity(side: &mut Side, path: &str) -> Result<Option<String>> {
    match side.take_step(path, CopyStep::Stat {}).await {
        Ok(found) => Ok(found.identity),
        Err(Error { code: Code::NotFound | Code::InvalidParams | Code::StorageFailed, .. }) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
