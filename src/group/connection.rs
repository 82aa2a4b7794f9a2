//! The client API: a connection to one member, and the queues that it has open.

use std::{
    fmt,
    future::poll_fn,
    sync::Arc,
    task::{Context, Poll},
};

use super::{
    Access, Browse, CallError, CommitError, Get, Group, Resolution, Syncpoint,
    commit::Forced,
    get::{Attempt, Claim, Delivery},
    request::{Placed, Request},
    shared::Shared,
    state::State,
    two_phase::Unresolved,
};
use crate::model::{
    id::Id,
    message::{Message, Received},
    name::MemberName,
    reason::Reason,
    time::Time,
};
use crate::platform::Alarm;

/// A connection to one member, with at most one unit of work.
///
/// Dropping it backs that unit out, as an abend would; [`disconnect`](Self::disconnect) commits it.
///
/// Any call may be cancelled by dropping its future. Work that had reached the log then finishes by itself, and work
/// that had not is not done, so only a persistent get outside syncpoint can lose its message that way.
pub struct Connection {
    group: Group,
    session: usize,
    member: MemberName,
    /// Mirrors the session's, to spare an ordinary commit a second turn at the lock.
    prepared: bool,
    waited_until: Time,
    alarm: Alarm,
}

/// An open queue. It belongs to the connection that opened it, and closes when dropped.
///
/// Once its structure has failed, it gives 2373 for good: open the queue again.
pub struct Queue {
    shared: Arc<Shared>,
    handle: usize,
}

#[cfg(feature = "server")]
impl Group {
    /// As [`connect`](Self::connect), but to the same member each time, whose log forces its clients then share.
    pub(crate) fn connect_together(&self) -> Result<Connection, CallError> {
        Connection::by(self, |state| state.connect(state.best_linked_member().as_deref()))
    }
}

impl Connection {
    pub(super) fn to(group: &Group, member: Option<&str>) -> Result<Self, CallError> {
        Self::by(group, |state| state.connect(member))
    }

    fn by(group: &Group, connect: impl FnOnce(&mut State) -> Result<usize, Reason>) -> Result<Self, CallError> {
        let mut state = group.shared().lock();
        let session = connect(&mut state)?;
        let member = state.members[state.sessions[session].member].name.clone();
        Ok(Self::of(group, session, member))
    }

    fn of(group: &Group, session: usize, member: MemberName) -> Self {
        let (waited_until, alarm) = (Time::default(), Alarm::default());
        Self { group: group.clone(), session, member, prepared: false, waited_until, alarm }
    }

    /// A further unit of work for the same client, as a second JMS session would be. It ends with the same member.
    pub(crate) fn sibling(&self) -> Self {
        let session = self.group.shared().lock().connect_beside(self.session);
        Self::of(&self.group, session, self.member.clone())
    }

    /// Takes over the work that a sibling has not committed, so that both stand or fall together.
    pub(crate) fn absorb(&mut self, sibling: &mut Self) -> Result<(), Reason> {
        self.group.shared().lock().merge_units(self.session, sibling.session)
    }

    /// Moves the last call, a get under syncpoint, to a new sibling, to be decided apart from the rest.
    pub(crate) fn split_off_get(&mut self) -> Result<Self, Reason> {
        let sibling = self.sibling();
        let outcome = self.group.shared().lock().split_last_get(sibling.session, self.session);
        outcome.map(|()| sibling)
    }

    /// 2009 once its member has ended, and 2003 once a failure has backed out its unit of work.
    pub(crate) fn check(&self) -> Result<(), Reason> {
        let state = self.group.shared().lock();
        state.member_of(self.session)?;
        if state.sessions[self.session].doomed { Err(Reason::BackedOut) } else { Ok(()) }
    }

    #[cfg(feature = "server")]
    pub(crate) fn can_use(&self, queue: &Queue) -> bool {
        self.group.shared().lock().usable(self.session, queue.handle).is_ok()
    }

    /// Whether a back-out of this unit of work, and of later ones, counts against the messages got. It should not while
    /// no application is working on them. This holds whatever backs the unit out, a failure included.
    pub(crate) fn count_back_outs(&mut self, counts: bool) {
        let mut state = self.group.shared().lock();
        state.sessions[self.session].counts_back_outs = counts;
        if let Some(unit) = state.sessions[self.session].unit {
            state.units[unit].counts_back_outs = counts;
        }
    }

    /// Backs out the unit of work without counting that against its messages.
    #[cfg(feature = "server")]
    pub(crate) fn withdraw(&mut self) {
        let mut state = self.group.shared().lock();
        if let Some(unit) = state.sessions[self.session].unit {
            state.units[unit].counts_back_outs = false;
        }
        state.back_out_open_unit(self.session);
    }

    /// The member that it is connected to.
    pub fn member(&self) -> &MemberName {
        &self.member
    }

    /// When a get or browse last stopped waiting, so that its own time can be told from the queue being empty.
    pub(crate) fn waited_until(&self) -> Time {
        self.waited_until
    }

