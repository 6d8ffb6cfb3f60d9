//! `terminal.usage`.

use berth_shared::Result;
use berth_shared::methods::Usage;

use super::Context;
use crate::work::terminals::resources::sampler::Sample;

impl Context {
    /// The usage of the terminals that the token sees, from a fresh sample.
    pub async fn usage(&self) -> Result<Usage> {
        Ok(self.visible_usage(&*self.services.terminals.resources.fresh_sample().await?))
    }

    /// The part of a sample that is about terminals which the token sees.
    pub(super) fn visible_usage(&self, sample: &Sample) -> Usage {
        self.services.terminals.resources.usage_in(sample, |record| self.session.grant.sees(record))
    }
}
