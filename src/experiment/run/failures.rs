//! Which attempts fail, and the broker that applies the queues' retry policies to them.

use std::{collections::BTreeSet, time::Duration};

use rand::{Rng, RngExt};

use super::{context::random_stream, tag::Tag};
use crate::{
    client::Group, delivery::Broker, model::name::QueueName, scenario::plan::Plan,
    scenario::timetable::Timetable,
};

/// A queue's arrivals of poison take about this many lines of a run's timeline, at most.
const REPORTS: u32 = 10;

pub(super) struct Failures {
    pub broker: Broker,
    /// By flow: the share of attempts that fail.
    shares: Vec<Timetable<f64>>,
    /// The queues whose servers go through the broker, after any alias.
    queues: BTreeSet<QueueName>,
}

impl Failures {
    /// `None` if no message can fail and no queue has `retry`. BOTHRESH alone moves nothing, as with an MQI program.
    pub fn of(group: &Group, plan: &Plan) -> Option<Self> {
        let flows = plan
            .flows
            .iter()
            .enumerate()
            .map(|(index, flow)| (index, plan.queue_of(flow)));
        let queues = flows.filter(|(index, queue)| {
            plan.may_fail(*index) || plan.layout.queues[*queue].retry.is_some()
        });
        let queues: BTreeSet<_> = queues.map(|(_, queue)| queue.clone()).collect();
        (!queues.is_empty()).then(|| Self {
            broker: Broker::reporting_every(group, plan.run.duration / REPORTS),
            shares: (0..plan.flows.len())
                .map(|flow| Timetable::of_failures(plan, flow))
                .collect(),
            queues,
        })
    }

    pub fn concern(&self, queue: &QueueName) -> bool {
        self.queues.contains(queue)
    }

    /// That depends on nothing but the seed.
    pub fn is_poison(&self, plan: &Plan, seed: u64, tag: Tag) -> bool {
        let identity = u64::from(tag.serial.head) << 32 | u64::from(tag.serial.number);
        random_stream(seed, [6, tag.flow as u64, identity]).random_bool(plan.flows[tag.flow].poison)
    }

    /// Why this attempt fails, if it does.
    pub fn verdict(
        &self,
        plan: &Plan,
        seed: u64,
        tag: Tag,
        elapsed: Duration,
        random: &mut impl Rng,
    ) -> Option<&'static str> {
        if self.is_poison(plan, seed, tag) {
            return Some("it is poison");
        }
        random
            .random_bool(self.shares[tag.flow].at(elapsed))
            .then_some("the attempt failed")
    }

    /// The error and poison queues, after any alias, each with whether it is a poison queue.
    pub fn side_queues<'a>(&self, plan: &'a Plan) -> BTreeSet<(&'a QueueName, bool)> {
        let policies = self
            .queues
            .iter()
            .filter_map(|queue| plan.layout.queues[queue].retry_policy());
        let named = policies.flat_map(|policy| {
            [
                (policy.error_queue.clone(), false),
                (policy.poison_queue.clone(), true),
            ]
        });
        let shared = |name: QueueName| {
            plan.layout
                .structure_of(&name)
                .and(plan.layout.resolve(&name))
                .map(|(base, _)| base)
        };
        named
            .filter_map(|(name, is_poison)| Some((shared(name?)?, is_poison)))
            .collect()
    }
}
