//! A semaphore whose size is part of its type.

use std::sync::Arc;

use tokio::sync::Semaphore;

/// Room for `N` jobs at once.
pub struct Slots<const N: usize>(Arc<Semaphore>);

impl<const N: usize> Default for Slots<N> {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(N)))
    }
}

impl<const N: usize> std::ops::Deref for Slots<N> {
    type Target = Arc<Semaphore>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
