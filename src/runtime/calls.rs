//! Applications' calls: a turn at the lock for the queue manager's step, and then whatever that must wait for.

use std::{
    future::poll_fn,
    sync::Arc,
    task::{Poll, Waker},
};

use super::{forces, lock::Runtime};
use crate::{
    model::{
        id::Id,
        index::{ContextIndex, HandleIndex, SessionIndex},
        message::{Message, Received},
        reason::Reason,
        time::Time,
        work::Work,
    },
    platform::Alarm,
    qmgr::{
        Access, CallError, CommitError, Placed, Request, Resolution, State, Syncpoint,
        calls::{
            Caller,
            get::{self, Attempt, Claim, Delivery},
            open, pricing, put, syncpoint,
            two_phase::{self, Resolver, Resolving, Unresolved},
            wait,
        },
        tables::log_queue::{Force, MemberEnded},
    },
};

async fn step<T>(runtime: &Arc<Runtime>, step: impl FnOnce(&mut State, &Waker, &mut Work) -> T) -> T {
    let mut step = Some(step);
    poll_fn(|context| Poll::Ready(step.take().unwrap()(&mut runtime.lock(), context.waker(), &mut Work::default())))
        .await
}

pub(crate) async fn open(
    runtime: &Arc<Runtime>,
    session: SessionIndex,
    name: &str,
    access: Access,
) -> Result<HandleIndex, Reason> {
    runtime.platform().spend(|costs| pricing::open(&runtime.lock(), costs, name)).await;
    step(runtime, |state, _, work| open::open(state, session, name, access, work)).await
}

pub(crate) async fn put(
    runtime: &Arc<Runtime>,
    caller: Caller,
    message: Message,
    syncpoint: Syncpoint,
) -> Result<(Id, Placed), Reason> {
    runtime.platform().spend(|costs| pricing::put(&runtime.lock(), costs, caller, &message)).await;
    let made = step(runtime, |state, waker, work| put::put(state, caller, message, syncpoint, waker, work)).await?;
    if let Some(force) = &made.force {
        own_force(runtime, force).await?;
    }
    Ok((made.id, made.placed))
}

pub(crate) async fn get(
    runtime: &Arc<Runtime>,
    caller: Caller,
    request: &Request,
    waited_until: &mut Time,
    alarm: &mut Alarm,
) -> Result<Received, CallError> {
    let platform = runtime.platform();
    let deadline = if request.wait.is_zero() { Time::default() } else { platform.now() + request.wait };
    let mut line = PlaceInLine { runtime, handle: caller.handle, is_held: false };
    let delivery = loop {
        platform.spend(|costs| pricing::get(&mut runtime.lock(), costs, caller, request)).await;
        let attempt =
            step(runtime, |state, waker, work| get::attempt(state, caller, request, deadline, waker, work)).await;
        line.is_held = matches!(attempt, Ok(Attempt::Waiting | Attempt::Unfinished));
        match attempt? {
            Attempt::Delivered(delivery) => break delivery,
            Attempt::InLog(claim) => break Box::pin(read_claimed(runtime, caller, request, &claim)).await?,
            Attempt::BrowsedInLog(browsed) => {
                Box::pin(platform.wait_for_disk()).await;
                return browsed.read();
            }
            Attempt::Unfinished => continue,
            Attempt::Waiting => {}
        }
        let mut slept = false;
        poll_fn(|context| match std::mem::replace(&mut slept, true) {
            false => {
                alarm.set(platform, deadline, context.waker());
                Poll::Pending
            }
            true => Poll::Ready(()),
        })
        .await;
        *waited_until = platform.now();
    };
    if let Some(force) = &delivery.force {
        own_force(runtime, force).await?;
    }
    Ok(delivery.message)
}

async fn read_claimed(
    runtime: &Arc<Runtime>,
    caller: Caller,
    request: &Request,
    claim: &Claim,
) -> Result<Delivery, CallError> {
    let mut reading = Reading { runtime, claim: Some(claim) };
    runtime.platform().wait_for_disk().await;
    let read = claim.read();
    reading.claim = None;
    step(runtime, |state, waker, work| get::finish_reading(state, caller, request.action, claim, read, waker, work))
        .await
}

async fn own_force(runtime: &Arc<Runtime>, force: &Force) -> Result<(), Reason> {
    forces::wait_for_own(runtime, force).await.map_err(|MemberEnded| Reason::ConnectionBroken)?;
    runtime.platform().spend(|costs| costs.logged_commit).await;
    Ok(())
}

pub(crate) async fn pay(runtime: &Arc<Runtime>, context: ContextIndex) {
    runtime.platform().spend(|costs| pricing::syncpoint(&runtime.lock(), costs, context)).await;
}

pub(crate) async fn commit(runtime: &Arc<Runtime>, context: ContextIndex) -> Result<(), CommitError> {
    pay(runtime, context).await;
    let force = step(runtime, |state, waker, work| syncpoint::commit(state, context, waker, work)).await?;
    let Some(force) = force else { return Ok(()) };
    forces::wait_for_own(runtime, &force).await.map_err(|MemberEnded| CommitError::OutcomeUnknown)
}

pub(crate) async fn back_out(runtime: &Arc<Runtime>, context: ContextIndex) -> Result<(), Reason> {
    pay(runtime, context).await;
    step(runtime, |state, _, work| syncpoint::back_out(state, context, work)).await
}

pub(crate) async fn prepare(
    runtime: &Arc<Runtime>,
    context: ContextIndex,
    xid: &str,
    is_prepared: &mut bool,
) -> Result<(), CommitError> {
    pay(runtime, context).await;
    let force = step(runtime, |state, waker, work| two_phase::prepare(state, context, xid, waker, work)).await?;
    *is_prepared = true;
    let Some(force) = force else { return Ok(()) };
    forces::wait_for_own(runtime, &force).await.map_err(|MemberEnded| CommitError::OutcomeUnknown)
}

pub(crate) async fn resolve(
    runtime: &Arc<Runtime>,
    resolver: Resolver<'_>,
    resolution: Resolution,
) -> Result<(), Unresolved> {
    if let Resolver::Context(context) = resolver {
        pay(runtime, context).await;
    }
    let resolving =
        runtime.until_forced(|state| match two_phase::resolve(state, resolver, resolution, &mut Work::default()) {
            Ok(Resolving::NotYet) => None,
            outcome => Some(outcome),
        });
    if let Resolving::Appended(force, member) = resolving.await? {
        forces::wait_for(runtime, &force).await.map_err(|MemberEnded| Unresolved::MemberEnded(member))?;
    }
    Ok(())
}

/// Gives up a waiting get's place if its future is dropped.
struct PlaceInLine<'a> {
    runtime: &'a Arc<Runtime>,
    handle: HandleIndex,
    is_held: bool,
}

impl Drop for PlaceInLine<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.is_held {
            wait::abandon(&mut self.runtime.lock(), self.handle);
        }
    }
}

/// Gives back an entry if the future that is reading its message is dropped.
struct Reading<'a> {
    runtime: &'a Arc<Runtime>,
    claim: Option<&'a Claim>,
}

impl Drop for Reading<'_> {
    fn drop(&mut self) {
        if let Some(claim) = self.claim {
            get::abandon_reading(&mut self.runtime.lock(), claim);
        }
    }
}
