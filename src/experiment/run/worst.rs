//! Which scheduled backup `at = "worst"` means.
//!
//! A recovery reads back to EXCLINT before the last backup that counts. The backup taken in setting up has no EXCLINT,
//! so the first scheduled one is seldom the worst.

use std::time::Duration;

use super::chains;
use crate::{
    model::cost::LogVolume,
    scenario::plan::{Flow, Plan, When},
};

pub(super) struct WorstBackup {
    /// When it starts.
    pub at: Duration,
    /// The run ends before a backup that has a whole EXCLINT behind its predecessor.
    pub falls_short: bool,
}

impl WorstBackup {
    /// `None` if no event asks for it.
    pub fn of(plan: &Plan) -> Option<Self> {
        let run = &plan.run;
        let every = run.backup_every.filter(|_| plan.events.iter().any(|event| event.at == When::Worst))?;
        if history_covers_exclint(plan) {
            return Some(Self { at: every, falls_short: false });
        }
        let wanted = 1 + run.exclint.as_nanos().div_ceil(every.as_nanos());
        let last = (run.duration.as_nanos().div_ceil(every.as_nanos()) - 1).max(1);
        Some(Self { at: every * wanted.min(last) as u32, falls_short: last < wanted })
    }
}

/// Whether setting up logs as much after its backup as the load does in one EXCLINT.
fn history_covers_exclint(plan: &Plan) -> bool {
    let logged =
        |flow: &Flow| if flow.persistent { LogVolume::of_a_message(flow.size.mean(), flow.batch) } else { 0.0 };
    let other: f64 = plan.group.other_log.iter().map(|c| c.highest()).sum();
    let (mut history, mut rate) = (other * plan.run.since_backup.as_secs_f64(), other);
    for (index, flow) in plan.flows.iter().enumerate() {
        history += flow.history as f64 * logged(flow);
        rate += flow.rate.highest() * chains::steps(plan, index).map(|step| logged(&plan.flows[step])).sum::<f64>();
    }
    plan.run.since_backup >= plan.run.exclint || history >= rate * plan.run.exclint.as_secs_f64()
}
