//! The messages that the forecast holds, and the account of what has become of the others.

use super::{
    backlog::{Amount, Backlog, Cohort, Stamp, TRACE},
    classes::{Class, ClassKey, Stage},
    given::Inputs,
    history::Totals,
    step::Step,
    tally::Tally,
    workload::Workload,
};
use crate::{
    model::{conditions::Access, cost::LogVolume, reason::Reason},
    scenario::plan::RETRY_EVERY,
};

/// A message that passes between the forecast and the engine.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Single {
    pub key: ClassKey,
    pub stamp: Stamp,
    /// It is offloaded if it is longer than this.
    pub longest_kept: u32,
    pub is_restored: bool,
}

pub(super) struct Messages {
    /// By class.
    backlogs: Vec<Backlog>,
    /// By flow.
    tallies: Vec<Tally>,
    /// By class: the amount that its chief feeder last passed on, with the times of the first and the last of that.
    feeding: Vec<(f64, [Stamp; 2])>,
}

impl Messages {
    pub fn new(flows: usize, classes: usize) -> Self {
        Self {
            backlogs: vec![Backlog::default(); classes],
            tallies: vec![Tally::default(); flows],
            feeding: vec![(0.0, [Stamp::at(0.0); 2]); classes],
        }
    }

    pub fn backlogs(&self) -> &[Backlog] {
        &self.backlogs
    }

    pub fn tallies(&self) -> &[Tally] {
        &self.tallies
    }

    pub fn tally_mut(&mut self, flow: usize) -> &mut Tally {
        &mut self.tallies[flow]
    }

    pub fn add(&mut self, class: usize, cohort: Cohort) {
        self.backlogs[class].add(cohort);
    }

    /// Removes as many whole messages as the class has.
    pub fn take_singles(&mut self, place: usize, key: ClassKey) -> Vec<Single> {
        let whole = (self.backlogs[place].total().messages + 1e-3).floor();
        let mut singles = Vec::with_capacity(whole as usize);
        let mut passed = 0.0;
        self.backlogs[place].remove(whole, |cohort| {
            while singles.len() as f64 + 0.5 < passed + cohort.messages {
                let share = (singles.len() as f64 + 0.5 - passed) / cohort.messages;
                let stamp = cohort.first.towards(cohort.last, share);
                singles.push(Single {
                    key,
                    stamp,
                    longest_kept: cohort.longest_kept,
                    is_restored: cohort.is_restored,
                });
            }
            passed += cohort.messages;
        });
        singles
    }

    pub fn lose(&mut self, place: usize, key: ClassKey) {
        let lost = std::mem::take(&mut self.backlogs[place]).total().messages;
        self.tallies[key.flow].lost += lost;
        self.tallies[key.head].unanswered += lost;
    }

    pub fn restore(&mut self, place: usize, flow: usize) {
        self.tallies[flow].restored += self.backlogs[place].restore();
    }

    /// Reads back what is left, which finds out what has expired.
    pub fn close(mut self, classes: &[Class], now: f64) -> Vec<Tally> {
        for (class, backlog) in classes.iter().zip(&self.backlogs) {
            let held = backlog.with(None);
            let expired = held.before(held.expired_by(now, class.lifetime)).messages;
            let tally = &mut self.tallies[class.key.flow];
            tally.expired += expired;
            let left = if class.key.stage == Stage::Poisoned {
                &mut tally.poisoned
            } else {
                &mut tally.remaining
            };
            *left += held.total().messages - expired;
        }
        self.tallies
    }

    /// Makes the moves of a step that starts at `now`.
    pub fn apply(
        &mut self,
        step: &Step,
        now: f64,
        inputs: Inputs,
        workload: &mut Workload,
        totals: &mut Totals,
    ) {
        for &queue in inputs.classes.upstream_first() {
            for &place in &inputs.classes.queues()[queue].classes {
                let stamps = match place < inputs.plan.flows.len() {
                    true => self.produce(place, step, now, inputs, workload, totals),
                    false => self.fed_stamps(place, now, now + step.seconds()),
                };
                self.arrive(place, stamps, step, inputs, workload, totals);
                self.depart(place, step, now, inputs, workload, totals);
            }
            self.count_vain_attempts(queue, step, now, inputs, workload);
        }
    }

