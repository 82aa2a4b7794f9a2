//! Trying the moves in combination, and judging each outcome with the closed forms.

use std::{collections::BTreeMap, time::Duration};

use super::draft::Draft;
use crate::{
    experiment::scenario::plan::{Action, Plan},
    model::{
        cost::Costs,
        definition::{Duplex, StructureDefinition},
        name::StructureName,
        target::Target,
    },
    plan::estimate::{Pass, Recoveries, Steady},
};

/// IBM's advice for a busy group goes down to ten minutes.
const SHORTER_INTERVALS_MIN: [u64; 3] = [20, 15, 10];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Failure {
    OneStructure,
    /// They then share one recovery, so keeping a deep queue apart gains nothing.
    AllStructures,
}

pub(super) struct Search<'a> {
    pub today: &'a Plan,
    pub costs: &'a Costs,
    pub failure: Failure,
}

impl Failure {
    pub fn feared_in(plan: &Plan) -> Self {
        let takes_all =
            |action: &Action| matches!(action, Action::Fail(Target::Structures | Target::Facility(_) | Target::Power));
        if plan.events.iter().any(|event| takes_all(&event.action)) { Self::AllStructures } else { Self::OneStructure }
    }

    pub fn described(self) -> &'static str {
        match self {
            Self::OneStructure => "each structure fails by itself, just before its backup would count",
            Self::AllStructures => "every structure loses a copy at once, just before a backup would count",
        }
    }
}

impl Search<'_> {
    /// The draft that misses the fewest targets and then costs least, if it is not today; and what held the search back.
    pub fn best(&self) -> (Option<Draft>, Vec<String>) {
        let mut repaired = Draft::of(self.today);
        repaired.repair();
        let mut drafts = vec![repaired];
        let has_targets = self.today.flows.iter().any(|flow| flow.outage_target.is_some());
        self.extend(&mut drafts, |draft, missed| draft.segregate(&|flow| !has_targets || missed[flow], self.costs));
        self.extend(&mut drafts, Draft::automate);
        if self.failure == Failure::OneStructure {
            self.extend(&mut drafts, |draft, missed| draft.isolate_deep_queues(missed, self.costs));
        }
        for draft in drafts.clone() {
            for minutes in SHORTER_INTERVALS_MIN {
                drafts.extend(draft.clone().back_up_every(Duration::from_secs(minutes * 60)));
            }
        }
        self.extend(&mut drafts, |draft, missed| draft.duplex(missed, self.costs));

        let cost = |draft: &Draft| {
            let (plan, missed) = (&draft.plan, self.missed(&draft.plan).into_iter().filter(|&missed| missed).count());
            let waiting = plan.flows.iter().filter(|flow| {
                !has_targets
                    && !flow.persistent
                    && plan.layout.structure_of(&flow.queue).is_some_and(|(_, home)| home.recover)
            });
            // Duplexing is paid for on every request, and then in memory.
            let is_duplexed = |structure: &StructureDefinition| structure.duplex == Duplex::Enabled;
            let rates = plan.flows.iter().zip(Steady::of(plan).rates);
            let duplexed_rates = rates
                .filter(|(flow, _)| plan.layout.structure_of(&flow.queue).is_some_and(|(_, home)| is_duplexed(home)))
                .map(|(_, rate)| rate.ceil() as u64);
            let duplexed = plan.layout.structures.values().filter(|one| is_duplexed(one)).map(|one| one.size);
            (
                missed,
                waiting.count(),
                duplexed_rates.sum::<u64>(),
                duplexed.sum::<u64>(),
                std::cmp::Reverse(plan.run.backup_every),
                draft.changes.len(),
                plan.layout.facility_bytes(),
            )
        };
        drafts.sort_by_cached_key(cost);
        let fitting = drafts.iter_mut().position(|draft| draft.fit_facilities(self.costs));
        let mut notes = drafts[fitting.unwrap_or(0)].obstacles.clone();
        let shortfall = |draft: &Draft| (cost(draft).0, cost(draft).1);
        if fitting.is_none_or(|place| shortfall(&drafts[place]) > shortfall(&drafts[0])) {
            notes.push(format!(
                "The facilities lack the memory for a better layout, whose structures would take {}.",
                bytesize::ByteSize(drafts[0].plan.layout.facility_bytes())
            ));
        }
        (fitting.map(|place| drafts.swap_remove(place)).filter(|draft| !draft.changes.is_empty()), notes)
    }

    /// Adds each draft again with one more move made, where that move changes anything.
    fn extend(&self, drafts: &mut Vec<Draft>, make_move: impl Fn(&mut Draft, &[bool])) {
        for place in 0..drafts.len() {
            let mut moved = drafts[place].clone();
            make_move(&mut moved, &self.missed(&drafts[place].plan));
            drafts[place].obstacles.clone_from(&moved.obstacles);
            drafts.extend((moved.changes.len() > drafts[place].changes.len()).then_some(moved));
        }
    }

    /// By flow.
    fn missed(&self, plan: &Plan) -> Vec<bool> {
        let (steady, interval) = (Steady::of(plan), interval_of(plan));
        let passes = self.passes(plan, &Recoveries::of(&steady, self.costs));
        let outage = |(name, structure): (&StructureName, &StructureDefinition)| match passes.get(name) {
            Some(pass) => pass.safe_seconds(interval),
            None if structure.duplex == Duplex::Enabled => 0.0,
            None => self.costs.reallocation.as_secs_f64(),
        };
        let outages = plan
            .flows
            .iter()
            .map(|flow| (flow.outage_target, plan.layout.structure_of(&flow.queue).map_or(0.0, outage)));
        outages.map(|(target, outage)| target.is_some_and(|target| outage > target.as_secs_f64())).collect()
    }

    /// By structure that would need a recovery.
    fn passes<'a>(&self, plan: &'a Plan, recoveries: &Recoveries<'a>) -> BTreeMap<&'a StructureName, Pass> {
        let simplex = plan
            .layout
            .structures
            .iter()
            .filter(|(_, structure)| structure.duplex != Duplex::Enabled)
            .map(|(name, _)| name);
        let passes = match self.failure {
            Failure::AllStructures => recoveries.passes(simplex),
            Failure::OneStructure => simplex.flat_map(|name| recoveries.passes([name].into_iter())).collect(),
        };
        passes.into_iter().flat_map(|(names, pass)| names.into_iter().map(move |name| (name, pass))).collect()
    }

    /// Structures that fail one after another at the same moment each get a recovery of their own.
    pub fn worst_case(&self, plan: &Plan) -> Plan {
        let steady = Steady::of(plan);
        let recoveries = Recoveries::of(&steady, self.costs);
        let failures = match self.failure {
            Failure::AllStructures => vec![Target::Structures],
            Failure::OneStructure => plan.layout.structures.keys().cloned().map(Target::Structure).collect(),
        };
        let longest = self.passes(plan, &recoveries).into_values().max_by(|a, b| a.copies.total_cmp(&b.copies));
        recoveries.as_plan(interval_of(plan), longest, failures)
    }

    pub fn backup_log_an_hour(&self, plan: &Plan) -> f64 {
        Recoveries::of(&Steady::of(plan), self.costs).all_backup_bytes() * 3600.0 / interval_of(plan)
    }
}

fn interval_of(plan: &Plan) -> f64 {
    plan.run.backup_every.unwrap_or_default().as_secs_f64()
}
