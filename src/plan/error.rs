//! Why a question of planning has no answer.

use crate::{experiment::RunError, formats::diagnostic::InputError};

/// A question that cannot be answered as it was put, or a simulation that failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PlanError {
    /// A file cannot be read.
    #[error(transparent)]
    Input(#[from] InputError),
    /// A figure is out of range, or at odds with another.
    #[error("{0}")]
    Question(String),
    /// The simulation that was to check the answer failed.
    #[error(transparent)]
    Run(#[from] RunError),
}

impl PlanError {
    /// Whether the remedy is to ask for something else.
    pub fn is_refusal(&self) -> bool {
        !matches!(self, Self::Run(error) if !error.is_refusal())
    }

    pub(super) fn unless(holds: bool, remedy: &str) -> Result<(), Self> {
        if holds {
            Ok(())
        } else {
            Err(Self::Question(remedy.to_owned()))
        }
    }
}
