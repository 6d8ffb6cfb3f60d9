//! `terminal.search`: asks the workers of many terminals at once, and merges what they find.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use berth_shared::error::quote;
use berth_shared::ipc::record::TerminalRecord;
use berth_shared::ipc::screen::{Hidden, Text};
use berth_shared::ipc::search::{FoundLine, Query, find_lines};
use berth_shared::ipc::terminal::Call;
use berth_shared::methods::{
    Lines, SearchFailure, TerminalMatch, TerminalMatches, TerminalRead, TerminalSearch,
};
use berth_shared::terminal::{Condition, Terminal};
use berth_shared::{Code, Error, Result, limits};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use regex::Regex;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout, timeout_at};

use super::Context;
use crate::bounds::{check_length, check_range};
use crate::work::terminals::calls::{Asked, unreachable};
use crate::work::workers::blocking;

/// Workers that one search keeps busy at once.
const WORKERS_AT_ONCE: usize = 16;
/// A worker that takes this long stops counting as one of them, so that stuck ones hold up no other.
const SLOW_WORKER: Duration = Duration::from_millis(250);
/// Whole histories that one search has in the gateway's memory at once.
const TEXTS_AT_ONCE: usize = 2;

impl Context {
    /// Searches the terminals that the caller sees. One that cannot be searched does not fail the call.
    pub async fn search(&self, params: TerminalSearch) -> Result<TerminalMatches> {
        let limit = params.limit.map_or(limits::MATCHES_DEFAULT, |limit| limit as usize);
        check_range(format_args!("a limit of {limit}"), limit, 1..=limits::MATCHES)?;
        check_length("pattern", &params.pattern, limits::PATTERN_BYTES)?;
        let loading = !self.fleet().read(|registry| registry.is_loaded());
        let terminals = self.terminals_to_search(&params).await?;
        let flags = if params.ignore_case == Some(true) { "(?i)" } else { "" };
        let pattern = format!("{flags}{}", params.pattern);
        let flagged = quote(&pattern);
        let as_typed = |error: Error| Error {
            message: error.message.replacen(&flagged, &quote(&params.pattern), 1),
            ..error
        };
        let search = Search {
            context: self,
            // One more than the limit shows whether any was left out.
            query: Query { pattern: pattern.clone(), limit: limit + 1 },
            pattern: self
                .off_thread(move || Condition::compile(&pattern))
                .await
                .map_err(as_typed)?,
            workers: Semaphore::new(WORKERS_AT_ONCE),
            texts: Semaphore::new(TEXTS_AT_ONCE),
        };
        self.deadline.extend(limits::SEARCH_TIMEOUT);
        Ok(TerminalMatches { loading, ..search.run(&terminals, limit).await })
    }

    async fn terminals_to_search(&self, params: &TerminalSearch) -> Result<Vec<Terminal>> {
        let grant = &self.session.grant;
        if let Some(only) = &grant.token.terminal
            && (params.worktree.is_some() || params.terminal.as_ref().is_some_and(|id| id != only))
        {
            let message = format!("this token is for terminal {only} alone");
            return Err(Error::new(Code::Forbidden, message));
        }
        let mut terminals = match &params.terminal {
            Some(id) => vec![self.record(id).and_then(|_| self.fleet().terminal(id))?],
            None => self.fleet().read(|registry| registry.terminals(false)),
        };
        terminals.retain(|terminal| grant.covers(&terminal.id));
        if let Some(selector) = &params.worktree {
            let worktree = self.services.worktrees.select_worktree(selector).await?;
            terminals.retain(|terminal| terminal.worktree.as_ref() == Some(&worktree));
        }
        Ok(terminals)
    }

    /// Compiles or matches a pattern on a thread of its own, of which each token gets one.
    async fn off_thread<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let turn = self.services.health.quotas.compilation_turn(&self.holder()).await;
        blocking(move || {
            let _turn = turn;
            work()
        })
        .await
    }
}

/// One call's search, with the turns that its terminals take.
struct Search<'a> {
    context: &'a Context,
    query: Query,
    pattern: Regex,
    workers: Semaphore,
    texts: Semaphore,
}

