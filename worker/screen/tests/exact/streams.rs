//! Seeded streams of everything that the model knows, and of things that it must leave out.

/// SplitMix64: a failing seed gives the same stream on every machine and with every toolchain.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ mixed >> 31) % bound as u64) as usize
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// One of `choices`, which are separated by `|`.
    pub fn one_of<'a>(&mut self, choices: &'a str) -> &'a str {
        self.pick(&choices.split('|').collect::<Vec<_>>())
    }
}

/// The seeds of a test. `BERTH_SEEDS=100..5000` replaces the usual ones.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("BERTH_SEEDS") else { return 0..usual };
    let (start, end) = range.split_once("..").expect("BERTH_SEEDS must look like 100..5000");
    start.parse().unwrap()..end.parse().unwrap()
}

const TEXT: &str = "a|xy|hello |  |lqk#|0123456789abcdef|é|─|漢|漢字か|😀|🫠|e\u{301}|\u{301}|\
    漢\u{308}|❤\u{fe0f}|👩\u{200d}💻|\u{ad}|\u{feff}|\x7f|👍|🏽|👍🏽|☝|🇩|🇩🇪|❤|\u{fe0f}|\u{200d}|\
    👩\u{200d}|1\u{fe0f}\u{20e3}|🏳\u{fe0f}\u{200d}🌈";
const CONTROLS: &str = "\r|\n|\r\n|\r\n|\r\n|\x08|\x08\x08\x08|\t|\x0b|\x0c|\x0e|\x0f|\x07|\0|\
    \u{84}|\u{85}|\u{88}";
const ESCAPES: &str = "7|8|7|8|D|E|H|M|M|=|>|n|o|~|(0|(B|(B|)0|)B|(A|*0|+0|%G";
const STYLES: &str = "|0|0|1|2|3|4|5|7|8|9|21|22|23|24|25|27|28|29|53|55|31|97|42|104|39|49|59|\
    4:0|4:3|4:5|4:9|4:|38;5;3|48;5;200|38;2;1;2;3|48;2;9;80;255|38:2::4:5:6|48:2:4:5:6|38:5:99|\
    58;5;9|58:2::255:255:255|58;2;7;8;9|38;2:1:2:3|38;5:7|48;2;300|38;5|38|38;7;1;2;3;4|6";
const MODES: &str = "1|6|7|7|9|12|25|45|47|66|1000|1002|1003|1004|1006|1016|1047|1048|1049|1049|\
    2004|2026|5|1005|1;1000;1006|2004;2031|3|23785|69|69|23786|69;6";
const COMMANDS: &str = "0;title|2;other 漢|2;|1;icon|8;;http://a.test/|8;id=x;http://b.test/;c|8;;|\
    8;;|8;id=y;|4;1;#102030|4;200;rgb:f/8/0;3;#abc|4;2;?;5;rgb:1234/5678/9abc|10;#123456789|\
    11;rgb:11/22/33;#fff|12;#010203|11;?|104|104;1;3|110|111|112|52;c;aGk=|52;c;?|133;A|9;done|5000;x";
const RARE: &str = "\x1bc|\x1b[!p|\x1b[3J|\x1b[2J|\x1b[H\x1b[J|\x1b[m\x1b#8|\x1b[22t|\x1b[23t|\
    \x1b[22;2t|\x1b[23;1t|\x1b[4h|\x1b[4l|\x1b[4l|\x1b[20h|\x1b[20l|\x1b[1\"q|\x1b[0\"q|\x1b[3g|\x1b[g|\
    \x1b[s|\x1b[u|\x1b[r|\x1b[5 q|\x1b[2 q|\x1b[ q|\x1b[>1u|\x1b[<u|\x1b[>4;2m|\x1b[6n|\x1b[c|\x1b[>c|\
    \x1b[?7$p|\x1bP$qm\x1b\\|\x1bPq#0~\x1b\\|\x1b_Gi=1\x1b\\|\x1b[3\r;2H|\x1b[3\x18|\x1b]2;lost\x1a|\
    \x1b[1?m|\x1b[1 2m|\x1b[3\x1b[4m|\x1b]2;cut\x1b[1m|\u{9b}7m|\u{9d}2;c1\u{9c}|\x1b[2é|\x1b[5000S";

/// One piece of output: some text, a control or a sequence.
pub fn piece(random: &mut Random) -> Vec<u8> {
    let mut number = || random.one_of("|0|1|1|2|2|3|4|5|7|12|99");
    let (first, second) = (number(), number());
    let text = match random.below(41) {
        0..=12 => random.one_of(TEXT).to_owned(),
        13..=18 => random.one_of(CONTROLS).to_owned(),
        19..=20 => format!("\x1b{}", random.one_of(ESCAPES)),
        21..=22 => format!("\x1b[{}m", random.one_of(STYLES)),
        23 => format!("\x1b[{};{}m", random.one_of(STYLES), random.one_of(STYLES)),
        24..=25 => format!("\x1b[{first}{}", random.one_of("A|B|C|D|E|F|G|I|Z|`|a|d|e")),
        26..=27 => format!("\x1b[{first}{}", random.one_of("@|P|X|L|M|S|T|@|P| @| A|'}|'~")),
        28..=29 => format!("\x1b[{first};{second}{}", random.one_of("H|H|H|f|r")),
        30..=31 => format!("\x1b[{}{}", random.one_of("|0|1|2|?|?1|?2"), random.one_of("K|K|J")),
        32..=33 => format!("\x1b[?{}{}", random.one_of(MODES), random.one_of("h|l")),
        34 => format!("\x1b]{}{}", random.one_of(COMMANDS), random.one_of("\x07|\x1b\\")),
        35 => format!("{}\x1b[{first}b", random.one_of("x|q|漢|e\u{301}|\r|x👍🏽|x❤\u{fe0f}")),
        36 => (0..random.below(12))
            .map(|_| format!("{}\r\n", &"plain text, long enough to wrap"[..random.below(32)]))
            .collect(),
        37 => {
            return random.pick(&[&b"\xff"[..], b"\xe6\xbc.", b"\xc0\x80", b"\xed\xa0\x80"]).into();
        }
        38 => format!("\x1b[{}{first};{second}s", random.one_of("|?69h\x1b[")),
        _ => random.one_of(RARE).to_owned(),
    };
    text.into_bytes()
}
