//! Follows the whole workspace, for what the adapter keeps in memory about it.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::Adapter;
use super::feed::Feed;
use super::native::NativeClient;
use super::notifications::Announcer;
use crate::auth::Grant;

/// After the work plane has refused a subscription, or not answered.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// Never returns.
pub(super) async fn run(adapter: Arc<Adapter>) {
    let native = NativeClient::new(adapter.clone(), Grant::owner(), CancellationToken::new());
    let mut announcer = Announcer::default();
    loop {
        if let Ok(mut feed) = Feed::open(&native).await {
            loop {
                adapter.counts.update(&feed.workspace);
                adapter.displays.forget_closed(&feed.workspace);
                adapter.notifications.add(announcer.update(&feed.workspace));
                if feed.next().await.is_none() {
                    break;
                }
            }
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}
