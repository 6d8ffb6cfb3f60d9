//! Leads browsers and TCP clients to the ports on which terminals listen.
//!
//! This service runs on the work plane. All that carries traffic runs on a runtime of its own.

mod forward;
mod origins;
mod pass;
pub mod ports;
mod proxy;
mod table;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Duration;

use axum::http::uri::PathAndQuery;
use berth_shared::error::quote;
use berth_shared::ids::{self, PreviewId, TerminalId, TokenId};
use berth_shared::ipc::record::{Key, PreviewRecord, Record};
use berth_shared::methods::{
    FORWARD_ROUTE, Forward, ForwardRoute, Preview, PreviewLink, PreviewOpen, PreviewShare, Previews,
};
use berth_shared::time::{Span, Timestamp};
use berth_shared::token::Token;
use berth_shared::{Code, Error, Result, limits};
use futures_util::future::join_all;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::time::timeout;

pub use self::origins::Origins;
use self::pass::Pass;
use self::ports::{Owner, Ports, not_listening};
use self::proxy::Proxy;
use self::table::{Entry, Table};
use crate::auth::Keyring;
use crate::bounds::check_length;
use crate::bridge::ForwardRequest;
use crate::config::Config;
use crate::work::hosts::HostService;
use crate::work::storage::journal::{Journal, Write};
use crate::work::terminals::TerminalService;
use crate::work::workers::disk::DiskPool;
use crate::work::worktrees::WorktreeService;

/// What a list of previews waits for a host to say which terminal listens.
const HOST_TIMEOUT: Duration = Duration::from_secs(1);

/// Opens, lists and closes previews. A preview is one port of one worktree, at an origin of its own.
pub struct PreviewService {
    terminals: Arc<TerminalService>,
    worktrees: Arc<WorktreeService>,
    proxy: Arc<Proxy>,
    /// The port of the pool that was given out last.
    last_port: AtomicU16,
}

impl PreviewService {
    /// Traffic is carried on `runtime`. Fails if the listener for all previews cannot be opened.
    pub fn new(
        config: &Config,
        keyring: Arc<Keyring>,
        (journal, disk): (Arc<Journal>, Arc<DiskPool>),
        (terminals, worktrees, hosts): (
            Arc<TerminalService>,
            Arc<WorktreeService>,
            Arc<HostService>,
        ),
        origins: Origins,
        runtime: Handle,
        forwards: mpsc::Receiver<ForwardRequest>,
    ) -> Result<Self> {
        let ports = Arc::new(Ports::new(terminals.fleet.clone(), disk));
        runtime.spawn(forward::serve(ports.clone(), forwards));
        let proxy =
            Proxy::start(config, keyring, Table::new(journal), ports, hosts, origins, runtime)?;
        Ok(Self { terminals, worktrees, proxy, last_port: AtomicU16::new(0) })
    }

    pub fn ports(&self) -> &Ports {
        &self.proxy.ports
    }

    /// Finds or makes the port's preview, and a ticket to it for the holder of `token`.
    pub async fn open(&self, asked: PreviewOpen, token: TokenId) -> Result<PreviewLink> {
        let (port, path) = (asked.port.get(), check_path(asked.path)?);
        let question = Forward { port: asked.port, unique: Some(true), terminal: asked.terminal };
        let owner = match &asked.host {
            Some(host) => self.proxy.hosts.call(host, question).await?,
            None => self.find_owner(question).await?,
        };
        self.tend();
        let Proxy { table, origins, .. } = &*self.proxy;
        let is_it = |record: &PreviewRecord| {
            (record.port, &record.host, &record.worktree) == (port, &asked.host, &owner.worktree)
        };
        let expires_at = Timestamp::now() + limits::LOGIN_CODE_LIFETIME;
        // One whose origin another program has taken begins anew, at another.
        table.close(|entry| is_it(&entry.record) && entry.problem.is_some());
        let link = {
            let mut entries = table.entries();
            let slot = match entries.values().find(|entry| is_it(&entry.record)) {
                Some(entry) => entry.record.slot.clone(),
                None if entries.len() >= limits::PREVIEWS => {
                    return Err(exhausted(&format!("all {} previews are open", limits::PREVIEWS)));
                }
                None => {
                    let entry =
                        self.create(asked.host.clone(), &owner, |slot| entries.contains_key(slot))?;
                    entries.entry(entry.record.slot.clone()).or_insert(entry).record.slot.clone()
                }
            };
            let entry = entries.get_mut(&slot).expect("it was found or made under this lock");
            let ticket = entry.issue_ticket(token, expires_at);
            table.journal.write(vec![entry.put()]);
            let url = proxy::link(&origins.origin(&slot), &ticket, &path);
            PreviewLink { preview: self.view(entry, Some(owner.terminal)), url, expires_at }
        };
        table.journal.durable().await.map(|()| link)
    }

