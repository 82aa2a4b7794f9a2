//! Moving a forecast on, step by step.

use std::sync::Arc;

use super::{
    backlog::{Amount, Cohort},
    backups::{Backups, Change, Contents, Writing},
    classes::{ClassKey, Classes, Stage},
    doubts::Doubts,
    given::Given,
    history::{History, StructureTotals, Totals},
    messages::{Messages, Single},
    outlook::{Occurrence, OccurrenceKind, Outlook, Records},
    progress::Progress,
    samples::{Sample, Samples},
    scene::set_scene,
    space::{Occupancy, amount_of},
    step::{Start, Step},
    turns::next_turns,
    workload::{NEARLY_FLAT_OUT, Workload},
};
use crate::{
    facility::{Space, Usage},
    model::{
        conditions::Conditions,
        cost::{Costs, LogVolume, Replay},
        index::IndexSet,
        space::{FIXED_BYTES, Room},
    },
    scenario::plan::Plan,
};

/// A step this short shows the rates of the moment.
const INSTANT_S: f64 = 1e-4;
/// In a step shorter than this, nothing moves.
const NO_TIME_S: f64 = 1e-7;
/// Turns that follow closely on one another share a step: of this share of the time since the load last changed,
/// within these bounds.
const SHARED_STEP: f64 = 0.03;
const LEAST_STEP_S: f64 = 1e-3;
const MOST_SHARED_STEPS: f64 = 1000.0;
/// So many times, a step ends just where a limit is reached. A structure that hovers there must not take all day.
const EXACT_LIMITS: u32 = 3000;
/// Of rounds in which the applications' times and their logs' loads settle, and how closely.
const MAX_ROUNDS: usize = 40;
const SETTLED: f64 = 2e-3;
/// The messages that the engine hands back become this many cohorts of each class, at most.
const COHORTS_HANDED_BACK: usize = 64;

/// What the forecast asks of the engine that runs beside it, and tells it.
pub(crate) trait Engine {
    /// The engine's own messages that a backup of the structure would copy, with its replay point at that time.
    fn to_back_up(&self, structure: usize, time: f64) -> LogVolume;

