//! A connection to one member.

use std::{fmt, sync::Arc};

use super::{
    observed::{Clients, Made, Observed},
    observer::CallKind,
    queue::Queue,
    unit_of_work::UnitOfWork,
};
use crate::{
    model::{
        id::Id,
        index::{ContextIndex, HandleIndex, SessionIndex},
        message::{Message, Received},
        name::MemberName,
        reason::Reason,
        time::Time,
    },
    qmgr::{
        Access, Browse, CallError, CommitError, Get, Limit, Placed, Request, Syncpoint,
        calls::{
            Caller,
            connect::{self, Choice},
            dynamic, open, put,
            resolve::Address,
        },
        tables::sessions::Program,
    },
    runtime::{calls, open as opens, opening::Owner},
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

    /// Shows `clients`' observer the connecting. The caller decides which later calls it is shown.
    pub(crate) fn observe(
        clients: &Arc<Clients>,
        connect: impl FnOnce() -> Result<Self, CallError>,
    ) -> Result<(Self, Observed), CallError> {
        clients.connect(|| {
            let connection = connect()?;
            let made = Made {
                runtime: Arc::clone(connection.unit.runtime()),
                member: connection.member().clone(),
                session: connection.session,
                context: connection.unit.context(),
            };
            Ok((connection, made))
        })
    }

    /// The member that it is connected to.
    pub fn member(&self) -> &MemberName {
        self.unit.member()
    }

    /// Opens a local queue, an alias or a remote queue.
    ///
    /// # Errors
    /// Among others, 2085 for an unknown name, 2042 for a clash of exclusive input and 2373 for a failed structure.
    pub async fn open(&mut self, name: &str, access: Access) -> Result<Queue, CallError> {
        self.open_at("", name, access).await
    }

    /// Opens a queue of the queue manager `manager`, as a reply needs. If that is outside the group, puts land on the
    /// transmission queue for it.
    ///
    /// # Errors
    /// As for [`open`](Self::open), and 2087 if no transmission queue leads there.
    pub async fn open_at(
        &mut self,
        manager: &str,
        queue: &str,
        access: Access,
    ) -> Result<Queue, CallError> {
        let address = Address { queue, manager };
        let opening = opens::open(self.unit.runtime(), self.session, address, access);
        self.finish_opening(queue, opening).await
    }

    /// Makes a queue from a model, and opens it. A trailing `*` in `name` stands for an ending that no other queue has
    /// had, and [`Queue::name`] gives the result. A temporary queue is deleted when this handle closes.
    ///
    /// # Errors
    /// Among others, 2085 or 2057 if there is no such model, 2011 for a bad name and 2100 for one that is taken.
    pub async fn open_dynamic(
        &mut self,
        model: &str,
        name: &str,
        access: Access,
    ) -> Result<Queue, CallError> {
        let opening = opens::open_dynamic(self.unit.runtime(), self.session, model, name, access);
        self.finish_opening(model, opening).await
    }

    async fn finish_opening(
        &self,
        name: &str,
        opening: impl Future<Output = Result<HandleIndex, Reason>>,
    ) -> Result<Queue, CallError> {
        let opening = async {
            Ok(Queue::new(
                self.unit.runtime(),
                self.session,
                opening.await?,
            ))
        };
        let Some(observed) = self.unit.observed() else {
            return opening.await;
        };
        // No queue's name is longer, and a trace keeps whatever it is given.
        let name: Arc<str> = name.chars().take(48).collect::<String>().into();
        let observing = observed.call(CallKind::Open, Some(Arc::clone(&name)), opening, |_| None);
        Ok(Box::pin(observing).await?.opened_as(name))
    }

    /// Closes a dynamic queue and deletes it. After a refusal it is still open, unless another application came between.
    pub(crate) async fn close_and_delete(
        &mut self,
        queue: &mut Option<Queue>,
        purges: bool,
    ) -> Result<(), Reason> {
        let runtime = self.unit.runtime();
        let caller = self.caller(
            queue.as_ref().ok_or(Reason::HandleError)?,
            self.unit.context(),
        )?;
        let permanent =
            dynamic::check_may_delete(&runtime.lock(), self.session, caller.handle, purges)?;
        *queue = None;
        match permanent {
            Some(name) => opens::delete(runtime, self.session, name, purges).await,
            None => Ok(()),
        }
    }

    /// Makes it an MQI program's, which DISPLAY CONN shows and a quiescing member waits for.
    pub(crate) fn name_program(&mut self, program: Program) {
        connect::name_program(&mut self.unit.runtime().lock(), self.session, program);
    }

    /// One that the group has never generated, and never will again.
    pub(crate) fn new_id(&self) -> Result<Id, Reason> {
        put::new_id(&mut self.unit.runtime().lock())
    }

    /// Whether its member is waiting for it to go. 2009 once it is broken.
    pub(crate) fn is_quiescing(&self) -> Result<bool, Reason> {
        connect::is_quiescing(&self.unit.runtime().lock(), self.session)
    }

    /// Ends once `request` would find a message, or would fail. It takes nothing.
    pub(crate) async fn wait_for_message(&self, queue: &Queue, mut request: Request) {
        let Ok(caller) = self.caller(queue, self.unit.context()) else {
            return;
        };
        request.limit = Some(Limit::NOTHING);
        // The caller's own get will meet the same message or the same failure.
        let _ = calls::get(self.unit.runtime(), caller, &request, &mut Time::default()).await;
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
        let (id, _) = match self.unit.observed() {
            None => calls::put(self.unit.runtime(), caller, message, syncpoint).await?,
            Some(observed) => {
                Box::pin(queue.put_observed(observed, caller, message, syncpoint)).await?
            }
        };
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
    pub fn commit(&mut self) -> impl Future<Output = Result<(), CommitError>> + Send {
        self.unit.commit()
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
        match self.unit.observed() {
            None => Ok(calls::put(self.unit.runtime(), caller, message, syncpoint).await?),
            Some(observed) => {
                Box::pin(queue.put_observed(observed, caller, message, syncpoint)).await
            }
        }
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
        let (id, _) = match unit.observed() {
            None => calls::put(self.unit.runtime(), caller, message, Syncpoint::Yes).await?,
            Some(observed) => {
                queue
                    .put_observed(observed, caller, message, Syncpoint::Yes)
                    .await?
            }
        };
        Ok(id)
    }

    /// When a get or browse last stopped waiting, so that its own time can be told from the queue being empty.
    pub(crate) fn waited_until(&self) -> Time {
        self.waited_until
    }

    pub(crate) async fn receive(
        &mut self,
        queue: &Queue,
        request: Request,
    ) -> Result<Received, CallError> {
        let caller = self.caller(queue, self.unit.context())?;
        if let Some(observed) = self.unit.observed() {
            return Box::pin(queue.get_observed(observed, caller, request)).await;
        }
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