impl Search<'_> {
    async fn run(&self, terminals: &[Terminal], limit: usize) -> TerminalMatches {
        let deadline = Instant::now() + limits::SEARCH_TIMEOUT;
        let searches = terminals.iter().enumerate().map(|(index, terminal)| async move {
            let found = timeout_at(deadline, self.find_in(terminal)).await;
            (index, found.unwrap_or_else(|_| Err(out_of_time())))
        });
        let mut searches: FuturesUnordered<_> = searches.collect();
        // By how many matches of the same terminal are newer, so that the last entry is always the
        // oldest match of the terminal that has the most.
        let mut kept = BTreeMap::new();
        let mut errors = BTreeMap::new();
        let mut truncated = false;
        while let Some((index, found)) = searches.next().await {
            match found {
                Ok(found) => kept.extend((0usize..).zip(found).map(|(n, line)| ((n, index), line))),
                Err(error) => _ = errors.insert(index, error),
            }
            while kept.len() > limit {
                kept.pop_last();
                truncated = true;
            }
        }

        let mut kept: Vec<_> = kept.into_iter().collect();
        kept.sort_by_key(|&((newer, index), _)| (index, Reverse(newer)));
        let matches = kept.into_iter().map(|((_, index), line)| TerminalMatch {
            terminal: terminals[index].id.clone(),
            title: terminals[index].title.clone(),
            cursor: line.number,
            line: line.text,
            cut: line.is_cut,
            hidden: line.is_hidden,
        });
        let failures = errors.into_iter().map(|(index, error)| SearchFailure {
            terminal: terminals[index].id.clone(),
            title: terminals[index].title.clone(),
            error,
        });
        TerminalMatches {
            matches: matches.collect(),
            truncated,
            searched: terminals.len() - failures.len(),
            failures: failures.collect(),
            loading: false,
        }
    }

    /// The newest matches of one terminal, the newest first.
    async fn find_in(&self, terminal: &Terminal) -> Result<Vec<FoundLine>> {
        let record = self.context.record(&terminal.id)?;
        let asked = self.ask(&record, Call::Search(self.query.clone())).await;
        let ended = match asked {
            Ok(Asked::Answered(found, _)) => return Ok(found),
            Ok(Asked::Ended(record)) => Some(record),
            // The pattern has been checked, so it is the call that a worker of an earlier release refuses.
            Err(error) if error.code == Code::InvalidParams => None,
            Err(error) => return Err(error),
        };
        let _turn = self.texts.acquire().await;
        let (text, hidden) = match ended {
            Some(record) => self.saved_text(&record).await?,
            None => self.read_text(&record).await?,
        };
        let pattern = self.pattern.clone();
        let limit = self.query.limit;
        // The thread stops once this future has been dropped.
        let waiting = Arc::new(());
        let wanted = Arc::downgrade(&waiting);
        let find = move || {
            find_lines(&text, hidden.as_ref(), &pattern, limit, || wanted.strong_count() > 0)
        };
        Ok(self.context.off_thread(find).await)
    }

    async fn saved_text(&self, record: &TerminalRecord) -> Result<(Text, Option<Hidden>)> {
        let saved = self.context.services.store.saved_screen(record).await?;
        Ok((saved.text, saved.hidden.map(|hidden| *hidden)))
    }

    /// The text of a running terminal, by reads alone. One from a cursor tells the numbers of the
    /// lines but stops at the terminal's cursor, so a second one adds what is drawn below that.
    async fn read_text(&self, record: &TerminalRecord) -> Result<(Text, Option<Hidden>)> {
        let all = TerminalRead::all(record.id.clone());
        let from_start = Call::Read(TerminalRead { cursor: Some(0), ..all.clone() });
        let Lines { mut lines, partial, skipped, cursor, .. } =
            match self.ask(record, from_start).await? {
                Asked::Answered(read, _) => read,
                Asked::Ended(record) => return self.saved_text(&record).await,
            };
        match self.ask::<Lines>(record, Call::Read(all)).await? {
            Asked::Answered(whole, _)
                if whole.cursor == cursor && whole.lines.starts_with(&lines) =>
            {
                lines = whole.lines;
            }
            _ => lines.extend(partial),
        }
        Ok((Text { first: skipped, lines, cursor_line: cursor, cursor_padding: 0 }, None))
    }

    /// Calls a worker in its turn. One that is late is not marked as silent, since the pattern may
    /// be what is slow.
    async fn ask<T: DeserializeOwned>(
        &self,
        record: &TerminalRecord,
        call: Call,
    ) -> Result<Asked<T>> {
        let context = self.context;
        let turn = self.workers.acquire().await;
        let _of_token = context.services.health.quotas.worker_call_turn(&context.holder()).await;
        let calls = context.calls();
        // Boxed, so that the terminals which wait for their turn take little memory.
        let asking = Box::pin(calls.ask(record, &call));
        let mut asking = pin!(timeout(limits::TERMINAL_SEARCH_TIMEOUT, asking));
        let asked = match timeout(SLOW_WORKER, &mut asking).await {
            Ok(asked) => asked,
            Err(_) => {
                drop(turn);
                asking.await
            }
        };
        asked.unwrap_or_else(|_| {
            let seconds = limits::TERMINAL_SEARCH_TIMEOUT.as_secs();
            let error = unreachable(record, &format_args!("it did not answer within {seconds} s"));
            Err(error.hint("it may be stopped or busy, or the pattern may be slow"))
        })
    }
}

fn out_of_time() -> Error {
    let message = format!("the search had used up its {} s", limits::SEARCH_TIMEOUT.as_secs());
    Error::new(Code::Timeout, message).hint("search fewer terminals, or use a simpler pattern")
}
