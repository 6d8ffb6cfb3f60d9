//! `top --all-hosts`: a line for each host, and then the terminals of all in one table.

use std::time::Duration;

use berth_client::Endpoint;
use berth_shared::methods::{Consumption, ServerStats};
use berth_shared::stats::{PlaneState, Planes, Stats};
use berth_shared::{Error, RELEASE, Result};
use futures_util::stream::{self, LocalBoxStream};
use futures_util::{FutureExt, StreamExt};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Interval, MissedTickBehavior};

use super::live::Figures;
use super::{INTERVAL, Order};
use crate::all_hosts::{self, Member, Roster};
use crate::commands::stats::{TREE_DISPENSABLE, TREE_HEADER, size, tree_row};
use crate::context::Context;
use crate::host_lists::{self, Answer, Listed, with_host};
use crate::link::Link;
use crate::output::{count, name, table_dropping};

/// How often the page takes up what has come. A redraw for each answer would cost the square of the
/// number of hosts.
const REDRAW_INTERVAL: Duration = Duration::from_millis(250);
/// How often relays are asked for their hosts. Adding a server to a fleet takes longer than this.
const ROSTER_INTERVAL: Duration = Duration::from_secs(10);
/// The hosts get one in so many of the window's rows, and the terminals the rest.
const HOST_ROWS_DIVISOR: u16 = 3;

/// A host's name with its figures, or why there are none. `None` until it has answered or failed.
type Host<'a> = (&'a str, Option<Result<&'a Stats, &'a Error>>);

/// Asks every host once, and prints the page or its JSON.
pub async fn print(context: &Context, order: Order) -> Result<()> {
    let answers = host_lists::ask_all(context, &ServerStats {}).await?;
    let mut listed = Listed::default();
    let mut terminals = Vec::new();
    let mut hosts = Vec::new();
    for Answer { host, reply } in &answers {
        let mut stats = reply.as_ref().ok().map(|reply| reply.json.clone());
        let usage = stats.as_mut().and_then(|stats| stats.as_object_mut()?.remove("usage"));
        let items = usage.iter().filter_map(|usage| usage["terminals"].as_array()).flatten();
        let trees = reply.iter().flat_map(|reply| trees(&reply.value));
        let new = trees.zip(items).filter(|(tree, _)| listed.is_new(&tree.id));
        terminals.extend(new.map(|(tree, item)| (tree, with_host(item, host))));
        hosts.push(json!({ "name": host, "stats": stats, "error": reply.as_ref().err() }));
    }
    terminals.sort_by(|(one, _), (other, _)| order.compare(one, other));
    let terminals: Vec<_> = terminals.into_iter().map(|(_, item)| item).collect();
    context.output.result(&json!({ "terminals": terminals, "hosts": hosts }), || {
        let hosts = answers.iter().map(|Answer { host, reply }| {
            (host.as_str(), Some(reply.as_ref().map(|reply| &reply.value)))
        });
        page(hosts.collect(), order, usize::MAX)
    });
    Ok(())
}

/// The latest figures of every host. Each is asked by a task of its own, so none waits for another.
pub struct EveryHost<'a> {
    /// This machine's server and the hosts in the user's file, and then those behind relays.
    hosts: Vec<Followed>,
    /// How many of `hosts` are of the first kind.
    named: usize,
    /// The relay that has not listed its hosts, and why.
    failure: Option<(String, Error)>,
    rosters: LocalBoxStream<'a, Roster>,
    redraws: Interval,
}

/// Dropping it ends the task that asks the host.
struct Followed {
    name: String,
    latest: watch::Receiver<Option<Result<Stats>>>,
}

impl<'a> EveryHost<'a> {
    /// Starts asking, and waits for nobody.
    pub fn follow(context: &'a Context) -> Result<Self> {
        let named = all_hosts::named(context)?;
        let hosts: Vec<_> = named.iter().cloned().map(Followed::start).collect();
        let rosters = stream::unfold((named, Duration::ZERO), move |(named, pause)| async move {
            tokio::time::sleep(pause).await;
            Some((all_hosts::behind_relays(context, &named).await, (named, ROSTER_INTERVAL)))
        });
        let mut redraws = tokio::time::interval(REDRAW_INTERVAL);
        redraws.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Ok(Self {
            named: hosts.len(),
            hosts,
            failure: None,
            rosters: rosters.boxed_local(),
            redraws,
        })
    }

    /// Follows the hosts that are new, and lets go of those that a relay no longer lists.
    fn apply(&mut self, Roster { members, failure }: Roster) {
        let mut before = self.hosts.split_off(self.named);
        for member in members {
            let known = before.iter().position(|host| host.name == member.name);
            self.hosts.push(known.map_or_else(|| Followed::start(member), |at| before.remove(at)));
        }
        // A relay that does not answer has not taken its hosts off the list.
        self.hosts.extend(before.into_iter().filter(|_| failure.is_some()));
        self.failure = failure;
    }
}

