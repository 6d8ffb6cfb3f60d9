//! Keeps cookies apart, which browsers share among all the ports of a host.
//!
//! A preview's own cookie is named for its slot, and no app sees any of those. An app's `HttpOnly`
//! cookies, such as its sessions, are stored with `~` and the preview's id after their names, and go
//! back to that preview alone. Its other cookies must keep their names, since scripts read them.

use axum::http::{HeaderMap, HeaderValue, header};

use crate::work::previews::table::Site;

const OWN_PREFIX: &[u8] = b"berth-preview-";
/// Between the name that an app gave a cookie and the id of its preview.
const MARK: u8 = b'~';
/// The most that browsers allow. The server decides how long the cookie is good.
const MAX_AGE_SECONDS: u32 = 400 * 86_400;

/// Each cookie of a request, as its name and the whole `name=value`. Values need not be text.
fn sent(headers: &HeaderMap) -> impl Iterator<Item = (&[u8], &[u8])> {
    let pairs = headers.get_all(header::COOKIE).into_iter().flat_map(|line| parts(line.as_bytes()));
    pairs.map(|pair| (name_of(pair), pair))
}

fn parts(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(|byte| *byte == b';').map(<[u8]>::trim_ascii).filter(|part| !part.is_empty())
}

fn name_of(pair: &[u8]) -> &[u8] {
    pair.split(|byte| *byte == b'=').next().unwrap_or_default()
}

/// The name that an app gave, and the id of its preview, if `name` is a marked one.
fn unmark(name: &[u8]) -> Option<(&[u8], &str)> {
    let at = name.iter().rposition(|byte| *byte == MARK)?;
    Some((&name[..at], str::from_utf8(&name[at + 1..]).ok().filter(|id| id.starts_with("v_"))?))
}

/// The values of the cookies that are named for this preview's slot.
pub fn passes<'a>(headers: &'a HeaderMap, site: &'a Site) -> impl Iterator<Item = &'a [u8]> {
    let own = sent(headers)
        .filter(|(name, _)| name.strip_prefix(OWN_PREFIX) == Some(site.slot.as_bytes()));
    own.filter_map(|(name, pair)| pair.get(name.len() + 1..))
}

/// The ids of the previews that this browser has been let into, on any port of the host.
pub fn visited(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let own = sent(headers).filter(|(name, _)| name.starts_with(OWN_PREFIX));
    own.filter_map(|(name, pair)| {
        str::from_utf8(pair.get(name.len() + 1..)?).ok()?.split('.').next()
    })
}

/// The `Set-Cookie` that lets a browser in.
pub fn admitting(site: &Site, pass: &str, is_https: bool) -> Vec<u8> {
    let (slot, secure) = (&site.slot, if is_https { "; Secure" } else { "" });
    let rest =
        format!("{slot}={pass}; Path=/; Max-Age={MAX_AGE_SECONDS}; HttpOnly; SameSite=Lax{secure}");
    [OWN_PREFIX, rest.as_bytes()].concat()
}

/// The `Set-Cookie`s that delete what the apps of ended previews have left.
pub fn sweeping(headers: &HeaderMap, is_open: impl Fn(&str) -> bool) -> Vec<Vec<u8>> {
    let left = sent(headers).filter(|(name, _)| unmark(name).is_some_and(|(_, id)| !is_open(id)));
    let secure = |name: &[u8]| if name.starts_with(b"__") { b"; Secure".as_slice() } else { b"" };
    left.map(|(name, _)| [name, b"=; Path=/; Max-Age=0", secure(name)].concat()).collect()
}

/// Leaves in a request only the cookies that this preview's app may see, under their own names.
pub fn for_app(headers: &mut HeaderMap, site: &Site) {
    let own = |name| unmark(name).filter(|(_, id)| *id == site.id.as_str()).map(|(name, _)| name);
    let marked: Vec<_> = sent(headers).filter_map(|(name, _)| own(name)).collect();
    let mut line = Vec::new();
    for (name, pair) in sent(headers) {
        let is_shared = !name.starts_with(OWN_PREFIX) && unmark(name).is_none();
        if let Some(plain) = own(name).or((is_shared && !marked.contains(&name)).then_some(name)) {
            line.extend_from_slice(if line.is_empty() { b"" } else { b"; " });
            line.extend_from_slice(plain);
            line.extend_from_slice(&pair[name.len()..]);
        }
    }
    match HeaderValue::try_from(line).ok().filter(|line| !line.is_empty()) {
        Some(line) => drop(headers.insert(header::COOKIE, line)),
        None => drop(headers.remove(header::COOKIE)),
    }
}

