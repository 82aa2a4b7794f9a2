//! Trying the moves in combination, and judging each outcome with the forecast.

use std::{cmp::Reverse, time::Duration};

use super::draft::{Demand, Draft, listed};
use crate::{
    client::EventKind,
    experiment::{RunError, modelling},
    model::{
        definition::{Duplex, StructureDefinition},
        space::admin_bytes,
        target::Target,
        units::MIB,
    },
    plan::runs::{Runs, on_all_cores},
    scenario::plan::{Action, Flow, Plan},
};

/// IBM's advice for a busy group goes down to ten minutes.
const SHORTER_INTERVALS_MIN: [u64; 3] = [20, 15, 10];

pub(super) struct Search<'a> {
    runs: Runs<'a>,
    today: &'a Plan,
    demand: Demand,
    /// How long every queue is out whatever the layout, and why.
    pause: Duration,
    pause_cause: &'static str,
}

/// A draft with what the forecast makes of it.
#[derive(Clone)]
struct Judged {
    draft: Draft,
    /// By flow: how far its outage is over its target. A target below a pause that no layout escapes counts as that
    /// pause, so that the search still comes as close as it can.
    excesses: Vec<f64>,
}

/// What is wrong with a layout, the gravest first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Shortfall {
    endless: usize,
    missed: usize,
    needless_waits: usize,
}

impl<'a> Search<'a> {
    pub fn new(runs: Runs<'a>, today: &'a Plan) -> Result<Self, RunError> {
        let costs = today.profile.apply(runs.profile).costs();
        let foreseen = runs.foresee(&runs.with_worst_found(today)?)?;
        let count = |kind| {
            foreseen
                .outcome
                .events
                .iter()
                .filter(|event| event.kind == kind)
                .count() as u32
        };
        let rebuilds = costs.admin_rebuild * count(EventKind::AdminRebuildStarted);
        let restarts = costs.member_restart * count(EventKind::PowerLost);
        let pause_cause = match restarts > rebuilds {
            true => "the members restart. Both copies of a duplexed structure are lost too",
            false => "the admin structure is rebuilt, duplexed structures' queues too",
        };
        let demand = Demand::of(today, &foreseen.forecasted.outlook, costs.control_storage);
        Ok(Self {
            runs,
            today,
            demand,
            pause: rebuilds + restarts,
            pause_cause,
        })
    }

    /// The draft that falls least short and then costs least, if it is not today; and what held the search back.
    pub fn best(&self) -> Result<(Option<Draft>, Vec<String>), RunError> {
        let mut drafts = self.drafts()?;
        drafts.sort_by_cached_key(|judged| self.cost(judged));
        let ideal = drafts[0].clone();
        let mut best: Option<Judged> = None;
        for mut judged in drafts {
            // Fitting a draft to the facilities makes it no better.
            if best
                .as_ref()
                .is_some_and(|best| self.cost(best) <= self.cost(&judged))
            {
                break;
            }
            judged
                .draft
                .plan
                .layout
                .facilities
                .clone_from(&self.today.layout.facilities);
            let fitted = self.fitted(judged)?;
            best = best
                .into_iter()
                .chain(fitted)
                .min_by_key(|judged| self.cost(judged));
        }
        let best = best.map_or_else(|| self.judge(Draft::of(self.today)), Ok)?;

        let mut obstacles = best.draft.obstacles.clone();
        obstacles.extend(self.obstacles(&best)?);
        if self.shortfall(&best) > self.shortfall(&ideal) {
            let least = ideal
                .draft
                .cuts(&self.demand)
                .last()
                .unwrap_or_else(|| ideal.draft.clone())
                .plan;
            let admin = least
                .layout
                .admin
                .size
                .unwrap_or(admin_bytes(least.group.members.len()));
            let size = (least.layout.facility_bytes() + admin).div_ceil(MIB);
            let loses_one = self.fails(|target| matches!(target, Target::Facility(_)));
            obstacles.push(format!(
                "The facilities lack the memory for a better layout. Cut to the least, its structures take {size} MiB{}.",
                if loses_one { ", and each must find room when a facility fails" } else { "" }
            ));
        }
        Ok((
            Some(best.draft).filter(|draft| !draft.changes.is_empty()),
            obstacles,
        ))
    }

