//! Plays streams in @xterm/headless, and checks a model's snapshots against it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use berth_screen::{HistoryLimit, Screen, Size};
use serde_json::{Value, json};

pub struct Oracle {
    node: Child,
    answers: BufReader<ChildStdout>,
}

impl Oracle {
    pub fn start() -> Oracle {
        let mut node = Command::new("node")
            .args(["--import", "tsx", "test/oracle/main.ts"])
            .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../web-client"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("these tests need Node.js 20 or later");
        Oracle { answers: BufReader::new(node.stdout.take().unwrap()), node }
    }

    /// Plays `reference` and each of `others` in a new terminal.
    pub fn play(
        &mut self,
        size: Size,
        lines: usize,
        reference: &[u8],
        others: &[Vec<u8>],
    ) -> Value {
        let request = json!({
            "cols": size.cols, "rows": size.rows, "scrollback": lines, "reference": hex(reference),
            "others": others.iter().map(|other| hex(other)).collect::<Vec<_>>(),
        });
        let mut answer = String::new();
        let _ = self.node.stdin.as_mut().unwrap().write_all(format!("{request}\n").as_bytes());
        self.answers.read_line(&mut answer).unwrap();
        serde_json::from_str(&answer).expect("no answer from node. Has `npm ci` run in web-client?")
    }

    /// Feeds `stream` to a model in pieces that end at `cuts`. A viewer that joins at the start,
    /// at any cut or at the end must finish as a terminal that got the raw stream does.
    pub fn check(
        &mut self,
        size: Size,
        lines: usize,
        stream: &[u8],
        cuts: &[usize],
    ) -> Result<(), String> {
        let mut screen = Screen::new(size, HistoryLimit { lines, ..HistoryLimit::default() });
        let mut viewers = vec![Vec::new()];
        let mut fed = 0;
        for &cut in cuts.iter().chain([&stream.len()]) {
            let mut live = Vec::new();
            screen.feed(&stream[fed..cut], &mut live, &mut Vec::new());
            viewers.iter_mut().for_each(|viewer| viewer.extend(&live));
            viewers.push(screen.snapshot(true));
            fed = cut;
        }
        if screen.take_fault() {
            return Err("the model panicked".into());
        }
        let answer = self.play(size, lines, stream, &viewers);
        for (index, result) in answer["results"].as_array().unwrap().iter().enumerate() {
            let mut effects =
                result["effects"].as_array().unwrap().iter().filter_map(Value::as_str);
            let reply = effects.find(|effect| effect.starts_with("reply"));
            if let Some(problem) = result["difference"].as_str().or(reply) {
                let got = viewers[index][..viewers[index].len().min(600)].escape_ascii();
                return Err(format!("viewer {index} differs in {problem}\nit got {got}"));
            }
        }
        if answer["screen"] != json!(screen.screen_lines()) {
            return Err(format!("{:?} is not {}", screen.screen_lines(), answer["screen"]));
        }
        Ok(())
    }
}

impl Drop for Oracle {
    fn drop(&mut self) {
        // Waiting closes node's input, which ends it.
        self.node.wait().unwrap();
    }
}

fn hex(bytes: &[u8]) -> String {
    let digit = |value: u8| char::from(b"0123456789abcdef"[usize::from(value)]);
    bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect()
}
