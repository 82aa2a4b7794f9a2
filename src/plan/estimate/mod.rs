//! Closed forms for what the simulator would show. Each is held to the simulator by a property test.

mod fill;
mod recovery;

use std::{collections::BTreeMap, time::Duration};

pub(super) use self::{
    fill::{Filling, Limit, Stream},
    recovery::{Pass, Recoveries},
};
use crate::{
    experiment::scenario::plan::{Flow, Plan},
    model::{cost::Costs, name::QueueName},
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
            chain.for_each(|step| steady.rates[step] += flow.rate);
        }
        steady
    }

    pub fn servers(&self, queue: &QueueName) -> u32 {
        let servers = self.queues[queue].iter().map(|&flow| self.plan.flows[flow].servers).sum::<u32>();
        if self.plan.layout.queues[queue].share { servers } else { servers.min(1) }
    }

    pub fn is_served(&self, flow: &Flow) -> bool {
        self.servers(self.plan.queue_of(flow)) > 0
    }

    /// A busy server's seconds for one of the flow's messages. Its force finds the log half way through another.
    pub fn server_seconds(&self, flow: &Flow, costs: &Costs) -> f64 {
        let next = flow.next.map(|next| &self.plan.flows[next]);
        let logs = flow.persistent || next.is_some_and(|next| next.persistent);
        let calls = costs.request * (1 + u32::from(next.is_some()));
        let commit =
            if logs { costs.request + costs.logged_commit + costs.log_force(1).mul_f64(1.5) } else { Duration::ZERO };
        let in_unit = if logs || flow.syncpoint == Some(true) { calls } else { Duration::ZERO };
        (flow.service.mean() + calls + in_unit + commit / flow.batch).as_secs_f64()
    }

    /// How many of the queue's servers its load keeps busy.
    pub fn busy_servers(&self, queue: &QueueName, costs: &Costs) -> f64 {
        self.queues[queue]
            .iter()
            .map(|&flow| self.rates[flow] * self.server_seconds(&self.plan.flows[flow], costs))
            .sum()
    }

    /// A note for each queue whose servers cannot keep up.
    pub fn overloads(&self, costs: &Costs) -> Vec<String> {
        let loads = self.queues.keys().map(|queue| (queue, self.busy_servers(queue, costs), self.servers(queue)));
        let overloaded = loads.filter(|&(_, busy, servers)| servers > 0 && busy >= f64::from(servers));
        let note = |(queue, busy, servers)| {
            format!(
                "In {}, {queue} is overloaded: it needs {busy:.1} servers and has {servers}, so its depth grows without limit and these figures are too low.",
                self.plan.name
            )
        };
        overloaded.map(note).collect()
    }
}
