//! The disk worker: runs one job that may block, so that nothing else has to.
//!
//! The job has a thread of its own. The main thread touches no disk: it waits for the gateway to
//! hang up, or to die, and then kills all that the job has started. So this process ends only when
//! nothing of the job is left, which is how the gateway tells that something is stuck.

pub mod copy;
mod hosts;
mod jobs;
mod listeners;
mod login;
mod mounts;
mod post;
mod preflight;
mod repo;
mod sweep;
mod tmp;
mod upload;
mod usage;
mod weigh;

use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use berth_shared::hosts::Hosts;
use berth_shared::ipc::disk::{AnyJob, Job, Touches};
use berth_shared::ipc::operation::Update;
use berth_shared::{Result, ipc};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Signal, WaitOptions};

use self::repo::removal::{self, branch, delete};
use self::repo::{
    browse, clone, create, diff, editing, fetch, files, git, layout, locate, operation, rescue,
    review, search, status, survey, unsaved, watch,
};
use crate::tree;

/// A deletion recurses as deep as its folders go.
const STACK_BYTES: usize = 64 << 20;
/// A process that SIGKILL has not ended yet is looked for less and less often, down to this.
const LONGEST_PAUSE: Duration = Duration::from_millis(200);
/// At SIGTERM git removes its lock files. One that SIGKILL leaves, such as `packed-refs.lock`,
/// fails the user's own commands until someone deletes it.
const UNLOCKING: Duration = Duration::from_millis(600);
/// Even SIGTERM leaves a lock if it comes while git makes it. Deleting a ref takes that lock,
/// and is soon over, so it gets this long to finish.
const FINISHING: Duration = Duration::from_millis(300);

/// Reads one job from `link` and runs it. Returns once the gateway has hung up and every process
/// that the job started is gone.
pub fn run(mut link: UnixStream) -> io::Result<()> {
    let job = match ipc::read_json(&mut link)? {
        // It starts no process, and must outlast a hang-up to take back what it made too late.
        AnyJob::Preflight(job) => return preflight::serve(link, job),
        // It starts none either, keeps the user's umask, and removes its draft after a hang-up.
        AnyJob::CopyFiles(job) => return copy::serve(link, job),
        job => job,
    };
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let git_writes = job.touches() != Touches::Nothing;
    let draft = if let AnyJob::CloneRepo(job) = &job { Some(job.draft.clone()) } else { None };
    let deletes_ref = job.touches() == Touches::Refs;
    // What git writes gets the modes that it would get in a terminal.
    if !git_writes {
        crate::make_files_private();
    }
    let replies = link.try_clone()?;
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        // After a panic too, so that the gateway does not wait for its deadline.
        let _ = std::panic::catch_unwind(|| perform(&replies, job));
        replies.shutdown(Shutdown::Write)
    })?;
    rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&link, PollFlags::RDHUP)], None))?;
    // Only the pauses count as time, so that a host which holds this process up skips no step.
    let (mut pause, mut waited) = (Duration::from_millis(1), Duration::ZERO);
    // Whether new gits are barred. Until they are, the job's thread could start one after this loop
    // has found no child left, and that git would outlive the worker.
    let mut is_barred = false;
    loop {
        is_barred = is_barred || git::bar_starts();
        match rustix::process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => continue,
            Ok(None) if deletes_ref && waited < FINISHING => {}
            Ok(None) => {
                let gently = git_writes && waited < UNLOCKING;
                let signal = if gently { Signal::TERM } else { Signal::KILL };
                tree::descendants(std::process::id()).iter().for_each(|one| one.signal(&[signal]));
                pause = LONGEST_PAUSE.min(pause * 2);
            }
            Err(_) if is_barred => break,
            Err(_) => {}
        }
        std::thread::sleep(pause);
        waited += pause;
    }
    // The gateway may have died, and the next one may be long in coming.
    if let Some(draft) = draft {
        let _ = clone::discard(&draft);
    }
    Ok(())
}

