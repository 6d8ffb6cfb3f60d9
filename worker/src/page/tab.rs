//! The one tab of the browser: opening it, loading, taking pictures, and its events.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use berth_shared::error::quote;
use berth_shared::ipc::page::{Call, Launch};
use berth_shared::methods::{PageCause, PageDocument, Screenshot};
use berth_shared::time::Span;
use berth_shared::{Code, Error, Result, limits, rpc};
use serde_json::{Value, json};
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::cdp::{Cdp, text};
use super::console::Console;
use super::script;

/// Between looks at a document that is loading.
const LOAD_POLL: Duration = Duration::from_millis(50);

/// The page, and the DevTools session that drives it. Loads take turns, and so do screenshots.
pub struct Tab {
    cdp: Cdp,
    /// Also the id of its main frame.
    target: String,
    session: String,
    size: (u32, u32),
    console: RefCell<Console>,
    navigating: Cell<bool>,
    /// A load would abort the one before it.
    loading: Mutex<()>,
    /// A picture of a whole document would disturb another's size.
    drawing: Mutex<()>,
    ended: watch::Sender<Option<PageCause>>,
}

impl Tab {
    /// Opens a blank tab of the launch's size, in a context with no proxy and no downloads.
    pub async fn open(cdp: Cdp, launch: &Launch) -> Result<Self> {
        let direct = json!({ "proxyServer": "direct://" });
        let context =
            cdp.call(None, "Target.createBrowserContext", direct).await?["browserContextId"].take();
        let no_downloads = json!({ "behavior": "deny", "browserContextId": context });
        cdp.call(None, "Browser.setDownloadBehavior", no_downloads).await?;
        let blank = json!({ "url": "about:blank", "browserContextId": context });
        let target =
            text(&cdp.call(None, "Target.createTarget", blank).await?["targetId"]).to_owned();
        let attach = json!({ "targetId": target, "flatten": true });
        let session =
            text(&cdp.call(None, "Target.attachToTarget", attach).await?["sessionId"]).to_owned();
        cdp.call(None, "Target.setDiscoverTargets", json!({ "discover": true })).await?;

        let (console, navigating, loading, drawing, ended) = Default::default();
        let size = (launch.width, launch.height);
        let tab = Self { cdp, target, session, size, console, navigating, loading, drawing, ended };
        let metrics =
            json!({ "width": size.0, "height": size.1, "deviceScaleFactor": 1, "mobile": false });
        tab.call("Emulation.setDeviceMetricsOverride", metrics).await?;
        for domain in ["Inspector", "Page", "Runtime", "Log"] {
            tab.call(&format!("{domain}.enable"), json!({})).await?;
        }
        Ok(tab)
    }

    /// Sends a DevTools command to the page, and awaits its result.
    pub async fn call(&self, method: &str, params: Value) -> Result<Value> {
        self.cdp.call(Some(&self.session), method, params).await
    }

    /// Sends a DevTools command whose result does not matter.
    pub fn post(&self, method: &str, params: Value) {
        self.cdp.post(Some(&self.session), method, params);
    }

    /// Whether a new document is awaited. Until it comes, Chromium holds back commands to the page.
    pub fn is_navigating(&self) -> bool {
        self.navigating.get()
    }

    /// Whether a screenshot is being taken.
    pub fn is_drawing(&self) -> bool {
        self.drawing.try_lock().is_err()
    }

    /// Waits until the tab crashes or is closed, and says which.
    pub async fn ended(&self) -> PageCause {
        let cause = self.ended.subscribe().wait_for(Option::is_some).await.map(|cause| *cause);
        cause.ok().flatten().unwrap_or(PageCause::Crashed)
    }

    /// Carries out one call of the gateway within `time_limit`, and returns its result as JSON.
    pub async fn answer(&self, call: Call, time_limit: Span) -> Result<String> {
        let late = |what: &str| Error::new(Code::Timeout, format!("{what} within {time_limit}"));
        match call {
            Call::Load { url } => match self.load(&url, Instant::now() + time_limit.0).await? {
                Some(document) => Ok(rpc::to_json(&document)),
                None => Err(late(&format!("{} did not answer", quote(&url)))),
            },
            Call::Eval { expression } => timeout(time_limit.0, script::evaluate(self, expression))
                .await
                .map_err(|_| late("the script had no result").hint("it may still be running"))?,
            Call::Screenshot { full_page } => timeout(time_limit.0, self.screenshot(full_page))
                .await
                .map_err(|_| late("the page was not drawn"))?
                .map(|picture| rpc::to_json(&picture)),
        }
    }

