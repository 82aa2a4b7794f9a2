//! A connection to one member.

use std::{fmt, sync::Arc};

use super::{queue::Queue, unit_of_work::UnitOfWork};
use crate::{
    model::{
        id::Id,
        index::{ContextIndex, SessionIndex},
        message::{Message, Received},
        name::MemberName,
        reason::Reason,
        time::Time,
    },
    qmgr::{
        Access, Browse, CallError, CommitError, Get, Placed, Request, Syncpoint,
        calls::{
            Caller,
            connect::{self, Choice},
            open,
        },
    },
    runtime::{calls, opening::Owner},
};

/// A connection to one member, with at most one unit of work.
///
/// Dropping it backs that unit out, as an abend would; [`disconnect`](Self::disconnect) commits it.
///
/// Any call may be cancelled by dropping its future. Work that had reached the log then finishes by itself, and work
/// that had not is not done, so only a persistent get outside syncpoint can lose its message that way.
pub struct Connection {
    session: SessionIndex,
    unit: UnitOfWork,
    waited_until: Time,
}

impl Connection {
    pub(super) fn to(owner: &Arc<Owner>, choice: Choice) -> Result<Self, CallError> {
        let mut state = owner.runtime().lock();
        let session = connect::connect(&mut state, choice)?;
        let known = &state.sessions()[session];
        let member = state.members()[known.member()].name().clone();
        let unit = UnitOfWork::new(owner, known.context(), member);
        Ok(Self {
            session,
            unit,
            waited_until: Time::default(),
        })
    }

    /// The member that it is connected to.
    pub fn member(&self) -> &MemberName {
        self.unit.member()
    }

    /// Opens a queue or an alias.
    ///
    /// # Errors
    /// Among others, 2085 for an unknown name, 2042 for a clash of exclusive input and 2373 for a failed structure.
    pub async fn open(&mut self, name: &str, access: Access) -> Result<Queue, CallError> {
        let runtime = self.unit.runtime();
        let handle = calls::open(runtime, self.session, name, access).await?;
        Ok(Queue::new(runtime, self.session, handle))
    }

    /// Puts a message and returns its MsgId.
    ///
    /// # Errors
    /// Among others, 2048 for a persistent message on a non-recoverable structure, 2053 at MAXDEPTH, 2192 when the
    /// structure or the disk is full and 2373 when the structure has failed.
    pub async fn put(
        &mut self,
        queue: &Queue,
        message: Message,
        syncpoint: Syncpoint,
    ) -> Result<Id, CallError> {
        let caller = self.caller(queue, self.unit.context())?;
        let (id, _) = calls::put(self.unit.runtime(), caller, message, syncpoint).await?;
        Ok(id)
    }

    /// Opens a queue, puts a message and closes the queue again, as MQPUT1 does.
    ///
    /// # Errors
    /// As for [`open`](Self::open) and [`put`](Self::put).
    pub async fn put_one(
        &mut self,
        queue: &str,
        message: Message,
        syncpoint: Syncpoint,
    ) -> Result<Id, CallError> {
        let queue = self.open(queue, Access::OUTPUT).await?;
        self.put(&queue, message, syncpoint).await
    }

