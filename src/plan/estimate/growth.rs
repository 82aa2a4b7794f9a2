//! Persistent queues that nothing serves, whose backups and recoveries grow with them.

use std::{collections::BTreeMap, time::Duration};

use super::{Filling, Steady, Stream};
use crate::{model::cost::Costs, scenario::plan::Plan};

/// Of a structure that fills, the share that messages of random sizes are sure to reach.
const NEARLY_FULL: f64 = 0.95;

/// The plan with that growth in its backlogs, and a note for each queue that has no other limit than its room. It is
/// counted over the run, or over one backup interval if that is longer.
pub(in crate::plan) fn grown(plan: &Plan, costs: &Costs) -> (Plan, Vec<String>) {
    let (steady, mut grown, mut notes) = (Steady::of(plan), plan.clone(), Vec::new());
    let span = plan.run.duration.max(plan.run.backup_every.unwrap_or(Duration::ZERO));
    let (mut growth, mut homes) = (vec![0.0; plan.flows.len()], BTreeMap::<_, Vec<usize>>::new());
    for (queue, flows) in &steady.queues {
        let Some((home, _)) = plan.layout.structure_of(queue).filter(|(_, home)| home.recover) else { continue };
        homes.entry(home).or_default().extend(flows);
        for &flow in flows.iter().filter(|&&flow| plan.flows[flow].persistent && steady.servers(queue) == 0) {
            growth[flow] =
                steady.rates[flow] * plan.flows[flow].expiry.map_or(span, |life| life.min(span)).as_secs_f64();
        }
        let backlog: u64 = flows.iter().map(|&flow| plan.flows[flow].backlog).sum();
        let room = u64::from(plan.layout.queues[*queue].maxdepth).saturating_sub(backlog) as f64;
        let share = (room / flows.iter().map(|&flow| growth[flow]).sum::<f64>()).min(1.0);
        flows.iter().for_each(|&flow| growth[flow] *= share.max(0.0));
    }
    for (home, flows) in homes {
        let streams = |amount: &dyn Fn(usize) -> f64| -> Vec<_> {
            flows.iter().flat_map(|&flow| Stream::of(&plan.flows[flow], amount(flow))).collect()
        };
        // The clock runs slowly, so that a structure has the time to alter itself.
        let (mut filling, slow) = (Filling::new(&plan.layout.structures[home], costs.control_storage, 1.0), 1e6);
        let _full = filling
            .load(&streams(&|flow| plan.flows[flow].backlog as f64))
            .and_then(|()| filling.run_until(slow / NEARLY_FULL, &streams(&|flow| growth[flow] / slow)));
        let share = (filling.clock * NEARLY_FULL / slow).min(1.0);
        flows.iter().for_each(|&flow| grown.flows[flow].backlog += (growth[flow] * share + 1e-3) as u64);
    }
    for (queue, flows) in steady.queues.iter().filter(|(queue, _)| steady.servers(queue) == 0) {
        let own = || flows.iter().map(|&flow| (&grown.flows[flow], steady.rates[flow]));
        if own().any(|(flow, rate)| flow.persistent && rate > 0.0 && flow.expiry.is_none()) {
            let (depth, span) = (own().map(|(flow, _)| flow.backlog).sum::<u64>(), humantime::format_duration(span));
            notes.push(format!(
                "{queue} has no servers, so its depth grows without limit, and recoveries with it. These figures are \
                 for the {depth} messages that it holds after {span}; give its real peak as its backlog."
            ));
        }
    }
    (grown, notes)
}
