//! What released versions wrote, which every later one must still understand. A sample is never
//! edited to make a test pass: a new version gets a new folder in `cli/tests/samples`.

use std::collections::BTreeSet;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use berth_shared::frame::{Body, Frame};
use berth_shared::ids::TerminalId;
use berth_shared::ipc::record::WorktreeRecord;
use berth_shared::ipc::terminal::{Call, Notice, PROTOCOL, Report, Request};
use berth_shared::methods::{
    Attached, Lines, Sent, ServerStats, TerminalAttach, TerminalCreate, TerminalRead,
    TerminalRestart,
};
use berth_shared::terminal::{Cause, Liveness, Size};
use berth_shared::{Code, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::remains::*;
use crate::support::*;

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples").join(name)
}

fn parse<T: DeserializeOwned>(name: &str) -> T {
    serde_json::from_slice(&std::fs::read(sample(name)).unwrap()).unwrap()
}

fn id(text: &str) -> TerminalId {
    text.parse().unwrap()
}

/// Reads an old message as a `T`, which may have gained fields but not lost or renamed one.
fn assert_understood<T: Serialize + DeserializeOwned>(old: &Value) {
    fn holds(new: &Value, old: &Value) -> bool {
        match old.as_object() {
            Some(fields) => fields.iter().all(|(name, old)| holds(&new[name], old)),
            None => new == old,
        }
    }
    let new = json!(serde_json::from_value::<T>(old.clone()).unwrap());
    assert!(holds(&new, old), "{old} was read as {new}");
}

#[tokio::test]
async fn every_version_has_a_sample() {
    let (mut server, _client) = start().await;
    stop_gateway(&mut server, Signal::TERM).await;
    let schemas = (1..=schema_version(&server)).map(|version| format!("schema-{version}"));
    for name in schemas.chain((1..=PROTOCOL).map(|version| format!("worker-{version}"))) {
        assert!(sample(&name).is_dir(), "{name} is missing");
    }
    finish(server).await;
}

#[tokio::test]
async fn a_database_of_schema_1_is_served() {
    // The sample is old, and must not expire while it is looked at.
    let mut server = builder().env("BERTH_RETENTION_AGE", "36500d").prepare().unwrap();
    std::fs::DirBuilder::new().mode(0o700).create(server.state_dir()).unwrap();
    let sql = std::fs::read_to_string(sample("schema-1/berth.sql")).unwrap();
    database(&server).execute_batch(&sql).unwrap();

    let client = start_gateway(&mut server).await;
    let [ended, running_then, closed] = list_all(&client).await.try_into().unwrap();
    assert_eq!((ended.title.as_str(), ended.cols), ("build", 20));
    assert_eq!(ended.exit.as_ref().unwrap().code, Some(7));
    assert_eq!(running_then.exit.unwrap().cause, Cause::Lost);
    assert!(closed.closed_at.is_some());
    assert_eq!(panes(&client).await, [[id("t_ended"), id("t_running")]]);
    assert_eq!(read(&client, &ended.id).await, ["1", "2", "3", "4", "5", "failed café"]);
    let repeat = TerminalCreate { key: Some("nightly".into()), ..running(&["cat"]) };
    assert_eq!(client.call(repeat).await.unwrap(), ended);

    let viewer = server.remote("berth_sample").await.unwrap();
    assert_eq!(list(&viewer).await.len(), 2);
    assert_eq!(viewer.call(running(&["cat"])).await.unwrap_err().code, Code::Forbidden);
    finish(server).await;
}

#[tokio::test]
async fn the_terminal_of_a_page_in_schema_1_is_still_hidden() {
    let mut server = builder().env("BERTH_RETENTION_AGE", "36500d").prepare().unwrap();
    std::fs::DirBuilder::new().mode(0o700).create(server.state_dir()).unwrap();
    let sql = std::fs::read_to_string(sample("schema-1/berth.sql")).unwrap();
    database(&server).execute_batch(&sql.replace("t_ended", "p_ended")).unwrap();

    let client = start_gateway(&mut server).await;
    assert_eq!(list_all(&client).await.len(), 2);
    assert_eq!(panes(&client).await, [[id("t_running")]]);
    assert_eq!(show(&client, &id("p_ended")).await.title, "build");
    let viewer = server.remote("berth_sample").await.unwrap();
    let console = viewer.call(TerminalRead::all(id("p_ended"))).await;
    assert_eq!(console.unwrap_err().code, Code::Forbidden);
    finish(server).await;
}

