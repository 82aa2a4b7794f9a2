//! Statistics that start afresh when they are taken or reset.

use crate::qmgr::{state::State, tables::statistics::Activity};

/// A queue's activity, whose counts then start afresh.
pub(crate) fn take_activity(state: &mut State, queue: &str) -> Activity {
    let Ok(list) = state.objects.resolve(queue) else {
        return Activity::default();
    };
    state.objects[list].take_activity(state.facility.list(list).depth())
}

/// Starts every queue's peak and every structure's outage afresh, and marks the place in the logs.
pub(crate) fn reset(state: &mut State) {
    state.sequence.end_stretch();
    for (list, queue) in state.objects.queues_mut() {
        queue.reset_peak(state.facility.list(list).depth());
    }
    for structure in state.structures.indices().iter() {
        state
            .structures
            .outage_mut(structure)
            .start_afresh(state.now);
    }
}
