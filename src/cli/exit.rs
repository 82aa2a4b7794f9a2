//! How a command ends, and the exit status that says so.

use std::{fmt::Display, process::ExitCode};

use plexq::{
    InputError,
    experiment::{RunError, SweepError},
    plan::PlanError,
};

/// A command that ran to its end.
pub enum Done {
    Clean,
    /// Its output shows a lost message, a missed target or the like.
    WithFindings,
    /// Its output shows input that could not be read.
    WithBadInput,
    /// Some MQSC commands failed.
    WithCommandErrors,
    /// That of a program which it ran.
    #[cfg(feature = "server")]
    WithStatus(u8),
}

pub enum Failure {
    Input(String),
    WhileRunning(String),
    /// MQSC could not be run at all.
    NoSession(String),
    Interrupted,
}

impl Done {
    pub fn clean_if(clean: bool) -> Self {
        if clean {
            Self::Clean
        } else {
            Self::WithFindings
        }
    }
}

impl Failure {
    pub fn input(error: impl Display) -> Self {
        Self::Input(error.to_string())
    }

    /// The same cause, with runmqsc's status for it.
    pub fn without_session(self) -> Self {
        match self {
            Self::Input(cause) | Self::WhileRunning(cause) => Self::NoSession(cause),
            other => other,
        }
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

macro_rules! refused_or_failed {
    ($($error:ty),*) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                if error.is_refusal() { Self::input(error) } else { Self::while_running(error) }
            }
        }
    )*};
}

refused_or_failed!(RunError, SweepError, PlanError);
#[cfg(feature = "server")]
refused_or_failed!(plexq::torture::TortureError);

pub fn code(outcome: Result<Done, Failure>) -> ExitCode {
    let (code, message) = match outcome {
        Ok(Done::Clean) => return ExitCode::SUCCESS,
        Ok(Done::WithFindings) => return ExitCode::from(1),
        Ok(Done::WithBadInput) => return ExitCode::from(2),
        Ok(Done::WithCommandErrors) => return ExitCode::from(10),
        #[cfg(feature = "server")]
        Ok(Done::WithStatus(status)) => return ExitCode::from(status),
        Err(Failure::NoSession(message)) => (20, message),
        Err(Failure::WhileRunning(message)) => (1, message),
        Err(Failure::Input(message)) => (2, message),
        Err(Failure::Interrupted) => (130, "interrupted".to_owned()),
    };
    super::output::remark(&format!("error: {message}"));
    ExitCode::from(code)
}