    /// Every combination of the moves, in facilities without limit.
    fn drafts(&self) -> Result<Vec<Judged>, RunError> {
        let mut repaired = Draft::of(self.today);
        for facility in repaired.plan.layout.facilities.values_mut() {
            facility.memory = None;
        }
        repaired.repair(&self.demand);
        let mut drafts = vec![self.judge(repaired)?];
        let has_targets = self.has_targets();
        if drafts[0].excesses.iter().any(|excess| excess.is_infinite()) {
            self.extend(&mut drafts, &[&|draft, _| draft.tolerate()])?;
        }
        self.extend(
            &mut drafts,
            &[
                &|draft, missed| {
                    draft.segregate(&|flow| !has_targets || missed[flow], &self.demand)
                },
            ],
        )?;
        self.extend(&mut drafts, &[&Draft::automate])?;
        // Structures that fail together share one recovery, so keeping a deep queue apart gains nothing.
        if self.fails(|target| matches!(target, Target::Structure(_))) {
            self.extend(
                &mut drafts,
                &[&|draft, missed| draft.isolate_deep_queues(missed, &self.demand)],
            )?;
        }
        let more_often = SHORTER_INTERVALS_MIN.map(|minutes| {
            move |draft: &mut Draft, missed: &[bool]| {
                if missed.contains(&true) {
                    draft.back_up_every(Duration::from_secs(minutes * 60));
                }
            }
        });
        self.extend(&mut drafts, &more_often.each_ref().map(|one| one as Move))?;
        self.extend(
            &mut drafts,
            &[&|draft, missed| draft.duplex(missed, &self.demand)],
        )?;
        Ok(drafts)
    }

    /// Adds each draft again with each of the moves made, where that changes anything.
    fn extend(&self, drafts: &mut Vec<Judged>, moves: &[Move]) -> Result<(), RunError> {
        let mut moved = Vec::new();
        for judged in drafts.iter_mut() {
            let missed: Vec<_> = judged.excesses.iter().map(|&excess| excess > 0.0).collect();
            for make_move in moves {
                let mut draft = judged.draft.clone();
                make_move(&mut draft, &missed);
                judged.draft.obstacles.clone_from(&draft.obstacles);
                moved.extend((draft.changes.len() > judged.draft.changes.len()).then_some(draft));
            }
        }
        drafts.extend(on_all_cores(moved, |draft| self.judge(draft))?);
        Ok(())
    }

    fn judge(&self, mut draft: Draft) -> Result<Judged, RunError> {
        draft.plan.follow_layout();
        let plan = &draft.plan;
        let outages = self.runs.outages(plan)?;
        let pause = self.pause.as_secs_f64();
        let excess = |flow: &Flow| {
            let outage = plan
                .structure_of(&flow.queue)
                .map_or(0.0, |structure| outages.by_structure[structure]);
            let is_recovered = outage > pause
                && plan
                    .layout
                    .structure_of(&flow.queue)
                    .is_some_and(|(_, home)| home.recover);
            let outage = if is_recovered {
                outages.at_most(outage)
            } else {
                outage
            };
            outage
                - flow
                    .outage_target
                    .unwrap_or(Duration::MAX)
                    .max(self.pause)
                    .as_secs_f64()
        };
        let excesses = plan.flows.iter().map(excess).collect();
        Ok(Judged { draft, excesses })
    }

