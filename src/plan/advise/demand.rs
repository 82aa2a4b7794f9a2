//! What today's flows ask of a structure, wherever they are put.

use crate::{
    forecast::Outlook,
    model::space::ControlStorage,
    scenario::{
        plan::{Flow, Plan},
        timetable::Timetable,
    },
};

pub(super) struct Demand {
    /// By flow: the most of its messages that wait at once, and its highest rate with what `next` brings it.
    held: Vec<f64>,
    peak_rates: Vec<f64>,
    control: ControlStorage,
}

impl Demand {
    pub fn of(plan: &Plan, outlook: &Outlook, control: ControlStorage) -> Self {
        let mut peak_rates = vec![0.0; plan.flows.len()];
        for head in 0..plan.flows.len() {
            let rate = Timetable::of_rate(plan, head).most();
            for flow in plan.steps(head) {
                peak_rates[flow] += rate;
            }
        }
        let held = plan.flows.iter().enumerate().map(|(index, flow)| {
            let queue = outlook.classes.queue_of(index);
            let sharing = || outlook.classes.queues()[queue].flows.iter().copied();
            let standing: f64 = sharing()
                .map(|other| plan.flows[other].backlog as f64)
                .sum();
            let share = peak_rates[index]
                / sharing()
                    .map(|other| peak_rates[other])
                    .sum::<f64>()
                    .max(f64::MIN_POSITIVE);
            let arrived =
                (outlook.records.queues[queue].peak_depth - standing).max(0.0) * share.min(1.0);
            (flow.backlog as f64 + arrived).max(flow.peak_depth as f64)
        });
        Self {
            held: held.collect(),
            peak_rates,
            control,
        }
    }

    pub fn held(&self, flow: usize) -> f64 {
        self.held[flow]
    }

    /// Each persistent flow of `plan`, with the most bytes of it that a backup could hold.
    pub fn backup_bytes<'a>(&self, plan: &'a Plan) -> impl Iterator<Item = (&'a Flow, f64)> {
        plan.flows
            .iter()
            .zip(&self.held)
            .filter(|(flow, _)| flow.persistent)
            .map(|(flow, held)| (flow, held * flow.size.mean()))
    }

    pub fn control(&self) -> ControlStorage {
        self.control
    }

    pub fn peak_rate(&self, flow: usize) -> f64 {
        self.peak_rates[flow]
    }
}