    /// Gives the times of the first and the last message that the flow's producers put.
    fn produce(
        &mut self,
        flow: usize,
        step: &Step,
        now: f64,
        inputs: Inputs,
        workload: &mut Workload,
        totals: &mut Totals,
    ) -> [Stamp; 2] {
        let class = &inputs.classes.all()[flow];
        let end = now + step.seconds();
        let tally = &mut self.tallies[flow];
        let producers = workload.producers_mut(flow);
        let stamp = |put: f64, behind: f64| {
            let due = if behind > 0.0 {
                inputs.timetables.due_of(flow, behind, put)
            } else {
                put
            };
            Stamp {
                put,
                born: put,
                due,
                chain_due: due,
            }
        };
        let first = stamp(now, producers.behind());
        let effort = producers.effort();
        producers.put(step.seconds(), step.class(flow).admitted, |puts| {
            totals.logs[puts.member] += puts.made * effort.log_bytes;
            totals.structures[class.structure].logged += puts.made * effort.log_bytes;
            totals.calls += puts.refused;
            tally.calls[2] += puts.made * effort.commits;
            tally.put_units += puts.made * effort.units;
            tally.reject(
                puts.reason.unwrap_or(step.lack_of_room(class.queue, flow)),
                puts.refused,
                now,
            );
        });
        let last = stamp(end, producers.behind());
        if producers.behind() > 0.0 {
            let due = inputs.timetables.due_of(flow, producers.longest_lag(), end);
            tally.longest_lag = tally.longest_lag.max(end - due);
        }
        [first, last]
    }

    fn fed_stamps(&mut self, place: usize, now: f64, end: f64) -> [Stamp; 2] {
        let (amount, [first, last]) = &mut self.feeding[place];
        *amount = 0.0;
        // Round a cycle of queues they are from the step before, and only the waits in them still hold.
        let moved = |stamp: Stamp, put: f64| {
            let later = put - stamp.put;
            Stamp {
                put,
                born: stamp.born + later,
                due: stamp.due + later,
                chain_due: stamp.chain_due + later,
            }
        };
        [moved(*first, now), moved(*last, end)]
    }

    fn arrive(
        &mut self,
        place: usize,
        [first, last]: [Stamp; 2],
        step: &Step,
        inputs: Inputs,
        workload: &Workload,
        totals: &mut Totals,
    ) {
        let class = &inputs.classes.all()[place];
        let messages = step.class(place).arrived();
        if messages == 0.0 {
            return;
        }
        let longest_kept = workload.longest_kept(class.structure);
        let each = workload.each(place);
        self.backlogs[place].add(Cohort {
            messages,
            each,
            longest_kept,
            first,
            last,
            is_restored: false,
        });
        totals.calls += messages;
        if inputs.plan.flows[class.key.flow].persistent && class.key.stage != Stage::Stuck {
            totals.structures[class.structure].persistent_puts += messages;
        }
        if class.key.stage == Stage::Fresh {
            self.tallies[class.key.flow].put += messages;
            self.tallies[class.key.flow].calls[0] += messages;
        }
    }

    fn depart(
        &mut self,
        place: usize,
        step: &Step,
        now: f64,
        inputs: Inputs,
        workload: &Workload,
        totals: &mut Totals,
    ) {
        let class = &inputs.classes.all()[place];
        let movement = step.class(place);
        if movement.left.messages <= 0.0 {
            return;
        }
        let backlog = &mut self.backlogs[place];
        let mut served: Option<[Stamp; 2]> = None;
        backlog.remove(movement.expired_first, |_| {});
        backlog.remove(movement.served, |cohort| {
            served = Some([served.map_or(cohort.first, |ends| ends[0]), cohort.last])
        });
        backlog.remove(movement.expired_last, |_| {});
        if backlog.total().messages < TRACE {
            *backlog = Backlog::default();
        }
        let expired = movement.expired_first + movement.expired_last;
        self.tallies[class.key.flow].expired += expired;

        let service = workload.service(place);
        let mut logged = movement.served * service.current().log_bytes;
        if inputs.plan.flows[class.key.flow].persistent {
            // A get logs together all that it has passed over.
            logged += expired * LogVolume::REMOVAL as f64
                + expired.min(movement.served) * LogVolume::SYNCPOINT as f64;
        }
        totals.structures[class.structure].logged += logged;
        totals.calls += movement.served * service.outcome().deliveries;
        if service.pools().next().is_some() {
            for (member, share) in service.shares() {
                totals.logs[member] += logged * share;
            }
        } else {
            let members = inputs.conditions.structures[class.structure].reachable_by;
            for member in members.iter() {
                totals.logs[member] += logged / f64::from(members.len());
            }
        }
        if let Some([first, last]) = served {
            let ends = [(first, now), (last, now + step.seconds())];
            self.feed(class, movement.passed_on, ends, inputs);
            if class.key.stage.is_served() {
                self.count_served(place, ends, step, inputs, workload);
            }
        }
    }