#[tokio::test]
async fn a_worker_of_version_1_that_exited_and_left_its_socket_is_dropped_for_good() {
    let (mut server, _client) = start_with(hasty()).await;
    stop_gateway(&mut server, Signal::TERM).await;
    let (runtime, id) = (server.runtime_dir().clone(), id("t_sample"));
    // The gateway that has gone stands in for a dead worker of this boot.
    let (mut report, dead) = (parse::<Value>("worker-1/report.json"), json!(server.gateway()));
    (report["worker"], report["record"]["worker"]) = (dead.clone(), dead);
    std::fs::write(runtime.worker_report(&id), report.to_string()).unwrap();
    std::fs::copy(sample("worker-1/saved.screen"), runtime.checkpoint(&id)).unwrap();
    drop(UnixListener::bind(runtime.worker_socket(&id)).unwrap());

    start_gateway(&mut server).await;
    eventually("its files to go", async || names_in(&runtime.workers()).is_empty()).await;
    let client = restart(&mut server, Signal::KILL).await;
    let ended = show(&client, &id).await;
    assert_eq!((ended.liveness, ended.exit.unwrap().code), (Liveness::Exited, Some(7)));
    assert_eq!(client.call(ServerStats {}).await.unwrap().workers.len(), 0);
    assert_eq!(read(&client, &id).await, ["ready", "hi", "got hi", ""]);
    let mut stream = client.attach(TerminalAttach::new(id.clone())).await.unwrap();
    let mut drawn = Vec::new();
    while let Some(body) = patiently("a frame", stream.next()).await {
        if let Body::SnapshotData(data) = body {
            drawn.extend(data);
        }
    }
    assert!(String::from_utf8(drawn).unwrap().contains("32mready"));

    client.call(TerminalRestart { id: id.clone(), incarnation: Some(1) }).await.unwrap();
    wait_for_text(&client, &id, "(?s)got hi.*ready").await;
    finish(server).await;
}

#[test]
fn calls_to_a_worker_of_version_1_are_written_as_it_reads_them() {
    let mut kinds = BTreeSet::new();
    for exchange in parse::<Vec<Value>>("worker-1/calls.json") {
        let request: Request = serde_json::from_value(exchange["request"].clone()).unwrap();
        // Exactly, since such a worker refuses a parameter that it does not know.
        assert_eq!(json!(request), exchange["request"]);
        let (kind, check): (_, fn(&Value)) = match request.call {
            Call::Watch => ("watch", assert_understood::<()>),
            Call::Close { .. } => ("close", assert_understood::<()>),
            Call::Shed(_) => ("shed", assert_understood::<Result<()>>),
            Call::Checkpoint => ("checkpoint", assert_understood::<Result<bool>>),
            Call::Probe => ("probe", assert_understood::<Result<Report>>),
            Call::Resize(_) => ("resize", assert_understood::<Result<Report>>),
            Call::Send(_) => ("send", assert_understood::<Result<Sent>>),
            Call::Read(_) => ("read", assert_understood::<Result<Lines>>),
            Call::WaitText { .. } => ("text", assert_understood::<Result<()>>),
            Call::WaitIdle { .. } => ("idle", assert_understood::<Result<()>>),
            Call::Attach(_) => ("attach", assert_understood::<Result<Attached>>),
            call => panic!("the sample has no {call:?}"),
        };
        check(&exchange["reply"]);
        kinds.insert(kind);
    }
    assert_eq!(kinds.len(), 11);
}

#[test]
fn the_report_notices_and_frames_of_a_worker_of_version_1_are_understood() {
    assert_understood::<Report>(&parse("worker-1/report.json"));
    assert!(parse::<Report>("worker-1/report.json").header.is_understood());
    parse::<Vec<Value>>("worker-1/notices.json").iter().for_each(assert_understood::<Notice>);
    let notices: Vec<Notice> = parse("worker-1/notices.json");
    assert!(matches!(notices[..], [Notice::Report(_), Notice::Checkpoint, Notice::Beat]));

    let decode = |hex: &String| {
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        let frame = Frame::decode((0..hex.len()).step_by(2).map(byte).collect()).unwrap();
        assert_eq!((frame.stream, frame.incarnation), (3, 1));
        frame.body
    };
    let bodies: Vec<_> = parse::<Vec<String>>("worker-1/frames.json").iter().map(decode).collect();
    let size = Size { cols: 24, rows: 4 };
    assert_eq!(bodies[0], Body::SnapshotBegin { offset: 24, size, history: true });
    assert_eq!(bodies[4], Body::Output { offset: 29, data: "got hi\r\n".into() });
    assert!(matches!(bodies[1..], [Body::SnapshotData(_), Body::SnapshotEnd, .., Body::End(_)]));
}

#[test]
fn the_key_by_which_the_first_release_marked_the_start_of_an_agent_becomes_its_record() {
    for (key, owns_branch) in [
        ("starting agent anew r_app fix", Some(true)),
        ("starting agent r_app anew", Some(false)),
        ("nightly", None),
    ] {
        let stored = json!({
            "id": "w_fix", "repo": "r_app", "name": "fix", "path": "/srv/fix", "key": key,
            "copies": {}, "createdAt": "2026-01-02T03:04:05.678Z", "creating": false,
        });
        let record = serde_json::from_value::<WorktreeRecord>(stored).unwrap().migrated();
        assert_eq!(record.agent_start.map(|start| start.owns_branch), owns_branch, "{key}");
        assert_eq!(record.key.is_some(), owns_branch.is_none(), "{key}");
    }
}
