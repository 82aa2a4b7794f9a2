//! What the definitions, as they stand now, say about a message on a queue.

use super::annotations;
use crate::{
    client::Group,
    model::{message::Received, name::QueueName, retry::RetryPolicy},
};

/// A queue's own name, after any alias.
pub(super) fn base_of(group: &Group, queue: &QueueName) -> QueueName {
    group.with_layout(|layout| {
        layout
            .resolve(queue)
            .map_or(queue, |(base, _)| base)
            .clone()
    })
}

/// With the queue's own name. A poison queue that names itself has none.
pub(super) fn policy_of(group: &Group, queue: &str) -> Option<(QueueName, RetryPolicy)> {
    group.with_layout(|layout| {
        let (name, definition) = layout.resolve(queue)?;
        let policy = definition.retry_policy()?;
        let poison_queue = policy
            .poison_queue
            .as_ref()
            .and_then(|target| layout.resolve(target));
        if poison_queue.is_some_and(|(base, _)| base == name) {
            return None;
        }
        Some((name.clone(), policy.into_owned()))
    })
}

/// This one included.
pub(super) fn deliveries_of(group: &Group, queue: &QueueName, message: &Received) -> u32 {
    annotations::deliveries_of(message, || base_of(group, queue))
}

/// Whether it is to be moved though nobody has returned it. BOTHRESH alone never has that effect.
pub(super) fn is_spent(group: &Group, queue: &QueueName, message: &Received) -> bool {
    let deliveries = deliveries_of(group, queue, message);
    deliveries > 1
        && group.with_layout(|layout| {
            layout
                .resolve(queue)
                .is_some_and(|(_, queue)| queue.retry.is_some())
        })
        && policy_of(group, queue).is_some_and(|(_, policy)| deliveries > policy.attempts)
}

/// Whether moving it would put in the clear what has been encrypted.
pub(super) fn would_expose(group: &Group, lies_on: &str, target: &str, message: &Received) -> bool {
    !annotations::is_plain(message)
        && group.with_layout(|layout| layout.would_expose(lies_on, target))
}
