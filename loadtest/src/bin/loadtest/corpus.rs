//! The plain text that terminals print: the same on every run.

/// Numbered lines of lower-case words, 40 to 119 columns wide, none of which wraps.
pub fn lines() -> impl Iterator<Item = String> {
    let mut state = 1u64;
    let mut below = move |bound: u64| {
        // Knuth's MMIX generator, of which only the high bits are good.
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) % bound
    };
    (1u64..).map(move |number| {
        let mut line = format!("{number:08} ");
        let width = 40 + below(80) as usize;
        while line.len() < width {
            let gap = below(6) == 0 && !line.ends_with(' ') && line.len() + 1 < width;
            line.push(if gap { ' ' } else { char::from(b'a' + below(26) as u8) });
        }
        line + "\n"
    })
}

/// Whole lines, up to the first that reaches `bytes`.
pub fn text(bytes: usize) -> String {
    let mut text = String::new();
    for line in lines() {
        if text.len() >= bytes {
            break;
        }
        text += &line;
    }
    text
}
