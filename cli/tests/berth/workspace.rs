//! The server's one list of tabs and splits, as clients follow it and as restarts keep it.

use berth_client::Client;
use berth_shared::Code;
use berth_shared::ids::TerminalId;
use berth_shared::methods::{
    TabMove, TabRename, TabResize, TerminalRename, TerminalResize, TerminalSplit, WorkspaceGet,
};
use berth_shared::terminal::{Cause, State};
use berth_shared::workspace::{Change, Direction, Event, Pane, Workspace};
use serde_json::json;
use tokio::sync::mpsc::Receiver;

use crate::remains::*;
use crate::support::*;

/// A client that knows only what events tell it.
struct Follower {
    _client: Client,
    events: Receiver<Event>,
    held: Workspace,
}

impl Follower {
    async fn start(server: &Server) -> Self {
        let client = loaded(server).await;
        let mut events = client.subscribe().await.unwrap();
        let first = patiently("a snapshot", events.recv()).await;
        let Some(Event::Snapshot(held)) = first else { panic!("{first:?} came first") };
        Self { _client: client, events, held }
    }

    /// Catches up with the server's own workspace, checks that they are the same, and returns it.
    async fn assert_agrees(&mut self, client: &Client) -> Workspace {
        let mut truth = client.call(WorkspaceGet {}).await.unwrap();
        while self.held.revision < truth.revision {
            let event = patiently("an event", self.events.recv()).await;
            let Some(Event::Changes { epoch, revision, changes }) = event else {
                panic!("{event:?} came in place of changes")
            };
            assert!(epoch == self.held.epoch && revision > self.held.revision);
            self.held.revision = revision;
            changes.into_iter().for_each(|change| self.apply(change));
            for id in self.held.tabs.iter().flat_map(|tab| tab.root.terminals()) {
                assert!(self.held.terminals.iter().any(|known| known.id == *id), "a ghost pane");
            }
        }
        self.held.tabs.sort_by_key(|tab| (tab.position, tab.id.clone()));
        self.held.terminals.sort_by_key(|terminal| terminal.id.clone());
        truth.terminals.sort_by_key(|terminal| terminal.id.clone());
        assert_eq!(self.held, truth);
        truth
    }

    fn apply(&mut self, change: Change) {
        let Workspace { terminals, tabs, .. } = &mut self.held;
        match change {
            Change::Terminal { terminal } => {
                terminals.retain(|known| known.id != terminal.id);
                terminals.extend(terminal.closed_at.is_none().then_some(*terminal));
            }
            Change::Tab { tab } => {
                tabs.retain(|known| known.id != tab.id);
                tabs.push(tab);
            }
            Change::TerminalRemoved { id } => terminals.retain(|known| known.id != id),
            Change::TabRemoved { id } => tabs.retain(|known| known.id != id),
            _ => panic!("{change:?} was not expected"),
        }
    }
}

fn split(beside: &TerminalId, direction: &str, program: &str) -> TerminalSplit {
    let split = json!({"id": beside, "direction": direction, "ratio": 0.3, "command": [program]});
    serde_json::from_value(split).unwrap()
}