    /// Opens a queue or an alias.
    ///
    /// # Errors
    /// Among others, 2085 for an unknown name, 2042 for a clash of exclusive input and 2373 for a failed structure.
    pub async fn open(&mut self, name: &str, access: Access) -> Result<Queue, CallError> {
        let shared = self.group.shared();
        shared.charge(|state, costs| state.price_open(costs, name)).await;
        let handle = shared.lock().open(self.session, name, access)?;
        Ok(Queue { shared: Arc::clone(shared), handle })
    }

    /// Puts a message and returns its MsgId.
    ///
    /// # Errors
    /// Among others, 2048 for a persistent message on a non-recoverable structure, 2053 at MAXDEPTH, 2192 when the
    /// structure or the disk is full and 2373 when the structure has failed.
    pub async fn put(&mut self, queue: &Queue, message: Message, syncpoint: Syncpoint) -> Result<Id, CallError> {
        self.place(queue, message, syncpoint).await.map(|(id, _)| id)
    }

    /// Opens a queue, puts a message and closes the queue again, as MQPUT1 does.
    ///
    /// # Errors
    /// As for [`open`](Self::open) and [`put`](Self::put).
    pub async fn put_one(&mut self, queue: &str, message: Message, syncpoint: Syncpoint) -> Result<Id, CallError> {
        let queue = self.open(queue, Access::OUTPUT).await?;
        self.put(&queue, message, syncpoint).await
    }

    pub(crate) async fn place(
        &mut self,
        queue: &Queue,
        message: Message,
        syncpoint: Syncpoint,
    ) -> Result<(Id, Placed), CallError> {
        let (shared, session, handle) = (self.group.shared(), self.session, self.handle_of(queue)?);
        shared.charge(|state, costs| state.price_put(costs, session, handle, &message)).await;
        let (id, placed, forced) = shared.lock().put(session, handle, message, syncpoint)?;
        if let Some(forced) = forced {
            self.await_force(forced).await?;
        }
        Ok((id, placed))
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
        self.receive(queue, options.into().0)
    }

    /// Reads a message and leaves it queued.
    ///
    /// # Errors
    /// As for [`get`](Self::get).
    pub async fn browse(&mut self, queue: &Queue, options: Browse) -> Result<Received, CallError> {
        self.receive(queue, options.0).await
    }

    /// Gives up the lock that a browse took, if there is one.
    ///
    /// # Errors
    /// If the connection or the handle no longer works.
    pub fn unlock(&mut self, queue: &Queue) -> Result<(), CallError> {
        let (handle, mut state) = (self.handle_of(queue)?, self.group.shared().lock());
        state.usable(self.session, handle)?;
        state.release_browse_lock(handle);
        Ok(())
    }

    /// Commits the unit of work. If it has persistent work, this returns once that is durable.
    ///
    /// # Errors
    /// If it was backed out instead, or if the outcome is unknown.
    pub async fn commit(&mut self) -> Result<(), CommitError> {
        let (shared, session) = (self.group.shared(), self.session);
        shared.charge(|state, costs| state.price_syncpoint(costs, session)).await;
        if self.prepared {
            return self.resolve(Resolution::Commit).await;
        }
        let forced = shared.lock().commit(session)?;
        outcome_of(shared, forced).await
    }

    /// Backs out the unit of work: its puts vanish, and its gets return to their places with one more back-out each.
    ///
    /// # Errors
    /// 2009 if the member has ended. An unprepared unit is backed out all the same.
    pub async fn back_out(&mut self) -> Result<(), CallError> {
        let (shared, session) = (self.group.shared(), self.session);
        shared.charge(|state, costs| state.price_syncpoint(costs, session)).await;
        if self.prepared {
            return self.resolve(Resolution::BackOut).await.map_err(|error| error.reason().into());
        }
        let mut state = shared.lock();
        state.member_of(session)?;
        state.back_out_open_unit(session);
        Ok(())
    }

    /// The first phase of a two-phase commit. `xid` names the unit, in 1 to 140 bytes, until it is decided.
    ///
    /// The unit is then in doubt. [`commit`](Self::commit), [`back_out`](Self::back_out) or [`Group::resolve`]
    /// decides it, and no failure does.
    ///
    /// # Errors
    /// As for a commit; or 2046 if the name is in use, and 2192 if the admin structure has no room.
    pub async fn prepare(&mut self, xid: &str) -> Result<(), CommitError> {
        let (shared, session) = (self.group.shared(), self.session);
        shared.charge(|state, costs| state.price_syncpoint(costs, session)).await;
        let forced = shared.lock().prepare(session, xid)?;
        self.prepared = true;
        outcome_of(shared, forced).await
    }

    /// Commits and disconnects, as MQDISC does for a batch program. A prepared unit stays in doubt.
    ///
    /// # Errors
    /// As for [`commit`](Self::commit).
    pub async fn disconnect(mut self) -> Result<(), CommitError> {
        if self.prepared { Ok(()) } else { self.commit().await }
    }

