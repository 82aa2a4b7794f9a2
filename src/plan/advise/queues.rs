//! What may be done to a layout's queues.

use std::collections::BTreeSet;

use crate::{
    model::{
        definition::{QueueDefinition, QueueUsage},
        layout::Layout,
        name::QueueName,
    },
    scenario::plan::{Flow, Plan},
};

/// MQ finds its own queues by name and place, and a channel serves one transmission queue.
pub(super) fn is_left_alone(layout: &Layout, name: &QueueName) -> bool {
    let is_transmission = layout
        .queues
        .get(name)
        .is_some_and(|queue| queue.usage == QueueUsage::Transmission);
    name.starts_with("SYSTEM.") || is_transmission
}

/// The alias through which a non-persistent flow can be sent elsewhere, with no change to its application.
///
/// SMF names only the queue. An alias with DEFPSIST(NO) is then taken to carry the non-persistent messages, if the
/// queue or another alias has DEFPSIST(YES) for the rest.
pub(super) fn alias_for<'a>(plan: &'a Plan, flow: &'a Flow) -> Option<&'a QueueName> {
    let layout = &plan.layout;
    let is_only_transient = |name: &QueueName| {
        let has_persistent_flow = plan
            .flows
            .iter()
            .any(|other| other.persistent && other.queue == *name);
        layout
            .aliases
            .get(name)
            .is_some_and(|alias| !alias.defpsist)
            && !has_persistent_flow
    };
    if layout.aliases.contains_key(&flow.queue) {
        return is_only_transient(&flow.queue).then_some(&flow.queue);
    }
    let aliases = || {
        layout
            .aliases
            .iter()
            .filter(|(_, alias)| alias.target.as_ref() == Some(&flow.queue))
    };
    let tells_them_apart =
        layout.queues[&flow.queue].defpsist || aliases().any(|(_, alias)| alias.defpsist);
    let mut transient = aliases().filter(|(name, alias)| alias.put && is_only_transient(name));
    match (transient.next(), transient.next()) {
        (Some((name, _)), None) if tells_them_apart => Some(name),
        _ => None,
    }
}

/// The flows whose applications must name another queue, before and after.
pub(super) fn rerouted<'a>(
    from: &'a Plan,
    to: &'a Plan,
) -> impl Iterator<Item = (&'a Flow, &'a Flow)> {
    let is_repointed = move |flow: &Flow| {
        from.layout.aliases.get(&flow.queue) != to.layout.aliases.get(&flow.queue)
    };
    let pairs = from.flows.iter().zip(&to.flows);
    pairs.filter(move |(before, after)| {
        before.queue != after.queue && !is_repointed(before) && !is_repointed(after)
    })
}

/// The queues that are on another structure afterwards.
pub(super) fn moved<'a>(
    from: &'a Layout,
    to: &'a Layout,
) -> impl Iterator<Item = (&'a QueueName, &'a QueueDefinition)> {
    let has_moved = |(name, now): &(&QueueName, &QueueDefinition)| {
        from.queues
            .get(*name)
            .is_some_and(|was| was.cfstruct != now.cfstruct)
    };
    to.queues.iter().filter(has_moved)
}

/// The queues that persistent messages reach by a default, a back-out or a flow.
pub(super) fn takers_of_persistent(plan: &Plan) -> BTreeSet<QueueName> {
    let layout = &plan.layout;
    let may_back_out = |(name, _): &(&QueueName, &QueueDefinition)| {
        layout
            .structure_of(name)
            .is_none_or(|(_, structure)| structure.recover)
    };
    let targets = layout
        .queues
        .iter()
        .filter(may_back_out)
        .filter_map(|(_, queue)| queue.boqname.as_ref())
        .chain(&layout.qmgr.deadq);
    let aliases = layout
        .aliases
        .iter()
        .filter(|(_, alias)| alias.defpsist)
        .map(|(name, _)| name);
    let defaults = layout
        .queues
        .iter()
        .filter(|(_, queue)| queue.defpsist)
        .map(|(name, _)| name);
    let flows = plan
        .flows
        .iter()
        .filter(|flow| flow.persistent)
        .map(|flow| &flow.queue);
    targets
        .chain(aliases)
        .chain(defaults)
        .chain(flows)
        .filter_map(|name| Some(layout.resolve(name)?.0.clone()))
        .collect()
}
