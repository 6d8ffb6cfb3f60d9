//! Finds the daemons that an ending terminal must spare, because others are using them.
//!
//! A daemon has a session apart from the terminal's and no controlling terminal. It is in use while
//! a process outside the terminal is connected to a unix socket that it listens on. A client that
//! is in this terminal or in another that has ended counts only if it is being spared itself, so
//! daemons that are each other's only clients all go.

mod custody;
mod holders;
mod sockets;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;

use berth_shared::process;

pub use self::custody::Custody;
use self::holders::Holders;
use self::sockets::Socket;
use crate::tree::{self, Member};

/// What a worker calls itself once its terminal has ended and it only keeps daemons. Other workers
/// know by this name that the processes below it are in custody.
pub const KEEPER_NAME: &str = "berth-keeper";

/// A daemon that is in use.
#[derive(Debug, Clone)]
pub struct Used {
    pub process: Member,
    pub name: String,
    /// The clients' ends of the connections that count.
    clients: Vec<Socket>,
    /// False if all of those are of this terminal's own spared processes.
    has_outside_client: bool,
}

/// A connection to a listening socket.
struct Connection {
    /// The pids that hold the listening socket.
    servers: Vec<u32>,
    client: Socket,
    /// The pids that hold `client`. Empty if they are out of sight, and so outside every terminal.
    client_pids: Vec<u32>,
}

/// The processes of one terminal that is ending or has ended.
struct Ending {
    members: Vec<Member>,
    /// The pids of those that are daemons.
    daemons: HashSet<u32>,
    /// The session that the terminal's program was started in, if that may still have members.
    session: Option<i32>,
}

impl Ending {
    fn below(worker: u32, session: Option<i32>) -> Self {
        let members = tree::descendants(worker);
        let is_daemon = |member: &&Member| {
            Some(member.session) != session
                && process::stat(member.pid).is_ok_and(|stat| stat.tty_nr == 0)
        };
        let daemons = members.iter().filter(is_daemon).map(|member| member.pid).collect();
        Self { members, daemons, session }
    }
}

/// The daemons below this worker that are in use. `session` is that of the terminal's program.
pub fn in_use(session: Option<i32>) -> io::Result<Vec<Used>> {
    let own = Ending::below(std::process::id(), session);
    if own.daemons.is_empty() {
        return Ok(Vec::new());
    }
    // Reading every descriptor on the host takes long, so the terminal's own come first.
    let listeners = sockets::listeners()?;
    let holders = Holders::among(&own.members);
    let is_served = |socket| holders.of(socket).iter().any(|pid| own.daemons.contains(pid));
    if !listeners.iter().any(|listener| is_served(listener.socket)) {
        return Ok(Vec::new());
    }

    let everyone = tree::all();
    let holders = Holders::among(&everyone);
    let mut endings = vec![own];
    let others = everyone.iter().filter(|process| process.pid != std::process::id());
    let keepers = others.filter(|process| name_of(process) == KEEPER_NAME);
    endings.extend(keepers.map(|keeper| Ending::below(keeper.pid, None)));
    // A client that left while the descriptors were read has no holder, and would pass for hidden.
    let still_open = open_clients()?;
    let is_daemon = |pid: &u32| endings.iter().any(|ending| ending.daemons.contains(pid));
    let mut connections = Vec::new();
    for listener in listeners.iter().filter(|it| holders.of(it.socket).iter().any(is_daemon)) {
        let servers = holders.of_listener(listener);
        for &client in listener.clients.iter().filter(|client| still_open.contains(client)) {
            let client_pids = holders.of(client);
            connections.push(Connection { servers: servers.clone(), client, client_pids });
        }
    }

    let mut clients = clients_that_count(&endings, &connections);
    let own_pids: HashSet<u32> = endings[0].members.iter().map(|member| member.pid).collect();
    let is_outside =
        |pids: &[u32]| pids.is_empty() || pids.iter().any(|pid| !own_pids.contains(pid));
    let outside: HashSet<Socket> =
        connections.iter().filter(|it| is_outside(&it.client_pids)).map(|it| it.client).collect();
    let used = endings[0].members.iter().filter_map(|&process| {
        let clients = clients.remove(&process.pid)?;
        let has_outside_client = clients.iter().any(|client| outside.contains(client));
        Some(Used { process, name: name_of(&process), clients, has_outside_client })
    });
    Ok(used.collect())
}

/// The pids among `members` that stay or go with `daemons`: their descendants, and the orphans in
/// the sessions of those. Nothing in the terminal's own `session` does.
pub fn family(
    daemons: impl IntoIterator<Item = u32>,
    members: &[Member],
    session: Option<i32>,
) -> HashSet<u32> {
    let mut pids: HashSet<u32> = daemons.into_iter().collect();
    let mut sessions = HashSet::new();
    loop {
        let before = (pids.len(), sessions.len());
        for member in members.iter().filter(|member| Some(member.session) != session) {
            if pids.contains(&member.pid)
                || pids.contains(&member.parent)
                || sessions.contains(&member.session)
            {
                pids.insert(member.pid);
                sessions.insert(member.session);
            }
        }
        if before == (pids.len(), sessions.len()) {
            return pids;
        }
    }
}

/// The pids of those `daemons` that are still among `members`.
pub fn living<'a>(daemons: &'a [Used], members: &'a [Member]) -> impl Iterator<Item = u32> + 'a {
    let processes = daemons.iter().map(|daemon| &daemon.process);
    processes.filter(|process| is_among(process, members)).map(|process| process.pid)
}

fn is_among(process: &Member, members: &[Member]) -> bool {
    members.iter().any(|it| (it.pid, it.start_time) == (process.pid, process.start_time))
}

fn name_of(process: &Member) -> String {
    process::stat(process.pid).map(|stat| stat.comm).unwrap_or_default()
}

/// The clients' ends of all connections to listening sockets.
fn open_clients() -> io::Result<HashSet<Socket>> {
    Ok(sockets::listeners()?.into_iter().flat_map(|listener| listener.clients).collect())
}

/// The clients of each daemon that is in use, by its pid. Use spreads from the processes that are
/// in no ending terminal, through the daemons that they keep, to the daemons that those use.
fn clients_that_count(
    endings: &[Ending],
    connections: &[Connection],
) -> BTreeMap<u32, Vec<Socket>> {
    // Of terminals that lie inside one another, the first wins.
    let ending_of: HashMap<u32, usize> = (endings.iter().enumerate().rev())
        .flat_map(|(index, ending)| ending.members.iter().map(move |member| (member.pid, index)))
        .collect();
    let mut spared: HashSet<u32> = HashSet::new();
    loop {
        let mut clients: BTreeMap<u32, Vec<Socket>> = BTreeMap::new();
        for Connection { servers, client, client_pids } in connections {
            for server in servers {
                let home =
                    ending_of.get(server).filter(|at| endings[**at].daemons.contains(server));
                let counts = |pid: &u32| match ending_of.get(pid) {
                    None => true,
                    Some(_) if !spared.contains(pid) => false,
                    Some(at) if Some(at) == home => {
                        let ending = &endings[*at];
                        !family([*server], &ending.members, ending.session).contains(pid)
                    }
                    Some(_) => true,
                };
                if home.is_some() && (client_pids.is_empty() || client_pids.iter().any(counts)) {
                    clients.entry(*server).or_default().push(*client);
                }
            }
        }
        let before = spared.len();
        for ending in endings {
            let used = clients.keys().copied().filter(|pid| ending.daemons.contains(pid));
            spared.extend(family(used, &ending.members, ending.session));
        }
        if spared.len() == before {
            return clients;
        }
    }
}