/// Ties the cookies that an app sets to its preview.
pub fn for_browser(headers: &mut HeaderMap, site: &Site) {
    let header::Entry::Occupied(entry) = headers.entry(header::SET_COOKIE) else { return };
    let lines: Vec<_> = entry.remove_entry_mult().1.collect();
    for line in &lines {
        let mut parts = parts(line.as_bytes());
        let Some(pair) = parts.next() else { continue };
        let name = name_of(pair).trim_ascii_end();
        if name.starts_with(OWN_PREFIX) || unmark(name).is_some() {
            continue;
        }
        let is = |part: &[u8], what: &str| {
            name_of(part).trim_ascii().eq_ignore_ascii_case(what.as_bytes())
        };
        // The app takes itself for `localhost`, and a browser drops a cookie for another domain.
        let attributes: Vec<_> = parts.filter(|part| !is(part, "domain")).collect();
        let mut append = |pair: &[u8], last: &[&[u8]]| {
            let line = [&[pair], attributes.as_slice(), last].concat().join(b"; ".as_slice());
            headers.extend(HeaderValue::try_from(line).ok().map(|line| (header::SET_COOKIE, line)));
        };
        let marked = [name, &[MARK], site.id.as_str().as_bytes()].concat();
        if attributes.iter().any(|part| is(part, "httponly")) {
            append(&[&marked, &pair[name.len()..]].concat(), &[]);
        } else {
            // Many frameworks delete a session without repeating `HttpOnly`. The last age counts.
            append(pair, &[]);
            append(&[marked.as_slice(), b"="].concat(), &[b"Max-Age=0"]);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::sync::Arc;

    use berth_shared::ipc::record::PreviewRecord;
    use berth_shared::time::Timestamp;
    use proptest::prelude::*;

    use super::*;
    use crate::work::previews::table::Entry;

    fn site(number: usize) -> Arc<Site> {
        let record = PreviewRecord {
            host: None,
            id: format!("v_{number}").parse().unwrap(),
            port: 3000,
            worktree: None,
            slot: (6780 + number).to_string(),
            key: [0; 32],
            tickets: Vec::new(),
            is_used: false,
            created_at: Timestamp::now(),
        };
        Entry::new(record).site
    }

    fn store(jar: &mut BTreeMap<String, String>, line: &[u8]) {
        let line = str::from_utf8(line).unwrap();
        let (name, value) = line.split(';').next().unwrap().split_once('=').unwrap();
        assert!(!line.to_lowercase().contains("domain"));
        jar.insert(name.into(), value.into());
        jar.retain(|other, _| other != name || !line.contains("Max-Age=0"));
    }

    proptest! {
        #![proptest_config(crate::seeded(17, 300))]

        #[test]
        fn each_app_sees_its_own_sessions_and_none_of_berths(
            steps in prop::collection::vec((0..2usize, "[ab]|berth-preview-678[01]|a~v_[01]", prop::option::of("[a-z=]{1,4}")), 0..12),
        ) {
            let sites = [site(0), site(1)];
            let (mut jar, mut expected) = (BTreeMap::new(), [BTreeMap::new(), BTreeMap::new()]);
            sites.iter().for_each(|site| store(&mut jar, &admitting(site, "pass", false)));
            for (at, name, value) in steps {
                let line = match &value {
                    Some(value) => format!("{name}={value}; Domain=localhost; httpOnly"),
                    None => format!("{name}=; Max-Age=0"),
                };
                let mut headers = HeaderMap::from_iter([(header::SET_COOKIE, line.parse().unwrap())]);
                for_browser(&mut headers, &sites[at]);
                headers.values().for_each(|line| store(&mut jar, line.as_bytes()));
                expected[at].remove(&name);
                expected[at].extend(value.filter(|_| name.len() == 1).map(|value| (name, value)));
            }
            let line = |jar: &BTreeMap<String, String>| {
                jar.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("; ")
            };
            for (site, expected) in sites.iter().zip(&expected) {
                let mut headers = HeaderMap::from_iter([(header::COOKIE, line(&jar).parse().unwrap())]);
                prop_assert_eq!(passes(&headers, site).collect::<Vec<_>>(), [b"pass"]);
                for_app(&mut headers, site);
                let seen = headers.get(header::COOKIE).map_or("", |line| line.to_str().unwrap());
                prop_assert_eq!(seen, line(expected));
            }
        }
    }
}
