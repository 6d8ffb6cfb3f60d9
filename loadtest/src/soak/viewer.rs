//! A viewer that follows `docs/protocol.md` through every broken connection: it resumes its output,
//! and sends again the input that was not acknowledged.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use berth_client::Stream;
use berth_screen::{HistoryLimit, Screen, width};
use berth_shared::frame::{Body, End};
use berth_shared::ids::{ClientId, TerminalId};
use berth_shared::methods::{Resume, TerminalAttach};
use berth_shared::terminal::Size;
use tokio::time::{Instant, sleep, timeout_at};

use super::caller::Caller;
use super::world::{POLL_INTERVAL, World};

/// Well within the history's limit, near which two screens may have dropped different lines.
const LINES_COMPARED: u64 = 2_000;

/// One client's copy of a terminal's screen, and its input that is not acknowledged yet.
pub struct Viewer<'a> {
    caller: Caller<'a>,
    request: TerminalAttach,
    stream: Option<Stream>,
    screen: Screen,
    /// Where the screen stands, once it holds the history.
    position: Option<Resume>,
    offset: u64,
    snapshot: Option<(Size, bool, Vec<u8>)>,
    acknowledged: u64,
    unacknowledged: Vec<u8>,
}

fn blank(Size { cols, rows }: Size) -> Screen {
    Screen::new(berth_screen::Size { cols, rows }, HistoryLimit::default())
}

/// Each visible character of a snapshot, after its style. Equal screens may draw blanks differently.
fn styled_characters(snapshot: &str) -> Vec<String> {
    let (mut style, mut found) = ("0m", Vec::new());
    for piece in snapshot.split('\x1b').filter_map(|piece| piece.strip_prefix('[')) {
        let end = piece.find(|c: char| c.is_ascii_alphabetic()).map_or(0, |at| at + 1);
        let (sequence, text) = piece.split_at(end);
        if sequence.ends_with('m') {
            style = sequence;
        }
        let visible = text.chars().filter(|c| !c.is_whitespace());
        found.extend(visible.map(|character| format!("{style}{character}")));
    }
    found
}

fn first_difference(
    ours: Vec<String>,
    theirs: Vec<String>,
    is_same: fn(&str, &str) -> bool,
) -> Option<(String, String)> {
    let counts = (format!("{} entries", ours.len()), format!("{} entries", theirs.len()));
    ours.into_iter().zip(theirs).chain([counts]).find(|(ours, theirs)| !is_same(ours, theirs))
}

/// A snapshot brings empty cells back as spaces. One in the last column then stays in the text if a
/// wide character comes to follow it, where the empty cell would count as that character's gap.
fn is_same_line(ours: &str, theirs: &str) -> bool {
    let cols = usize::from(Size::DEFAULT.cols);
    let (mut lines, mut x) = ([ours.chars().peekable(), theirs.chars().peekable()], 0);
    loop {
        let is_wide = |next: Option<&char>| next.is_some_and(|next| width(*next) == 2);
        if x == cols - 1 && lines.iter_mut().any(|line| is_wide(line.peek())) {
            lines.iter_mut().for_each(|line| _ = line.next_if_eq(&' '));
            x = 0;
        }
        match lines.each_mut().map(Iterator::next) {
            [Some(ours), Some(theirs)] if ours == theirs => x = (x + width(ours)) % cols,
            ends => return ends == [None, None],
        }
    }
}

impl<'a> Viewer<'a> {
    /// A viewer with a blank screen, which attaches when it first reads.
    pub fn new(world: &'a World, id: &TerminalId) -> Self {
        let client_id = Some(ClientId::generate());
        Self {
            caller: Caller::new(world),
            request: TerminalAttach { client_id, ..TerminalAttach::new(id.clone()) },
            stream: None,
            screen: blank(Size::DEFAULT),
            position: None,
            offset: 0,
            snapshot: None,
            acknowledged: 0,
            unacknowledged: Vec::new(),
        }
    }

    /// Sends input if it is attached, and keeps it to send again until it is acknowledged.
    pub async fn type_in(&mut self, bytes: &[u8]) {
        let seq = self.acknowledged + self.unacknowledged.len() as u64;
        self.unacknowledged.extend(bytes);
        if let Some(stream) = &self.stream {
            // A lost connection shows at the next read.
            let _ = stream.send(Body::Input { seq, data: bytes.to_vec().into() }).await;
        }
    }

    /// Applies frames for `span`, and attaches again whenever the stream breaks.
    pub async fn watch_for(&mut self, span: Duration) -> Result<()> {
        let end = Instant::now() + span;
        while Instant::now() < end {
            self.advance(end).await?;
        }
        Ok(())
    }

    /// Reads on until the program has set this title, as the last of its output, and then checks
    /// that a viewer who attaches only now has the same screen and history.
    pub async fn check_against_fresh(&mut self, title: &str) -> Result<()> {
        let world = self.caller.world;
        let mut fresh = Viewer::new(world, &self.request.id);
        self.until_titled(title).await?;
        fresh.until_titled(title).await?;
        let difference = first_difference(self.drawn(), fresh.drawn(), str::eq)
            .or_else(|| first_difference(self.lines(), fresh.lines(), is_same_line));
        ensure!(
            difference.is_none(),
            "broken promise: what you see is exact, but a viewer of {} that stayed and a fresh \
             one differ in {difference:?}",
            self.request.id,
        );
        world.count("check: a viewer that stayed equals a fresh one");
        Ok(())
    }

