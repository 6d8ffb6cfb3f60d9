//! The disk worker: runs one job that may block, so that nothing else has to.

mod sweep;
mod tmp;
mod upload;

use std::io;
use std::os::unix::net::UnixStream;

use berth_shared::ipc::disk::{AnyJob, Job};
use berth_shared::{Result, ipc};

pub fn run(mut link: UnixStream) -> io::Result<()> {
    match ipc::read_json(&mut link)? {
        AnyJob::RemoveTmpDir(job) => answer(&mut link, job, tmp::remove),
        AnyJob::SaveUpload(job) => answer(&mut link, job, upload::save),
        AnyJob::Sweep(job) => answer(&mut link, job, sweep::run),
    }
}

fn answer<J: Job>(
    link: &mut UnixStream,
    job: J,
    work: impl FnOnce(J) -> Result<J::Output>,
) -> io::Result<()> {
    ipc::write_json(link, &work(job))
}
