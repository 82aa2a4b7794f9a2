//! The public API: a [`Group`], its [`Connection`]s and their [`Queue`]s.
//!
//! Each method checks its arguments and hands over to the runtime. What the rest of the crate needs beyond the public
//! API is on views of a group, such as [`Group::operator`].

mod bulk;
mod connection;
mod details;
mod events;
mod group;
mod inspector;
mod observed;
mod observer;
mod operator;
mod options;
mod probe;
mod queue;
mod status;
#[cfg(test)]
mod tests;
mod unit_of_work;

pub use self::{
    connection::Connection,
    events::Events,
    group::Group,
    options::GroupOptions,
    queue::Queue,
    status::{InDoubt, LogWrites, MemberStatus, QueueStatus, StructureStatus},
};
pub(crate) use self::{
    details::{
        ConnectionDetails, LogDetails, QueueUse, StructureDetails, StructureUser, UnitState,
    },
    observed::{Clients, Observed},
    observer::{Abandoned, Call, CallKind, Cut, Handled, Observer, Outcome},
    unit_of_work::UnitOfWork,
};
pub(crate) use crate::qmgr::{
    Limit, Mark, Placed, Request,
    operations::bulk::{Loaded, Topology},
    tables::{holds::Hold, sessions::Program, statistics::Activity},
    text,
};
pub use crate::{
    qmgr::{
        Access, AdminError, Backup, Browse, CallError, CommitError, Event, EventKind, Get,
        OpenError, Recovery, Resolution, StructureState, Syncpoint,
    },
    runtime::backup::BackupRequest,
};
