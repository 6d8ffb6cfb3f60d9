//! Two terminals that live through the whole run: one counts, and one is typed into.

use std::time::Duration;

use anyhow::{Result, ensure};
use berth_shared::methods::{TerminalRead, TerminalShow};
use fastrand::Rng;

use super::caller::Caller;
use super::program::Program;
use super::viewer::Viewer;
use super::world::World;

/// At this pace the history lasts far longer than any wait of its reader.
const COUNTER: &str = "while :; do echo $((++number)); read -t 0.05; done";
/// Shows what is typed as it is, and keeps a copy.
const PARROT: &str = r#"stty raw -echo; printf '\e]2;ready\a'; tee "$0.out""#;
const PIECES_PER_ROUND: usize = 60;

/// The second promise: no fault ends a terminal or loses a line of its output.
pub async fn count(world: &World) -> Result<()> {
    let (mut rng, mut caller) = (world.rng(), Caller::new(world));
    let program = Program::new(world, "counter", COUNTER);
    let created = caller.call(program.create()).await?;
    let id = &created.id;
    program.started(1).await?;
    let (mut cursor, mut last) = (0, 0u64);
    loop {
        let was_over = world.is_over() && world.gateways_ended.get() > 0;
        let more = async || {
            let read = TerminalRead { cursor: Some(cursor), ..TerminalRead::all(id.clone()) };
            let read = caller.call(read).await?;
            Ok(Some(read).filter(|read| !read.lines.is_empty() || read.ended))
        };
        let read = world.until("the counter to count", more).await?;
        cursor = read.cursor;
        for line in read.lines {
            last += 1;
            ensure!(line == last.to_string(), "broken promise: {line:?} stands in place of {last}");
        }
        program.check_unharmed(&created, &caller.call(TerminalShow { id: id.clone() }).await?)?;
        world.count("check: the counter has its pids and every number");
        if was_over {
            return program.close(&mut caller, id).await;
        }
        world.pause(&mut rng, 200..1_000).await;
    }
}

/// The fourth promise: a viewer that resumes is exact, and each key arrives once.
pub async fn type_on(world: &World) -> Result<()> {
    let (mut rng, mut caller) = (world.rng(), Caller::new(world));
    let program = Program::new(world, "parrot", PARROT);
    let id = caller.call(program.create()).await?.id;
    let (mut viewer, mut typed) = (Viewer::new(world, &id), Vec::new());
    viewer.check_against_fresh("ready").await?;
    loop {
        let title = world.name("round");
        let mut round: String = (0..PIECES_PER_ROUND).map(|_| piece(&mut rng)).collect();
        round += &format!("\x1b]2;{title}\x07");
        // The cuts fall inside sequences and characters too.
        for keys in round.as_bytes().chunks(rng.usize(5..20)) {
            viewer.type_in(keys).await;
            viewer.watch_for(Duration::from_millis(rng.u64(5..50))).await?;
        }
        typed.extend(round.bytes());
        viewer.check_against_fresh(&title).await?;
        let mark = format!("{title}\x07");
        let whole = async || Ok(Some(program.output()).filter(|it| it.ends_with(mark.as_bytes())));
        let arrived = world.until("the copy of what was typed", whole).await?;
        let (arrived_bytes, typed_bytes) = (arrived.len(), typed.len());
        ensure!(
            arrived == typed,
            "broken promise: input arrives once, but {typed_bytes} bytes came as {arrived_bytes}"
        );
        world.count("check: each key arrived once");
        if world.is_over() {
            return program.close(&mut caller, &id).await;
        }
    }
}

/// Something that a program might print.
fn piece(rng: &mut Rng) -> String {
    const FIXED: &[&str] = &[
        "\r\n",
        "\r\n",
        "\t",
        "é",
        "漢字",
        "🙂",
        "\x1b[m",
        "\x1b[1;4m",
        "\x1b[K",
        "\x1b[2L",
        "\x1b[3P",
        "\x1b7",
        "\x1b8",
        "\x1b[?1049h",
        "\x1b[?1049l",
        "\x1b[?1049l",
        "\x1b[?25l",
        "\x1b[?25h",
        "\x1b[5;20r",
        "\x1b[r",
        "\x1b[r",
        "\x1b[40H\n\n",
    ];
    match rng.u8(0..8) {
        0 => format!("\x1b[{};{}H", rng.u8(1..=40), rng.u8(1..=120)),
        1 => format!("\x1b[{}8;5;{}m", rng.u8(3..=4), rng.u8(..)),
        2..5 => FIXED[rng.usize(..FIXED.len())].to_owned(),
        _ => (0..rng.u8(1..30)).map(|_| rng.alphanumeric()).collect(),
    }
}