impl Figures for EveryHost<'_> {
    fn page(&self, order: Order, rows: u16) -> String {
        let latest: Vec<_> = self.hosts.iter().map(|host| host.latest.borrow()).collect();
        let names = self.hosts.iter().map(|host| host.name.as_str());
        let mut hosts: Vec<Host> =
            names.zip(latest.iter().map(|it| it.as_ref().map(Result::as_ref))).collect();
        let failure = self.failure.as_ref().filter(|(relay, _)| {
            !hosts.iter().any(|(name, latest)| name == relay && matches!(latest, Some(Err(_))))
        });
        let failure = failure.map(|(relay, error)| (all_hosts::all_behind(relay), error));
        hosts.extend(failure.iter().map(|(name, error)| (name.as_str(), Some(Err(*error)))));
        page(hosts, order, (rows / HOST_ROWS_DIVISOR).into())
    }

    async fn update(&mut self) -> Result<()> {
        loop {
            tokio::select! {
                Some(roster) = self.rosters.next() => {
                    self.apply(roster);
                    return Ok(());
                }
                _ = self.redraws.tick() => {}
            }
            let changes = self.hosts.iter_mut().filter_map(|it| it.latest.changed().now_or_never());
            if changes.count() > 0 {
                return Ok(());
            }
        }
    }
}

impl Followed {
    fn start(Member { name, endpoint }: Member) -> Self {
        let (sender, latest) = watch::channel(None);
        tokio::spawn(async move {
            let mut link = None;
            while sender.send(Some(ask(&endpoint, &mut link).await)).is_ok() {
                tokio::time::sleep(INTERVAL).await;
            }
        });
        Self { name, latest }
    }
}

/// Asks over the connection that is `kept` from the last time, and keeps it only if that works.
async fn ask(endpoint: &Endpoint, kept: &mut Option<Link>) -> Result<Stats> {
    let link = match kept.take() {
        Some(link) => link,
        None => all_hosts::connect(endpoint).await?,
    };
    let stats = all_hosts::call(&link, &ServerStats {}).await?.value;
    *kept = Some(link);
    Ok(stats)
}

fn trees(stats: &Stats) -> impl Iterator<Item = &Consumption> {
    stats.usage.iter().flat_map(|usage| &usage.terminals)
}

/// Both tables. With more than `most_hosts`, those that have something to say come first.
fn page(mut hosts: Vec<Host>, order: Order, most_hosts: usize) -> String {
    let mut listed = Listed::default();
    let answered = hosts.iter().filter_map(|(host, stats)| Some((*host, (*stats)?.ok()?)));
    let all = answered.flat_map(|(host, stats)| trees(stats).map(move |tree| (host, tree)));
    let mut all: Vec<_> = all.filter(|(_, tree)| listed.is_new(&tree.id)).collect();
    all.sort_by(|(_, one), (_, other)| order.compare(one, other));
    let rows = all.into_iter().map(|(host, tree)| [vec![host.to_owned()], tree_row(tree)].concat());
    let terminals =
        table_dropping(&[&["HOST"], &TREE_HEADER[..]].concat(), &TREE_DISPENSABLE, rows);

    let mut more = String::new();
    if let Some(hidden @ 1..) = hosts.len().checked_sub(most_hosts) {
        hosts.sort_by_cached_key(|host| message(host).is_empty());
        hosts.truncate(most_hosts);
        more = format!("and {}\n", count(hidden, "more host"));
    }
    let header = ["HOST", "RUNNING", "USED", "ROOM", "AVAILABLE", "MESSAGE"];
    let hosts = table_dropping(&header, &["AVAILABLE"], hosts.iter().map(host_row));
    format!("{hosts}{more}{}{terminals}", if terminals.is_empty() { "" } else { "\n" })
}

fn host_row(host @ (name, stats): &Host) -> Vec<String> {
    let figures = match stats {
        Some(Ok(Stats { terminals, fleet, memory, .. })) => [
            terminals.running.to_string(),
            size(fleet.memory_bytes),
            size(fleet.room_bytes),
            size(memory.host_available_bytes),
        ],
        _ => ["?"; 4].map(str::to_owned),
    };
    [(*name).to_owned()].into_iter().chain(figures).chain([message(host)]).collect()
}

/// What sets a host apart from one that is well; else nothing.
fn message((_, stats): &Host) -> String {
    let stats = match stats {
        None => return "no answer yet".to_owned(),
        Some(Err(error)) => return error.to_string(),
        Some(Ok(stats)) => stats,
    };
    let Planes { heartbeat, work, store } = &stats.planes;
    let planes = [("heartbeat", heartbeat), ("work", work), ("store", store)].into_iter();
    let planes = planes.filter(|(_, plane)| plane.state != PlaneState::Ok);
    let mut remarks: Vec<_> =
        planes.map(|(it, plane)| format!("{it} {}", name(&plane.state))).collect();
    remarks.extend(stats.stalled_paths.iter().map(|path| format!("{path} stalled")));
    remarks.extend((!stats.queued.is_empty()).then(|| format!("{} queued", stats.queued.len())));
    let is_other_release = stats.release != RELEASE;
    remarks.extend(is_other_release.then(|| format!("release {}", stats.release)));
    remarks.join(", ")
}
