//! Moving a forecast on, step by step.

use std::sync::Arc;

use super::{
    backlog::Amount,
    backups::{Backups, Change, Contents, Writing},
    classes::Classes,
    doubts::Doubts,
    exchange::{self, Engine},
    given::Given,
    history::{History, Totals},
    holdings::Holdings,
    messages::{Messages, Single},
    outlook::{Occurrence, OccurrenceKind, Outlook, Records},
    pace::{INSTANT_S, NO_TIME_S, Pace},
    progress::Progress,
    samples::Samples,
    scene::set_scene,
    space::Occupancy,
    start::Start,
    step::Step,
    workload::{NEARLY_FLAT_OUT, Workload},
};
use crate::{
    facility::{Space, Usage},
    model::{
        conditions::Conditions,
        cost::{Costs, Replay},
        index::IndexSet,
        space::FIXED_BYTES,
    },
    scenario::plan::Plan,
};

/// Of rounds in which the applications' times and their logs' loads settle, and how closely.
const MAX_ROUNDS: usize = 40;
const SETTLED: f64 = 2e-3;

pub(crate) struct Forecast {
    given: Given,
    /// Seconds into the run.
    now: f64,
    messages: Messages,
    structures: Vec<Occupancy>,
    /// By structure: what the engine's own messages take.
    in_engine: Vec<Amount>,
    /// By component: whether the engine runs its applications.
    simulated: Vec<bool>,
    workload: Workload,
    backups: Backups,
    /// When the load or the conditions last changed, and when the timetables next do.
    changed_at: f64,
    next_edge: f64,
    /// The workload must be worked out again.
    is_outdated: bool,
    /// A step that shows the rates, while every queue keeps up and nothing has changed.
    steady: Option<Step>,
    pace: Pace,
    totals: Totals,
    history: History,
    progress: Progress,
    samples: Samples,
    doubts: Doubts,
    records: Records,
}

impl Forecast {
    /// Sets the scene, and stands at the start of the clock.
    pub fn new(plan: Arc<Plan>, costs: &Costs, conditions: Conditions) -> Self {
        let given = Given::of(plan, costs, conditions);
        let Given {
            plan,
            classes,
            classes_on,
            ..
        } = &given;
        let members = plan.group.members.len();
        let queues = classes.queues().len();
        let mut forecast = Self {
            now: 0.0,
            messages: Messages::new(plan.flows.len(), classes.all().len()),
            structures: given.empty_structures(),
            in_engine: vec![Amount::default(); classes_on.len()],
            simulated: vec![false; classes.components()],
            workload: Workload::new(plan, classes),
            backups: Backups::of(plan),
            changed_at: 0.0,
            next_edge: 0.0,
            is_outdated: true,
            steady: None,
            pace: Pace::new(),
            totals: Totals::new(members, classes_on.len()),
            history: History::new(members, classes_on.len()),
            progress: Progress::new(queues),
            samples: Samples::at(
                plan.sample_times()
                    .iter()
                    .map(|at| at.as_secs_f64())
                    .collect(),
            ),
            doubts: Doubts::new(queues),
            records: Records::new(queues, classes_on.len()),
            given,
        };
        let Self {
            given,
            messages,
            structures,
            totals,
            history,
            ..
        } = &mut forecast;
        set_scene(given.inputs(), messages, structures, totals, history);
        forecast.record(0.0);
        forecast.update_workload();
        forecast
    }

    pub fn classes(&self) -> &Classes {
        &self.given.classes
    }

    pub fn conditions(&self) -> &Conditions {
        &self.given.conditions
    }

    /// Goes on to `until` under the conditions that it has.
    pub fn advance(&mut self, until: f64, engine: &impl Engine) {
        while self.now < until {
            self.step(until, engine);
        }
    }

    /// Lets backups end and producers that are behind go on, then reads back what is left.
    pub fn finish(mut self, engine: &impl Engine) -> Outlook {
        let plan = Arc::clone(&self.given.plan);
        self.advance(plan.run.duration.as_secs_f64(), engine);
        let last_chance = (plan.run.duration + plan.grace()).as_secs_f64();
        let flows = 0..plan.flows.len();
        while self.now < last_chance
            && flows
                .clone()
                .any(|flow| self.workload.producers(flow).behind() > 0.0)
        {
            self.step(last_chance, engine);
        }
        for flow in flows {
            self.messages.tally_mut(flow).never_tried = self.workload.producers(flow).behind();
            self.workload.producers_mut(flow).clear_behind();
        }
        self.run_backups(engine);
        while self.backups.is_busy() {
            self.step(self.backups.next_edge(self.now), engine);
            self.run_backups(engine);
        }
        self.history.record(self.now, &self.totals);
        Outlook {
            tallies: self.messages.close(self.given.classes.all(), self.now),
            classes: self.given.classes,
            samples: self.samples.into_taken(),
            history: self.history,
            doubts: self.doubts.into_all(),
            records: self.records,
        }
    }

