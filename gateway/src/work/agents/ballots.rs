//! Keeps two clients that place the same key at the same time from starting it on two hosts.
//!
//! A client shows every host a ballot, and starts its agent only if all have accepted that. A host
//! accepts no ballot below one that it has seen, and starts the agent only for the latest. So of two
//! clients either the earlier one's start is refused, or the later one is told of it.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use berth_shared::{Code, Error, Result};

/// A start follows its ballot within seconds. One that comes after this is refused, and asks again.
const LIFETIME: Duration = Duration::from_secs(600);
/// The keys that have a ballot at one time.
const MOST_KEYS: usize = 16_384;

/// The latest ballot of each key, and the starts that are under way.
#[derive(Default)]
pub struct Ballots(Mutex<State>);

#[derive(Default)]
struct State {
    latest: HashMap<String, (String, Instant)>,
    /// The key of each start, if it has one.
    starts: Vec<Option<String>>,
}

/// Counts a start as under way, until it is dropped.
pub struct Starting<'a>(&'a Ballots, Option<String>);

impl Drop for Starting<'_> {
    fn drop(&mut self) {
        let starts = &mut self.0.state().starts;
        if let Some(index) = starts.iter().position(|key| *key == self.1) {
            starts.swap_remove(index);
        }
    }
}

fn overtaken() -> Error {
    Error::new(Code::Busy, "another client is placing an agent with this key").hint("try again")
}

impl Ballots {
    /// Accepts any ballot for the key, and says whether a start with the key is under way.
    pub fn show(&self, key: &str, ballot: Option<&str>, now: Instant) -> Result<bool> {
        let mut state = self.state();
        if let Some(ballot) = ballot {
            state.latest.retain(|_, (_, at)| now - *at < LIFETIME);
            match state.latest.get(key) {
                Some((latest, _)) if latest.as_str() > ballot => {
                    return Err(overtaken().with("ballot", latest));
                }
                None if state.latest.len() >= MOST_KEYS => {
                    return Err(Error::new(Code::Busy, "too many agents are being placed"));
                }
                _ => state.latest.insert(key.to_owned(), (ballot.to_owned(), now)),
            };
        }
        Ok(state.starts.iter().any(|starting| starting.as_deref() == Some(key)))
    }

    /// Lets a start begin, unless it has a ballot that is not its key's latest.
    pub fn begin(&self, key: Option<&str>, ballot: Option<&str>) -> Result<Starting<'_>> {
        let mut state = self.state();
        let latest = key.and_then(|key| state.latest.get(key)).map(|(latest, _)| latest.as_str());
        if ballot.is_some() && ballot != latest {
            return Err(overtaken().with("ballot", latest));
        }
        state.starts.push(key.map(str::to_owned));
        Ok(Starting(self, key.map(str::to_owned)))
    }

    /// How many starts are under way.
    pub fn starting(&self) -> usize {
        self.state().starts.len()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no holder panics")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const HOSTS: usize = 3;

    proptest! {
        #![proptest_config(crate::seeded(23, 512))]

        /// Each client asks the hosts in its own order, and would like a host of its own.
        #[test]
        fn however_clients_interleave_a_key_starts_on_one_host(
            turns in prop::collection::vec(0..HOSTS, 0..24),
        ) {
            let hosts: [Ballots; HOSTS] = Default::default();
            let mut answers: [Vec<Result<bool>>; HOSTS] = Default::default();
            let mut started = Vec::new();
            let to_the_end = (0..HOSTS).flat_map(|client| [client; HOSTS + 1]);
            for client in turns.into_iter().chain(to_the_end) {
                let (ballot, heard) = (client.to_string(), &mut answers[client]);
                let host_at = |step| (client + step) % HOSTS;
                if heard.len() < HOSTS {
                    heard.push(hosts[host_at(heard.len())].show("k", Some(&ballot), Instant::now()));
                } else if heard.iter().all(Result::is_ok) {
                    let chosen = host_at(heard.iter().position(|it| *it == Ok(true)).unwrap_or(0));
                    let start = hosts[chosen].begin(Some("k"), Some(&ballot));
                    started.extend(start.map(|start| (chosen, start)));
                }
            }
            prop_assert!(!started.is_empty() && started.iter().all(|it| it.0 == started[0].0));
        }
    }
}
