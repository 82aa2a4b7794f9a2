//! What a campaign is to do.

use std::{ffi::OsString, fmt, num::NonZeroUsize, path::Path, sync::Arc, time::Duration};

use super::{TortureError, Verdict, campaign, requests::TOKEN_PLACE};
use crate::{
    client::GroupOptions,
    faults::{Fault, TraceFile},
    formats::file,
    model::name::QueueName,
    server::SyncpointDefault,
};

const MOST_MESSAGES: u32 = 10_000;
const MOST_BODY_BYTES: u64 = 4 << 20;

/// A campaign against one service, which must turn each request into exactly one message on each output queue.
#[must_use]
pub struct Torture(Settings);

pub(super) struct Settings {
    pub group: GroupOptions,
    pub syncpoint_default: SyncpointDefault,
    pub backup_every: Option<Duration>,
    pub input: QueueName,
    pub outputs: Vec<QueueName>,
    pub command: Vec<OsString>,
    pub messages: u32,
    pub body: String,
    pub check: Option<String>,
    pub patience: Duration,
    pub jobs: Option<NonZeroUsize>,
    pub seeds: u64,
    /// If there are any, they are the only trial.
    pub faults: Vec<Fault>,
    pub trace: Option<TraceFile>,
    /// A replay's words, up to its faults.
    pub replay: Vec<String>,
    pub on_progress: Box<dyn Fn(f64) + Send + Sync>,
}

impl Torture {
    /// Each trial has a new group, opened with `group`. `command` is the program and its arguments.
    pub fn new(
        group: GroupOptions,
        input: QueueName,
        outputs: Vec<QueueName>,
        command: Vec<OsString>,
    ) -> Self {
        Self(Settings {
            group,
            syncpoint_default: SyncpointDefault::default(),
            backup_every: None,
            input,
            outputs,
            command,
            messages: 3,
            body: TOKEN_PLACE.to_owned(),
            check: None,
            patience: Duration::from_secs(10),
            jobs: None,
            seeds: 0,
            faults: Vec::new(),
            trace: None,
            replay: vec!["plexq".to_owned(), "torture".to_owned()],
            on_progress: Box::new(|_| {}),
        })
    }

    /// What an MQI put or get does when it has neither of the options for syncpoint.
    pub fn syncpoint_default(mut self, default: SyncpointDefault) -> Self {
        self.0.syncpoint_default = default;
        self
    }

    /// Has each trial's group backed up at this interval. By default it never is.
    pub fn backup_every(mut self, interval: Option<Duration>) -> Self {
        self.0.backup_every = interval;
        self
    }

    /// How many requests each trial has, from 1 to 10,000. The default is 3.
    pub fn messages(mut self, count: u32) -> Self {
        self.0.messages = count;
        self
    }

    /// Takes each request's body from a text file, with its token in place of `{token}`.
    ///
    /// # Errors
    /// If the file cannot be read, is over 4 MiB or has no place for the token.
    pub fn body_from(mut self, path: &Path) -> Result<Self, TortureError> {
        let bytes = file::read(path, MOST_BODY_BYTES)?;
        self.0.body = file::read_text(path, &bytes[..], MOST_BODY_BYTES)?;
        if !self.0.body.contains(TOKEN_PLACE) {
            let problem = format!(
                "{} has no {TOKEN_PLACE}; write that where each request's token goes",
                path.display()
            );
            return Err(TortureError::Options(problem));
        }
        Ok(self)
    }

    /// Has the shell run this after each trial, which fails unless it exits with 0. Trials then run one at a time,
    /// since they may share what it looks at, unless [`jobs`](Self::jobs) says otherwise.
    pub fn check(mut self, command: &str) -> Self {
        self.0.check = Some(command.to_owned());
        self
    }

    /// How long the program may go without progress while the group is sound. The default is 10 s.
    pub fn patience(mut self, limit: Duration) -> Self {
        self.0.patience = limit;
        self
    }

    /// How many trials run side by side. The default follows from the cores, and from how long the clean run takes.
    pub fn jobs(mut self, count: NonZeroUsize) -> Self {
        self.0.jobs = Some(count);
        self
    }

    /// Adds this many trials with two or three faults each.
    pub fn seeds(mut self, count: u64) -> Self {
        self.0.seeds = count;
        self
    }

    /// Runs just one trial, with these faults.
    pub fn faults(mut self, faults: Vec<Fault>) -> Self {
        self.0.faults = faults;
        self
    }

    /// Writes every trial's trace.
    pub fn trace(mut self, file: TraceFile) -> Self {
        self.0.trace = Some(file);
        self
    }

    /// The options that a replay needs after `plexq torture`, but for its faults.
    pub fn replay_options(mut self, words: Vec<String>) -> Self {
        self.0.replay.extend(words);
        self
    }

    /// Calls `report` with the share that is done, from 0 to 1.
    pub fn on_progress(mut self, report: impl Fn(f64) + Send + Sync + 'static) -> Self {
        self.0.on_progress = Box::new(report);
        self
    }

    /// Runs it, on a tokio runtime with its I/O and time drivers. Dropping the future ends every process that it started.
    ///
    /// # Errors
    /// If an option cannot stand, the program cannot be started, or a trial's group cannot be set up.
    pub async fn run(self) -> Result<Verdict, TortureError> {
        if let Some(problem) = problem_with(&self.0) {
            return Err(TortureError::Options(problem.to_owned()));
        }
        campaign::run(Arc::new(self.0)).await
    }
}

impl fmt::Debug for Torture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Torture").field(&self.0.command).finish()
    }
}

fn problem_with(settings: &Settings) -> Option<&'static str> {
    if settings.command.is_empty() || settings.outputs.is_empty() {
        Some("a campaign needs a command and an output queue")
    } else if !(1..=MOST_MESSAGES).contains(&settings.messages) {
        Some("a trial has 1 to 10,000 requests")
    } else if settings.patience.is_zero() || settings.patience > Duration::from_secs(24 * 3600) {
        Some("the patience is above zero, and at most a day")
    } else if settings
        .faults
        .iter()
        .any(|fault| fault.lasts == Duration::MAX)
    {
        Some("a program is judged after the repair, so no fault may last for ever")
    } else if settings.seeds > 0 && !settings.faults.is_empty() {
        Some("chosen faults make one trial, so there are no seeds")
    } else {
        None
    }
}
