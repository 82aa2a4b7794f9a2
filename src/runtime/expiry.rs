//! Scanning for expired messages, a piece in each turn at the lock.

use std::{sync::Arc, time::Duration};

use super::lock::Runtime;
use crate::{
    facility::{Entry, Slot},
    model::{id::IdStem, name::matches_generic},
    qmgr::{AdminError, State, Stored, calls::expiry, received, tables::objects::Queue},
};

const SCAN_PIECE: Slot = 4096;

/// On the queues that match `pattern`. Says how many it discarded.
pub(crate) async fn discard(runtime: &Arc<Runtime>, pattern: &str) -> Result<u64, AdminError> {
    if runtime.lock().members().active().is_empty() {
        return Err(AdminError::NoMember);
    }
    let own = Arc::clone(runtime);
    let pattern = pattern.to_owned();
    let scanning = async move { scan(&own, |queue| matches_generic(&pattern, queue.name())).await };
    Ok(runtime.platform().finish(scanning).await)
}

/// Runs for as long as EXPRYINT is `seconds`. It passes over queues on which nothing can have expired yet.
pub(super) async fn scan_every(runtime: Arc<Runtime>, seconds: u32) {
    let platform = runtime.platform();
    let is_over = |state: &mut State| (expiry::interval(state) != Some(seconds)).then_some(());
    let interval = Duration::from_secs(seconds.into());
    while platform
        .before(platform.now() + interval, runtime.until(is_over))
        .await
        .is_none()
    {
        let now = platform.now();
        scan(&runtime, |queue| queue.soonest_expiry() <= now).await;
    }
}

/// It must not be cancelled.
async fn scan(runtime: &Arc<Runtime>, is_chosen: impl Fn(&Queue) -> bool) -> u64 {
    let lists = expiry::begin_scan(&mut runtime.lock(), is_chosen);
    let mut discarded = 0;
    for (list, slots) in lists {
        for start in (0..slots).step_by(SCAN_PIECE as usize) {
            runtime.platform().spend(|costs| costs.request).await;
            discarded += expiry::scan(
                &mut runtime.lock(),
                list,
                start..slots.min(start + SCAN_PIECE),
            );
        }
    }
    discarded
}

pub(super) fn report(runtime: &Runtime, entries: &[Entry<Stored>], stem: IdStem) {
    let Some(observer) = &runtime.surroundings().on_expiry else {
        return;
    };
    for entry in entries {
        match entry.content.load() {
            Ok(envelope) => observer(&received(
                entry,
                Slot::MAX,
                envelope,
                stem,
                runtime.platform().now(),
            )),
            Err(error) => tracing::warn!(%error, "an expired message cannot be reported"),
        }
    }
}
