//! What strikes, at which call, and for how long.

use std::{fmt, str::FromStr, time::Duration};

use super::{
    grammar::{self, FaultError},
    wording,
};
use crate::{
    client::CallKind,
    model::{
        name::{MemberName, QueueName, StructureName},
        target::Target,
    },
};

/// Long enough for a program to meet the failure again on its first retries.
pub(super) const DEFAULT_DURATION: Duration = Duration::from_millis(250);

/// A fault at a chosen call. It is written `WHAT before|after CALL [N] [on QUEUE] [for DURATION|for ever]`, as in
/// `member after get 3 on PAY.IN`.
#[derive(Clone, PartialEq, Eq)]
pub struct Fault {
    pub(crate) strike: Strike,
    pub(crate) moment: Moment,
    pub(crate) call: CallKind,
    /// From 1, among the calls of all clients. After a call, only those that took effect count.
    pub(crate) nth: u32,
    pub(crate) queue: Option<QueueName>,
    /// Until its repair. [`Duration::MAX`] leaves that to an operator.
    pub(crate) lasts: Duration,
}

/// Where a name is `None`, it is the call's own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Strike {
    Own(Part),
    Named(Target),
    QueueFull(Option<QueueName>),
    StructureFull(Option<StructureName>),
    Quiesce(Option<MemberName>),
    Disconnect,
    LostAnswer,
    Kill,
}

/// A part of the group that the call is using.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Member,
    Structure,
    Link,
    DataSet,
    Facility,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Moment {
    Before,
    /// Once it has taken effect, and before it is answered.
    After,
}

impl Fault {
    pub(crate) fn at(
        strike: Strike,
        moment: Moment,
        call: CallKind,
        nth: u32,
        queue: Option<QueueName>,
    ) -> Self {
        Self {
            strike,
            moment,
            call,
            nth,
            queue,
            lasts: DEFAULT_DURATION,
        }
    }

    /// As a clause, such as "the member fails just after the third get from PAY.IN".
    pub(crate) fn in_words(&self) -> String {
        wording::clause(self)
    }
}

impl FromStr for Fault {
    type Err = FaultError;

    fn from_str(text: &str) -> Result<Self, FaultError> {
        grammar::read(text)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        grammar::write(self, f)
    }
}

impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}
