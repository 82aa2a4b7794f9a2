//! Real work that a signal may end.

use std::io::IsTerminal;

use tokio::signal::unix::{SignalKind, signal};

use super::exit::Failure;

pub fn block_on<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .build()
        .map_err(Failure::while_running)?
        .block_on(work)
}

/// Listens from now on, and ends at the first request to stop.
pub fn stop_request() -> Result<impl Future<Output = ()>, Failure> {
    // Under nohup there is no terminal to hang up, and listening would undo its ignoring of that signal.
    let hangup = if std::io::stderr().is_terminal() || std::io::stdin().is_terminal() {
        SignalKind::hangup()
    } else {
        SignalKind::terminate()
    };
    let [interrupt, terminate, hangup] = [SignalKind::interrupt(), SignalKind::terminate(), hangup]
        .map(|kind| signal(kind).map_err(Failure::while_running));
    let mut interrupt = interrupt?;
    let mut terminate = terminate?;
    let mut hangup = hangup?;
    Ok(async move {
        tokio::select! {
            biased;
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

/// A signal drops the work, which removes its files.
pub fn until_stopped<T, E: Into<Failure>>(
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, Failure> {
    block_on(async {
        let stopped = stop_request()?;
        let mut quit = signal(SignalKind::quit()).map_err(Failure::while_running)?;
        tokio::select! {
            biased;
            () = stopped => Err(Failure::Interrupted),
            _ = quit.recv() => Err(Failure::Interrupted),
            outcome = work => outcome.map_err(Into::into),
        }
    })
}