#[tokio::test]
async fn tabs_and_splits_reach_every_client_and_outlast_crashes_and_reboots() {
    let (mut server, client) = start_with(hasty()).await;
    let mut follower = Follower::start(&server).await;
    let (a, b) = (create(&client, &["cat"]).await.id, create(&client, &["cat"]).await.id);
    let c = client.call(split(&a, "right", "cat")).await.unwrap().id;
    let d = client.call(split(&c, "down", "cat")).await.unwrap().id;
    assert_eq!(panes(&client).await, [vec![a.clone(), c.clone(), d.clone()], vec![b.clone()]]);

    let tab = follower.assert_agrees(&client).await.tabs.remove(0);
    let Pane::Split { id: outer, direction: Direction::Right, ratio: 0.3, .. } = tab.root else {
        panic!("{tab:?} is not split as asked")
    };
    client.call(TabResize { id: tab.id.clone(), split: outer, ratio: 0.75 }).await.unwrap();
    client.call(TabRename { id: tab.id.clone(), title: "<b>api</b>".into() }).await.unwrap();
    client.call(TabMove { id: tab.id, index: 1 }).await.unwrap();
    client.call(TerminalRename { id: d.clone(), title: "logs".into() }).await.unwrap();
    client.call(TerminalResize { id: d.clone(), cols: 50, rows: 9 }).await.unwrap();
    eventually("the new size", async || show(&client, &d).await.cols == 50).await;
    close(&client, &c).await;

    let before = follower.assert_agrees(&client).await;
    assert_eq!(panes(&client).await, [vec![b], vec![a, d.clone()]]);
    assert_eq!(before.tabs[1].title.as_deref(), Some("<b>api</b>"));
    assert!(matches!(before.tabs[1].root, Pane::Split { ratio: 0.75, .. }));
    let client = restart(&mut server, Signal::KILL).await;
    let after = Follower::start(&server).await.assert_agrees(&client).await;
    assert_ne!(after.epoch, before.epoch);
    assert_eq!((&after.tabs, &after.terminals), (&before.tabs, &before.terminals));

    wait_for_commit(&server).await;
    cut_power(&server);
    let client = start_gateway(&mut server).await;
    assert_eq!(tabs(&client).await, before.tabs);
    let logs = show(&client, &d).await;
    assert_eq!((logs.title.as_str(), logs.cols, logs.state), ("logs", 50, State::Ended));
    finish(server).await;
}

#[tokio::test]
async fn a_split_that_fails_leaves_the_layout_as_it_was() {
    let (server, client) = start_with(hasty()).await;
    let mut follower = Follower::start(&server).await;
    let (open, closed) = (create(&client, &["cat"]).await.id, create(&client, &["cat"]).await.id);
    close(&client, &closed).await;
    let before = follower.assert_agrees(&client).await;

    for (bad, code) in [
        (split(&open, "down", "no-such-program"), Code::FailedToStart),
        (split(&closed, "down", "cat"), Code::TerminalClosed),
        (split(&TerminalId::generate(), "down", "cat"), Code::NotFound),
        (TerminalSplit { ratio: Some(1.0), ..split(&open, "down", "cat") }, Code::InvalidParams),
    ] {
        assert_eq!(client.call(bad).await.unwrap_err().code, code);
        let after = follower.assert_agrees(&client).await;
        assert_eq!((&after.tabs, &after.terminals), (&before.tabs, &before.terminals));
    }
    finish(server).await;
}

#[tokio::test]
async fn only_a_shell_that_exits_with_zero_leaves_the_layout() {
    let (mut server, client) = start_with(hasty().env("SHELL", "/bin/sh")).await;
    let mut follower = Follower::start(&server).await;
    let mut staying = Vec::new();
    for (command, typed, cause, stays) in [
        (&[][..], "exit 0\r", Cause::Exited, false),
        (&[], "exit 1\r", Cause::Exited, true),
        (&[], "kill -KILL $$\r", Cause::Signaled, true),
        (&["head", "-1"], "\r", Cause::Exited, true),
    ] {
        let id = create(&client, command).await.id;
        send(&client, &id, typed).await;
        assert_eq!(wait_for_exit(&client, &id).await.exit.unwrap().cause, cause);
        staying.extend(stays.then(|| vec![id]));
        assert_eq!(panes(&client).await, staying, "after {typed:?}");
        follower.assert_agrees(&client).await;
    }

    let client = restart(&mut server, Signal::KILL).await;
    assert_eq!(panes(&client).await, staying);
    close(&client, &staying.remove(0)[0]).await;
    assert_eq!(panes(&client).await, staying);
    finish(server).await;
}
