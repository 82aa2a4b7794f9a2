//! Starting what a turn at the lock has left to be done.

use std::{sync::Arc, time::Duration};

use super::{expiry, lock::Runtime, members, recovery};
use crate::{
    facility::{SAMPLE_EVERY, StructureKey},
    qmgr::{
        Job,
        operations::{failure, fullness, reconcile::reconcile},
    },
};

/// Lets the applications that a failure woke run before the cores turn to freeing memory.
const FREEING_DELAY: Duration = Duration::from_millis(2);

pub(super) fn start(runtime: &Arc<Runtime>, job: Job) {
    let platform = runtime.platform();
    let own = Arc::clone(runtime);
    match job {
        Job::Reallocate(structure) => platform.start(async move {
            own.platform().spend(|costs| costs.reallocation).await;
            failure::reallocate(&mut own.lock(), structure);
        }),
        Job::Recover(attempt) => platform.start(async move {
            // A failure is published, and the structures stay failed.
            let _ = recovery::recover(own, attempt).await;
        }),
        Job::RecoverPeer(member) => platform.start(members::recover_peer(own, member)),
        Job::Sample(structure) => platform.start(sample_fullness(own, structure)),
        Job::Resume(at) => platform.start(async move {
            own.platform().sleep_until(at).await;
            reconcile(&mut own.lock());
        }),
        Job::ScanForExpiry(seconds) => platform.start(expiry::scan_every(own, seconds)),
        Job::MeasureDisk => runtime.measure_disk(),
        Job::Free(lists) => platform.start(async move {
            own.platform().sleep(FREEING_DELAY).await;
            own.platform().blocking(|| drop(lists)).await;
        }),
        Job::ReportExpired(entries, stem) => expiry::report(runtime, &entries, stem),
    }
}

/// z/OS looks only every few seconds, so a burst can outrun it.
async fn sample_fullness(runtime: Arc<Runtime>, structure: StructureKey) {
    let mut is_first = true;
    while runtime
        .sleep_while_running(runtime.platform().now() + SAMPLE_EVERY)
        .await
    {
        if !fullness::sample(&mut runtime.lock(), structure, is_first) {
            return;
        }
        is_first = false;
    }
}
