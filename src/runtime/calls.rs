//! Applications' calls: a turn at the lock for the queue manager's step, and then whatever that must wait for.
//!
//! A step acts once and meters its work. Its caller then owes the price, and pays when it next waits or calls. So a
//! call that needs no log has no wait after it has acted, and cancelling it cannot leave it half done.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Poll, Waker, ready},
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
    platform::Platform,
    qmgr::{
        Access, CallError, CommitError, Placed, Request, Resolution, State, Syncpoint,
        calls::{
            Caller,
            get::{self, Attempt, Claim, Delivery},
            open,
            pause::{self, Needs},
            put, syncpoint,
            two_phase::{self, Resolver, Resolving, Unresolved},
            wait,
        },
        tables::log_queue::{Force, MemberEnded},
    },
};

pub(crate) async fn open(
    runtime: &Arc<Runtime>,
    session: SessionIndex,
    name: &str,
    access: Access,
) -> Result<HandleIndex, Reason> {
    let mut work = Work::default();
    let opening = turn(runtime, Needs::Queue(name), |state, _| {
        open::open(state, session, name, access, &mut work)
    });
    let opened = opening.await;
    charge(runtime, &work);
    opened
}

#[inline]
pub(crate) async fn put(
    runtime: &Arc<Runtime>,
    caller: Caller,
    message: Message,
    syncpoint: Syncpoint,
) -> Result<(Id, Placed), Reason> {
    let mut work = Work::default();
    let putting = turn(runtime, Needs::Handle(caller.handle), |state, waker| {
        put::put(state, caller, message, syncpoint, waker, &mut work)
    });
    let made = putting.await.inspect_err(|_| charge(runtime, &work))?;
    if let Some(force) = &made.force {
        forces::wait_for_own(runtime, force)
            .await
            .map_err(|MemberEnded| Reason::ConnectionBroken)?;
    }
    charge(runtime, &work);
    Ok((made.id, made.placed))
}

/// A get or a browse. It sets `waited_until` to the end of any wait for its message.
#[inline]
pub(crate) async fn get(
    runtime: &Arc<Runtime>,
    caller: Caller,
    request: &Request,
    waited_until: &mut Time,
) -> Result<Received, CallError> {
    let platform = runtime.platform();
    let deadline = if request.wait.is_zero() {
        Time::default()
    } else {
        platform.now() + request.wait
    };
    let mut line = PlaceInLine {
        runtime,
        handle: caller.handle,
        is_held: false,
    };
    let mut work;
    let delivery = loop {
        work = Work::default();
        let attempting = turn(runtime, Needs::Handle(caller.handle), |state, waker| {
            get::attempt(state, caller, request, deadline, waker, &mut work)
        });
        let attempt = attempting.await;
        line.is_held = matches!(attempt, Ok(Attempt::Waiting | Attempt::Unfinished));
        match attempt.inspect_err(|_| charge(runtime, &work))? {
            Attempt::Delivered(delivery) => break delivery,
            Attempt::InLog(claim) => {
                break Box::pin(read_claimed(runtime, caller, request, &claim, &mut work)).await?;
            }
            Attempt::BrowsedInLog(browsed) => {
                Box::pin(platform.wait_for_disk()).await;
                charge(runtime, &work);
                return browsed.read();
            }
            Attempt::Unfinished => {
                charge(runtime, &work);
                Box::pin(platform.yield_now()).await;
            }
            Attempt::Waiting => {
                charge(runtime, &work);
                woken_by(platform, deadline).await;
                *waited_until = platform.now();
            }
        }
    };
    if work.waited_nanos > 0 {
        *waited_until = platform.now().after_nanos(work.waited_nanos);
    }
    if let Some(force) = &delivery.force {
        forces::wait_for_own(runtime, force)
            .await
            .map_err(|MemberEnded| Reason::ConnectionBroken)?;
    }
    charge(runtime, &work);
    Ok(delivery.message)
}

#[inline]
pub(crate) async fn commit(
    runtime: &Arc<Runtime>,
    context: ContextIndex,
) -> Result<(), CommitError> {
    let mut work = Work::default();
    let committing = turn(runtime, Needs::Unit(context), |state, waker| {
        syncpoint::commit(state, context, waker, &mut work)
    });
    let force = committing.await?;
    end_syncpoint(runtime, force, &work).await
}

