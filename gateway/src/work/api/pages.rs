//! The methods about pages.

use berth_shared::ipc::page::Call;
use berth_shared::methods::{Evaluated, PageClose, PageEval, PageOpen, PageScreenshot, Screenshot};
use berth_shared::{Result, limits};

use super::{Context, label};
use crate::bounds::check_length;
use crate::bridge::Outcome;

impl Context {
    /// Loads a URL in a new page or an open one.
    pub async fn open_page(&self, mut params: PageOpen) -> Result<Outcome> {
        params.key = label("key", params.key)?;
        Ok(Outcome::of(&self.services.pages.open(params, &self.deadline).await?))
    }

    /// Takes a picture of a page, once the socket has read its earlier large replies.
    pub async fn screenshot(&self, params: PageScreenshot) -> Result<Outcome> {
        let page = self.services.pages.take(&params.id)?;
        let call = Call::Screenshot { full_page: params.full_page == Some(true) };
        let picture = page.ask::<Screenshot>(call, None, &self.deadline);
        self.bulky(async { Ok(Outcome::of(&picture.await?)) }).await
    }

    /// Runs a script of up to `SCRIPT_BYTES` in a page, and returns its value.
    pub async fn evaluate(&self, params: PageEval) -> Result<Outcome> {
        let PageEval { id, expression, timeout } = params;
        check_length("script", &expression, limits::SCRIPT_BYTES)?;
        let page = self.services.pages.take(&id)?;
        let value = page.ask(Call::Eval { expression }, timeout, &self.deadline).await?;
        self.bulky(async { Ok(Outcome::of(&Evaluated { value })) }).await
    }

    /// Closes a page. The call's deadline grows by the grace period.
    pub async fn close_page(&self, PageClose { id }: PageClose) -> Result<Outcome> {
        self.deadline.extend(self.services.config.terminal.grace);
        Ok(Outcome::of(&self.services.pages.close(id).await?))
    }
}
