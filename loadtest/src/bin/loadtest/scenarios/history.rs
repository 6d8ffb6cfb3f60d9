//! Attaching to a long, coloured history over a slow link, with compression and without.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use berth_client::{Client, Endpoint};
use berth_loadtest::slow_link::SlowLink;
use berth_shared::frame::Body;
use berth_shared::ids::TerminalId;
use berth_shared::methods::{TerminalAttach, TerminalWait};
use berth_shared::terminal::Condition;

use crate::corpus;
use crate::peers::berth;
use crate::report::{Report, Target};

const LINES: usize = 10_000;
const BYTES_PER_SECOND: f64 = 100_000.0;

/// Times one attach of each kind to each text. The link's rate is fixed, so a repeat gives the same.
pub async fn run(binary: &Path) -> Result<Report> {
    let (server, token) = berth::serve(binary).await?;
    let (client, link) =
        (server.client().await?, SlowLink::to(server.address(), BYTES_PER_SECOND).await?);
    let mut report = Report::new("history");
    for (name, text) in [
        ("a build's log", corpus::build_log(LINES)),
        ("random words", corpus::coloured_lines(LINES)),
    ] {
        let file = server.root().join("text");
        std::fs::write(&file, text)?;
        let script = format!("cat {file:?}; printf FINISHED; read stay");
        let id = berth::create(&client, &["sh", "-c", &script]).await?.id;
        client.call(TerminalWait::new(id.clone(), Condition::Text("FINISHED".into()))).await?;

        let through = |query| Endpoint::Remote {
            url: format!("{}{query}", link.ws_url()),
            token: token.clone(),
        };
        let (plain, whole) = attach(&through("?deflate=0"), &id).await?;
        let (compressed, same) = attach(&through(""), &id).await?;
        ensure!(
            whole == same && whole.len() > LINES * 40,
            "the two histories differ, or are short"
        );
        let measure = format!("Attaching to 10,000 lines of {name} at 100 KB/s");
        report.figure(format!("{measure}, uncompressed"), "s", &[plain]);
        report.figure(format!("{measure}, compressed"), "s", &[compressed]);
        report.check(
            format!("{measure}: compressed / not"),
            compressed / plain,
            Target::AtMost(0.25),
        );
    }
    server.finish().await?;
    Ok(report)
}

/// The seconds from the connect to the end of the snapshot that has the history, and that snapshot.
async fn attach(endpoint: &Endpoint, id: &TerminalId) -> Result<(f64, Vec<u8>)> {
    let began = Instant::now();
    let mut stream =
        Client::connect(endpoint).await?.attach(TerminalAttach::new(id.clone())).await?;
    let (mut snapshot, mut is_whole) = (Vec::new(), false);
    while let Some(body) = stream.next().await {
        stream.credit().await?;
        match body {
            Body::SnapshotBegin { history, .. } => is_whole = history,
            Body::SnapshotData(data) if is_whole => snapshot.extend_from_slice(&data),
            Body::SnapshotEnd if is_whole => return Ok((began.elapsed().as_secs_f64(), snapshot)),
            _ => {}
        }
    }
    bail!("the stream ended before its history")
}
