//! Taking up a directory, at an opening and again after a power loss, and starting members.

use super::{definitions, peer_recovery, reconcile};
use crate::{
    log::{active::PREWRITE_BYTES, catalogue::Catalogue},
    model::{
        index::{Index, MemberIndex},
        units::KIB,
    },
    qmgr::{
        calls::expiry,
        event::EventKind,
        state::{GroupState, State},
        tables::{
            members::MemberKey,
            sequence::Sequence,
            structures::{Lost, RecoveredBy, Status},
        },
    },
};

/// What the recoverable structures have in a directory that has just been opened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum History {
    /// The directory is new, or has had a cold start.
    None,
    /// Messages that this process has never seen. Whoever opened it recovers them.
    FromAnEarlierRun,
    /// The messages that they held when the power failed. RECAUTO says who recovers them.
    BeforePowerLoss,
}

/// Takes up a directory that has just been opened, and names the structures that need a recovery.
pub(crate) fn load_store(
    state: &mut State,
    torn_bytes: &[u64],
    segment_bytes: u32,
    history: History,
) -> Vec<String> {
    state.opened_at = state.now;
    state.life = GroupState::Running;
    definitions::adopt_everything(state);
    for (member, &bytes) in torn_bytes.iter().enumerate() {
        peer_recovery::report_trim(state, MemberIndex::new(member), bytes);
    }
    let for_each_log = 2 * u64::from(segment_bytes.min(PREWRITE_BYTES)) + 4 * KIB;
    let for_the_catalogue = (16 + 4 * state.objects.queues().len() as u64) * KIB;
    state
        .disk
        .set_slack(state.members.len() as u64 * for_each_log + for_the_catalogue);

    let mut failed = Vec::new();
    for index in state.structures.indices().iter() {
        if history == History::None || !state.facility.structure(index).policy().recover {
            continue;
        }
        let name = state.structures[index].name().clone();
        if history == History::FromAnEarlierRun {
            let backup = state.objects.catalogue().structures[&name].backup.as_ref();
            let lost = Lost {
                persistent_messages: backup.map_or(0, |backup| backup.messages),
                persistent_bytes: backup.map_or(0, |backup| backup.bytes),
                is_estimate: true,
            };
            state.structures.set_lost(index, lost);
            state
                .structures
                .set_status(index, Status::Failed(RecoveredBy::Operator));
        } else {
            state
                .structures
                .set_status(index, Status::Failed(RecoveredBy::Definition));
        }
        failed.push(name.to_string());
    }
    // Where a structure goes depends on which members reach each facility, so that waits until they have started.
    reconcile::take_changed(state);
    failed
}

/// Takes the catalogue in which this opening has been counted. From now on the group may append.
pub(crate) fn count_opening(state: &mut State, catalogue: Catalogue) {
    state.objects.set_catalogue(catalogue);
    expiry::follow_interval(state);
}

/// Takes up the directory again after a power loss. Its opening has been counted.
pub(crate) fn reopen(
    state: &mut State,
    catalogue: Catalogue,
    torn_bytes: &[u64],
    segment_bytes: u32,
) {
    state.sequence = Sequence::for_opening(catalogue.openings);
    state.objects.set_catalogue(catalogue);
    load_store(state, torn_bytes, segment_bytes, History::BeforePowerLoss);
    expiry::follow_interval(state);
}

pub(crate) fn report_restored(state: &mut State, files: &[String]) {
    let group = state.objects.catalogue().group.clone();
    for file in files {
        let text = format!(
            "{file} was damaged, missing or out of date, and has been made again from its twin"
        );
        state.publish(EventKind::FileRestored, &group, text);
    }
}

/// Its log's writer must have been started with this key.
pub(crate) fn start_member(state: &mut State, member: MemberKey, is_announced: bool) {
    state.members.start(member);
    if is_announced {
        let name = state.members[member.index].name().clone();
        state.publish(
            EventKind::MemberStarted,
            &name,
            format!("{name} has started"),
        );
    }
}
