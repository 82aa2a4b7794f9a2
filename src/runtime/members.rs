//! Starting members, and having a peer finish the work of one that has ended.

use std::sync::Arc;

use super::{lock::Runtime, log_writer::write_log, recovery};
#[cfg(test)]
use crate::model::plant::Plant;
use crate::{
    log::{error::StorageError, tail::Ending},
    model::index::{Index, IndexSet, MemberIndex},
    qmgr::{
        Mark,
        operations::{opening, page_sets, peer_recovery},
        tables::members::{MemberKey, MemberState},
    },
};

/// Waits for a peer, and starts over with another if that one ends too.
pub(super) async fn recover_peer(runtime: Arc<Runtime>, member: MemberKey) {
    let _guard = runtime.halt_on_panic();
    loop {
        let finding = runtime.until(|state| {
            if !state.members().needs_recovery(member) {
                return Some(None);
            }
            peer_recovery::begin(state, member).map(Some)
        });
        let Some(peer) = finding.await else { return };
        let ending = seal_log(&runtime, member).await;
        runtime.platform().spend(|costs| costs.peer_recovery).await;
        let mut state = runtime.lock();
        if state.members().is_running(peer) {
            // A failure is published, and the member's restart or the next structure recovery tries again.
            let _ = peer_recovery::finish(&mut state, member, ending);
            return;
        }
        state.mark(Mark::PeerDied);
    }
}

/// Starts those of `members` that are down. Each first finishes whatever its peers have not.
pub(super) async fn restart(
    runtime: &Arc<Runtime>,
    members: IndexSet<MemberIndex>,
) -> Result<(), StorageError> {
    let mut outcome = Ok(());
    for index in members.iter() {
        let member = runtime.lock().members().key(index);
        if runtime.lock().members().needs_recovery(member) {
            let ending = seal_log(runtime, member).await;
            outcome = outcome.and(peer_recovery::finish(&mut runtime.lock(), member, ending));
        }
    }
    let _turn = runtime.catalogue_turn().await;
    let restored = recovery::restore_page_sets(runtime, members).await;
    outcome.and(restored).and(start(runtime, members, true))
}

/// Starts those of `members` that are down and have nothing left to recover.
pub(super) fn start(
    runtime: &Arc<Runtime>,
    members: IndexSet<MemberIndex>,
    is_announced: bool,
) -> Result<(), StorageError> {
    runtime.measure_disk();
    let mut state = runtime.lock();
    if !state.is_running() {
        return Err(StorageError::Stopped);
    }
    for index in members.iter() {
        let member = &state.members()[index];
        if !matches!(member.state(), MemberState::Stopped) || !page_sets::is_ready(&state, index) {
            continue;
        }
        let thread_name = format!("plexq-log-{}", member.name());
        let key = state.members().next_key(index);
        let writer = write_log(Arc::clone(runtime), state.store(), key);
        let started = runtime.platform().start_for_disk(thread_name, writer);
        started.map_err(|error| StorageError::io(&runtime.surroundings().disk.path(""), error))?;
        opening::start_member(&mut state, key, is_announced);
    }
    Ok(())
}

/// Shuts out the member's writer, then trims and syncs what it left.
async fn seal_log(runtime: &Arc<Runtime>, member: MemberKey) -> Result<Ending, StorageError> {
    #[cfg(test)]
    if Plant::NoFencing.is_planted() {
        return Ok(Ending::default());
    }
    let store = runtime.store();
    runtime
        .platform()
        .blocking(move || store.log(member.index.get()).fence_and_seal(member.epoch))
        .await
}
