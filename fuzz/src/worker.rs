//! What the gateway and the workers read of each other: messages, records and saved screens.

use berth_screen::{HistoryLimit, Screen};
use berth_shared::ipc::record::Record;
use berth_shared::ipc::screen::SavedScreen;
use berth_shared::ipc::terminal::{Notice, Report, Request};
use berth_shared::ipc::{self, disk};
use berth_shared::methods::TerminalRead;
use berth_shared::rpc::to_json;
use berth_shared::terminal::Condition;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const CALLS: &str = include_str!("../../cli/tests/samples/worker-1/calls.json");
const NOTICES: &str = include_str!("../../cli/tests/samples/worker-1/notices.json");
const REPORT: &str = include_str!("../../cli/tests/samples/worker-1/report.json");
const SCREEN: &[u8] = include_bytes!("../../cli/tests/samples/worker-1/saved.screen");

/// What has been read can be written, and the next process can read that.
pub fn assert_passes_on<T: Serialize + DeserializeOwned>(value: &T) {
    let written = to_json(value);
    if let Err(cause) = serde_json::from_str::<T>(&written) {
        panic!("{written} cannot be read again: {cause}");
    }
}

fn read_as<T: Serialize + DeserializeOwned>(message: &[u8]) {
    serde_json::from_slice::<T>(message).iter().for_each(assert_passes_on);
}

pub fn check_message(bytes: &[u8]) {
    // Reading takes as much memory as the length claims, so only an honest one is read.
    if let Some((message, rest)) = ipc::split(bytes) {
        assert_eq!(ipc::LENGTH_BYTES + message.len() + rest.len(), bytes.len());
        assert_eq!(ipc::read(&mut &*bytes).ok().as_deref(), Some(message));
    }
    // Whatever the length says, so that a mutation need not fix it.
    let message = bytes.get(ipc::LENGTH_BYTES..).unwrap_or_default();
    read_as::<Request>(message);
    read_as::<Notice>(message);
    read_as::<Report>(message);
    read_as::<Record>(message);
    read_as::<disk::AnyJob>(message);
}

pub fn messages() -> Vec<Vec<u8>> {
    let list = |text| serde_json::from_str::<Vec<Value>>(text).expect("a sample is a list");
    let report: Value = serde_json::from_str(REPORT).expect("a sample is JSON");
    let others =
        [json!({ "terminal": report["record"] }), json!({ "removed": { "tab": "tab_1" } }), report];
    let requests = list(CALLS).into_iter().map(|mut call| call["request"].take());
    let framed = |message| {
        let mut bytes = Vec::new();
        ipc::append_json(&mut bytes, &message);
        bytes
    };
    requests.chain(list(NOTICES)).chain(others).map(framed).collect()
}

/// A damaged screen is refused, or can be read, searched and restarted from.
pub fn check_screen(bytes: &[u8]) {
    let Ok(saved) = SavedScreen::decode(bytes) else { return };
    let pattern = Condition::compile("hi").expect("it is a pattern");
    let id = "t_1".parse().expect("it is an id");
    let mut request = TerminalRead { lines: Some(2), ..TerminalRead::all(id) };
    let marks = saved.marks.iter().map(|mark| mark.cursor);
    for cursor in marks.chain([0, saved.text.cursor_line, u64::MAX]).map(Some).chain([None]) {
        saved.contains(&pattern, cursor);
        request.cursor = cursor;
        assert!(saved.text.clone().read(&request, true).lines.len() <= 2);
    }
    let was = berth_screen::Size { cols: saved.size.cols.min(200), rows: saved.size.rows.min(50) };
    let size = berth_screen::Size { cols: 20, rows: 5 };
    let mut screen =
        Screen::below(&saved.snapshot, was, saved.text.first, size, HistoryLimit::default());
    screen.feed(b"again\r\n", &mut Vec::new(), &mut Vec::new());
    assert!(!screen.take_fault(), "the model broke");
    assert!(screen.text(0).lines.iter().any(|line| line == "again"));
}

pub fn screens() -> Vec<Vec<u8>> {
    let saved = SavedScreen::decode(SCREEN).expect("the sample is whole");
    let mut last_line = saved.clone();
    last_line.text.first = u64::MAX;
    let mut last_cursor = saved.clone();
    last_cursor.text.cursor_line = u64::MAX;
    let marked = SavedScreen { marks: vec![ipc::mark::Mark::of(&saved.text)], ..saved };
    vec![SCREEN.to_vec(), marked.encode(), last_line.encode(), last_cursor.encode()]
}