    /// `ends` has the first and the last message that were served, each with when that was.
    fn feed(&mut self, class: &Class, amounts: [f64; 3], ends: [(Stamp, f64); 2], inputs: Inputs) {
        for (target, amount) in [class.next, class.failed[0], class.failed[1]]
            .into_iter()
            .zip(amounts)
        {
            let Some(target) = target.filter(|&target| amount > self.feeding[target].0) else {
                continue;
            };
            let is_new = inputs.classes.all()[target].key.stage == Stage::Fresh;
            let stamps = ends.map(|(stamp, put)| match is_new {
                true => Stamp {
                    chain_due: stamp.chain_due,
                    ..Stamp::at(put)
                },
                false => Stamp { put, ..stamp },
            });
            self.feeding[target] = (amount, stamps);
        }
    }

    fn count_served(
        &mut self,
        place: usize,
        ends: [(Stamp, f64); 2],
        step: &Step,
        inputs: Inputs,
        workload: &Workload,
    ) {
        let class = &inputs.classes.all()[place];
        let ClassKey { flow, head, stage } = class.key;
        let movement = step.class(place);
        let service = workload.service(place);
        let outcome = service.outcome();
        let consumed = movement.served * outcome.succeeds;
        let dropped = if class.next.is_some() && service.drops() {
            consumed - movement.passed_on[0]
        } else {
            0.0
        };
        // It was served alive, however long the step was.
        let ends = ends.map(|(stamp, served)| (stamp, served.min(stamp.born + class.lifetime)));

        let tally = &mut self.tallies[flow];
        tally.consumed += consumed;
        tally.completions += consumed - dropped;
        tally.calls[1] += movement.served * outcome.deliveries;
        tally.calls[2] += movement.served * service.current().commits;
        tally.get_units += movement.served * service.current().units;
        tally.empty_gets += movement.served * service.goes_idle();
        tally.failed_attempts += movement.served * (outcome.deliveries - outcome.succeeds);
        tally.redelivered +=
            movement.served * (outcome.deliveries - f64::from(stage == Stage::Fresh));
        tally.handling_seconds = service.seconds();
        tally
            .latency
            .add(consumed - dropped, ends, |stamp, served| served - stamp.due);
        if head != flow && class.next.is_none() {
            self.tallies[head]
                .end_to_end
                .add(consumed, ends, |stamp, served| served - stamp.chain_due);
        }
        if let Some(next) = class.next.filter(|_| dropped > 0.0) {
            self.tallies[head].unanswered += dropped;
            self.reject_passing_on(next, dropped, ends[0].1, step, inputs);
        }
    }

    /// Servers that cannot get past a message go on trying, with a pause each time.
    fn count_vain_attempts(
        &mut self,
        index: usize,
        step: &Step,
        now: f64,
        inputs: Inputs,
        workload: &Workload,
    ) {
        let classes = inputs.classes.all();
        let queue = step.queue(index);
        let attempts = |servers: f64, flow: usize| {
            let attempt =
                inputs.plan.flows[flow].service.mean() + RETRY_EVERY + 4 * inputs.costs.request;
            servers * step.seconds() / attempt.as_secs_f64()
        };
        let mut own = inputs.classes.queues()[index].classes.iter().copied();
        let is_stuck = |&place: &usize| {
            classes[place].key.stage == Stage::Stuck && !self.backlogs[place].is_empty()
        };
        if let Some(flow) = own
            .clone()
            .find(is_stuck)
            .map(|place| classes[place].key.flow)
        {
            let failed = attempts(workload.working_servers(index) - queue.servers, flow);
            self.tallies[flow].failed_attempts += failed;
            self.tallies[flow].redelivered += failed;
        }
        if let Some(target) = queue.held_up_by.filter(|_| queue.is_behind)
            && let Some(place) = own.find(|&place| classes[place].next == Some(target))
        {
            let flow = classes[place].key.flow;
            let refused = attempts(queue.servers * (1.0 - queue.busy), flow);
            self.tallies[flow].redelivered += refused;
            self.reject_passing_on(target, refused, now, step, inputs);
        }
    }

    fn reject_passing_on(
        &mut self,
        target: usize,
        attempts: f64,
        at: f64,
        step: &Step,
        inputs: Inputs,
    ) {
        let class = &inputs.classes.all()[target];
        let reason: Reason = match inputs.conditions.best_access(class.structure) {
            Access::Paused => return,
            Access::Refused(reason) => reason,
            Access::Open => class
                .refusal
                .unwrap_or(step.lack_of_room(class.queue, target)),
        };
        self.tallies[class.key.flow].reject(reason, attempts, at);
    }

    /// What the classes hold between them.
    pub fn held(&self, classes: impl IntoIterator<Item = usize>) -> Amount {
        let mut held = Amount::default();
        for class in classes {
            held += self.backlogs[class].total();
        }
        held
    }
}
