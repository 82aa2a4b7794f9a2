//! Statistics that start afresh when they are taken or reset.

use crate::{
    model::time::Time,
    qmgr::{state::State, tables::statistics::Activity},
};

/// A shared queue's activity, whose counts then start afresh.
pub(crate) fn take_activity(state: &mut State, queue: &str) -> Activity {
    let Some(list) = state.objects.shared(state.objects.base_of(queue)) else {
        return Activity::default();
    };
    state.objects[list].take_activity(state.facility.list(list).depth())
}

/// A queue's activity since RESET QSTATS, and when that was. A monitor's [`take_activity`] does not disturb it.
pub(crate) fn operators_activity(
    state: &mut State,
    queue: &str,
    member: &str,
    resets: bool,
) -> (Activity, Time) {
    let Some(list) = state.list_on(queue, member) else {
        return (Activity::default(), state.opened_at);
    };
    let depth = state.facility.list(list).depth();
    let (activity, reset_at) =
        state.objects[list].operators_activity(depth, resets.then_some(state.now));
    (activity, reset_at.unwrap_or(state.opened_at))
}

/// Starts every queue's peak and every structure's outage afresh, and marks the place in the logs.
pub(crate) fn reset(state: &mut State) {
    state.sequence.end_stretch();
    for (list, queue) in state.objects.queues_mut() {
        let depth = state.facility.list(list).depth();
        queue.reset_peak(depth);
        queue.take_activity(depth);
    }
    for structure in state.structures.indices().iter() {
        state
            .structures
            .outage_mut(structure)
            .start_afresh(state.now);
    }
}
