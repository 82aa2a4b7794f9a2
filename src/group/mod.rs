//! A queue sharing group: members, connections, units of work, commit, backup and recovery.
//!
//! One mutex guards the `State`, whose methods are synchronous and short. The protocols are `async` code that
//! takes that lock for a step at a time, and does its waiting, reading and writing outside it.

mod backup;
mod bulk;
mod commit;
mod connection;
mod define;
mod details;
mod error;
mod event;
mod expiry;
mod failure;
mod get;
mod member;
mod monitor;
mod opening;
mod options;
mod outage;
mod panics;
mod pricing;
mod probe;
mod put;
mod recovery;
mod replay;
mod request;
mod self_check;
mod sequence;
mod session;
mod shared;
mod state;
mod stated;
mod statistics;
mod status;
mod stored;
#[cfg(test)]
mod tests;
pub(crate) mod text;
mod topology;
mod two_phase;
mod volume;
mod waiters;
mod writer;

use std::{fmt, sync::Arc, time::Duration};

#[cfg(test)]
pub(crate) use self::probe::PLANTED;
use self::shared::Shared;
#[cfg(feature = "server")]
pub(crate) use self::statistics::Activity;
pub use self::{
    backup::{Backup, BackupRequest},
    connection::{Connection, Queue},
    error::{AdminError, CallError, CommitError, OpenError},
    event::{Event, EventKind, Events},
    options::GroupOptions,
    recovery::Recovery,
    request::{Access, Browse, Get, Syncpoint},
    status::{MemberStatus, QueueStatus, StructureState, StructureStatus},
    two_phase::{InDoubt, Resolution},
};
pub(crate) use self::{
    bulk::{Loaded, Topology},
    details::{ConnectionDetails, QueueUse, StructureDetails, StructureUser, UnitState},
    probe::{Mark, Plant},
    request::Placed,
};
use crate::{
    log::error::StorageError,
    model::name::GroupName,
    platform::{Platform, task::Task},
};

/// A running queue sharing group. Clones are handles on the same group.
///
/// Open one with [`GroupOptions`]. Dropping the last handle and connection stops it as a crash would;
/// [`close`](Self::close) stops it cleanly.
#[derive(Clone)]
pub struct Group(Arc<Owner>);

/// Stops the group when its users have gone. Its own tasks hold only the [`Shared`] inside.
struct Owner(Arc<Shared>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.stop_abruptly();
    }
}

impl Group {
    /// The group's name.
    pub fn name(&self) -> GroupName {
        self.shared().lock().catalogue.group.clone()
    }

    /// Connects to the active members in turn.
    ///
    /// # Errors
    /// 2059 if none is active.
    pub fn connect(&self) -> Result<Connection, CallError> {
        Connection::to(self, None)
    }

    /// Connects to the member of that name, or to any if it is the group's name.
    ///
    /// # Errors
    /// 2058 if there is no such member, and 2059 if it is not active.
    pub fn connect_to(&self, member: &str) -> Result<Connection, CallError> {
        Connection::to(self, Some(member))
    }

    /// The time since 1970 for a live group, and since its simulation began for a simulated one. It never runs back.
    pub fn now(&self) -> Duration {
        self.platform().now().since_zero()
    }

    /// Waits, on the group's clock.
    pub async fn sleep(&self, span: Duration) {
        self.platform().sleep(span).await;
    }

    /// The output of `work`, or `None` if it is not ready within `limit` on the group's clock.
    pub async fn timeout<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        self.platform().before(self.platform().now() + limit, work).await
    }

    /// Starts a task on the group's platform.
    pub fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Task<T> {
        self.platform().spawn(work)
    }

    /// Breaks every connection, lets the commits under way finish, seals the logs and frees the directory.
    ///
    /// # Errors
    /// If a log could not be sealed. Nothing is lost: the next opening treats it as after a crash.
    pub async fn close(&self) -> Result<(), StorageError> {
        self.platform().finish(Arc::clone(self.shared()).close()).await
    }

    /// Stops it as a crash would, whoever still holds it. Once this returns, nothing more is written.
    pub(crate) fn stop_abruptly(&self) {
        self.shared().stop_abruptly();
    }

    pub(crate) fn platform(&self) -> &Platform {
        &self.shared().platform
    }

    fn shared(&self) -> &Arc<Shared> {
        &self.0.0
    }
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Group").field(&self.name()).finish()
    }
}