    /// The cursor and the modes, the rows, and each style.
    fn drawn(&mut self) -> Vec<String> {
        let drawn = String::from_utf8_lossy(&self.screen.snapshot(false)).into_owned();
        let text = self.screen.text(self.screen.top_line());
        let cursor = (text.cursor_line.wrapping_sub(self.screen.top_line()), text.cursor_padding);
        let mut contents = vec![format!("{cursor:?} {:?}", self.screen.input_modes())];
        contents.extend(self.screen.screen_lines());
        contents.extend(styled_characters(&drawn));
        contents
    }

    /// The text of the screen and the history, from the bottom up.
    fn lines(&self) -> Vec<String> {
        let text = self.screen.text(self.screen.top_line().saturating_sub(LINES_COMPARED));
        text.lines.into_iter().rev().collect()
    }

    async fn until_titled(&mut self, title: &str) -> Result<()> {
        let (world, what) = (self.caller.world, format!("{} to show {title}", self.request.id));
        let shown = async {
            while self.screen.title() != title || self.position.is_none() || self.snapshot.is_some()
            {
                self.advance(Instant::now() + POLL_INTERVAL).await?;
            }
            Ok(())
        };
        world.patiently(what, shown).await
    }

    /// Takes one frame, if one comes by `deadline`.
    async fn advance(&mut self, deadline: Instant) -> Result<()> {
        let Some(stream) = &mut self.stream else { return self.attach().await };
        let Ok(body) = timeout_at(deadline, stream.next()).await else { return Ok(()) };
        let incarnation = stream.attached.incarnation;
        if body.as_ref().is_some_and(|body| body.credit_cost() > 0) {
            let _ = stream.credit().await;
        }
        match body {
            None | Some(Body::End(End::Interrupted)) => {
                (self.stream, self.snapshot) = (None, None);
                sleep(POLL_INTERVAL).await;
                Ok(())
            }
            Some(body) => self.take(body, incarnation).with_context(|| {
                format!("broken promise: what you see is exact, but not of {}", self.request.id)
            }),
        }
    }

    fn take(&mut self, body: Body, incarnation: u32) -> Result<()> {
        match body {
            Body::Output { offset, data } => {
                ensure!(offset == self.offset, "output at {offset} follows {}", self.offset);
                self.offset += data.len() as u64;
                self.screen.feed(&data, &mut Vec::new(), &mut Vec::new());
                self.position.iter_mut().for_each(|position| position.offset = self.offset);
            }
            Body::SnapshotBegin { offset, size, history } => {
                (self.offset, self.snapshot) = (offset, Some((size, history, Vec::new())));
            }
            Body::SnapshotData(data) => {
                self.snapshot.as_mut().context("no snapshot has begun")?.2.extend(&data);
            }
            Body::SnapshotEnd => {
                let (size, history, data) =
                    self.snapshot.take().context("no snapshot has begun")?;
                self.screen = blank(size);
                self.screen.feed(&data, &mut Vec::new(), &mut Vec::new());
                self.position = history.then_some(Resume { incarnation, offset: self.offset });
            }
            Body::InputAck { seq } => self.acknowledge(seq)?,
            other => bail!("the server sent {other:?}"),
        }
        Ok(())
    }

    fn acknowledge(&mut self, seq: u64) -> Result<()> {
        let sent = self.acknowledged..=self.acknowledged + self.unacknowledged.len() as u64;
        ensure!(sent.contains(&seq), "input is acknowledged up to {seq}, outside {sent:?}");
        self.unacknowledged.drain(..(seq - self.acknowledged) as usize);
        self.acknowledged = seq;
        Ok(())
    }

    async fn attach(&mut self) -> Result<()> {
        let request = TerminalAttach { resume: self.position, ..self.request.clone() };
        let stream = self.caller.attach(request).await?;
        match self.position.filter(|_| stream.attached.resumed) {
            Some(position) => {
                self.caller.world.count("a viewer resumed");
                self.offset = position.offset;
            }
            None => self.position = None,
        }
        self.acknowledge(stream.attached.input_seq)?;
        self.stream = Some(stream);
        let again = std::mem::take(&mut self.unacknowledged);
        if !again.is_empty() {
            self.type_in(&again).await;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_may_differ_by_the_gap_before_a_wide_character_and_no_more() {
        let line = |start: usize, rest| format!("{}{rest}", "x".repeat(start));
        for (start, ours, theirs, is_same) in [
            (119, "漢", " 漢", true),
            (239, " 漢 b", "漢 b", true),
            (118, "漢", " 漢", false),
            (119, "漢", "  漢", false),
            (119, "a", " a", false),
            (119, "漢", " 字", false),
            (119, "漢", "漢b", false),
        ] {
            assert_eq!(is_same_line(&line(start, ours), &line(start, theirs)), is_same, "{theirs}");
        }
    }
}
