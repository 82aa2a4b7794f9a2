//! Applications' calls, as one who traces them or strikes at them sees them.

use std::{panic::Location, sync::Arc, time::Duration};

use bytes::Bytes;

use crate::model::{
    id::Id,
    message::{Message, Received},
    name::{MemberName, QueueName},
    reason::Reason,
};

/// The kinds of call that an application makes, over any protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum CallKind {
    Connect,
    Open,
    Close,
    Put,
    Get,
    Browse,
    Inquire,
    Set,
    Commit,
    BackOut,
    Disconnect,
}

#[derive(Clone, Debug)]
pub(crate) struct Call {
    /// Each connection has a number of its own, from 1.
    pub client: u64,
    pub protocol: &'static str,
    /// `None` until it has connected.
    pub member: Option<MemberName>,
    pub kind: CallKind,
    /// As the application named it.
    pub queue: Option<Arc<str>>,
    /// The queue of the connection's last put or get, which is what a commit is about.
    pub last_queue: Option<Arc<str>>,
}

/// What came of a call.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outcome {
    /// Zero if there was neither a failure nor a warning.
    pub reason: u16,
    pub took_effect: bool,
    pub message: Option<Handled>,
    /// The unit of work that it joined or decided. A unit that has absorbed others has their numbers too.
    pub units: Vec<u64>,
}

/// The message of a put, a get or a browse.
#[derive(Clone, Debug)]
pub(crate) struct Handled {
    pub id: Id,
    pub correl_id: Id,
    pub body: Bytes,
    pub expiry: Option<Duration>,
    pub in_syncpoint: bool,
    /// The local queue that it went to or came from.
    pub queue: Option<QueueName>,
}

pub(crate) enum Abandoned {
    Call(Call),
    Task(&'static Location<'static>),
}

/// Tells an observer if it is dropped before its work has finished.
pub(super) struct Unfinished {
    observer: Arc<dyn Observer>,
    work: Option<Abandoned>,
}

/// How a fault has ended a client's connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cut {
    AfterTheAnswer,
    WithNoAnswer,
}

/// It is never called under the group's lock, so it may act on the group.
pub(crate) trait Observer: Send + Sync {
    fn new_client(&self) -> u64;
    fn new_unit(&self) -> u64;
    fn before(&self, call: &Call) -> Option<Cut>;
    /// `is_cut` if the connection was cut before the call, which then has no answer.
    fn after(&self, call: Call, outcome: Outcome, is_cut: bool) -> Option<Cut>;
    /// A call, or a task that was started at that place, has been dropped unfinished.
    fn abandoned(&self, work: Abandoned);
    /// A connection has ended, and these units are backed out with it.
    fn departed(&self, client: u64, units: Vec<u64>);
}

impl Unfinished {
    pub fn new(observer: &Arc<dyn Observer>, work: Abandoned) -> Self {
        Self {
            observer: Arc::clone(observer),
            work: Some(work),
        }
    }

    pub fn finish(mut self) {
        self.work = None;
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let Some(work) = self.work.take() {
            self.observer.abandoned(work);
        }
    }
}

impl Outcome {
    pub fn done(message: Option<Handled>) -> Self {
        Self {
            took_effect: true,
            message,
            ..Self::default()
        }
    }

    /// An empty queue is no failure, and nor is a buffer that is too short.
    pub fn is_failure(&self) -> bool {
        let usual = [Reason::NoMessageAvailable, Reason::TruncatedMessageFailed];
        !self.took_effect && !usual.map(Reason::code).contains(&self.reason)
    }

    pub fn failed(reason: u16) -> Self {
        Self {
            reason,
            ..Self::default()
        }
    }
}

impl Handled {
    /// Its MsgId is not known until the put has been made.
    pub fn to_put(message: &Message, in_syncpoint: bool, queue: Option<QueueName>) -> Self {
        Self {
            id: message.ids.message,
            correl_id: message.ids.correl,
            body: message.body.clone(),
            expiry: message.expiry,
            in_syncpoint,
            queue,
        }
    }

    pub fn received(message: &Received, in_syncpoint: bool, queue: Option<QueueName>) -> Self {
        Self {
            id: message.id(),
            correl_id: message.correl_id(),
            body: message.body().clone(),
            expiry: message.expiry(),
            in_syncpoint,
            queue,
        }
    }
}