    /// Takes a message off a queue.
    ///
    /// # Errors
    /// Among others, 2033 if there is none by the end of the wait, 2373 when the structure has failed, and 2561 if
    /// the message cannot be read, in which case it stays queued.
    pub fn get<'a>(
        &'a mut self,
        queue: &'a Queue,
        options: impl Into<Get>,
    ) -> impl Future<Output = Result<Received, CallError>> + Send {
        self.receive(queue, options.into().into())
    }

    /// Reads a message and leaves it queued.
    ///
    /// # Errors
    /// As for [`get`](Self::get).
    pub async fn browse(&mut self, queue: &Queue, options: Browse) -> Result<Received, CallError> {
        self.receive(queue, options.into()).await
    }

    /// Gives up the lock that a browse took, if there is one.
    ///
    /// # Errors
    /// If the connection or the handle no longer works.
    pub fn unlock(&mut self, queue: &Queue) -> Result<(), CallError> {
        let caller = self.caller(queue, self.unit.context())?;
        Ok(open::unlock(
            &mut self.unit.runtime().lock(),
            caller.session,
            caller.handle,
        )?)
    }

    /// Commits the unit of work. If it has persistent work, this returns once that is durable.
    ///
    /// # Errors
    /// If it was backed out instead, or if the outcome is unknown.
    pub async fn commit(&mut self) -> Result<(), CommitError> {
        self.unit.commit().await
    }

    /// Backs out the unit of work: its puts vanish, and its gets return to their places with one more back-out each.
    ///
    /// # Errors
    /// 2009 if the member has ended. An unprepared unit is backed out all the same.
    pub async fn back_out(&mut self) -> Result<(), CallError> {
        self.unit.back_out().await
    }

    /// The first phase of a two-phase commit. `xid` names the unit, in 1 to 140 bytes, until it is decided.
    ///
    /// The unit is then in doubt. [`commit`](Self::commit), [`back_out`](Self::back_out) or [`Group::resolve`](crate::Group::resolve)
    /// decides it, and no failure does.
    ///
    /// # Errors
    /// As for a commit; or 2046 if the name is in use, and 2192 if the admin structure has no room.
    pub async fn prepare(&mut self, xid: &str) -> Result<(), CommitError> {
        self.unit.prepare(xid).await
    }

    /// Commits and disconnects, as MQDISC does for a batch program. A prepared unit stays in doubt.
    ///
    /// # Errors
    /// As for [`commit`](Self::commit).
    pub async fn disconnect(mut self) -> Result<(), CommitError> {
        if self.unit.is_prepared() {
            Ok(())
        } else {
            self.commit().await
        }
    }

    /// The unit of work that its calls go to.
    #[inline]
    pub(crate) fn unit(&mut self) -> &mut UnitOfWork {
        &mut self.unit
    }

    /// A further unit of work on the same member, as a second JMS session would have.
    pub(crate) fn begin_unit(&self) -> UnitOfWork {
        self.unit.begin_another()
    }

    /// As [`put`](Self::put), and says where the message lies.
    pub(crate) async fn place(
        &mut self,
        queue: &Queue,
        message: Message,
        syncpoint: Syncpoint,
    ) -> Result<(Id, Placed), CallError> {
        let caller = self.caller(queue, self.unit.context())?;
        Ok(calls::put(self.unit.runtime(), caller, message, syncpoint).await?)
    }

    /// As [`put_one`](Self::put_one), in a unit that this connection began.
    pub(crate) async fn put_one_in(
        &mut self,
        unit: &mut UnitOfWork,
        queue: &str,
        message: Message,
    ) -> Result<Id, CallError> {
        let queue = self.open(queue, Access::OUTPUT).await?;
        let caller = self.caller(&queue, unit.context())?;
        let (id, _) = calls::put(self.unit.runtime(), caller, message, Syncpoint::Yes).await?;
        Ok(id)
    }

    /// When a get or browse last stopped waiting, so that its own time can be told from the queue being empty.
    pub(crate) fn waited_until(&self) -> Time {
        self.waited_until
    }

    async fn receive(&mut self, queue: &Queue, request: Request) -> Result<Received, CallError> {
        let caller = self.caller(queue, self.unit.context())?;
        calls::get(
            self.unit.runtime(),
            caller,
            &request,
            &mut self.waited_until,
        )
        .await
    }

    #[inline]
    fn caller(&self, queue: &Queue, context: ContextIndex) -> Result<Caller, Reason> {
        let handle = queue
            .handle_in(self.unit.runtime())
            .ok_or(Reason::HandleError)?;
        Ok(Caller {
            session: self.session,
            handle,
            context,
        })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        connect::disconnect(&mut self.unit.runtime().lock(), self.session);
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection")
            .field("member", self.member())
            .finish_non_exhaustive()
    }
}