fn perform(mut link: &UnixStream, job: AnyJob) -> io::Result<()> {
    match job {
        AnyJob::Preflight(_) | AnyJob::CopyFiles(_) => {
            unreachable!("it is served on the main thread")
        }
        AnyJob::ReadLogin(job) => answer(link, job, login::read),
        AnyJob::RemoveTmpDir(job) => answer(link, job, tmp::remove),
        AnyJob::SampleUsage(job) => answer(link, job, usage::sample),
        AnyJob::FindJobs(job) => answer(link, job, |job| Ok(jobs::find(&job))),
        AnyJob::FindListeners(job) => answer(link, job, listeners::find),
        AnyJob::SaveUpload(job) => answer(link, job, upload::save),
        AnyJob::Post(job) => answer(link, job, |job| post::send(&job, link)),
        AnyJob::ReadHosts(job) => answer(link, job, |job| Ok(Hosts::load(&job.file)?.0)),
        AnyJob::EditHosts(job) => answer(link, job, hosts::edit),
        AnyJob::DiscoverHosts(job) => answer(link, job, hosts::discover),
        AnyJob::LocateHost(job) => answer(link, job, hosts::locate),
        AnyJob::Sweep(job) => answer(link, job, sweep::run),
        AnyJob::Resolve(job) => answer(link, job, |job| survey::resolve(&job)),
        AnyJob::Touch(job) => answer(link, job, |job| survey::touch(&job)),
        AnyJob::Locate(job) => answer(link, job, |job| locate::locate(&job)),
        AnyJob::CloneRepo(job) => answer(link, job, |job| {
            let report = |step| drop(ipc::write_json(&mut { link }, &Result::<_>::Ok(Some(step))));
            clone::clone(&job, report).map(|()| None)
        }),
        AnyJob::DiscardDraft(job) => answer(link, job, |job| clone::discard(&job.draft)),
        AnyJob::FetchFor(job) => answer(link, job, |job| fetch::fetch_for(&job)),
        AnyJob::Survey(job) => answer(link, job, |job| survey::survey(&job)),
        AnyJob::Status(job) => answer(link, job, |job| status::status(&job)),
        AnyJob::Measure(job) => answer(link, job, |job| status::measure(&job)),
        AnyJob::Patch(job) => answer(link, job, |job| diff::patch(&layout::open(&job.site)?, &job)),
        AnyJob::ListChanges(job) => {
            answer(link, job, |job| review::list::list(&layout::open(&job.patch.site)?, &job))
        }
        AnyJob::ReadFootprint(job) => answer(link, job, |job| review::footprint::read(&job)),
        AnyJob::AnchorComment(job) => answer(link, job, review::comments::anchor),
        AnyJob::PlaceComments(job) => answer(link, job, review::comments::place),
        AnyJob::Operate(job) => answer(link, job, |job| {
            let report = |update| drop(ipc::write_json(&mut { link }, &Result::<_>::Ok(update)));
            operation::perform(&job, &report).map(|finished| Update::Done(finished.into()))
        }),
        AnyJob::PollPullRequests(job) => answer(link, job, |job| operation::forge::poll(&job)),
        AnyJob::ListFolder(job) => answer(link, job, |job| files::list(&job)),
        AnyJob::ReadFile(job) => answer(link, job, |job| files::read(&job)),
        AnyJob::StatFile(job) => answer(link, job, |job| files::stat(&job)),
        AnyJob::EditFile(job) => answer(link, job, |job| editing::edit(&job)),
        AnyJob::SearchFiles(job) => {
            answer(link, job, |job| search::search(&layout::open(&job.site)?, &job))
        }
        AnyJob::ReadLog(job) => {
            answer(link, job, |job| browse::log(&layout::open(&job.site)?, &job))
        }
        AnyJob::ListRefs(job) => answer(link, job, |job| browse::refs(&job)),
        AnyJob::ListUnpushed(job) => answer(link, job, |job| unsaved::list_unpushed(&job)),
        AnyJob::CountUnsaved(job) => answer(link, job, |job| unsaved::count(&job)),
        AnyJob::ListPaths(job) => answer(link, job, |job| browse::paths(&layout::open(&job.site)?)),
        AnyJob::ReadBlob(job) => {
            answer(link, job, |job| browse::blob(&layout::open(&job.site)?, &job))
        }
        AnyJob::ListRemotes(job) => answer(link, job, |job| create::fetch::list_remotes(&job)),
        AnyJob::FetchRemote(job) => answer(link, job, |job| create::fetch::fetch(&job)),
        AnyJob::Prepare(job) => answer(link, job, |job| create::prepare(&job)),
        AnyJob::Create(job) => answer(link, job, |job| {
            let registered =
                || drop(ipc::write_json(&mut { link }, &Result::<Option<()>>::Ok(None)));
            create::create(&job, registered).map(Some)
        }),
        AnyJob::Undo(job) => answer(link, job, |job| create::undo(&job)),
        AnyJob::Inspect(job) => answer(link, job, |job| removal::inspect(&job)),
        AnyJob::Delete(job) => answer(link, job, |job| delete::delete(&job)),
        AnyJob::Forget(job) => answer(link, job, |job| delete::forget(&job)),
        AnyJob::DropBranch(job) => answer(link, job, |job| branch::drop_branch(&job)),
        AnyJob::ListRescues(job) => answer(link, job, |job| rescue::list(&job)),
        AnyJob::RestoreRescue(job) => answer(link, job, |job| rescue::restore(&job)),
        AnyJob::DropRescue(job) => answer(link, job, |job| rescue::drop_rescue(&job)),
        AnyJob::Watch(job) => {
            watch::watch(job, |hints| ipc::write_json(&mut link, &Result::<_>::Ok(hints)).is_ok());
            Ok(())
        }
    }
}

fn answer<J: Job>(
    mut link: &UnixStream,
    job: J,
    work: impl FnOnce(J) -> Result<J::Output>,
) -> io::Result<()> {
    ipc::write_json(&mut link, &work(job))
}
