//! The page worker: one offscreen page, in a Chromium of its own.
//!
//! It is the program of a terminal that has no pane, which gives it a terminal's custody, limits and
//! TMPDIR, and makes its console readable. It lives as long as its socket to the gateway.

mod browser;
mod cdp;
mod console;
mod script;
mod tab;
mod watchdog;

use std::ffi::OsString;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use berth_shared::ipc::page::{Launch, Notice, Request};
use berth_shared::methods::PageCause;
use berth_shared::{Code, Error, ipc, limits};
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::OwnedReadHalf;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::task::{LocalSet, spawn_local};
use tokio::time::timeout;

use self::browser::{Browser, Scratch};
use self::cdp::Cdp;
use self::tab::Tab;

/// A gateway that is not stopped reads the last notice at once.
const FAREWELL: Duration = Duration::from_secs(2);

/// Connects to the gateway's socket, which the first argument names, and serves one page until it
/// ends.
pub fn run(mut arguments: impl Iterator<Item = OsString>) -> io::Result<()> {
    let socket = arguments.next().ok_or(io::ErrorKind::InvalidInput)?;
    rustix::thread::set_name(c"berth-page")?;
    // Chromium's crash handler leaves its parent, and has to be found all the same.
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    LocalSet::new().block_on(&runtime, async { serve(UnixStream::connect(socket).await?).await })
}

async fn serve(link: UnixStream) -> io::Result<()> {
    let (mut interrupt, mut terminate, mut hang_up) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
        signal(SignalKind::hangup())?,
    );
    let (mut from, mut to) = link.into_split();
    let launch: Launch = receive(&mut from).await?;
    let (requests, asked) = mpsc::channel(limits::CALLS_PER_PAGE);
    let (notices, mut told) = mpsc::channel(limits::CALLS_PER_PAGE);
    let writer = spawn_local(async move {
        while let Some(notice) = told.recv().await {
            let mut message = Vec::new();
            ipc::append_json(&mut message, &notice);
            let is_last = matches!(notice, Notice::Failed(_) | Notice::Ended(_));
            if to.write_all(&message).await.is_err() || is_last {
                return;
            }
        }
    });
    let gateway_left = async {
        while let Ok(request) = receive(&mut from).await {
            let _ = requests.send(request).await;
        }
    };

    let scratch = Scratch::create();
    let browse = async {
        match &scratch {
            Ok(scratch) => browse(&launch, scratch, asked, &notices).await,
            Err(error) => Err(error.clone()),
        }
    };
    let ending = tokio::select! {
        biased;
        _ = interrupt.recv() => Ok(PageCause::Closed),
        _ = terminate.recv() => Ok(PageCause::Closed),
        _ = hang_up.recv() => Ok(PageCause::Closed),
        () = gateway_left => Ok(PageCause::Closed),
        ending = browse => ending,
    };
    browser::kill_all().await;
    let close_reason = async {
        let _ = notices.send(ending.map_or_else(Notice::Failed, Notice::Ended)).await;
        writer.await
    };
    let _ = timeout(FAREWELL, close_reason).await;
    Ok(())
}

/// Serves the page until it ends. An error means that it never started.
async fn browse(
    launch: &Launch,
    scratch: &Scratch,
    mut asked: mpsc::Receiver<Request>,
    notices: &mpsc::Sender<Notice>,
) -> Result<PageCause, Error> {
    let (browser, pipe) = Browser::start(launch, scratch)?;
    let (cdp, mut wire) = Cdp::new(pipe);
    let opening = async {
        tokio::select! {
            tab = Tab::open(cdp, launch) => tab.map_err(|error| error.message),
            () = wire.run(|_, _| {}) => Err("it exited".to_owned()),
        }
    };
    let tab = match timeout(limits::BROWSER_START, opening).await {
        Ok(Ok(tab)) => Rc::new(tab),
        Ok(Err(why)) => return Err(browser.failure(Code::FailedToStart, &why).await),
        Err(_) => return Err(browser.failure(Code::Timeout, "it does not answer").await),
    };
    let answering = async {
        while let Some(Request { number, timeout, call }) = asked.recv().await {
            let (tab, notices) = (tab.clone(), notices.clone());
            spawn_local(async move {
                let result = tab.answer(call, timeout).await;
                let _ = notices.send(Notice::Answer { number, result }).await;
            });
        }
    };
    Ok(tokio::select! {
        () = wire.run(|method, params| tab.handle_event(method, params)) => PageCause::Crashed,
        cause = tab.ended() => cause,
        () = watchdog::until_hung(&tab, notices) => PageCause::Hung,
        () = answering => PageCause::Closed,
    })
}

async fn receive<T: DeserializeOwned>(from: &mut OwnedReadHalf) -> io::Result<T> {
    let (length, mut message) = (from.read_u32().await?, Vec::new());
    from.take(length.into()).read_to_end(&mut message).await?;
    Ok(serde_json::from_slice(&message)?)
}
