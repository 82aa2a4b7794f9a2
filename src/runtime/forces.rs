//! Waiting for what has been appended to a log.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Poll, ready},
};

use super::lock::Runtime;
use crate::{
    model::units::MIB,
    qmgr::{
        AdminError,
        calls::log,
        operations::forcing,
        tables::log_queue::{Force, MemberEnded},
    },
};

/// Until an append has been forced and applied.
pub(super) fn wait_for(
    runtime: &Arc<Runtime>,
    force: &Force,
) -> impl Future<Output = Result<(), MemberEnded>> {
    wait(runtime, force, false)
}

/// As [`wait_for`], straight after a call that gave its waker with the append.
#[inline]
pub(super) fn wait_for_own(
    runtime: &Arc<Runtime>,
    force: &Force,
) -> impl Future<Output = Result<(), MemberEnded>> {
    let lone_caller = runtime.lone_caller();
    let mut staying_awake = lone_caller.is_present().then(|| {
        Box::pin(lone_caller.stay_awake_until(runtime.platform(), || force.outcome().is_some()))
    });
    let mut waiting = wait(runtime, force, staying_awake.is_none());
    poll_fn(move |context| {
        if let Some(awake) = &mut staying_awake {
            ready!(awake.as_mut().poll(context));
            staying_awake = None;
        }
        Pin::new(&mut waiting).poll(context)
    })
}

#[inline]
fn wait(
    runtime: &Arc<Runtime>,
    force: &Force,
    mut has_waker: bool,
) -> impl Future<Output = Result<(), MemberEnded>> + Unpin {
    poll_fn(move |context| {
        // A later poll may come from another task.
        if force.outcome().is_none() && !std::mem::take(&mut has_waker) {
            log::wake_after(&mut runtime.lock(), force, context.waker());
        }
        force.outcome().map_or(Poll::Pending, Poll::Ready)
    })
}

/// Waits for the commits whose callers have gone.
pub(crate) async fn commits_finished(runtime: &Arc<Runtime>) {
    runtime
        .until_forced(|state| (!forcing::is_committing(state)).then_some(()))
        .await;
}

/// Has a member log `bytes` for work that is not emulated. A live group really writes them.
pub(crate) async fn log_other_work(
    runtime: &Arc<Runtime>,
    member: &str,
    mut bytes: u64,
) -> Result<(), AdminError> {
    let is_live = runtime.platform().is_live();
    while bytes > 0 {
        let piece = if is_live { bytes.min(MIB) } else { bytes };
        bytes -= piece;
        let (force, name) =
            forcing::append_other_work(&mut runtime.lock(), member, piece, is_live)?;
        wait_for(runtime, &force)
            .await
            .map_err(|MemberEnded| AdminError::Interrupted(name))?;
    }
    Ok(())
}
