//! Jobs in a shuffled order, so that even the shortest run does each of them.

use std::cell::{Cell, RefCell};

use fastrand::Rng;

use super::world::World;

/// Deals out each of `all` once in a random order, and then shuffles them again.
pub struct Deck<'a, T> {
    world: &'a World,
    all: &'a [T],
    left: RefCell<(Vec<T>, Rng)>,
    drawn: Cell<usize>,
}

impl<'a, T: Copy> Deck<'a, T> {
    /// A deck with random numbers of its own, taken from the world's seed.
    pub fn new(world: &'a World, all: &'a [T]) -> Self {
        Self { world, all, left: RefCell::new((Vec::new(), world.rng())), drawn: Cell::new(0) }
    }

    /// The next job; `None` once the time is over and every job has been drawn.
    pub fn draw(&self) -> Option<T> {
        if self.world.is_over() && self.drawn.get() >= self.all.len() {
            return None;
        }
        let (left, rng) = &mut *self.left.borrow_mut();
        if left.is_empty() {
            left.extend(self.all);
            rng.shuffle(left);
        }
        self.drawn.update(|count| count + 1);
        left.pop()
    }
}
