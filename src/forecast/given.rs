//! What a forecast works from. Only the conditions change in a run.

use std::sync::Arc;

use super::{classes::Classes, space::Occupancy, space::data_set_shares, timetables::Timetables};
use crate::{
    model::{conditions::Conditions, cost::Costs},
    scenario::plan::Plan,
};

pub(super) struct Given {
    pub plan: Arc<Plan>,
    pub classes: Classes,
    pub timetables: Timetables,
    pub conditions: Conditions,
    pub costs: Costs,
    /// By structure: its classes, and each member's share of what it offloads.
    pub classes_on: Vec<Vec<usize>>,
    pub data_set_shares: Vec<Vec<f64>>,
}

impl Given {
    pub fn of(plan: Arc<Plan>, costs: &Costs, conditions: Conditions) -> Self {
        let classes = Classes::of(&plan);
        let mut classes_on = vec![Vec::new(); plan.layout.structures.len()];
        for (place, class) in classes.all().iter().enumerate() {
            classes_on[class.structure].push(place);
        }
        let flows_on = |classes: &[usize]| {
            classes
                .iter()
                .copied()
                .filter(|&class| class < plan.flows.len())
                .collect::<Vec<_>>()
        };
        let data_set_shares = classes_on
            .iter()
            .map(|classes| data_set_shares(&plan, &flows_on(classes)))
            .collect();
        let timetables = Timetables::of(&plan);
        Self {
            plan,
            classes,
            timetables,
            conditions,
            costs: costs.clone(),
            classes_on,
            data_set_shares,
        }
    }

    pub fn empty_structures(&self) -> Vec<Occupancy> {
        let mut structures = Vec::new();
        for (definition, shares) in self
            .plan
            .layout
            .structures
            .values()
            .zip(&self.data_set_shares)
        {
            let largest_share = shares.iter().copied().fold(0.0, f64::max);
            structures.push(Occupancy::new(
                definition,
                self.costs.control_storage,
                largest_share,
            ));
        }
        structures
    }

    pub fn inputs(&self) -> Inputs<'_> {
        let Self {
            plan,
            classes,
            timetables,
            conditions,
            costs,
            ..
        } = self;
        Inputs {
            plan,
            classes,
            timetables,
            conditions,
            costs,
        }
    }

    pub fn is_persistent(&self, class: usize) -> bool {
        self.plan.flows[self.classes.all()[class].key.flow].persistent
    }

    pub fn mean_length(&self, class: usize) -> f64 {
        let class = &self.classes.all()[class];
        self.plan.flows[class.key.flow].size.mean() + f64::from(class.extra_bytes)
    }

    pub fn persistent_on(&self, structure: usize) -> impl Iterator<Item = usize> {
        self.classes_on[structure]
            .iter()
            .copied()
            .filter(|&class| self.is_persistent(class))
    }
}

/// What a workload is worked out from.
#[derive(Clone, Copy)]
pub(super) struct Inputs<'a> {
    pub plan: &'a Plan,
    pub classes: &'a Classes,
    pub timetables: &'a Timetables,
    pub conditions: &'a Conditions,
    pub costs: &'a Costs,
}
