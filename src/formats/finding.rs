//! Something to know or to mend in a user's files.

use serde::{Deserialize, Serialize};

use super::diagnostic::{Diagnostic, Origin, printable};

/// One finding of a review.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The file's path as given.
    pub file: String,
    /// The line, counted from 1.
    pub line: usize,
    /// How much it matters.
    pub severity: Severity,
    /// A name for the kind of finding, which stays the same from release to release.
    pub code: String,
    /// What was found.
    pub message: String,
    /// What follows from it.
    pub consequence: String,
    /// What to do.
    pub remedy: String,
    /// The layout of a scenario that it concerns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layout: Option<String>,
}

/// How much a [`Finding`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// Something will fail, or could not be read.
    Error,
    /// Something costs more than it need, or is not modelled.
    Warning,
    /// Worth knowing.
    Note,
}

const UNREADABLE: [Code; 3] = [Code::Syntax, Code::Placeholder, Code::BadInput];

macro_rules! codes {
    ($($code:ident = $name:literal, $severity:ident;)*) => {
        /// `docs/check.md` explains each.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Code { $($code,)* }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$code,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$code => $name,)* }
            }

            fn severity(self) -> Severity {
                match self { $(Self::$code => Severity::$severity,)* }
            }
        }
    };
}

codes! {
    Syntax = "syntax", Error;
    Placeholder = "placeholder", Error;
    BadInput = "bad-input", Error;
    Encoding = "encoding", Warning;
    Ignored = "ignored", Warning;
    NotModelled = "not-modelled", Warning;
    BadDefinition = "bad-definition", Error;
    PersistentDefault = "persistent-default", Error;
    BackoutQueue = "backout-queue", Error;
    DeadLetterQueue = "dead-letter-queue", Error;
    UndefinedStructure = "undefined-structure", Error;
    NotInPolicy = "not-in-policy", Error;
    LevelTooLow = "level-too-low", Error;
    AdminTooSmall = "admin-too-small", Error;
    StructureTooSmall = "structure-too-small", Warning;
    NoLongMessages = "no-long-messages", Warning;
    WaitsForRecovery = "waits-for-recovery", Warning;
    MixedPersistence = "mixed-persistence", Warning;
    MaxDepthTooHigh = "maxdepth-too-high", Warning;
    NoAutomaticRecovery = "no-automatic-recovery", Warning;
    SingleFacility = "single-facility", Warning;
    EndsOnConnectivityLoss = "ends-on-connectivity-loss", Warning;
    ExclusiveInput = "exclusive-input", Warning;
    NameNotUnique = "name-not-unique", Warning;
    UndefinedQueue = "undefined-queue", Note;
    UnusedStructure = "unused-structure", Note;
}

impl Code {
    /// Whether it means that part of a file could not be read.
    pub fn is_unreadable(self) -> bool {
        UNREADABLE.contains(&self)
    }

    pub fn at(
        self,
        at: &Origin,
        message: impl AsRef<str>,
        consequence: impl AsRef<str>,
        remedy: impl AsRef<str>,
    ) -> Finding {
        Finding {
            file: at.source.name.clone(),
            line: at.line(),
            severity: self.severity(),
            code: self.name().to_owned(),
            message: printable(message.as_ref()),
            consequence: printable(consequence.as_ref()),
            remedy: printable(remedy.as_ref()),
            layout: None,
        }
    }
}

impl Finding {
    /// Whether it means that part of a file could not be read.
    pub fn is_unreadable(&self) -> bool {
        UNREADABLE.iter().any(|code| code.name() == self.code)
    }

    pub(crate) fn to_fault(&self) -> Diagnostic {
        Origin::file(&self.file)
            .on_line(self.line as u32)
            .fault(&self.message, &self.remedy)
    }
}

impl From<&Diagnostic> for Finding {
    fn from(fault: &Diagnostic) -> Self {
        let at = Origin::file(fault.file()).on_line(fault.line() as u32);
        Code::BadInput.at(
            &at,
            fault.problem(),
            "the file cannot be used as it is",
            fault.remedy(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_gives_every_code_with_its_severity() {
        for code in Code::ALL {
            let row = format!(
                "| `{}` | {} |",
                code.name(),
                format!("{:?}", code.severity()).to_lowercase()
            );
            assert!(include_str!("../../docs/check.md").contains(&row), "{row}");
        }
    }
}
