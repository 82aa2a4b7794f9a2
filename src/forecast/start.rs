//! The state that a step starts from.

use super::{
    backlog::Backlog,
    classes::{Classes, Stage},
    given::Given,
    space::Occupancy,
    workload::Workload,
};
use crate::{
    model::conditions::Conditions,
    scenario::plan::{Plan, RETRY_EVERY},
};

#[derive(Clone, Copy)]
pub(super) struct Start<'a> {
    pub now: f64,
    pub plan: &'a Plan,
    pub classes: &'a Classes,
    pub workload: &'a Workload,
    pub conditions: &'a Conditions,
    /// By class.
    pub backlogs: &'a [Backlog],
    pub structures: &'a [Occupancy],
}

impl<'a> Start<'a> {
    pub fn new(
        now: f64,
        given: &'a Given,
        workload: &'a Workload,
        backlogs: &'a [Backlog],
        structures: &'a [Occupancy],
    ) -> Self {
        let Given {
            plan,
            classes,
            conditions,
            ..
        } = given;
        Self {
            now,
            plan,
            classes,
            workload,
            conditions,
            backlogs,
            structures,
        }
    }

    pub fn depth(&self, queue: usize) -> f64 {
        self.held(&self.classes.queues()[queue].classes)
    }

    /// The messages that these classes hold between them.
    pub fn held(&self, classes: &[usize]) -> f64 {
        classes
            .iter()
            .map(|&class| self.backlogs[class].total().messages)
            .sum()
    }

    /// The servers that neither a failed data set nor poison at the head of the queue keeps from its other messages.
    pub fn able_servers(&self, index: usize) -> f64 {
        let queue = &self.classes.queues()[index];
        let mut servers = self.workload.working_servers(index);
        let has_failed_data_set = !self.conditions.structures[queue.structure]
            .failed_data_sets
            .is_empty();
        for &place in &queue.classes {
            let key = self.classes.all()[place].key;
            let held = self.backlogs[place].total();
            if has_failed_data_set && held.data_set_bytes > 0.0 {
                return 0.0;
            }
            if key.stage == Stage::Stuck && held.messages >= 0.5 {
                // While one server pauses after it, the next takes it.
                let service = self.plan.flows[key.flow].service.mean().as_secs_f64();
                servers -= held.messages.round() * (1.0 + RETRY_EVERY.as_secs_f64() / service);
            }
        }
        servers.max(0.0)
    }
}
