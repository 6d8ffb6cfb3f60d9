//! The screen as someone sees it who looks for a prompt, a menu or an input box.

/// Some rows of the screen, among them the cursor's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    pub rows: Vec<ViewRow>,
    pub cols: usize,
    /// An index into `rows`.
    pub cursor_row: usize,
    /// Where the cursor stands in that row's text.
    pub cursor_byte: usize,
    pub shows_cursor: bool,
}

/// One row, which may end in blanks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ViewRow {
    pub text: String,
    /// Each look, with the byte of the text at which it begins.
    pub looks: Vec<(usize, Look)>,
}

/// The parts of a style that mark a selection or a placeholder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Look {
    /// Stands for the colour behind the text. It is only good for comparing.
    pub fill: u32,
    pub is_dim: bool,
}

impl ViewRow {
    /// The look of the character at `byte`.
    pub fn look_at(&self, byte: usize) -> Look {
        self.looks.iter().rfind(|(start, _)| *start <= byte).map(|it| it.1).unwrap_or_default()
    }
}
