//! JSON-RPC requests, down to the durations, sizes, ids and patterns in their parameters.

use berth_shared::methods::Call;
use berth_shared::rpc::{self, Request};
use berth_shared::{Error, limits};
use serde_json::json;

use crate::assert_is_json;

/// The longest id, every byte of it escaped, and a message.
const REFUSAL_BYTES: usize = limits::LABEL_BYTES * 6 + 300;

pub fn check(bytes: &[u8]) {
    let Ok(text) = str::from_utf8(bytes) else { return };
    let request = match Request::parse(text) {
        Ok(request) => request,
        Err((id, error)) => {
            let reply = rpc::failure(&id, &error);
            assert!(reply.len() <= REFUSAL_BYTES, "a refusal is long: {reply}");
            return assert_is_json(&reply);
        }
    };
    assert_is_json(text);
    let params = request.params.as_ref().map_or("{}", |params| params.get());
    let call = Call::read(&request.method, &mut serde_json::Deserializer::from_str(params));
    assert_eq!(call.is_some(), Call::NAMES.contains(&request.method.as_str()));
    let id = request.id.unwrap_or_default();
    assert_is_json(&match &call {
        Some(Err(cause)) => rpc::failure(&id, &Error::invalid(cause.to_string())),
        _ => rpc::success(&id, "{}"),
    });
    // These go on to a worker, which must read what the gateway has accepted.
    match call {
        Some(Ok(Call::TerminalCreate(params))) => crate::worker::assert_passes_on(&params),
        Some(Ok(Call::TerminalWait(params))) => crate::worker::assert_passes_on(&params),
        Some(Ok(Call::TerminalSend(params))) => crate::worker::assert_passes_on(&params),
        Some(Ok(Call::AgentStart(params))) => crate::worker::assert_passes_on(&params),
        Some(Ok(Call::AgentReport(params))) => crate::worker::assert_passes_on(&params),
        _ => {}
    }
}

pub fn samples() -> Vec<Vec<u8>> {
    let limited = json!({ "memoryMax": "1.5G", "swapMax": 0, "cpuMax": 0.5, "queue": "1h 30m" });
    let calls = [
        ("terminal.create", json!({ "command": ["sh"], "env": { "A": "\u{e9}" }, "cols": 80 })),
        ("terminal.create", limited),
        ("terminal.split", json!({ "id": "t_1", "direction": "down", "ratio": 0.3 })),
        ("terminal.send", json!({ "id": "t_1", "text": "\"[{\\", "keys": ["ctrl-c"], "seq": 1 })),
        (
            "terminal.wait",
            json!({ "id": "t_1", "for": "text:^a+$", "timeout": 2.5, "idle": "9ms" }),
        ),
        ("terminal.attach", json!({ "id": "t_1", "resume": { "incarnation": 1, "offset": 9 } })),
        ("token.create", json!({ "readOnly": true, "expires": "30days" })),
        ("agent.start", json!({ "repo": "r", "name": "n", "command": [], "releaseAfter": 1e3 })),
        ("agent.report", json!({ "id": "t_1", "state": "needs_input", "ttl": "18446744073s" })),
    ];
    let bare = Call::NAMES.iter().map(|method| (*method, json!({ "id": "t_1" })));
    let calls = calls.into_iter().chain(bare);
    calls.map(|(method, params)| rpc::request(1, method, &params).into_bytes()).collect()
}