    async fn resolve(&mut self, resolution: Resolution) -> Result<(), CommitError> {
        let (shared, session) = (self.group.shared(), self.session);
        let own = |state: &State| state.units.with_serial(state.sessions[session].prepared?);
        let outcome = shared.resolve(own, resolution, |state: &State| state.member_of(session).ok()).await;
        (shared.lock().sessions[session].prepared, self.prepared) = (None, false);
        // If the unit has gone, an operator decided it, and this connection cannot tell which way.
        outcome.map_err(|_: Unresolved| CommitError::OutcomeUnknown)
    }

    async fn receive(&mut self, queue: &Queue, request: Request) -> Result<Received, CallError> {
        let request = &request;
        let (shared, session, handle) = (self.group.shared(), self.session, self.handle_of(queue)?);
        let may_wait = !request.wait.is_zero();
        let deadline = if may_wait { shared.platform.now() + request.wait } else { Time::default() };
        let mut line = PlaceInLine { shared, session, held: false };
        let (received, forced) = loop {
            shared.charge(|state, costs| state.price_get(costs, session, handle, request)).await;
            let attempt = poll_fn(|context| Poll::Ready(self.attempt(handle, request, deadline, context))).await;
            line.held = matches!(attempt, Ok(Attempt::Waiting));
            match attempt? {
                Attempt::Delivered(delivery) => break delivery,
                Attempt::InLog(claim) => break Box::pin(self.read_claimed(handle, request, claim)).await?,
                Attempt::BrowsedInLog(browsed) => {
                    Box::pin(shared.platform.wait_for_disk()).await;
                    return browsed.read();
                }
                Attempt::Waiting => {}
            }
            // Sleep until an arrival or the deadline wakes this task. A stray wake-up only costs another attempt.
            let mut slept = false;
            poll_fn(|context| match std::mem::replace(&mut slept, true) {
                false => {
                    self.alarm.set(&shared.platform, deadline, context.waker());
                    Poll::Pending
                }
                true => Poll::Ready(()),
            })
            .await;
            self.waited_until = shared.platform.now();
        };
        if let Some(forced) = forced {
            self.await_force(forced).await?;
        }
        Ok(received)
    }

    fn attempt(
        &self,
        handle: usize,
        request: &Request,
        deadline: Time,
        context: &Context<'_>,
    ) -> Result<Attempt, Reason> {
        let mut state = self.group.shared().lock();
        let waker = (state.now < deadline).then(|| context.waker());
        state.attempt(self.session, handle, request, waker)
    }

    async fn read_claimed(&self, handle: usize, request: &Request, claim: Claim) -> Result<Delivery, CallError> {
        let shared = self.group.shared();
        let mut reading = Reading { shared, claim: Some(&claim) };
        shared.platform.wait_for_disk().await;
        let read = claim.location.read();
        reading.claim = None;
        shared.lock().finish_reading(self.session, handle, request, &claim, read)
    }

    /// For work outside syncpoint, whose price did not include a commit.
    async fn await_force(&self, forced: Forced) -> Result<(), Reason> {
        self.group.platform().stay_awake_until(|| !forced.is_empty()).await;
        forced.await.map_err(|_| Reason::ConnectionBroken)?;
        self.group.platform().spend(|costs| costs.logged_commit).await;
        Ok(())
    }

    fn handle_of(&self, queue: &Queue) -> Result<usize, Reason> {
        if Arc::ptr_eq(&queue.shared, self.group.shared()) { Ok(queue.handle) } else { Err(Reason::HandleError) }
    }
}

async fn outcome_of(shared: &Shared, forced: Option<Forced>) -> Result<(), CommitError> {
    let Some(forced) = forced else { return Ok(()) };
    shared.platform.stay_awake_until(|| !forced.is_empty()).await;
    forced.await.map(drop).map_err(|_| CommitError::OutcomeUnknown)
}

/// Gives up a waiting get's place if its future is dropped.
struct PlaceInLine<'a> {
    shared: &'a Arc<Shared>,
    session: usize,
    held: bool,
}

impl Drop for PlaceInLine<'_> {
    fn drop(&mut self) {
        if self.held {
            self.shared.lock().abandon_wait(self.session);
        }
    }
}

/// Gives back an entry if the future that is reading its message is dropped.
struct Reading<'a> {
    shared: &'a Arc<Shared>,
    claim: Option<&'a Claim>,
}

impl Drop for Reading<'_> {
    fn drop(&mut self) {
        if let Some(claim) = self.claim {
            self.shared.lock().abandon_reading(claim);
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.alarm.clear(self.group.platform());
        self.group.shared().lock().disconnect(self.session);
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.shared.lock().close(self.handle);
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").field("member", &self.member).finish_non_exhaustive()
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue").finish_non_exhaustive()
    }
}
