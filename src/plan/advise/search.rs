//! Trying the moves in combination, and judging each outcome with the forecast.

use std::{cmp::Reverse, collections::BTreeSet, time::Duration};

use super::{
    Move,
    cuts::cuts,
    demand::Demand,
    draft::{Draft, Splitting},
    names::listed,
    queues,
};
use crate::{
    client::EventKind,
    experiment::{RunError, modelling},
    model::{
        definition::{Duplex, StructureDefinition},
        name::StructureName,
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
    forbidden: &'a [Move],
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
    /// By flow: whether it is non-persistent and waits for a recovery.
    waits: Vec<bool>,
    /// By flow: whether its recovery waits for an operator, although the scenario sets no order.
    waits_for_operator: Vec<bool>,
}

/// What is wrong with a layout, the gravest first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Shortfall {
    endless: usize,
    missed: usize,
    needless_waits: usize,
}

impl<'a> Search<'a> {
    pub fn new(runs: Runs<'a>, today: &'a Plan, forbidden: &'a [Move]) -> Result<Self, RunError> {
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
            forbidden,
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
        if self.has_targets() && self.shortfall(&best) == Shortfall::default() {
            obstacles.clear();
        }
        obstacles.extend(self.obstacles(&best)?);
        if self.shortfall(&best) > self.shortfall(&ideal) {
            let least = self
                .cuts(&ideal.draft)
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
        if self.allows(Move::Repair) {
            repaired.repair(&self.demand);
        }
        let mut drafts = vec![self.judge(repaired)?];
        let demand = &self.demand;
        if drafts[0].excesses.iter().any(|excess| excess.is_infinite()) {
            self.extend(&mut drafts, Move::Tolerate, &[&|draft, _| draft.tolerate()])?;
            self.extend(&mut drafts, Move::Preflist, &[&Draft::widen_preflists])?;
            // No later move brings back what these leave out for ever.
            let fewest = drafts
                .iter()
                .map(|judged| self.shortfall(judged).endless)
                .min();
            drafts.retain(|judged| Some(self.shortfall(judged).endless) == fewest);
        }
        let segregating = self.splittings().map(|splitting| {
            move |draft: &mut Draft, missed: &[bool]| {
                draft.segregate(&|flow| missed[flow], splitting, demand);
            }
        });
        self.extend(
            &mut drafts,
            Move::Segregate,
            &segregating.each_ref().map(|one| one as Change),
        )?;
        self.extend(&mut drafts, Move::Recauto, &[&Draft::automate])?;
        // Structures that fail together share one recovery, so keeping a deep queue apart gains nothing.
        if self.fails(|target| matches!(target, Target::Structure(_))) {
            let isolate =
                |draft: &mut Draft, missed: &[bool]| draft.isolate_deep_queues(missed, demand);
            self.extend(&mut drafts, Move::Isolate, &[&isolate])?;
        }
        for event in &self.today.events {
            if let Action::Fail(Target::Facility(failing)) = &event.action {
                let separate =
                    |draft: &mut Draft, missed: &[bool]| draft.separate(failing, missed, demand);
                self.extend(&mut drafts, Move::Preflist, &[&separate])?;
                break;
            }
        }
        let more_often = SHORTER_INTERVALS_MIN.map(|minutes| {
            move |draft: &mut Draft, missed: &[bool]| {
                if missed.contains(&true) {
                    draft.back_up_every(Duration::from_secs(minutes * 60));
                }
            }
        });
        self.extend(
            &mut drafts,
            Move::Backups,
            &more_often.each_ref().map(|one| one as Change),
        )?;
        let keep_a_member = |draft: &mut Draft, missed: &[bool]| {
            if missed.contains(&true) {
                draft.add_backup_member();
            }
        };
        self.extend(&mut drafts, Move::BackupMember, &[&keep_a_member])?;
        let duplexing = [false, true].map(|apart| {
            move |draft: &mut Draft, missed: &[bool]| draft.duplex(missed, apart, demand)
        });
        self.extend(
            &mut drafts,
            Move::Duplex,
            &duplexing.each_ref().map(|one| one as Change),
        )?;
        Ok(drafts)
    }

    /// From the least change to the most, as far as each is allowed.
    fn splittings(&self) -> [Splitting; 3] {
        let may_split = self.allows(Move::Split);
        let by_aliases = may_split && self.allows(Move::Alias);
        [
            Splitting {
                by_aliases: false,
                by_applications: false,
            },
            Splitting {
                by_aliases,
                by_applications: false,
            },
            Splitting {
                by_aliases,
                by_applications: may_split,
            },
        ]
    }

    fn allows(&self, kind: Move) -> bool {
        !self.forbidden.contains(&kind)
    }

    /// A new structure is only sized, not cut.
    fn cuts<'d>(&'d self, draft: &'d Draft) -> impl Iterator<Item = Draft> {
        let may_cut = |name: &StructureName| {
            self.allows(Move::Shrink) || !self.today.layout.structures.contains_key(name)
        };
        cuts(draft, may_cut, &self.demand)
    }

