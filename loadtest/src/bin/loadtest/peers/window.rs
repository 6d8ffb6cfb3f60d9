//! A user's terminal around a full-screen client. Such a client sends only the cells that change, so
//! its text has to be read from a screen.

use anyhow::Result;
use berth_loadtest::wait::patiently;
use berth_screen::{HistoryLimit, Screen};
use berth_shared::terminal::Size;

use super::Viewer;
use super::pty::Pty;

/// A client on a PTY, and what it has drawn. It answers the client's queries.
pub struct Window {
    pub pty: Pty,
    screen: Screen,
}

impl Window {
    /// Starts following a PTY of the default size that has not been read yet.
    pub fn new(pty: Pty) -> Self {
        let size = berth_screen::Size { cols: Size::DEFAULT.cols, rows: Size::DEFAULT.rows };
        Self { pty, screen: Screen::new(size, HistoryLimit { lines: 0, bytes: 0 }) }
    }

    /// Reads until some row holds `text`.
    pub async fn shows(&mut self, text: &str) -> Result<()> {
        let reading = async {
            while !self.screen.screen_lines().iter().any(|row| row.contains(text)) {
                self.read().await?;
            }
            Ok(())
        };
        patiently(text, reading).await?
    }

    /// Reads whatever comes for so long.
    pub async fn watch(&mut self, span: std::time::Duration) -> Result<()> {
        let end = tokio::time::Instant::now() + span;
        while let Ok(read) = tokio::time::timeout_at(end, self.read()).await {
            read?;
        }
        Ok(())
    }

    async fn read(&mut self) -> Result<()> {
        let mut output = Vec::new();
        self.pty.receive(&mut output).await?;
        let mut answers = Vec::new();
        self.screen.feed(&output, &mut Vec::new(), &mut answers);
        if !answers.is_empty() {
            self.pty.send(&answers).await?;
        }
        Ok(())
    }
}
