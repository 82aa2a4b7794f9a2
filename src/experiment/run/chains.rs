//! Which flows and queues feed which, through `next`.

use std::collections::BTreeSet;

use crate::scenario::plan::Plan;

/// The step that a flow's chain ends in. Flows that share it bear on each other.
pub(super) fn last_step(plan: &Plan, from: usize) -> usize {
    plan.steps(from).last().unwrap_or(from)
}

/// For each of `count` queues, itself and all that its messages lead to. `queue_of` is by flow.
pub(super) fn downstream(plan: &Plan, queue_of: &[usize], count: usize) -> Vec<BTreeSet<usize>> {
    let mut next = vec![BTreeSet::new(); count];
    for (flow, &queue) in plan.flows.iter().zip(queue_of) {
        next[queue].extend(flow.next.map(|step| queue_of[step]));
    }
    let from = |queue| {
        let mut reached = BTreeSet::new();
        let mut ahead = vec![queue];
        while let Some(queue) = ahead.pop() {
            if reached.insert(queue) {
                ahead.extend(&next[queue]);
            }
        }
        reached
    };
    (0..count).map(from).collect()
}