    /// The draft, cut as little as lets every structure find room after the failures, or else at least before them.
    fn fitted(&self, judged: Judged) -> Result<Option<Judged>, RunError> {
        let is_limited = self
            .today
            .layout
            .facilities
            .values()
            .any(|facility| facility.memory.is_some());
        let endless = self.shortfall(&judged).endless;
        let mut first = None;
        for cut in std::iter::once(judged.draft.clone()).chain(judged.draft.cuts(&self.demand)) {
            if cut.plan.layout.check_limits().is_err()
                || !modelling::misfits(&cut.plan, self.runs.profile)?.is_empty()
            {
                continue;
            }
            let cut = if is_limited {
                self.judge(cut)?
            } else {
                Judged {
                    draft: cut,
                    ..judged.clone()
                }
            };
            if self.shortfall(&cut).endless <= endless {
                return Ok(Some(cut));
            }
            first.get_or_insert(cut);
        }
        Ok(first)
    }

    /// What no move can mend.
    fn obstacles(&self, best: &Judged) -> Result<Vec<String>, RunError> {
        let mut obstacles = Vec::new();
        if self
            .today
            .flows
            .iter()
            .any(|flow| flow.outage_target.is_some_and(|target| target < self.pause))
        {
            let pause = humantime::format_duration(self.pause);
            obstacles.push(format!(
                "Every queue is out for at least {pause} while {}.",
                self.pause_cause
            ));
        }
        if self.shortfall(best).endless > 0 {
            let structures = self
                .runs
                .foresee(&self.runs.with_worst_found(&best.draft.plan)?)?
                .outcome
                .structures;
            let homeless: Vec<_> = structures
                .into_iter()
                .filter(|one| one.facilities.is_empty())
                .map(|one| one.name)
                .collect();
            if !homeless.is_empty() {
                obstacles.push(format!(
                    "After the failure, no other facility on its PREFLIST has room for {}.",
                    listed(&homeless)
                ));
            }
        }
        Ok(obstacles)
    }

    fn cost(&self, judged: &Judged) -> impl Ord + use<> {
        let plan = &judged.draft.plan;
        // Duplexing is paid for on every request, and then in memory.
        let is_duplexed = |structure: &StructureDefinition| structure.duplex == Duplex::Enabled;
        let flows = plan.flows.iter().enumerate();
        let duplexed_flows = flows.filter(|(_, flow)| {
            plan.layout
                .structure_of(&flow.queue)
                .is_some_and(|(_, home)| is_duplexed(home))
        });
        let duplexed = plan
            .layout
            .structures
            .values()
            .filter(|one| is_duplexed(one));
        (
            self.shortfall(judged),
            duplexed_flows
                .map(|(flow, _)| self.demand.peak_rate(flow).ceil() as u64)
                .sum::<u64>(),
            duplexed.map(|one| one.size).sum::<u64>(),
            Reverse(plan.run.backup_every.unwrap_or(Duration::MAX)),
            judged.draft.changes.len(),
            plan.layout.facility_bytes(),
        )
    }

    fn shortfall(&self, Judged { draft, excesses }: &Judged) -> Shortfall {
        let plan = &draft.plan;
        let waits = |flow: &&Flow| {
            !flow.persistent
                && plan
                    .layout
                    .structure_of(&flow.queue)
                    .is_some_and(|(_, home)| home.recover)
        };
        Shortfall {
            endless: excesses
                .iter()
                .filter(|excess| excess.is_infinite())
                .count(),
            missed: excesses.iter().filter(|&&excess| excess > 0.0).count(),
            needless_waits: if self.has_targets() {
                0
            } else {
                plan.flows.iter().filter(waits).count()
            },
        }
    }

    fn has_targets(&self) -> bool {
        self.today
            .flows
            .iter()
            .any(|flow| flow.outage_target.is_some())
    }

    fn fails(&self, is_chosen: fn(&Target) -> bool) -> bool {
        self.today
            .events
            .iter()
            .any(|event| matches!(&event.action, Action::Fail(target) if is_chosen(target)))
    }
}

/// It is given, by flow, whether the draft misses its target.
type Move<'a> = &'a dyn Fn(&mut Draft, &[bool]);
