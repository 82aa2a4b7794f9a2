//! What a campaign found.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The result of a campaign.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename = "torture")]
#[non_exhaustive]
pub struct Verdict {
    /// [`SCHEMA`](crate::experiment::results::SCHEMA), as it was when this was written.
    pub schema: u32,
    /// How many trials there were, the clean run included. Runs that confirm or shrink one are not counted.
    pub trials: u64,
    /// How many requests each had.
    pub messages: u32,
    /// How long the campaign took.
    pub seconds: f64,
    /// Like violations are given once, the gravest first.
    pub violations: Vec<Violation>,
    /// What is no violation but should be known, such as a request that was moved to its back-out queue.
    pub notes: Vec<String>,
    /// Every trial.
    pub runs: Vec<TrialSummary>,
}

/// One way in which the program went wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Violation {
    /// What went wrong.
    pub kind: ViolationKind,
    /// That, in a sentence.
    pub message: String,
    /// The faults of the trial that is shown, with `; ` between them. Empty for the clean run.
    pub fault: String,
    /// The calls and events that led there.
    pub history: Vec<String>,
    /// What usually mends it.
    pub remedy: String,
    /// The command line that runs that trial again.
    pub replay: Vec<String>,
    /// In how many trials it happened.
    pub trials: u64,
    /// The last lines that the program or the check wrote.
    pub output: Vec<String>,
}

/// The kinds of [`Violation`], the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ViolationKind {
    /// A request has gone, and an output queue has nothing for it.
    Lost,
    /// An output queue has more than one message for a request.
    Duplicated,
    /// An output queue has a message for no request.
    Invented,
    /// The program died of a signal, or kept ending in failure.
    Crashed,
    /// It made no progress while the group was sound.
    Stalled,
    /// It repeated a failing call with no pause.
    RetryStorm,
    /// The user's check did not exit with 0, which any of the others may explain.
    CheckFailed,
}

/// One trial.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TrialSummary {
    /// Its number in a trace, and in `PLEXQ_TRIAL`.
    pub trial: u64,
    /// Its faults, as in a [`Violation`].
    pub fault: String,
    /// Whether each of them came to strike.
    pub struck: bool,
    /// What went wrong in it.
    pub violations: Vec<ViolationKind>,
    /// How long it took.
    pub seconds: f64,
    /// The part of that which went on setting up its group, judging and clearing away.
    pub own_seconds: f64,
}

impl fmt::Display for ViolationKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Lost => "lost",
            Self::Duplicated => "duplicated",
            Self::Invented => "invented",
            Self::CheckFailed => "check-failed",
            Self::Crashed => "crashed",
            Self::Stalled => "stalled",
            Self::RetryStorm => "retry-storm",
        })
    }
}
