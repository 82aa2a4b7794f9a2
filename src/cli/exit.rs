//! How a command ends, and the exit status that says so.

use std::{fmt::Display, io, process::ExitCode};

use plexq::{InputError, experiment::RunError};

/// A command that ran to its end.
pub enum Done {
    Clean,
    /// Its output shows a lost message, a missed target or the like.
    WithFindings,
}

pub enum Failure {
    Input(String),
    WhileRunning(String),
    Interrupted,
}

impl Done {
    pub fn clean_if(clean: bool) -> Self {
        if clean { Self::Clean } else { Self::WithFindings }
    }
}

impl Failure {
    pub fn input(error: impl Display) -> Self {
        Self::Input(error.to_string())
    }

    pub fn while_running(error: impl Display) -> Self {
        Self::WhileRunning(error.to_string())
    }
}

impl From<InputError> for Failure {
    fn from(error: InputError) -> Self {
        Self::input(error)
    }
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Self {
        if error.is_refusal() { Self::input(error) } else { Self::while_running(error) }
    }
}

pub fn code(outcome: Result<Done, Failure>) -> ExitCode {
    let (code, message) = match outcome {
        Ok(Done::Clean) => return ExitCode::SUCCESS,
        Ok(Done::WithFindings) => return ExitCode::from(1),
        Err(Failure::WhileRunning(message)) => (1, message),
        Err(Failure::Input(message)) => (2, message),
        Err(Failure::Interrupted) => (130, "interrupted".to_owned()),
    };
    // With standard error gone too, the status is all that can be said.
    let _ = io::Write::write_fmt(&mut io::stderr(), format_args!("error: {message}\n"));
    ExitCode::from(code)
}