    /// From now on. A structure in a new epoch has lost its non-persistent messages.
    pub fn set_conditions(&mut self, conditions: Conditions) {
        if conditions == self.given.conditions {
            return;
        }
        let before = std::mem::replace(&mut self.given.conditions, conditions);
        exchange::lose_and_restore(&self.given, &mut self.messages, &before);
        while let Some(change) = self.backups.interrupt(&self.given.conditions) {
            self.enter(change);
        }
        self.measure_structures();
        for (index, structure) in self.structures.iter_mut().enumerate() {
            if before.structures[index].is_failed {
                structure.fit_contents();
            }
        }
        self.workload.move_applications(self.given.inputs());
        self.progress.upset_all();
        self.records.changes.push(self.now);
        self.changed_at = self.now;
        self.update_workload();
    }

    pub fn back_up(&mut self, structure: usize) {
        self.backups
            .request(vec![structure], None, &self.given.conditions);
    }

    /// What a recovery of these structures reads now, and restores beside the engine's own messages.
    pub fn replay(&self, structures: &[usize]) -> Replay {
        let mut replay = self.history.replay(structures, self.now);
        // Messages may have passed to or from the engine since the last step.
        let held = structures
            .iter()
            .map(|&structure| self.holdings().persistent_on(structure));
        replay.messages = held.sum::<f64>().round() as u64;
        replay
    }

    /// A structure's size and capacity, what the forecast's messages take of it, and who has it open.
    pub fn bulk(&self, structure: usize) -> (&Space, Usage, IndexSet) {
        let usage = self.holdings().usage(structure);
        (
            self.structures[structure].space(),
            usage,
            self.workload.users(structure),
        )
    }

    /// By structure: what the engine's own messages take now.
    pub fn set_engine_usage(&mut self, usage: &[Usage]) {
        self.in_engine = usage.iter().map(exchange::amount_used).collect();
        self.measure_structures();
    }

    pub fn add_engine_log(&mut self, member: usize, bytes: u64) {
        self.totals.logs[member] += bytes as f64;
    }

    pub fn add_engine_puts(&mut self, flow: usize, puts: u64) {
        if self.given.plan.flows[flow].persistent {
            self.totals.structures[self.given.classes.all()[flow].structure].persistent_puts +=
                puts as f64;
        }
    }

    /// The bytes a second that a member logs for all that the engine does not run.
    pub fn log_rate(&self, member: usize) -> f64 {
        let backups = self
            .backups
            .writing(self.now)
            .into_iter()
            .filter(|backup| backup.member == member);
        self.workload.log_traffic(member).1
            + backups.map(|backup| backup.bytes_a_second).sum::<f64>()
    }

    /// Has the engine's producers put a component's messages from now on, or the forecast's again.
    pub fn set_simulated(&mut self, component: usize, is_simulated: bool) {
        self.simulated[component] = is_simulated;
        self.is_outdated = true;
    }

    pub fn is_keeping_up(&self, queue: usize) -> bool {
        self.progress.is_keeping_up(queue)
            && self
                .given
                .conditions
                .is_open(self.given.classes.queues()[queue].structure)
    }

    /// What a queue holds that the engine could take over, and what it could not.
    pub fn held_on(&self, queue: usize) -> (f64, f64) {
        self.holdings().on_queue(queue)
    }

    /// Of the flow's messages, in seconds. Infinite if they have none.
    pub fn lifetime(&self, flow: usize) -> f64 {
        self.given.classes.all()[flow].lifetime
    }

    pub fn fullness(&self, structure: usize) -> f64 {
        self.structures[structure].space().fullness()
    }

    /// Gives up a queue's whole messages that no broker has moved, oldest first, each with its priority and lifetime.
    pub fn hand_over(&mut self, queue: usize) -> Vec<(Single, u8, f64)> {
        self.steady = None;
        exchange::hand_over(&self.given, &mut self.messages, queue)
    }

    /// Takes messages back from the engine, in the order of their puts.
    pub fn take_back(&mut self, singles: Vec<Single>) {
        exchange::take_back(&self.given, &mut self.messages, &self.structures, singles);
        self.steady = None;
    }

    /// By the member that they began on: how many of the flow's messages its producers must go back by. They are the
    /// engine's to put from now on.
    pub fn hand_over_lags(&mut self, flow: usize) -> Vec<f64> {
        let producers = self.workload.producers_mut(flow);
        let lags = (0..self.given.plan.group.members.len())
            .map(|home| producers.lag_of(home))
            .collect();
        producers.clear_behind();
        lags
    }