pub(crate) async fn back_out(runtime: &Arc<Runtime>, context: ContextIndex) -> Result<(), Reason> {
    let mut work = Work::default();
    turn(runtime, Needs::Unit(context), |state, _| {
        syncpoint::back_out(state, context, &mut work)
    })
    .await?;
    runtime.platform().owe(|costs| costs.nanos_of(&work));
    Ok(())
}

/// It sets `is_prepared` once the unit is, whether or not its caller then waits for the log.
pub(crate) async fn prepare(
    runtime: &Arc<Runtime>,
    context: ContextIndex,
    xid: &str,
    is_prepared: &mut bool,
) -> Result<(), CommitError> {
    let mut work = Work::default();
    let preparing = turn(runtime, Needs::Unit(context), |state, waker| {
        two_phase::prepare(state, context, xid, waker, &mut work)
    });
    let force = preparing.await?;
    *is_prepared = true;
    end_syncpoint(runtime, force, &work).await
}

pub(crate) async fn resolve(
    runtime: &Arc<Runtime>,
    resolver: Resolver<'_>,
    resolution: Resolution,
) -> Result<(), Unresolved> {
    runtime.platform().catch_up().await;
    let mut work = Work::default();
    let resolving = runtime.until_forced(|state| {
        match two_phase::resolve(state, resolver, resolution, &mut work) {
            Ok(Resolving::NotYet) => None,
            outcome => Some(outcome),
        }
    });
    if let Resolving::Appended(force, member) = resolving.await? {
        forces::wait_for(runtime, &force)
            .await
            .map_err(|MemberEnded| Unresolved::MemberEnded(member))?;
    }
    charge(runtime, &work);
    Ok(())
}

/// Runs `step` under the lock, once the caller has paid for its earlier calls and what it needs is not paused.
#[inline]
fn turn<T>(
    runtime: &Arc<Runtime>,
    needs: Needs,
    step: impl FnOnce(&mut State, &Waker) -> T,
) -> impl Future<Output = T> {
    let mut step = Some(step);
    let mut waiting = runtime.platform().catch_up();
    poll_fn(move |context| {
        loop {
            ready!(Pin::new(&mut waiting).poll(context));
            let mut state = runtime.lock();
            let Some(pause_ends) = pause::ends(&state, needs) else {
                let step = step
                    .take()
                    .expect("a future is not polled once it is ready");
                return Poll::Ready(step(&mut state, context.waker()));
            };
            drop(state);
            waiting = runtime.platform().pass_until(pause_ends);
        }
    })
}

/// A call that is refused before it reaches the facility takes as long as a request would.
#[inline]
fn charge(runtime: &Runtime, work: &Work) {
    runtime
        .platform()
        .owe(|costs| costs.nanos_of(work).max(costs.nanos_of_a_request()));
}

/// A syncpoint's own work follows its force.
#[inline]
async fn end_syncpoint(
    runtime: &Arc<Runtime>,
    force: Option<Force>,
    work: &Work,
) -> Result<(), CommitError> {
    if let Some(force) = &force {
        forces::wait_for_own(runtime, force)
            .await
            .map_err(|MemberEnded| CommitError::OutcomeUnknown)?;
    }
    runtime.platform().owe(|costs| costs.nanos_of(work));
    Ok(())
}

/// Until anything wakes the task, or the deadline. A stray wake-up only costs a get another attempt.
#[inline]
fn woken_by(platform: &Platform, deadline: Time) -> impl Future<Output = ()> {
    let mut timer = platform.sleep_until(deadline);
    let mut has_slept = false;
    poll_fn(move |context| {
        if std::mem::replace(&mut has_slept, true) {
            Poll::Ready(())
        } else {
            Pin::new(&mut timer).poll(context)
        }
    })
}

async fn read_claimed(
    runtime: &Arc<Runtime>,
    caller: Caller,
    request: &Request,
    claim: &Claim,
    work: &mut Work,
) -> Result<Delivery, CallError> {
    let mut reading = Reading {
        runtime,
        claim: Some(claim),
    };
    runtime.platform().wait_for_disk().await;
    let read = claim.read();
    let waker = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
    reading.claim = None;
    let delivery = get::finish_reading(
        &mut runtime.lock(),
        caller,
        request.action,
        claim,
        read,
        &waker,
        work,
    );
    delivery.inspect_err(|_| charge(runtime, work))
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
