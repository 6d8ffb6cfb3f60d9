//! The parameters of a control sequence.

/// xterm.js ignores parameters, and likewise subparameters, after this many.
const MAX_PARAMS: usize = 32;

/// A well-formed control sequence, `CSI prefix params intermediate action`.
#[derive(Default)]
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
    /// Parses the bytes from the ESC to the final byte, into a default value. It is filled in
    /// place, since copying it out would cost a sixth of a cursor move.
    #[inline]
    pub fn parse(&mut self, bytes: &[u8]) -> Option<&Csi> {
        let [_, _, body @ .., action] = bytes else { return None };
        let (prefix, body) = match body {
            [prefix @ b'<'..=b'?', rest @ ..] => (*prefix, rest),
            _ => (0, body),
        };
        let (intermediate, body) = match body {
            [rest @ .., intermediate @ b' '..=b'/'] => (*intermediate, rest),
            _ => (0, body),
        };
        (self.prefix, self.intermediate, self.action) = (prefix, intermediate, *action);
        let (mut rest, mut is_sub, mut subs) = (body, false, 0);
        loop {
            let value = take_number(&mut rest);
            let separator = rest.split_off_first().copied();
            let byte = separator.unwrap_or(b';');
            if byte != b';' && byte != b':' {
                return None;
            }
            if !is_sub && self.count == MAX_PARAMS {
                break;
            } else if !is_sub {
                self.params[self.count] = value.unwrap_or(0).min(i32::MAX as u32);
                self.count += 1;
            } else if subs < MAX_PARAMS {
                self.subs[subs] = value.map(|value| value as u16);
                subs += 1;
            }
            self.sub_ends[self.count - 1] = subs as u8;
            if separator.is_none() {
                break;
            }
            is_sub = byte == b':';
        }
        Some(self)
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

/// Takes the digits that `bytes` start with, if any. A number that is too large is `u32::MAX`.
#[inline]
fn take_number(bytes: &mut &[u8]) -> Option<u32> {
    let (length, mut value) = (bytes.len(), 0);
    while let [digit @ b'0'..=b'9', rest @ ..] = *bytes {
        value = (value * 10 + u64::from(digit - b'0')).min(u32::MAX.into());
        *bytes = rest;
    }
    (bytes.len() < length).then_some(value as u32)
}
