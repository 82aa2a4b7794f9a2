//! Trying the moves in combination, and judging each outcome with the closed forms.

use std::{cmp::Reverse, time::Duration};

use super::{
    draft::{Draft, listed},
    failure::{Blow, Failure},
};
use crate::{
    model::{
        cost::Costs,
        definition::{Duplex, StructureDefinition},
        units::MIB,
    },
    plan::estimate::{Placement, Recoveries, Steady},
    scenario::plan::{Action, Change, Event, Flow, Plan},
};

/// IBM's advice for a busy group goes down to ten minutes.
const SHORTER_INTERVALS_MIN: [u64; 3] = [20, 15, 10];

pub(super) struct Search<'a> {
    pub today: &'a Plan,
    pub costs: &'a Costs,
    pub failures: Vec<Failure>,
}

/// What is wrong with a layout, the gravest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Shortfall {
    endless: usize,
    missed: usize,
    needless_waits: usize,
}

impl Search<'_> {
    /// The draft that falls least short and then costs least, if it is not today; and what held the search back.
    pub fn best(&self) -> (Option<Draft>, Vec<String>) {
        let mut drafts = self.drafts();
        drafts.sort_by_cached_key(|draft| self.cost(draft));
        let ideal = self.shortfall(&drafts[0].plan);
        drafts.iter_mut().for_each(|draft| draft.plan.layout.facilities.clone_from(&self.today.layout.facilities));
        let fitting = drafts.iter().filter_map(|draft| self.fitted(draft));
        let best = fitting.min_by_key(|draft| self.cost(draft)).unwrap_or_else(|| Draft::of(self.today));

        let mut obstacles = best.obstacles.clone();
        obstacles.extend(self.failures.iter().zip(self.blows(&best.plan)).flat_map(|one| self.obstacles(one)));
        if self.shortfall(&best.plan) > ideal {
            let least = drafts[0].cuts(self.costs).last().unwrap_or_else(|| drafts[0].clone()).plan;
            let size = (least.layout.facility_bytes() + Placement::of(&least).admin_bytes).div_ceil(MIB);
            let loses_one = self.failures.iter().any(|failure| matches!(failure, Failure::Facility(_)));
            obstacles.push(format!(
                "The facilities lack the memory for a better layout. Cut to the least, its structures take {size} MiB{}.",
                if loses_one { ", and each must find room when a facility fails" } else { "" }
            ));
        }
        (Some(best).filter(|draft| !draft.changes.is_empty()), obstacles)
    }

    /// Every combination of the moves, in facilities without limit.
    fn drafts(&self) -> Vec<Draft> {
        let mut repaired = Draft::of(self.today);
        repaired.plan.layout.facilities.values_mut().for_each(|facility| facility.memory = None);
        repaired.repair();
        let (mut drafts, has_targets) = (vec![repaired], self.has_targets());
        self.extend(&mut drafts, |draft, _| {
            if self.blows(&draft.plan).iter().any(|blow| blow.is_fatal) {
                draft.tolerate();
            }
        });
        self.extend(&mut drafts, |draft, missed| draft.segregate(&|flow| !has_targets || missed[flow], self.costs));
        self.extend(&mut drafts, Draft::automate);
        if self.failures.contains(&Failure::OneStructure) {
            self.extend(&mut drafts, |draft, missed| draft.isolate_deep_queues(missed, self.costs));
        }
        for draft in drafts.clone() {
            for minutes in SHORTER_INTERVALS_MIN {
                drafts.extend(draft.clone().back_up_every(Duration::from_secs(minutes * 60)));
            }
        }
        self.extend(&mut drafts, |draft, missed| draft.duplex(missed, self.costs));
        drafts
    }

    /// Adds each draft again with one more move made, where that move changes anything.
    fn extend(&self, drafts: &mut Vec<Draft>, make_move: impl Fn(&mut Draft, &[bool])) {
        for place in 0..drafts.len() {
            let mut moved = drafts[place].clone();
            let missed: Vec<_> = self.excesses(&moved.plan).into_iter().map(|excess| excess > 0.0).collect();
            make_move(&mut moved, &missed);
            drafts[place].obstacles.clone_from(&moved.obstacles);
            drafts.extend((moved.changes.len() > drafts[place].changes.len()).then_some(moved));
        }
    }

    /// The draft, cut as little as lets every structure find room after the failures, or else at least before them.
    fn fitted(&self, draft: &Draft) -> Option<Draft> {
        let fits =
            |one: &Draft| Placement::of(&one.plan).misfits().is_empty() && one.plan.layout.check_limits().is_ok();
        let mut first = None;
        for cut in std::iter::once(draft.clone()).chain(draft.cuts(self.costs)).filter(fits) {
            if self.blows(&cut.plan).iter().all(|blow| blow.homeless.is_empty()) {
                return Some(cut);
            }
            first.get_or_insert(cut);
        }
        first
    }

    /// What no move can mend.
    fn obstacles(&self, (failure, blow): (&Failure, Blow)) -> Vec<String> {
        let (when, mut obstacles) = (failure.described(), Vec::new());
        if self.today.flows.iter().any(|flow| flow.outage_target.is_some_and(|target| target < blow.pause)) {
            let cause = match failure {
                Failure::Power => "the members restart. Both copies of a duplexed structure are lost too",
                _ => "the admin structure is rebuilt, duplexed structures' queues too",
            };
            let pause = humantime::format_duration(blow.pause);
            obstacles.push(format!("When {when}, every queue is out for at least {pause} while {cause}."));
        }
        if !blow.homeless.is_empty() {
            let names = listed(&blow.homeless);
            obstacles.push(format!("When {when}, no other facility on its PREFLIST has room for {names}."));
        }
        obstacles
    }

    fn cost(&self, draft: &Draft) -> impl Ord + use<> {
        let plan = &draft.plan;
        // Duplexing is paid for on every request, and then in memory.
        let is_duplexed = |structure: &StructureDefinition| structure.duplex == Duplex::Enabled;
        let rates = plan.flows.iter().zip(Steady::of(plan).rates);
        let duplexed_rates = rates
            .filter(|(flow, _)| plan.layout.structure_of(&flow.queue).is_some_and(|(_, home)| is_duplexed(home)))
            .map(|(_, rate)| rate.ceil() as u64);
        let duplexed = plan.layout.structures.values().filter(|one| is_duplexed(one)).map(|one| one.size);
        (
            self.shortfall(plan),
            duplexed_rates.sum::<u64>(),
            duplexed.sum::<u64>(),
            Reverse(plan.run.backup_every),
            draft.changes.len(),
            plan.layout.facility_bytes(),
        )
    }

    fn shortfall(&self, plan: &Plan) -> Shortfall {
        let waits = |flow: &&Flow| {
            !flow.persistent && plan.layout.structure_of(&flow.queue).is_some_and(|(_, home)| home.recover)
        };
        let excesses = self.excesses(plan);
        Shortfall {
            endless: excesses.iter().filter(|excess| excess.is_infinite()).count(),
            missed: excesses.iter().filter(|&&excess| excess > 0.0).count(),
            needless_waits: if self.has_targets() { 0 } else { plan.flows.iter().filter(waits).count() },
        }
    }

    fn has_targets(&self) -> bool {
        self.today.flows.iter().any(|flow| flow.outage_target.is_some())
    }

    /// By flow: how far its worst outage is over its target. A target below a pause that no layout escapes counts as
    /// that pause, so that the search still comes as close as it can.
    fn excesses(&self, plan: &Plan) -> Vec<f64> {
        let blows = self.blows(plan);
        let floor = blows.iter().map(|blow| blow.pause).max().unwrap_or_default();
        let excess = |flow: &Flow| {
            let Some((home, _)) = plan.layout.structure_of(&flow.queue) else { return 0.0 };
            let outage = blows.iter().map(|blow| blow.outage(home, interval_of(plan), self.costs)).fold(0.0, f64::max);
            outage - flow.outage_target.unwrap_or(Duration::MAX).max(floor).as_secs_f64()
        };
        plan.flows.iter().map(excess).collect()
    }

    /// One for each failure.
    pub fn blows<'a>(&'a self, plan: &'a Plan) -> Vec<Blow<'a>> {
        let recoveries = Recoveries::of(&Steady::of(plan), self.costs);
        self.failures.iter().map(|failure| failure.strike(plan, &recoveries, self.costs)).collect()
    }

    /// One for each failure.
    pub fn worst_cases(&self, plan: &Plan) -> Vec<Plan> {
        let case = |(failure, blow): (&Failure, Blow)| {
            let mut recoveries = Recoveries::of(&Steady::of(plan), self.costs);
            // A member added for the backups would outlive the others, and hide that the group has ended.
            recoveries.keeps_a_member |= blow.is_fatal;
            let longest = blow.lost.into_values().flatten().max_by(|a, b| a.copies.total_cmp(&b.copies));
            let mut case = recoveries.as_plan(interval_of(plan), longest, failure.targets(plan));
            // Puts are timed only before the failure, while a duplexed structure has both its copies.
            let changes = (0..case.flows.len()).map(|flow| Change::Rate { flow, rate: 0.0 }).collect();
            let stop =
                case.events.first().map(|first| Event { at: first.at, action: Action::Set { changes, lasting: None } });
            case.events.extend(stop);
            case
        };
        self.failures.iter().zip(self.blows(plan)).map(case).collect()
    }

    pub fn backup_log_an_hour(&self, plan: &Plan) -> f64 {
        Recoveries::of(&Steady::of(plan), self.costs).all_backup_bytes() * 3600.0 / interval_of(plan)
    }
}

fn interval_of(plan: &Plan) -> f64 {
    plan.run.backup_every.unwrap_or_default().as_secs_f64()
}