    /// Says which of this server's terminals listens on a port.
    pub async fn find_owner(&self, asked: Forward) -> Result<ForwardRoute> {
        let port = asked.port.get();
        let owners = self.ports().owners(port).await?;
        let Owner { listener, worktree } = match asked.unique {
            Some(true) => self.choose(port, owners, asked.terminal)?,
            _ => owners.into_iter().next().ok_or_else(|| not_listening(port, None))?,
        };
        let path = format!("{FORWARD_ROUTE}{port}");
        Ok(ForwardRoute { port, terminal: listener.terminal, worktree, path })
    }

    /// Picks among those who listen on one port, which IPv4 and IPv6 let two programs do.
    fn choose(&self, port: u16, mut owners: Vec<Owner>, near: Option<TerminalId>) -> Result<Owner> {
        let near = near.map(|id| self.terminals.fleet.record(&id)).transpose()?;
        let is_near =
            |owner: &Owner| near.as_ref().is_some_and(|it| it.spec.worktree == owner.worktree);
        if owners.iter().any(is_near) {
            owners.retain(is_near);
        }
        let first = owners.first().ok_or_else(|| not_listening(port, None))?;
        if owners.iter().all(|owner| owner.worktree == first.worktree) {
            return Ok(first.clone());
        }
        let ids: Vec<_> = owners.iter().map(|owner| owner.listener.terminal.as_str()).collect();
        let message =
            format!("{} listen on port {port}, in different worktrees", ids.join(" and "));
        Err(Error::new(Code::Ambiguous, message)
            .hint("name one with --terminal")
            .with("candidates", ids))
    }

    /// Makes a preview at the first slot that is not taken and can be listened on.
    fn create(
        &self,
        host: Option<String>,
        owner: &ForwardRoute,
        is_taken: impl Fn(&str) -> bool,
    ) -> Result<Entry> {
        let port = owner.port;
        let (id, origins) = (PreviewId::generate(), &self.proxy.origins);
        let slots = origins.candidates(&id, port, self.last_port.load(Ordering::Relaxed));
        let mut are_others_listening = false;
        for slot in slots.into_iter().filter(|slot| !is_taken(slot)) {
            let entry = Entry::new(PreviewRecord {
                id: id.clone(),
                port,
                host: host.clone(),
                worktree: owner.worktree.clone(),
                slot,
                key: ids::random(),
                tickets: Vec::new(),
                is_used: false,
                created_at: Timestamp::now(),
            });
            match self.proxy.listen_for(&entry.site) {
                Ok(()) => {
                    self.last_port.store(entry.record.slot.parse().unwrap_or(0), Ordering::Relaxed);
                    return Ok(entry);
                }
                Err(cause) if cause.kind() == io::ErrorKind::AddrInUse => {
                    are_others_listening = true
                }
                Err(cause) => return Err(Error::not_started("listen for a preview", &cause)),
            }
        }
        let message = format!("every port of {} is in use", origins.describe_pool());
        Err(match are_others_listening {
            true => exhausted(&format!("{message}, some by other programs"))
                .hint("close a preview or widen the pool; if a proxy has these ports, set previews.listen"),
            false => exhausted(&message),
        })
    }

    /// Makes a link that works for anyone, until it expires or `token` ends.
    pub fn share(&self, asked: PreviewShare, token: &Token) -> Result<PreviewLink> {
        let (path, time) =
            (check_path(asked.path)?, asked.expires.map_or(limits::SHARE_DEFAULT, |it| it.0));
        if time.is_zero() || time > limits::LONGEST_SHARE {
            let most = Span(limits::LONGEST_SHARE);
            return Err(Error::invalid(format!(
                "a shared link lasts for more than 0s, and {most} at most"
            )));
        }
        let mut entries = self.proxy.table.entries();
        let entry =
            entries.values_mut().find(|entry| entry.record.id == asked.id).ok_or_else(|| {
                Error::new(Code::NotFound, format!("there is no preview {}", asked.id))
                    .hint("see `berth preview list`")
            })?;
        entry.record.is_used = true;
        self.proxy.table.journal.write(vec![entry.put()]);
        let asked_end = Timestamp::now() + time;
        let expires_at = token.expires_at.map_or(asked_end, |end| end.min(asked_end));
        let secret =
            entry.site.signer.sign(&Pass { token: token.id.clone(), expires_at: Some(expires_at) });
        let preview = self.view(entry, None);
        Ok(PreviewLink { url: proxy::link(&preview.origin, &secret, &path), preview, expires_at })
    }

    /// All previews, oldest first.
    pub async fn list(&self) -> Previews {
        self.tend();
        let entries = || self.proxy.table.entries();
        let mut previews: Vec<_> = entries().values().map(|entry| self.view(entry, None)).collect();
        previews.sort_by_key(|preview| preview.created_at);
        if !previews.is_empty()
            && let Some(sample) = self.terminals.resources.prompt_sample().await
        {
            for preview in previews.iter_mut().filter(|preview| preview.host.is_none()) {
                preview.terminal = self.terminals.fleet.read(|registry| {
                    let mut own =
                        registry.unended().filter(|it| it.spec.worktree == preview.worktree);
                    let listens = own.find(|it| {
                        sample.of(it).is_some_and(|it| it.ports.contains(&preview.port))
                    });
                    listens.map(|record| record.id.clone())
                });
            }
        }
        join_all(previews.iter_mut().map(|preview| self.ask_host(preview))).await;
        Previews { previews }
    }

