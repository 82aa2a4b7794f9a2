//! Running a real program once for each of its calls and each fault that can strike there, and judging what it did.
#![expect(
    clippy::disallowed_methods,
    reason = "a real program runs in real time"
)]

mod campaign;
mod cause;
mod check;
mod judge;
mod options;
mod plan;
mod program;
mod record;
mod remains;
mod requests;
mod results;
mod storm;
mod supervisor;
mod trial;

use std::io;

pub use self::{
    options::Torture,
    results::{TrialSummary, Verdict, Violation, ViolationKind},
};
use crate::{
    client::{AdminError, CallError, OpenError},
    faults::FaultError,
    formats::diagnostic::InputError,
    server::ServeError,
};

/// A campaign could not be run. What the program does wrong is never an error, but a [`Violation`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TortureError {
    /// An option cannot stand.
    #[error("{0}")]
    Options(String),
    /// The template of the body cannot be read.
    #[error(transparent)]
    Input(#[from] InputError),
    /// A fault could never strike.
    #[error(transparent)]
    Fault(#[from] FaultError),
    /// The program or the check could not be started.
    #[error("cannot run {0}: {1}")]
    Start(String, #[source] io::Error),
    /// The program works through plexq's own commands or routes, whose calls are not observed.
    #[error(
        "nothing was tested: the program uses plexq's own commands or /plexq/v1 routes, which no fault can strike; use the MQI, STOMP, IBM's REST API or Anypoint's"
    )]
    OwnRoutes,
    /// The requests could not be put.
    #[error("cannot put persistent requests on {0}: {1}")]
    Requests(String, #[source] CallError),
    /// A trial's group could not be opened.
    #[error(transparent)]
    Open(#[from] OpenError),
    /// A trial's server could not start.
    #[error(transparent)]
    Serve(#[from] ServeError),
    /// A trial's group could not be brought back to be judged.
    #[error("cannot repair a trial's group: {0}")]
    Repair(#[from] AdminError),
    /// A trial's files could not be made.
    #[error("cannot set up a trial: {0}")]
    Io(#[from] io::Error),
}

impl TortureError {
    /// Whether the cause lies in what was asked for.
    pub fn is_refusal(&self) -> bool {
        matches!(
            self,
            Self::Options(_)
                | Self::Input(_)
                | Self::Fault(_)
                | Self::Start(..)
                | Self::OwnRoutes
                | Self::Requests(..)
        )
    }
}