    /// The servers of the flow's queue have found it empty, with no producer behind.
    fn found_empty(&self, flow: usize, at: f64);
}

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
    exact_limits: u32,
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
        let Given { plan, classes, classes_on, data_set_shares, .. } = &given;
        let members = plan.group.members.len();
        let structures = plan.layout.structures.values().zip(data_set_shares).map(|(definition, shares)| {
            Occupancy::new(definition, costs.control_storage, shares.iter().copied().fold(0.0, f64::max))
        });
        let queues = classes.queues().len();
        let mut forecast = Self {
            now: 0.0,
            messages: Messages::new(plan.flows.len(), classes.all().len()),
            structures: structures.collect(),
            in_engine: vec![Amount::default(); classes_on.len()],
            simulated: vec![false; classes.components()],
            workload: Workload::new(plan, classes),
            backups: Backups::of(plan),
            changed_at: 0.0,
            next_edge: 0.0,
            is_outdated: true,
            steady: None,
            exact_limits: EXACT_LIMITS,
            totals: Totals {
                logs: vec![0.0; members],
                calls: 0.0,
                structures: vec![StructureTotals::default(); classes_on.len()],
            },
            history: History::new(members, classes_on.len()),
            progress: Progress::new(queues),
            samples: Samples::at(plan.sample_times().iter().map(|at| at.as_secs_f64()).collect()),
            doubts: Doubts::new(queues),
            records: Records::new(queues, classes_on.len()),
            given,
        };
        let Self { given, messages, structures, totals, history, .. } = &mut forecast;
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
        while self.now < last_chance && flows.clone().any(|flow| self.workload.producers(flow).behind() > 0.0) {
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
        for (index, (before, now)) in before.structures.iter().zip(&self.given.conditions.structures).enumerate() {
            let is_lost = now.epoch != before.epoch;
            let is_restored = !now.is_failed && (before.is_failed || is_lost);
            for &class in &self.given.classes_on[index] {
                let key = self.given.classes.all()[class].key;
                match self.given.is_persistent(class) {
                    true if is_restored => self.messages.restore(class, key.flow),
                    false if is_lost => self.messages.lose(class, key),
                    _ => {}
                }
            }
        }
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
        self.backups.request(vec![structure], None, &self.given.conditions);
    }

    /// What a recovery of these structures reads now, and restores beside the engine's own messages.
    pub fn replay(&self, structures: &[usize]) -> Replay {
        let mut replay = self.history.replay(structures, self.now);
        // Messages may have passed to or from the engine since the last step.
        let held = structures.iter().map(|&structure| self.messages.held(self.given.persistent_on(structure)));
        replay.messages = held.map(|held| held.messages).sum::<f64>().round() as u64;
        replay
    }

    /// A structure's size and capacity, what the forecast's messages take of it, and who has it open.
    pub fn bulk(&self, structure: usize) -> (&Space, Usage, IndexSet) {
        let mut usage = Usage::default();
        if !self.given.conditions.structures[structure].is_failed {
            let held = self.messages.held(self.given.classes_on[structure].iter().copied());
            usage.room = Room { entries: held.messages.round() as u64, elements: held.elements.round() as u64 };
            let persistent = self.messages.held(self.given.persistent_on(structure)).messages;
            usage.persistent_messages = usage.room.entries.min(persistent.round() as u64);
            for (bytes, share) in usage.data_set_bytes.iter_mut().zip(&self.given.data_set_shares[structure]) {
                *bytes = (held.data_set_bytes * share) as u64;
            }
        }
        (self.structures[structure].space(), usage, self.workload.users(structure))
    }

    /// By structure: what the engine's own messages take now.
    pub fn set_engine_usage(&mut self, usage: &[Usage]) {
        let amount = |usage: &Usage| Amount {
            messages: usage.room.entries as f64,
            elements: usage.room.elements as f64,
            data_set_bytes: usage.data_set_bytes.iter().sum::<u64>() as f64,
            ..Amount::default()
        };
        self.in_engine = usage.iter().map(amount).collect();
        self.measure_structures();
    }

    pub fn add_engine_log(&mut self, member: usize, bytes: u64) {
        self.totals.logs[member] += bytes as f64;
    }

    pub fn add_engine_puts(&mut self, flow: usize, puts: u64) {
        if self.given.plan.flows[flow].persistent {
            self.totals.structures[self.given.classes.all()[flow].structure].persistent_puts += puts as f64;
        }
    }

    /// The bytes a second that a member logs for all that the engine does not run.
    pub fn log_rate(&self, member: usize) -> f64 {
        let backups = self.backups.writing(self.now).into_iter().filter(|backup| backup.member == member);
        self.workload.log_traffic(member).1 + backups.map(|backup| backup.bytes_a_second).sum::<f64>()
    }

    /// Has the engine's producers put a component's messages from now on, or the forecast's again.
    pub fn set_simulated(&mut self, component: usize, is_simulated: bool) {
        self.simulated[component] = is_simulated;
        self.is_outdated = true;
    }

    pub fn is_keeping_up(&self, queue: usize) -> bool {
        self.progress.is_keeping_up(queue)
            && self.given.conditions.is_open(self.given.classes.queues()[queue].structure)
    }

    /// What a queue holds that the engine could take over, and what it could not.
    pub fn held_on(&self, queue: usize) -> (f64, f64) {
        let held = |is_chosen: fn(Stage) -> bool| {
            let classes = self.given.classes.queues()[queue].classes.iter().copied();
            self.messages.held(classes.filter(|&class| is_chosen(self.given.classes.all()[class].key.stage))).messages
        };
        let stuck = if held(|stage| stage == Stage::Stuck) >= 0.5 { f64::INFINITY } else { 0.0 };
        (held(|stage| stage == Stage::Fresh), held(|stage| !matches!(stage, Stage::Fresh | Stage::Poisoned)) + stuck)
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
        let mut singles = Vec::new();
        for &place in &self.given.classes.queues()[queue].classes {
            let class = &self.given.classes.all()[place];
            if class.key.stage == Stage::Fresh {
                let taken = self.messages.take_singles(place, class.key);
                singles.extend(taken.into_iter().map(|single| (single, class.level, class.lifetime)));
            }
        }
        singles.sort_by(|a, b| a.0.stamp.put.total_cmp(&b.0.stamp.put));
        self.steady = None;
        singles
    }

    /// Takes messages back from the engine, in the order of their puts.
    pub fn take_back(&mut self, singles: Vec<Single>) {
        let classes = &self.given.classes;
        let place_of = |key: ClassKey| {
            classes.find(key).or_else(|| classes.find(ClassKey { stage: Stage::Fresh, ..key })).unwrap_or(key.flow)
        };
        let mut placed: Vec<_> = singles.into_iter().map(|single| (place_of(single.key), single)).collect();
        placed.sort_by_key(|&(place, _)| place);
        for alike in placed.chunk_by(|a, b| a.0 == b.0) {
            let class = &classes.all()[alike[0].0];
            let mut earliest = f64::MIN;
            for part in alike.chunks(alike.len().div_ceil(COHORTS_HANDED_BACK)) {
                let Single { longest_kept, is_restored, .. } = part[part.len() / 2].1;
                let mixture = self.given.plan.flows[class.key.flow].size.0.iter();
                let mixture = mixture.map(|&(length, share)| (length + class.extra_bytes, share));
                let each =
                    amount_of(mixture, longest_kept, self.structures[class.structure].definition(), &self.given.costs);
                let mut first = part[0].1.stamp;
                let mut last = part[part.len() - 1].1.stamp;
                // Messages that were put at one instant must still have an order.
                first.put = first.put.max(earliest);
                last.put = last.put.max(first.put + NO_TIME_S);
                earliest = last.put;
                let cohort = Cohort { messages: part.len() as f64, each, longest_kept, first, last, is_restored };
                self.messages.add(alike[0].0, cohort);
            }
        }
        self.steady = None;
    }

    /// By the member that they began on: how many of the flow's messages its producers must go back by. They are the
    /// engine's to put from now on.
    pub fn hand_over_lags(&mut self, flow: usize) -> Vec<f64> {
        let producers = self.workload.producers_mut(flow);
        let lags = (0..self.given.plan.group.members.len()).map(|home| producers.lag_of(home)).collect();
        producers.clear_behind();
        lags
    }

    /// Messages that the engine's producers, which began on `home`, have left unput.
    pub fn take_back_unput(&mut self, flow: usize, home: usize, messages: u64) {
        self.workload.producers_mut(flow).add_behind(home, messages as f64);
        self.steady = None;
    }

    fn start(&self) -> Start<'_> {
        Start {
            now: self.now,
            plan: &self.given.plan,
            classes: &self.given.classes,
            workload: &self.workload,
            conditions: &self.given.conditions,
            backlogs: self.messages.backlogs(),
            structures: &self.structures,
        }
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
        let before = self.samples.is_due_by(end).then(|| self.sample());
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
        for Writing { structure, member, bytes_a_second, .. } in writing {
            self.totals.logs[member] += bytes_a_second * (end - from);
            self.totals.structures[structure].logged += bytes_a_second * (end - from);
        }
        self.totals.calls += self.workload.idle_calls() * (end - from);
        self.now = end;
        self.record(end - from);
        if let Some(before) = before {
            self.samples.take(from, &before, end, &self.sample());
        }
        if end == self.given.plan.run.duration.as_secs_f64() {
            for flow in 0..self.given.plan.flows.len() {
                self.messages.tally_mut(flow).behind_at_end = self.workload.producers(flow).behind();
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
        self.workload.update(self.now, self.given.inputs(), &self.structures, &self.simulated);
        self.next_edge = self.given.timetables.next_edge(self.now);
        self.is_outdated = false;
        self.steady = None;
        for structure in 0..self.structures.len() {
            self.history.note_users(structure, self.workload.users(structure), self.now);
        }
    }

    /// Lets the applications' times and the loads on their logs settle, and gives the rates that follow.
    fn settle(&mut self) -> Step {
        let Given { classes, costs, .. } = &self.given;
        let writing = self.backups.writing(self.now);
        let mut instant = Step::of(self.start(), INSTANT_S);
        for round in 0..MAX_ROUNDS {
            // Going all the way each time would swing between a busy log and an idle one.
            let weight = if round == 0 && self.now == self.changed_at { 1.0 } else { 0.5 };
            let moved = self.workload.retime(&instant, weight, &writing, classes, costs);
            instant = Step::of(self.start(), INSTANT_S);
            // Where puts are refused, room sets the pace and not the log.
            if moved < SETTLED || round > 1 && instant.refuses_any() {
                break;
            }
        }
        instant
    }

    fn end_of_step(&mut self, instant: &Step) -> f64 {
        let turns = next_turns(self.start(), instant);
        let longest_shared = self.given.plan.run.duration.as_secs_f64() / MOST_SHARED_STEPS;
        let shared = (SHARED_STEP * (self.now - self.changed_at)).min(longest_shared).max(LEAST_STEP_S);
        let mut seconds = turns.limit.min(turns.other).max(shared);
        if turns.limit < shared && self.exact_limits > 0 {
            self.exact_limits -= 1;
            seconds = turns.limit.max(INSTANT_S);
        }
        let alteration = self.structures.iter().map(Occupancy::next_alteration).filter(|&at| at > self.now);
        let edges = [self.now + seconds, self.next_edge, self.backups.next_edge(self.now)];
        edges.into_iter().chain(alteration).fold(f64::INFINITY, f64::min)
    }

    fn apply(&mut self, step: &Step, end: f64, engine: &impl Engine) {
        let before = step.refuses_any().then(|| self.held_by_queue());
        let Self { given, workload, messages, structures, simulated, .. } = self;
        let Given { plan, classes, conditions, .. } = &*given;
        let start =
            Start { now: self.now, plan, classes, workload, conditions, backlogs: messages.backlogs(), structures };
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
            let held = self.held_by_queue();
            self.records.note_limits(step, self.now, &self.given.classes, [&before, &held], &self.structures);
        }
    }

    /// Takes stock, `elapsed` seconds after the last time.
    fn record(&mut self, elapsed: f64) {
        let was_past: Vec<_> = self.structures.iter().map(Occupancy::is_past_threshold).collect();
        self.measure_structures();
        self.records.note_peaks(&self.held_by_queue(), &self.structures);
        for (index, was_past) in was_past.into_iter().enumerate() {
            self.totals.structures[index].held = self.messages.held(self.given.persistent_on(index)).messages;
            self.totals.structures[index].bytes =
                (self.structures[index].space().used().room.structure_bytes() - FIXED_BYTES) as f64;
            if self.structures[index].is_past_threshold() && !was_past {
                self.note(index, OccurrenceKind::NearlyFull { fullness: self.fullness(index) });
            }
            let spare = self.spare_memory(index);
            let bytes = self.structures[index].space().bytes();
            if self.structures[index].sample(self.now, elapsed, spare) && self.structures[index].space().bytes() > bytes
            {
                let space = self.structures[index].space();
                self.note(index, OccurrenceKind::Altered { bytes: space.bytes(), room: space.capacity() });
            }
        }
        self.history.record(self.now, &self.totals);
    }

    fn measure_structures(&mut self) {
        for (index, structure) in self.structures.iter_mut().enumerate() {
            let mut used = self.messages.held(self.given.classes_on[index].iter().copied());
            used += self.in_engine[index];
            structure.set_used(used);
        }
    }

    /// What the fullest of a structure's facilities has free.
    fn spare_memory(&self, structure: usize) -> u64 {
        let Conditions { structures, memory, .. } = &self.given.conditions;
        let free = |facility: usize| {
            let here = structures.iter().zip(&self.structures).filter(|(one, _)| one.facilities.contains(facility));
            memory[facility].saturating_sub(here.map(|(_, one)| one.space().bytes()).sum())
        };
        structures[structure].facilities.iter().map(free).min().unwrap_or(0)
    }

    fn held_by_queue(&self) -> Vec<Amount> {
        self.given.classes.queues().iter().map(|queue| self.messages.held(queue.classes.iter().copied())).collect()
    }

    /// A failed structure shows as empty.
    fn sample(&self) -> Sample {
        let tallies = self.messages.tallies();
        let shown = |structure: usize, value: f64| {
            if self.given.conditions.structures[structure].is_failed { 0.0 } else { value }
        };
        let queues = self.given.classes.queues().iter().zip(self.held_by_queue());
        Sample {
            completions: tallies.iter().map(|tally| tally.completions).collect(),
            expirations: tallies.iter().map(|tally| tally.expired).collect(),
            depth: queues.map(|(queue, held)| shown(queue.structure, held.messages)).collect(),
            fullness: (0..self.structures.len()).map(|index| shown(index, self.fullness(index))).collect(),
        }
    }

    /// Says whether any has started or ended.
    fn run_backups(&mut self, engine: &impl Engine) -> bool {
        let mut has_changed = false;
        loop {
            let Self { given, messages, history, workload, now, .. } = self;
            let contents = |structure: usize, member: usize| {
                let replay_point = *now - given.plan.run.exclint.as_secs_f64();
                let own = engine.to_back_up(structure, replay_point);
                let mut count = own.puts as f64;
                let mut bytes = own.zos_bytes() as f64;
                for class in given.persistent_on(structure) {
                    let old = messages.backlogs()[class].with(None).before(replay_point.max(0.0)).messages;
                    count += old;
                    bytes += old * (given.mean_length(class) + LogVolume::PUT as f64);
                }
                let (logs_from, puts_from) = history.replay_point(structure, replay_point);
                Contents { messages: count, bytes, logs_from, puts_from, traffic: workload.log_traffic(member) }
            };
            let Some(change) = self.backups.next_change(*now, &given.conditions, &given.costs, contents) else {
                return has_changed;
            };
            has_changed = true;
            self.enter(change);
        }
    }

    fn enter(&mut self, change: Change) {
        match change {
            Change::Started { structure, member, at_once } => {
                self.note(structure, OccurrenceKind::BackupStarted { member });
                if at_once > 0.0 {
                    self.totals.logs[member] += at_once;
                    self.history.record(self.now, &self.totals);
                }
            }
            Change::Counted { structure, messages, backup } => {
                self.note(structure, OccurrenceKind::BackedUp { messages, bytes: backup.bytes });
                self.history.add_backup(structure, backup);
            }
            Change::Interrupted { structure, member } => {
                self.note(structure, OccurrenceKind::BackupInterrupted { member })
            }
        }
    }

    fn note(&mut self, structure: usize, kind: OccurrenceKind) {
        self.records.occurrences.push(Occurrence { at: self.now, structure, kind });
    }
}