    /// Adds each draft again with each of the changes made, where that changes anything.
    fn extend(
        &self,
        drafts: &mut Vec<Judged>,
        kind: Move,
        changes: &[Change],
    ) -> Result<(), RunError> {
        if !self.allows(kind) {
            return Ok(());
        }
        let mut moved: Vec<Draft> = Vec::new();
        for judged in drafts.iter_mut() {
            let mut missed: Vec<_> = judged.excesses.iter().map(|&excess| excess > 0.0).collect();
            if kind == Move::Segregate && !self.has_targets() {
                missed.clone_from(&judged.waits);
            }
            if kind == Move::Recauto && !self.has_targets() {
                missed.clone_from(&judged.waits_for_operator);
            }
            for change in changes {
                let mut draft = judged.draft.clone();
                change(&mut draft, &missed);
                judged.draft.obstacles.clone_from(&draft.obstacles);
                let is_repeat = moved
                    .last()
                    .is_some_and(|last| last.changes == draft.changes);
                if draft.changes.len() > judged.draft.changes.len() && !is_repeat {
                    moved.push(draft);
                }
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
        let waits_needlessly = |flow: &Flow| {
            let outage = plan
                .structure_of(&flow.queue)
                .map_or(0.0, |structure| outages.by_structure[structure]);
            let home = plan.layout.structure_of(&flow.queue);
            // A duplexed structure that rides through makes nobody wait.
            let rides_through =
                |home: &StructureDefinition| home.duplex == Duplex::Enabled && outage <= pause;
            !flow.persistent && home.is_some_and(|(_, home)| home.recover && !rides_through(home))
        };
        let waits = plan.flows.iter().map(waits_needlessly).collect();
        let has_order = plan
            .events
            .iter()
            .any(|event| matches!(event.action, Action::Recover { .. }));
        let needs_operator = |flow: &Flow| {
            let outage = plan
                .structure_of(&flow.queue)
                .map_or(0.0, |structure| outages.by_structure[structure]);
            let home = plan.layout.structure_of(&flow.queue);
            let is_manual =
                home.is_some_and(|(_, home)| home.recover && !home.recovers_automatically());
            is_manual && outage > pause && !has_order && !plan.run.operator_delay.is_zero()
        };
        let waits_for_operator = plan.flows.iter().map(needs_operator).collect();
        Ok(Judged {
            draft,
            excesses,
            waits,
            waits_for_operator,
        })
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
        for cut in std::iter::once(judged.draft.clone()).chain(self.cuts(&judged.draft)) {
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
        let mut recovering = BTreeSet::new();
        for (flow, &excess) in best.draft.plan.flows.iter().zip(&best.excesses) {
            let home = best.draft.plan.layout.structure_of(&flow.queue);
            let home = home.filter(|(_, home)| home.recover && excess > 0.0 && excess.is_finite());
            recovering.extend(home.map(|(name, _)| name));
        }
        if !recovering.is_empty() {
            obstacles.push(format!(
                "The recovery of {} takes longer than its targets; `plexq backup-plan` shows where the time goes.",
                listed(recovering)
            ));
        }
        if self.shortfall(best).missed > 0 && !self.forbidden.is_empty() {
            obstacles.push(format!(
                "These moves were forbidden: {}.",
                listed(self.forbidden)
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

    /// The dearest first: what is still wrong, the applications that must change, and then the operators' work.
    fn cost(&self, judged: &Judged) -> impl Ord + use<> {
        let plan = &judged.draft.plan;
        let today = self.today;
        let changed: BTreeSet<_> = queues::rerouted(today, plan)
            .map(|(flow, _)| &flow.application)
            .collect();
        // Duplexing is paid for on every request, and then in memory.
        let is_duplexed = |structure: &StructureDefinition| structure.duplex == Duplex::Enabled;
        let duplexed = || {
            plan.layout
                .structures
                .values()
                .filter(|one| is_duplexed(one))
        };
        let mut duplexed_rate = 0;
        for (index, flow) in plan.flows.iter().enumerate() {
            if plan
                .layout
                .structure_of(&flow.queue)
                .is_some_and(|(_, home)| is_duplexed(home))
            {
                duplexed_rate += self.demand.peak_rate(index).ceil() as u64;
            }
        }
        let new_queues = plan.layout.queues.len() - today.layout.queues.len();
        (
            self.shortfall(judged),
            changed.len(),
            duplexed().count(),
            plan.group.members.len(),
            queues::moved(&today.layout, &plan.layout).count() + new_queues,
            remaining_excess(judged),
            duplexed_rate,
            duplexed().map(|one| one.size).sum::<u64>(),
            Reverse(plan.run.backup_every.unwrap_or(Duration::MAX)),
            judged.draft.changes.len(),
            plan.layout.facility_bytes(),
        )
    }

    fn shortfall(
        &self,
        Judged {
            excesses,
            waits,
            waits_for_operator,
            ..
        }: &Judged,
    ) -> Shortfall {
        Shortfall {
            endless: excesses
                .iter()
                .filter(|excess| excess.is_infinite())
                .count(),
            missed: excesses.iter().filter(|&&excess| excess > 0.0).count(),
            needless_waits: if self.has_targets() {
                0
            } else {
                let all = waits.iter().chain(waits_for_operator);
                all.filter(|&&waits| waits).count()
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

/// How far the missed targets are missed, in steps of a tenth, so that no change is made for a trifle.
fn remaining_excess(judged: &Judged) -> u64 {
    let finite = judged.excesses.iter().filter(|excess| excess.is_finite());
    let seconds: f64 = finite.map(|excess| excess.max(0.0)).sum();
    (1.0 + seconds).log(1.1) as u64
}

/// It is given, by flow, whether the draft misses its target.
type Change<'a> = &'a dyn Fn(&mut Draft, &[bool]);