    /// Messages that the engine's producers, which began on `home`, have left unput.
    pub fn take_back_unput(&mut self, flow: usize, home: usize, messages: u64) {
        self.workload
            .producers_mut(flow)
            .add_behind(home, messages as f64);
        self.steady = None;
    }

    fn start(&self) -> Start<'_> {
        Start::new(
            self.now,
            &self.given,
            &self.workload,
            self.messages.backlogs(),
            &self.structures,
        )
    }

    fn holdings(&self) -> Holdings<'_> {
        Holdings::new(&self.given, &self.messages, &self.structures)
    }

    fn step(&mut self, until: f64, engine: &impl Engine) {
        if self.now >= self.next_edge {
            self.changed_at = self.now;
            self.is_outdated = true;
        }
        if self.is_outdated || self.workload.is_outdated_by(&self.structures) {
            self.update_workload();
        }
        let mut instant = self.steady.take().unwrap_or_else(|| self.settle());
        if self.run_backups(engine) && !self.keeps_up(&instant) {
            instant = self.settle();
        }
        let end = self.end_of_step(&instant).min(until);
        let writing = self.backups.writing(self.now);
        let before = self
            .samples
            .is_due_by(end)
            .then(|| self.holdings().sample());
        let from = self.now;
        let mut has_refused = false;
        if end - from > NO_TIME_S {
            let step = Step::of(self.start(), end - from);
            has_refused = step.refuses_any();
            self.apply(&step, end, engine);
        }
        for (logged, rate) in self.totals.logs.iter_mut().zip(self.workload.other_log()) {
            *logged += rate * (end - from);
        }
        for Writing {
            structure,
            member,
            bytes_a_second,
            ..
        } in writing
        {
            self.totals.logs[member] += bytes_a_second * (end - from);
            self.totals.structures[structure].logged += bytes_a_second * (end - from);
        }
        self.totals.calls += self.workload.idle_calls() * (end - from);
        self.now = end;
        self.record(end - from);
        if let Some(before) = before {
            self.samples
                .take(from, &before, end, &self.holdings().sample());
        }
        if !self.samples.is_complete() {
            let depths = self.holdings().depths();
            self.samples.note_depths(depths.into_iter());
        }
        if end == self.given.plan.run.duration.as_secs_f64() {
            for flow in 0..self.given.plan.flows.len() {
                self.messages.tally_mut(flow).behind_at_end =
                    self.workload.producers(flow).behind();
            }
        }
        if self.keeps_up(&instant) && !has_refused {
            self.steady = Some(instant);
        }
    }

    /// Whether every queue keeps up with time to spare, so that the rates of `instant` hold until something changes.
    fn keeps_up(&self, instant: &Step) -> bool {
        let has_time = |queue| {
            let own = instant.queue(queue);
            self.progress.is_keeping_up(queue) && !own.is_behind && own.load < NEARLY_FLAT_OUT
        };
        let classes = &self.given.classes;
        !classes.has_cycles() && (0..classes.queues().len()).all(has_time) && !instant.refuses_any()
    }

    fn update_workload(&mut self) {
        self.workload.update(
            self.now,
            self.given.inputs(),
            &self.structures,
            &self.simulated,
        );
        self.next_edge = self.given.timetables.next_edge(self.now);
        self.is_outdated = false;
        self.steady = None;
        for structure in 0..self.structures.len() {
            self.history
                .note_users(structure, self.workload.users(structure), self.now);
        }
    }

    /// Lets the applications' times and the loads on their logs settle, and gives the rates that follow.
    fn settle(&mut self) -> Step {
        let Given { classes, costs, .. } = &self.given;
        let writing = self.backups.writing(self.now);
        let mut instant = Step::of(self.start(), INSTANT_S);
        for round in 0..MAX_ROUNDS {
            // Going all the way each time would swing between a busy log and an idle one.
            let weight = if round == 0 && self.now == self.changed_at {
                1.0
            } else {
                0.5
            };
            let moved = self
                .workload
                .retime(&instant, weight, &writing, classes, costs);
            instant = Step::of(self.start(), INSTANT_S);
            // Where puts are refused, room sets the pace and not the log.
            if moved < SETTLED || round > 1 && instant.refuses_any() {
                break;
            }
        }
        instant
    }

    fn end_of_step(&mut self, instant: &Step) -> f64 {
        let mut pace = self.pace;
        let seconds = pace.seconds(self.start(), instant, self.changed_at);
        self.pace = pace;
        let alteration = self
            .structures
            .iter()
            .map(Occupancy::next_alteration)
            .filter(|&at| at > self.now);
        let edges = [
            self.now + seconds,
            self.next_edge,
            self.backups.next_edge(self.now),
        ];
        edges
            .into_iter()
            .chain(alteration)
            .fold(f64::INFINITY, f64::min)
    }

    fn apply(&mut self, step: &Step, end: f64, engine: &impl Engine) {
        let before = step.refuses_any().then(|| self.holdings().by_queue());
        let Self {
            given,
            workload,
            messages,
            structures,
            simulated,
            ..
        } = self;
        let classes = &given.classes;
        let start = Start::new(self.now, given, workload, messages.backlogs(), structures);
        self.doubts.note(start, step, end);
        let upset_until = self.progress.follow(start, step, |queue, at| {
            self.records.queues[queue].note_idle(at, end);
            let queue = &classes.queues()[queue];
            if let Some(&flow) = queue.flows.first().filter(|_| !simulated[queue.component]) {
                engine.found_empty(flow, at);
            }
        });
        if let Some(until) = upset_until {
            self.records.note_unsettled(self.now, until);
        }
        messages.apply(step, self.now, given.inputs(), workload, &mut self.totals);
        if let Some(before) = before {
            let held = self.holdings().by_queue();
            self.records.note_limits(
                step,
                self.now,
                &self.given.classes,
                [&before, &held],
                &self.structures,
            );
        }
    }

    /// Takes stock, `elapsed` seconds after the last time.
    fn record(&mut self, elapsed: f64) {
        let was_past: Vec<_> = self
            .structures
            .iter()
            .map(Occupancy::is_past_threshold)
            .collect();
        self.measure_structures();
        self.records
            .note_peaks(&self.holdings().by_queue(), &self.structures);
        for (index, was_past) in was_past.into_iter().enumerate() {
            let room = self.structures[index].space().used().room;
            self.totals.structures[index].held = self.holdings().persistent_on(index);
            self.totals.structures[index].bytes = (room.structure_bytes() - FIXED_BYTES) as f64;
            if self.structures[index].is_past_threshold() && !was_past {
                let fullness = self.fullness(index);
                self.note(index, OccurrenceKind::NearlyFull { fullness });
            }
            let spare = self.holdings().spare_memory(index);
            let structure = &mut self.structures[index];
            let before = structure.space().bytes();
            if structure.sample(self.now, elapsed, spare) && structure.space().bytes() > before {
                let bytes = structure.space().bytes();
                let room = structure.space().capacity();
                self.note(index, OccurrenceKind::Altered { bytes, room });
            }
        }
        self.history.record(self.now, &self.totals);
    }

    fn measure_structures(&mut self) {
        for index in 0..self.structures.len() {
            let mut used = self.holdings().on_structure(index);
            used += self.in_engine[index];
            self.structures[index].set_used(used);
        }
    }

    /// Says whether any has started or ended.
    fn run_backups(&mut self, engine: &impl Engine) -> bool {
        let mut has_changed = false;
        loop {
            let Self {
                given,
                messages,
                structures,
                history,
                workload,
                now,
                ..
            } = self;
            let holdings = Holdings::new(given, messages, structures);
            let contents = |structure: usize, member: usize| {
                let replay_point = *now - given.plan.run.exclint.as_secs_f64();
                let own = engine.to_back_up(structure, replay_point);
                let (messages, bytes) = holdings.to_back_up(structure, replay_point, own);
                let (logs_from, puts_from) = history.replay_point(structure, replay_point);
                Contents {
                    messages,
                    bytes,
                    logs_from,
                    puts_from,
                    traffic: workload.log_traffic(member),
                }
            };
            let Some(change) =
                self.backups
                    .next_change(*now, &given.conditions, &given.costs, contents)
            else {
                return has_changed;
            };
            has_changed = true;
            self.enter(change);
        }
    }

    fn enter(&mut self, change: Change) {
        match change {
            Change::Started {
                structure,
                member,
                at_once,
            } => {
                self.note(structure, OccurrenceKind::BackupStarted { member });
                if at_once > 0.0 {
                    self.totals.logs[member] += at_once;
                    self.history.record(self.now, &self.totals);
                }
            }
            Change::UsableBackup {
                structure,
                messages,
                backup,
            } => {
                self.note(
                    structure,
                    OccurrenceKind::BackedUp {
                        messages,
                        bytes: backup.bytes,
                    },
                );
                self.history.add_backup(structure, backup);
            }
            Change::Interrupted { structure, member } => {
                self.note(structure, OccurrenceKind::BackupInterrupted { member })
            }
        }
    }

    fn note(&mut self, structure: usize, kind: OccurrenceKind) {
        self.records.occurrences.push(Occurrence {
            at: self.now,
            structure,
            kind,
        });
    }
}
