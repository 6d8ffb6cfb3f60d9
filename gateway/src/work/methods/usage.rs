//! `terminal.usage`.

use berth_shared::Result;
use berth_shared::methods::Usage;

use super::Context;
use crate::work::sampler::Sample;

impl Context {
    pub async fn usage(&self) -> Result<Usage> {
        Ok(self.visible_usage(&*self.server.fresh_sample().await?))
    }

    pub(super) fn visible_usage(&self, sample: &Sample) -> Usage {
        let mut usage = self.server.usage_in(sample);
        usage.terminals.retain(|terminal| self.session.grant.sees(&terminal.id));
        usage
    }
}
