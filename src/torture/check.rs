//! The user's own check of a trial.

use std::{process::Command, time::Duration};

use super::{
    TortureError,
    program::{Output, Program},
};

/// A check gets this many times the program's patience.
const PATIENCES: u32 = 6;

/// How it failed, and its last output. `shell` has the trial's environment.
pub(super) async fn run(
    mut shell: Command,
    script: &str,
    patience: Duration,
) -> Result<Option<(String, Vec<String>)>, TortureError> {
    shell.args(["-c", script]);
    let output = Output::default();
    let mut check = Program::start(shell, &output)
        .map_err(|error| TortureError::Start("the check".to_owned(), error))?;
    let limit = patience * PATIENCES;
    let ended = tokio::time::timeout(limit, check.ended()).await;
    check.stop().await;
    let outcome = match ended.ok().transpose()? {
        Some(status) if status.success() => return Ok(None),
        // The shell's own statuses for a command that it cannot run.
        Some(status) if matches!(status.code(), Some(126 | 127)) => {
            let cause = std::io::Error::other(output.last_lines().join(" "));
            return Err(TortureError::Start("the check".to_owned(), cause));
        }
        Some(status) => format!("the check fails ({status})"),
        None => format!(
            "the check has not ended after {}",
            humantime::format_duration(limit)
        ),
    };
    Ok(Some((outcome, output.last_lines())))
}
