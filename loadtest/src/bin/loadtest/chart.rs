//! The peers' figures as an SVG: a panel to a measure, with a bar and the rounds' range to a peer.

use std::fmt::Write;

use crate::report::{Figure, number};

const MEASURES: [&str; 9] = [
    "Plain text",
    "Coloured text",
    "Full-screen redraws",
    "Echo p50, idle",
    "Echo p99 beside a flood",
    "Ping p99 on the flooded socket",
    "Plain text, server CPU",
    "Create to prompt",
    "Memory of an idle terminal",
];
const COLUMNS: usize = 3;
const PANEL: (usize, usize) = (300, 160);
const ROW: usize = 20;
/// Where bars start in their panel, and the length of the longest.
const BAR: (usize, f64) = (78, 160.0);
/// A bar over this many times the middle one is cut short, or it would flatten the others.
const LONGEST: f64 = 4.0;

/// The SVG text, with a panel for each of [`MEASURES`] that has figures by peer.
pub fn draw(figures: &[Figure]) -> String {
    let of = |measure: &'static str| -> (&str, Vec<&Figure>) {
        (measure, figures.iter().filter(|it| it.peer.is_some() && it.name == measure).collect())
    };
    let panels: Vec<_> =
        MEASURES.into_iter().map(of).filter(|(_, bars)| !bars.is_empty()).collect();
    let (width, height) = (PANEL.0 * COLUMNS, PANEL.1 * panels.len().div_ceil(COLUMNS) + 10);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width} {height}\" width=\"{width}\" \
         font-family=\"system-ui, sans-serif\" font-size=\"12\" fill=\"#1f2328\">\n\
         <title>Berth beside its peers</title>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n"
    );
    for (index, (measure, bars)) in panels.iter().enumerate() {
        let (x, y) = (index % COLUMNS * PANEL.0, index / COLUMNS * PANEL.1);
        let _ = writeln!(svg, "<g transform=\"translate({x} {y})\">{}</g>", panel(measure, bars));
    }
    svg + "</svg>\n"
}

fn panel(measure: &str, bars: &[&Figure]) -> String {
    let unit = bars[0].unit;
    let better = if unit.ends_with("/s") { "more" } else { "less" };
    let mut svg = format!(
        "<text x=\"14\" y=\"26\" font-size=\"14\" font-weight=\"600\">{measure}</text>\
         <text x=\"14\" y=\"42\" fill=\"#59636e\">{unit}; {better} is better</text>\n"
    );
    let mut medians: Vec<_> = bars.iter().map(|bar| bar.median).collect();
    medians.sort_by(f64::total_cmp);
    let full = (medians[medians.len() - 1] * 1.1).min(medians[medians.len() / 2] * LONGEST);
    let reach = |value: f64| BAR.0 as f64 + (value / full).clamp(0.0, 1.0) * BAR.1;
    for (row, bar) in bars.iter().enumerate() {
        let peer = match bar.peer.unwrap_or_default() {
            "bare PTY" if unit == "KiB" => "bash itself",
            peer => peer,
        };
        let (y, left, end) = (52 + row * ROW, BAR.0, reach(bar.median));
        let (middle, base, length) = (y + 7, y + 11, end - left as f64);
        let fill = if peer == "Berth" { "#0969da" } else { "#afb8c1" };
        let (least, most) = bar.range();
        let (from, to, label) = (reach(least), reach(most), reach(most) + 6.0);
        let cut = if bar.median > full { "\u{2026} " } else { "" };
        let _ = writeln!(
            svg,
            "<text x=\"14\" y=\"{base}\">{peer}</text>\
             <rect x=\"{left}\" y=\"{y}\" width=\"{length:.1}\" height=\"14\" rx=\"2\" fill=\"{fill}\"/>\
             <path d=\"M{from:.1} {middle}H{to:.1}\" stroke=\"#1f2328\"/>\
             <text x=\"{label:.1}\" y=\"{base}\">{cut}{}</text>",
            number(bar.median)
        );
    }
    svg
}