    /// Fills in the terminal or the problem of a preview whose dev server is on another host.
    async fn ask_host(&self, preview: &mut Preview) {
        let (Some(host), Ok(port)) = (&preview.host, preview.port.try_into()) else { return };
        let asked = self.proxy.hosts.call(host, Forward { port, unique: None, terminal: None });
        match timeout(HOST_TIMEOUT, asked).await {
            Ok(Ok(owner)) if owner.worktree == preview.worktree => {
                preview.terminal = Some(owner.terminal)
            }
            Ok(Err(error)) if error.code != Code::NotListening => {
                preview.problem = Some(error.message)
            }
            Ok(_) => {}
            Err(_) => preview.problem = Some(format!("{host} does not answer")),
        }
    }

    /// Says whether the preview was open.
    pub async fn close(&self, id: &PreviewId) -> Result<bool> {
        let table = &self.proxy.table;
        let was_open = table.close(|entry| entry.record.id == *id);
        if !was_open {
            // After a reboot only the store knows it, and it must not come back from there.
            table.journal.write(vec![Write::Delete(Key::Preview(id.clone()))]);
        }
        table.journal.durable().await.map(|()| was_open)
    }

    /// Takes in the previews among the records of the mirror or the store, and listens for them.
    pub fn restore(&self, records: &[Record]) {
        let Proxy { table, origins, .. } = &*self.proxy;
        for stored in records {
            let Record::Preview(record) = stored else { continue };
            if table.has(record.id.as_str()) || table.journal.queues().is_deleting(&stored.key()) {
                continue;
            }
            let mut entries = table.entries();
            if entries.contains_key(&record.slot) || !origins.allows(&record.slot) {
                table.journal.write(vec![Write::Delete(stored.key())]);
                continue;
            }
            let mut entry = Entry::new(record.clone());
            self.listen_for(&mut entry);
            self.last_port.fetch_max(record.slot.parse().unwrap_or(0), Ordering::Relaxed);
            table.journal.write(vec![entry.put()]);
            entries.insert(record.slot.clone(), entry);
        }
    }

    /// Writes every record again, for a runtime directory that was emptied.
    pub fn write_all(&self) {
        let table = &self.proxy.table;
        let entries = table.entries();
        table.journal.write(entries.values().map(Entry::put).collect());
    }

    /// Ends the previews whose worktrees have gone or that nobody has entered in time, and tries
    /// again to listen where that failed.
    pub fn tend(&self) {
        let table = &self.proxy.table;
        let mut orphans: Vec<_> = table.entries().values().map(|it| it.site.clone()).collect();
        let is_loaded = self.terminals.fleet.read(|registry| registry.is_loaded());
        orphans.retain(|site| match (&site.host, &site.worktree) {
            (Some(host), worktree) => self.proxy.hosts.has_lost(host, worktree.as_ref()),
            (None, Some(id)) => is_loaded && self.worktrees.view(id).is_none(),
            (None, None) => false,
        });
        let is_orphan = |entry: &Entry| orphans.iter().any(|site| site.id == entry.record.id);
        table.close(|entry| is_orphan(entry) || entry.is_forgotten());
        let mut entries = table.entries();
        entries.values_mut().filter(|it| it.problem.is_some()).for_each(|it| self.listen_for(it));
    }

    fn listen_for(&self, entry: &mut Entry) {
        let failure = self.proxy.listen_for(&entry.site).err();
        entry.problem =
            failure.map(|cause| format!("cannot listen on port {}: {cause}", entry.record.slot));
    }

    fn view(&self, Entry { record, problem, .. }: &Entry, terminal: Option<TerminalId>) -> Preview {
        Preview {
            id: record.id.clone(),
            port: record.port,
            host: record.host.clone(),
            origin: self.proxy.origins.origin(&record.slot),
            worktree: record.worktree.clone(),
            terminal,
            problem: problem.clone(),
            created_at: record.created_at,
        }
    }
}

fn exhausted(message: &str) -> Error {
    Error::new(Code::LimitReached, message)
        .hint("close one: see `berth preview list` and `berth preview close`")
}

/// A link's path must lead into the preview, and not to another host.
fn check_path(path: Option<String>) -> Result<String> {
    let path = path.unwrap_or_else(|| "/".to_owned());
    check_length("path", &path, limits::LINK_BYTES)?;
    let is_plain = path.parse::<PathAndQuery>().is_ok()
        && !path.contains(|c: char| c.is_whitespace() || c.is_control());
    if !is_plain || !proxy::is_within_origin(&path) {
        return Err(Error::invalid(format!("{} is not a path such as /admin?tab=2", quote(&path))));
    }
    Ok(path)
}
