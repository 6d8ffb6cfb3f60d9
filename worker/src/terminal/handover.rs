//! Decides who gets a terminal's size when the viewer that set it has left.
//!
//! The owner is the viewer whose size the terminal has. An heir is a viewer that can type, that was
//! attached at some time when the owner was, and whose size is known. So a viewer that only comes to
//! look at an abandoned terminal never resizes it.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use berth_shared::frame::Theme;
use berth_shared::ids::ClientId;
use berth_shared::terminal::Size;

/// How long an owner whose stream alone has broken gets to come back.
const GRACE: Duration = Duration::from_secs(3);
/// The same when all were gone, as after a restart of the gateway, from the return of the first heir.
/// It is longer than any client pauses between two attempts to connect.
const GRACE_AFTER_OUTAGE: Duration = Duration::from_secs(10);
/// The viewers that are remembered while they are not attached.
const ABSENT_VIEWERS: usize = 64;

/// The size and the colours that a viewer wants.
pub type Wanted = (Size, Option<Theme>);

/// What is known of a viewer across its streams.
struct Member {
    first_seen: Instant,
    last_seen: Instant,
    /// When it last gave the terminal its size, by typing or claiming.
    led_at: Option<Instant>,
    /// Its last View frame. The page sends none on a new stream until someone types.
    view: Option<Wanted>,
    /// The size that it found, if that was no viewer's. It stands in for a view that was never sent.
    found: Option<Size>,
}

struct Owner {
    id: ClientId,
    last_seen: Instant,
    /// Whether it was attached at the last poll.
    was_attached: bool,
    has_detached: bool,
    /// When an heir takes over. Set only while the owner is gone and an heir is attached.
    due: Option<Instant>,
}

/// What [`Handover::poll`] has decided.
#[derive(Debug, PartialEq)]
pub enum Decision {
    Keep,
    WaitUntil(Instant),
    GiveTo(ClientId, Wanted),
}

/// The owner of a terminal's size, and the viewers that could follow it.
#[derive(Default)]
pub struct Handover {
    members: HashMap<ClientId, Member>,
    /// `None` while the size is the one that a create or `terminal.resize` gave.
    owner: Option<Owner>,
}

impl Handover {
    /// A viewer that can type has attached to a terminal of this size.
    pub fn handle_attach(&mut self, id: &ClientId, size: Size, now: Instant) {
        let found = self.owner.is_none().then_some(size);
        let member = self.member(id, now);
        member.found = found.or(member.found);
    }

    /// A viewer has said what it wants.
    pub fn handle_view(&mut self, id: &ClientId, view: Wanted, now: Instant) {
        self.member(id, now).view = Some(view);
    }

    /// The terminal has taken this viewer's size.
    pub fn handle_lead(&mut self, id: &ClientId, now: Instant) {
        self.member(id, now).led_at = Some(now);
        let id = id.clone();
        self.owner =
            Some(Owner { id, last_seen: now, was_attached: true, has_detached: false, due: None });
    }

    /// A viewer has said that it is leaving.
    pub fn handle_detach(&mut self, id: &ClientId) {
        if let Some(owner) = self.owner.as_mut().filter(|owner| owner.id == *id) {
            owner.has_detached = true;
        }
    }

    /// A call has set the size. Views of earlier streams are forgotten, since Orca's phone app gives
    /// up its own size by such a call and a new stream.
    pub fn handle_resize(&mut self, size: Size) {
        self.owner = None;
        for member in self.members.values_mut() {
            member.view = None;
            member.found = Some(size);
        }
    }

