//! Applications' calls: a turn at the lock for the queue manager's step, and then whatever that must wait for.
//!
//! A step acts once and meters its work. Its caller then owes the price, and pays when it next waits or calls. So a
//! call that needs no log has no wait after it has acted, and cancelling it cannot leave it half done.
//! Only a paced live group, whose tasks can carry no debt, waits there.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Poll, Waker, ready},
    time::Duration,
};

use super::{forces, lock::Runtime};
use crate::{
    model::{
        id::Id,
        index::{ContextIndex, HandleIndex},
        message::{Message, Received},
        reason::Reason,
        time::Time,
        work::Work,
    },
    platform::{Passing, Platform},
    qmgr::{
        CallError, CommitError, Placed, Request, Resolution, State, Syncpoint,
        calls::{
            Caller,
            get::{self, Attempt, Claim, Delivery},
            pause::{self, Needs},
            put, syncpoint,
            two_phase::{self, Resolver, Resolving, Unresolved},
            wait,
        },
        tables::log_queue::MemberEnded,
    },
};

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
    if runtime.platform().is_paced() {
        pace(runtime, &work).await;
    }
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
        match attempt {
            Err(reason) => {
                charge(runtime, &work);
                return Err(reason.into());
            }
            Ok(Attempt::Delivered(delivery)) => break delivery,
            Ok(Attempt::InLog(claim)) => {
                break Box::pin(read_claimed(runtime, caller, request, &claim, &mut work)).await?;
            }
            Ok(Attempt::BrowsedInLog(browsed)) => {
                Box::pin(platform.wait_for_disk()).await;
                charge(runtime, &work);
                let message = browsed.read()?;
                if request.is_too_long(&message.envelope) {
                    return Err(CallError::too_long(message));
                }
                if request.limit.is_none()
                    || get::finish_browsing(&mut runtime.lock(), caller.handle, &browsed)
                {
                    return Ok(message);
                }
            }
            Ok(Attempt::Unfinished) => {
                charge(runtime, &work);
                Box::pin(platform.yield_now()).await;
            }
            Ok(Attempt::Waiting) => {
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
    if platform.is_paced() {
        pace(runtime, &work).await;
    }
    if delivery.is_too_long {
        return Err(CallError::too_long(delivery.message));
    }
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
    if let Some(force) = &committing.await? {
        forces::wait_for_own(runtime, force)
            .await
            .map_err(|MemberEnded| CommitError::OutcomeUnknown)?;
    }
    // A syncpoint's own work follows its force.
    runtime.platform().owe(|costs| costs.nanos_of(&work));
    if runtime.platform().is_paced() {
        pace(runtime, &work).await;
    }
    Ok(())
}

pub(crate) async fn back_out(runtime: &Arc<Runtime>, context: ContextIndex) -> Result<(), Reason> {
    let mut work = Work::default();
    turn(runtime, Needs::Unit(context), |state, _| {
        syncpoint::back_out(state, context, &mut work)
    })
    .await?;
    runtime.platform().owe(|costs| costs.nanos_of(&work));
    if runtime.platform().is_paced() {
        pace(runtime, &work).await;
    }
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
    if let Some(force) = &force {
        forces::wait_for_own(runtime, force)
            .await
            .map_err(|MemberEnded| CommitError::OutcomeUnknown)?;
    }
    runtime.platform().owe(|costs| costs.nanos_of(&work));
    Ok(())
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
pub(super) fn turn<T>(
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
pub(super) fn charge(runtime: &Runtime, work: &Work) {
    runtime
        .platform()
        .owe(|costs| costs.nanos_of(work).max(costs.nanos_of_a_request()));
}

/// It is boxed to keep the calls' futures small.
#[cold]
fn pace<'a>(runtime: &'a Runtime, work: &Work) -> Pin<Box<Passing<'a>>> {
    Box::pin(
        runtime
            .platform()
            .spend(|costs| Duration::from_nanos(costs.nanos_of(work))),
    )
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
        request,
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
