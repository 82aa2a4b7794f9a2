//! Closed forms for what the simulator would show. Each is held to the simulator by a property test.

mod drain;
mod fill;
mod growth;
mod placement;
mod recovery;
mod throughput;

use std::collections::BTreeMap;

pub(super) use self::{
    drain::Drain,
    fill::{Filling, Limit, Stream},
    growth::grown,
    placement::Placement,
    recovery::{Pass, Recoveries},
    throughput::{Throughput, offload_seconds},
};
use crate::{
    model::name::QueueName,
    scenario::plan::{Flow, Plan},
};

/// A plan's load in the steady state, without its events.
pub(super) struct Steady<'a> {
    pub plan: &'a Plan,
    /// By flow: its own rate, and what `next` brings it.
    pub rates: Vec<f64>,
    /// By queue: its flows.
    pub queues: BTreeMap<&'a QueueName, Vec<usize>>,
}

impl<'a> Steady<'a> {
    pub fn of(plan: &'a Plan) -> Self {
        let mut steady = Self { plan, rates: vec![0.0; plan.flows.len()], queues: BTreeMap::new() };
        plan.flows
            .iter()
            .enumerate()
            .for_each(|(index, flow)| steady.queues.entry(plan.queue_of(flow)).or_default().push(index));
        let served: Vec<_> = plan.flows.iter().map(|flow| steady.is_served(flow)).collect();
        for (head, flow) in plan.flows.iter().enumerate() {
            let chain = std::iter::successors(Some(head), |&step| plan.flows[step].next.filter(|_| served[step]));
            chain.for_each(|step| steady.rates[step] += flow.rate.highest());
        }
        steady
    }

    pub fn servers(&self, queue: &QueueName) -> u32 {
        let servers = self.queues[queue].iter().map(|&flow| self.plan.flows[flow].servers.highest()).sum::<u32>();
        if self.plan.layout.queues[queue].share { servers } else { servers.min(1) }
    }

    pub fn is_served(&self, flow: &Flow) -> bool {
        self.servers(self.plan.queue_of(flow)) > 0
    }
}
