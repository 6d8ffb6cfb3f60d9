//! Lists all that a copy will make before it makes any of it. That gives the total for the progress,
//! and lets a copy onto itself be refused while nothing has changed.

use berth_shared::error::quote;
use berth_shared::methods::{CopyEntry, CopyStep, FileKind};
use berth_shared::{Code, Error, Result, filename};

use super::location::{Location, is_file_name, join};
use super::overlap;
use super::side::Side;

/// The files, folders and links of one copy. Their paths are held in memory.
const MOST_ENTRIES: usize = 1_000_000;

/// One thing to copy.
pub struct Item {
    pub from: String,
    pub to: String,
    pub entry: CopyEntry,
}

/// What is to be copied, each folder before its content.
#[derive(Default)]
pub struct Plan {
    pub items: Vec<Item>,
    /// Where the only source goes, or the folder that takes several.
    pub destination: String,
}

impl Plan {
    /// Finds where each source goes, by the rules of `cp`, and all that is below it.
    pub async fn make(
        (source_side, sources): (&mut Side, &[Location]),
        (side, destination): (&mut Side, &Location),
        recursive: bool,
    ) -> Result<Self> {
        let there = side.resolve(destination).await?;
        let is_folder = there.entry.is_some_and(|entry| entry.kind == FileKind::Directory);
        let mut plan = Self { destination: there.path.clone(), ..Self::default() };
        for source in sources {
            let (from, entry) = find(source_side, source, recursive).await?;
            let needs_folder = sources.len() > 1
                || destination.path.trim_end_matches('/').ends_with("/.")
                || (destination.path.ends_with('/') && entry.kind == FileKind::File);
            let to = match source.name() {
                // Not resolved: an earlier copy from another host may have put a link there.
                Some(name) if is_folder => join(&there.path, name),
                _ if needs_folder && !is_folder => {
                    let message = format!("there is no folder {}", show(&there.path));
                    return Err(Error::new(Code::NotFound, message));
                }
                _ => there.path.clone(),
            };
            if plan.items.iter().any(|earlier| earlier.to == to && source.name().is_some()) {
                return Err(Error::invalid(format!("two sources would both become {}", show(&to))));
            }
            plan.items.push(Item { from, to, entry });
        }
        if let [only] = &plan.items[..] {
            plan.destination = only.to.clone();
        }
        let mut next = 0;
        while let Some(item) = plan.items.get(next) {
            if item.entry.kind == FileKind::Directory {
                plan.add_content(source_side, item.from.clone(), item.to.clone()).await?;
            }
            next += 1;
        }
        overlap::refuse(&plan, sources.len(), source_side, side).await?;
        Ok(plan)
    }

    /// The items of one kind, in their order.
    pub fn of_kind(&self, kind: FileKind) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(move |item| item.entry.kind == kind)
    }

    async fn add_content(&mut self, side: &mut Side, from: String, to: String) -> Result<()> {
        let mut after = String::new();
        loop {
            let page = side.take_step(&from, CopyStep::List { after: after.clone() }).await?;
            for entry in page.entries {
                // Another host must not be able to name a file outside the destination.
                if !is_file_name(&entry.name) || entry.name <= after {
                    let message = format!("{} lists the name {}", show(&from), quote(&entry.name));
                    return Err(Error::internal(message));
                }
                after.clone_from(&entry.name);
                self.items.push(Item { from: join(&from, &after), to: join(&to, &after), entry });
            }
            if self.items.len() > MOST_ENTRIES {
                let message = format!("there are more than {MOST_ENTRIES} files to copy");
                return Err(Error::new(Code::LimitReached, message).hint("copy an archive of them"));
            }
            if !page.truncated {
                return Ok(());
            }
        }
    }
}

/// The resolved path of a source and what it is, if that can be copied.
async fn find(side: &mut Side, source: &Location, recursive: bool) -> Result<(String, CopyEntry)> {
    let found = side.resolve(source).await?;
    let shown = show(&found.path);
    let Some(entry) = found.entry else {
        return Err(Error::new(Code::NotFound, format!("there is no {shown}")));
    };
    match entry.kind {
        FileKind::Directory if !recursive => {
            Err(Error::invalid(format!("{shown} is a folder")).hint("add -r to copy it"))
        }
        FileKind::Directory | FileKind::File => Ok((found.path, entry)),
        FileKind::Link | FileKind::Other => {
            Err(Error::invalid(format!("{shown} is neither a regular file nor a folder")))
        }
    }
}

/// A path for a message, whole and in quotes.
pub fn show(path: &str) -> String {
    format!("{:?}", filename::decode(path))
}