    /// Drops the viewers that have been gone longest, beyond [`ABSENT_VIEWERS`].
    pub fn forget_absent<'a>(&mut self, attached: impl Iterator<Item = &'a ClientId>) {
        if self.members.len() <= ABSENT_VIEWERS {
            return;
        }
        let attached: HashSet<_> = attached.collect();
        let absent = self.members.iter().filter(|(id, _)| !attached.contains(id));
        let mut absent: Vec<_> =
            absent.map(|(id, member)| (member.last_seen, id.clone())).collect();
        absent.sort_unstable();
        for (_, id) in absent.iter().rev().skip(ABSENT_VIEWERS) {
            self.members.remove(id);
        }
    }

    /// Decides, given each attached viewer that can type and the view of its stream. Call it after
    /// every change of those.
    pub fn poll<'a>(
        &mut self,
        attached: impl Iterator<Item = (&'a ClientId, &'a Option<Wanted>)> + Clone,
        now: Instant,
    ) -> Decision {
        let Some(owner) = &mut self.owner else { return Decision::Keep };
        if attached.clone().any(|(id, _)| *id == owner.id) {
            owner.last_seen = now;
            owner.was_attached = true;
            owner.has_detached = false;
            owner.due = None;
            return Decision::Keep;
        }
        let grace = match std::mem::take(&mut owner.was_attached) {
            true if owner.has_detached => Duration::ZERO,
            true => GRACE,
            false => GRACE_AFTER_OUTAGE,
        };
        let heirs = attached.filter_map(|(id, view)| {
            let member = self.members.get(id).filter(|it| it.first_seen <= owner.last_seen)?;
            let view = view.or(member.view);
            let rank = (view.is_some(), member.led_at, member.first_seen);
            Some((rank, id, view.or(member.found.map(|size| (size, None)))?))
        });
        let Some((_, id, wanted)) = heirs.max_by_key(|(rank, ..)| *rank) else {
            owner.due = None;
            return Decision::Keep;
        };
        let due = *owner.due.get_or_insert(now + grace);
        if now < due {
            return Decision::WaitUntil(due);
        }
        let heir = id.clone();
        *owner =
            Owner { id: heir, last_seen: now, was_attached: true, has_detached: false, due: None };
        Decision::GiveTo(id.clone(), wanted)
    }

    fn member(&mut self, id: &ClientId, now: Instant) -> &mut Member {
        let new = Member { first_seen: now, last_seen: now, led_at: None, view: None, found: None };
        let member = self.members.entry(id.clone()).or_insert(new);
        member.last_seen = now;
        member
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WIDE: Wanted = (Size { cols: 200, rows: 50 }, None);
    const NARROW: Wanted = (Size { cols: 40, rows: 20 }, None);

    /// A desk that has typed, and then a phone, which owns the size.
    fn shared(now: Instant) -> (Handover, ClientId, ClientId) {
        let mut handover = Handover::default();
        let [desk, phone] = [WIDE, NARROW].map(|view| {
            let id = ClientId::generate();
            handover.handle_attach(&id, Size::DEFAULT, now);
            handover.handle_view(&id, view, now);
            handover.handle_lead(&id, now);
            id
        });
        (handover, desk, phone)
    }

    fn poll(handover: &mut Handover, attached: &[&ClientId], now: Instant) -> Decision {
        handover.poll(attached.iter().map(|id| (*id, &None)), now)
    }

    #[test]
    fn an_outage_of_any_length_counts_from_the_return_of_the_first_heir() {
        let now = Instant::now();
        let (mut handover, desk, phone) = shared(now);
        assert_eq!(poll(&mut handover, &[&desk], now), Decision::WaitUntil(now + GRACE));
        assert_eq!(poll(&mut handover, &[], now), Decision::Keep);
        let back = now + Duration::from_secs(3600);
        let due = back + GRACE_AFTER_OUTAGE;
        assert_eq!(poll(&mut handover, &[&desk], back), Decision::WaitUntil(due));
        assert_eq!(poll(&mut handover, &[&desk, &phone], back + GRACE), Decision::Keep);
        assert_eq!(poll(&mut handover, &[&desk], due), Decision::WaitUntil(due + GRACE));
        assert_eq!(poll(&mut handover, &[&desk], due + GRACE), Decision::GiveTo(desk, WIDE));
    }

    #[test]
    fn a_viewer_that_comes_after_the_owner_has_gone_is_no_heir() {
        let now = Instant::now();
        let (mut handover, ..) = shared(now);
        assert_eq!(poll(&mut handover, &[], now), Decision::Keep);
        let late = ClientId::generate();
        handover.handle_view(&late, WIDE, now + GRACE);
        assert_eq!(poll(&mut handover, &[&late], now + GRACE), Decision::Keep);
    }

    #[test]
    fn only_absent_viewers_are_forgotten() {
        let now = Instant::now();
        let (mut handover, desk, phone) = shared(now);
        for _ in 0..3 * ABSENT_VIEWERS {
            handover.handle_attach(&ClientId::generate(), Size::DEFAULT, now + GRACE);
            handover.forget_absent([&desk, &phone].into_iter());
        }
        assert_eq!(handover.members.len(), ABSENT_VIEWERS + 2);
        handover.handle_detach(&phone);
        assert_eq!(poll(&mut handover, &[&desk], now), Decision::GiveTo(desk, WIDE));
    }
}
