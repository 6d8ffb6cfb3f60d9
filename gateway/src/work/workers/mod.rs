//! Starts worker processes, talks to them, and runs disk jobs in them.

pub mod disk;
pub mod link;
pub mod slots;
pub mod template;

/// Runs something that may block, on a thread that nothing else waits for.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    // Boxed, so that tokio's task is compiled once for each result and not for each caller.
    let work: Box<dyn FnOnce() -> T + Send> = Box::new(work);
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(failure) => std::panic::resume_unwind(failure.into_panic()),
    }
}
