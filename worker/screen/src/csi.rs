//! The parameters of a control sequence.

/// xterm.js ignores parameters, and likewise subparameters, after this many.
const MAX_PARAMS: usize = 32;

/// A well-formed control sequence, `CSI prefix params intermediate action`.
pub struct Csi {
    /// One of `<=>?`, or 0.
    pub prefix: u8,
    /// A byte from space to `/`, or 0.
    pub intermediate: u8,
    pub action: u8,
    /// An omitted parameter is 0, so there is always one.
    params: [u32; MAX_PARAMS],
    count: usize,
    /// The values after colons. Those of parameter `i` end at `sub_ends[i]`.
    subs: [Option<u16>; MAX_PARAMS],
    sub_ends: [u8; MAX_PARAMS],
}

impl Csi {
    /// Parses the bytes from the ESC to the final byte.
    #[inline]
    pub fn parse(bytes: &[u8]) -> Option<Csi> {
        let [_, _, body @ .., action] = bytes else { return None };
        let (prefix, body) = match body {
            [prefix @ b'<'..=b'?', rest @ ..] => (*prefix, rest),
            _ => (0, body),
        };
        let (intermediate, body) = match body {
            [rest @ .., intermediate @ b' '..=b'/'] => (*intermediate, rest),
            _ => (0, body),
        };
        let mut csi = Csi {
            prefix,
            intermediate,
            action: *action,
            params: [0; MAX_PARAMS],
            count: 0,
            subs: [None; MAX_PARAMS],
            sub_ends: [0; MAX_PARAMS],
        };
        let (mut value, mut is_sub, mut subs) = (None::<u32>, false, 0);
        for &byte in body.iter().chain(b";") {
            if byte.is_ascii_digit() {
                let digit = u32::from(byte - b'0');
                value = Some(value.unwrap_or(0).saturating_mul(10).saturating_add(digit));
                continue;
            }
            if byte != b';' && byte != b':' {
                return None;
            }
            if !is_sub && csi.count == MAX_PARAMS {
                break;
            } else if !is_sub {
                csi.params[csi.count] = value.unwrap_or(0).min(i32::MAX as u32);
                csi.count += 1;
            } else if subs < MAX_PARAMS {
                csi.subs[subs] = value.map(|value| value as u16);
                subs += 1;
            }
            csi.sub_ends[csi.count - 1] = subs as u8;
            (value, is_sub) = (None, byte == b':');
        }
        Some(csi)
    }

    /// The values between semicolons. There is at least one.
    pub fn params(&self) -> &[u32] {
        &self.params[..self.count]
    }

    /// Parameter `index`, or 0.
    pub fn param(&self, index: usize) -> u32 {
        self.params[index]
    }

    /// Parameter `index` as a count or a position, where 0 means 1.
    pub fn amount(&self, index: usize) -> usize {
        self.params[index].max(1) as usize
    }

    /// The values after the colons of parameter `index`, with `None` for an omitted one.
    pub fn subparams(&self, index: usize) -> &[Option<u16>] {
        let start = index.checked_sub(1).map_or(0, |previous| self.sub_ends[previous]);
        &self.subs[start.into()..self.sub_ends[index].into()]
    }
}