    /// Navigates to `url`. `None` if no document has come by the deadline. A document that has
    /// come, but not finished loading by the deadline, is no failure.
    async fn load(&self, url: &str, deadline: Instant) -> Result<Option<PageDocument>> {
        let Ok(_turn) = timeout_at(deadline, self.loading.lock()).await else { return Ok(None) };
        let Ok(started) =
            timeout_at(deadline, self.call("Page.navigate", json!({ "url": url }))).await
        else {
            self.post("Page.stopLoading", json!({}));
            return Ok(None);
        };
        if let Some(why) = started.map_or_else(
            |error| Some(error.message),
            |it| it["errorText"].as_str().map(str::to_owned),
        ) {
            let error =
                Error::new(Code::NavigationFailed, format!("cannot load {}: {why}", quote(url)));
            return Err(match why.as_str() {
                "net::ERR_CONNECTION_REFUSED" => error.hint("is its server listening yet?"),
                _ => error,
            });
        }
        let mut latest = None;
        let loading = async {
            // A look fails while the page replaces itself with another.
            while !latest.as_ref().is_some_and(|document: &PageDocument| document.loaded) {
                sleep(LOAD_POLL).await;
                latest = script::describe(self).await.ok().or(latest.take());
            }
        };
        let _ = timeout_at(deadline, loading).await;
        Ok(latest)
    }

    async fn screenshot(&self, full_page: bool) -> Result<Screenshot> {
        let _turn = self.drawing.lock().await;
        let mut whole = self.size;
        if full_page {
            let metrics = self.call("Page.getLayoutMetrics", json!({})).await?;
            let pixels =
                |side| metrics["cssContentSize"][side].as_f64().unwrap_or_default().ceil() as u32;
            whole = (pixels("width"), pixels("height"));
        }
        let width = whole.0.clamp(1, *limits::PAGE_PIXELS.end());
        let height = whole.1.clamp(1, limits::SCREENSHOT_HEIGHT);
        let clip = json!({ "x": 0, "y": 0, "width": width, "height": height, "scale": 1 });
        let capture = if full_page {
            json!({ "clip": clip, "captureBeyondViewport": true })
        } else {
            json!({})
        };
        let data = text(&self.call("Page.captureScreenshot", capture).await?["data"]).to_owned();
        Ok(Screenshot { data, width, height, cropped: (width, height) != whole })
    }

    /// Follows navigation and crashes, dismisses dialogs and popups, and prints the console.
    pub fn handle_event(&self, method: &str, params: &str) {
        let field = |pointer: &str| {
            let params = serde_json::from_str::<Value>(params).unwrap_or_default();
            params.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned()
        };
        let is_ours = |pointer: &str| field(pointer) == self.target;
        let end = |cause| _ = self.ended.send_replace(Some(cause));
        match method {
            "Inspector.targetCrashed" => end(PageCause::Crashed),
            "Target.targetDestroyed" if is_ours("/targetId") => end(PageCause::Closed),
            "Page.frameStartedNavigating" | "Page.frameStartedLoading" if is_ours("/frameId") => {
                self.navigating.set(true);
            }
            "Page.frameStoppedLoading" | "Page.navigatedWithinDocument" if is_ours("/frameId") => {
                self.navigating.set(false);
            }
            "Page.frameNavigated" if is_ours("/frame/id") => self.navigating.set(false),
            // A dialog stops the page until it is answered.
            "Page.javascriptDialogOpening" => {
                let kind = field("/type");
                self.console.borrow_mut().print(&kind, &field("/message"));
                self.post(
                    "Page.handleJavaScriptDialog",
                    json!({ "accept": kind == "beforeunload" }),
                );
            }
            // A popup would be a page that no one counts or watches.
            "Target.targetCreated"
                if field("/targetInfo/type") == "page" && !is_ours("/targetInfo/targetId") =>
            {
                self.console.borrow_mut().print("popup", "closed");
                self.cdp.post(
                    None,
                    "Target.closeTarget",
                    json!({ "targetId": field("/targetInfo/targetId") }),
                );
            }
            _ => self.console.borrow_mut().handle_event(method, params),
        }
    }
}
