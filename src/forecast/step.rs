//! What would move in a stretch of time in which rates are constant. Working it out changes nothing.

use super::{
    backlog::{Amount, Cohort, Prospect, Stamp, TRACE},
    movement::{Movement, TOLERANCE, admitting_less},
    space::Limit,
    start::Start,
};
use crate::model::reason::Reason;

/// Of passes over the queues, until what they admit and what they pass back agree with what they hold.
const MAX_PASSES: usize = 40;
const MUCH_LESS: f64 = 0.99;
const BISECTIONS: usize = 60;

#[derive(Clone, Copy, Default)]
pub(super) struct QueueStep {
    /// The share of puts that its MAXDEPTH admits.
    admitted: f64,
    /// The servers that can take a message.
    pub servers: f64,
    /// The share of their time that its arrivals need.
    pub load: f64,
    /// The share of their time that they spent on messages that left.
    pub busy: f64,
    /// Whether they end with messages that they could take.
    pub is_behind: bool,
    /// Otherwise, the seconds until they had none.
    pub emptied_after: f64,
    /// The class whose refused puts hold them up.
    pub held_up_by: Option<usize>,
    /// In messages.
    pub growth: f64,
}

#[derive(Clone, Copy)]
pub(super) struct StructureStep {
    /// By [`Limit`]: the share of puts that it admits.
    admitted: [f64; 3],
    pub growth: Amount,
}

pub(super) struct Step {
    seconds: f64,
    classes: Vec<Movement>,
    queues: Vec<QueueStep>,
    structures: Vec<StructureStep>,
}

impl Step {
    pub fn of(start: Start, seconds: f64) -> Self {
        let mut step = Self {
            seconds,
            classes: vec![Movement::default(); start.classes.all().len()],
            queues: vec![
                QueueStep {
                    admitted: 1.0,
                    ..QueueStep::default()
                };
                start.classes.queues().len()
            ],
            structures: vec![
                StructureStep {
                    admitted: [1.0; 3],
                    growth: Amount::default()
                };
                start.structures.len()
            ],
        };
        for flow in 0..start.plan.flows.len() {
            step.classes[flow].offered = start.workload.producers(flow).offered(seconds);
        }
        step.close_what_is_full(start);
        for pass in 1..=MAX_PASSES {
            let passed_back = step.move_messages(start);
            let is_settled = !start.classes.has_cycles() || passed_back < TOLERANCE;
            if pass == MAX_PASSES || !step.tighten(start) && is_settled {
                break;
            }
        }
        step
    }

    pub fn seconds(&self) -> f64 {
        self.seconds
    }

    pub fn class(&self, class: usize) -> &Movement {
        &self.classes[class]
    }

    pub fn queue(&self, queue: usize) -> &QueueStep {
        &self.queues[queue]
    }

    pub fn structure(&self, structure: usize) -> &StructureStep {
        &self.structures[structure]
    }

    /// What the structure has run out of, if it refuses puts.
    pub fn shortage(&self, structure: usize) -> Option<Limit> {
        let admitted = self.structures[structure].admitted;
        let short = Limit::ALL
            .into_iter()
            .filter(|&limit| admitted[limit as usize] < 1.0);
        short.min_by(|&a, &b| admitted[a as usize].total_cmp(&admitted[b as usize]))
    }

    /// For lack of room.
    pub fn refuses_any(&self) -> bool {
        (0..self.queues.len()).any(|queue| self.is_at_maxdepth(queue))
            || (0..self.structures.len()).any(|structure| self.shortage(structure).is_some())
    }

    /// The share of the puts that its MAXDEPTH lets in.
    pub fn admitted_to_queue(&self, queue: usize) -> f64 {
        self.queues[queue].admitted
    }

    pub fn admitted_to_structure(&self, structure: usize, limit: Limit) -> f64 {
        self.structures[structure].admitted[limit as usize]
    }

    pub fn is_at_maxdepth(&self, queue: usize) -> bool {
        self.queues[queue].admitted < 1.0
    }

    /// Why the puts of a class that find their structure usable are refused.
    pub fn lack_of_room(&self, queue: usize, class: usize) -> Reason {
        let is_too_deep = self.is_at_maxdepth(queue)
            && self.queues[queue].admitted <= self.classes[class].admitted;
        if is_too_deep {
            Reason::QueueFull
        } else {
            Reason::StorageMediumFull
        }
    }

    /// A message that only passes through needs room too, so what is full and has no message leaving admits none.
    fn close_what_is_full(&mut self, start: Start) {
        let mut is_draining = vec![false; start.structures.len()];
        for (index, queue) in start.classes.queues().iter().enumerate() {
            let holds_any = || {
                queue
                    .levels
                    .iter()
                    .flatten()
                    .any(|&class| !start.backlogs[class].is_empty())
            };
            is_draining[queue.structure] |=
                start.workload.working_servers(index) > 0.0 && holds_any();
        }
        for (index, structure) in start
            .structures
            .iter()
            .enumerate()
            .filter(|&(index, _)| !is_draining[index])
        {
            for limit in [Limit::Entries, Limit::Elements]
                .into_iter()
                .filter(|&limit| structure.free(limit) < 0.5)
            {
                self.structures[index].admitted[limit as usize] = 0.0;
            }
        }
    }

    /// One pass over the queues. Says by what share, at most, it changed what some class is fed.
    fn move_messages(&mut self, start: Start) -> f64 {
        let classes = start.classes.all();
        for (place, class) in classes.iter().enumerate() {
            let [entries, elements, data_set] = self.structures[class.structure].admitted;
            let data_set = if start.workload.each(place).data_set_bytes > 0.0 {
                data_set
            } else {
                1.0
            };
            let is_open = class.refusal.is_none() && start.conditions.is_open(class.structure);
            let admitted = self.queues[class.queue]
                .admitted
                .min(entries)
                .min(elements)
                .min(data_set);
            let movement = &mut self.classes[place];
            movement.admitted = if is_open { admitted } else { 0.0 };
            movement.produced = movement.offered * movement.admitted;
        }
        let mut changed = 0.0_f64;
        for &queue in start.classes.upstream_first() {
            self.serve(start, queue);
            for &place in &start.classes.queues()[queue].classes {
                if !classes[place].key.stage.is_served() {
                    self.release(start, place);
                }
                self.scan_for_expired(start, place);
                changed = changed.max(self.pass_on(start, place));
            }
        }
        for structure in &mut self.structures {
            structure.growth = Amount::default();
        }
        for queue in &mut self.queues {
            queue.growth = 0.0;
        }
        for (place, class) in classes.iter().enumerate() {
            let growth = start.workload.each(place) * self.classes[place].arrived()
                - self.classes[place].left;
            self.queues[class.queue].growth += growth.messages;
            self.structures[class.structure].growth += growth;
        }
        changed
    }

    fn prospect<'a>(&self, start: Start<'a>, class: usize) -> Prospect<'a> {
        let messages = self.classes[class].arrived();
        let incoming = Cohort {
            messages,
            each: start.workload.each(class),
            longest_kept: 0,
            first: Stamp::at(start.now),
            last: Stamp::at(start.now + self.seconds),
            is_restored: false,
        };
        start.backlogs[class].with((messages > 0.0).then_some(incoming))
    }

    /// The servers take the oldest message of the highest priority, for as long as their time lasts.
    fn serve(&mut self, start: Start, index: usize) {
        let queue = &start.classes.queues()[index];
        let servers = start.able_servers(index);
        let mut held_work = 0.0;
        let mut arriving_work = 0.0;
        let mut may_expire = false;
        let mut is_held_up = false;
        for &class in queue.levels.iter().flatten() {
            let [held, arriving] = self.work_of(start, class);
            held_work += held;
            arriving_work += arriving;
            may_expire |= held > 0.0 && start.classes.all()[class].lifetime.is_finite();
            is_held_up |= self.refused_put(start, class).is_some();
        }
        let whole = servers * self.seconds;
        let takes_all =
            servers > 0.0 && held_work + arriving_work <= whole && !is_held_up && !may_expire;
        let mut worked = if takes_all {
            held_work + arriving_work
        } else {
            0.0
        };
        let mut held_up_by = None;
        let mut is_behind = false;
        for level in &queue.levels {
            if takes_all {
                self.take_all(start, level);
            } else if servers == 0.0 || is_behind {
                self.take_none(level);
            } else {
                let mut budget = whole - worked;
                // A message that cannot be passed on goes back to the head, and holds up all that are behind it.
                let hindrances = level
                    .iter()
                    .filter_map(|&class| self.refused_put(start, class));
                if let Some((target, admitted)) = hindrances.min_by(|a, b| a.1.total_cmp(&b.1)) {
                    budget = admitted
                        * budget.min(
                            level
                                .iter()
                                .flat_map(|&class| self.work_of(start, class))
                                .sum(),
                        );
                    held_up_by = Some(target);
                }
                let (spent, is_emptied) = self.take_oldest(start, level, budget);
                worked += spent;
                is_behind = !is_emptied;
            }
        }
        let step = &mut self.queues[index];
        *step = QueueStep {
            admitted: step.admitted,
            servers,
            is_behind,
            held_up_by,
            ..QueueStep::default()
        };
        if servers > 0.0 {
            step.load = arriving_work / whole;
            step.busy = worked / whole;
            step.emptied_after = match step.load < 1.0 {
                true => ((worked - arriving_work) / (servers * (1.0 - step.load)))
                    .clamp(0.0, self.seconds),
                false => 0.0,
            };
        }
    }

    /// The servers' seconds for what a class holds, and for what arrives.
    fn work_of(&self, start: Start, class: usize) -> [f64; 2] {
        let seconds = start.workload.service(class).seconds();
        let held = start.backlogs[class].total();
        let arriving =
            self.classes[class].arrived() * (seconds + start.workload.each(class).data_seconds);
        [held.messages * seconds + held.data_seconds, arriving]
    }

    /// Of the classes that a server must put to before it can finish with a message, the one that refuses most, with
    /// the share that it admits.
    fn refused_put(&self, start: Start, class: usize) -> Option<(usize, f64)> {
        let has_targets = start.classes.all()[class].targets().next().is_some();
        if !has_targets || start.backlogs[class].is_empty() && self.classes[class].arrived() == 0.0
        {
            return None;
        }
        let service = start.workload.service(class);
        let outcome = service.outcome();
        let class = &start.classes.all()[class];
        let next = class
            .next
            .filter(|_| !service.drops() && outcome.succeeds > 0.0);
        let failed = class
            .failed
            .into_iter()
            .zip(outcome.fails)
            .filter(|&(_, share)| share > 0.0);
        let moves = failed
            .filter_map(|(target, _)| target)
            .filter(|_| class.deliveries.is_some());
        let targets = next
            .into_iter()
            .chain(moves)
            .map(|target| (target, self.classes[target].admitted));
        targets
            .filter(|&(_, admitted)| admitted < 1.0)
            .min_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn take_all(&mut self, start: Start, level: &[usize]) {
        for &class in level {
            let mut left = start.backlogs[class].total();
            left += start.workload.each(class) * self.classes[class].arrived();
            self.set_departures(class, 0.0, left.messages, left);
        }
    }

    fn take_none(&mut self, level: &[usize]) {
        for &class in level {
            self.set_departures(class, 0.0, 0.0, Amount::default());
        }
    }

    /// Spends `budget` seconds on one priority's classes, in the order of their puts. A get passes over what has
    /// expired at no cost. Says how many it spent, and whether that empties them.
    fn take_oldest(&mut self, start: Start, level: &[usize], budget: f64) -> (f64, bool) {
        let waiting: Vec<_> = level
            .iter()
            .map(|&class| Waiting::new(start, class, self.prospect(start, class)))
            .collect();
        let work_before = |time: f64| waiting.iter().map(|one| one.work_before(time)).sum::<f64>();
        let all_work = work_before(f64::INFINITY);
        let is_emptied = all_work <= budget;
        let mut reached = f64::INFINITY;
        if !is_emptied {
            let alone = waiting
                .iter()
                .map(|one| one.prospect.reach(one.expired_before, budget, one.seconds));
            reached = alone.fold(start.now + self.seconds, f64::min);
            // That is as far as they get with any one class to themselves.
            if work_before(reached) > budget * (1.0 + TOLERANCE) {
                let mut low = waiting
                    .iter()
                    .map(|one| one.prospect.first_from(f64::MIN))
                    .fold(reached, f64::min);
                for _ in 0..BISECTIONS {
                    let middle = low.midpoint(reached);
                    *(if work_before(middle) > budget {
                        &mut reached
                    } else {
                        &mut low
                    }) = middle;
                }
            }
        }
        let end = start.now + self.seconds;
        let alive_from = |one: &Waiting| {
            one.prospect
                .first_from(reached.max(one.prospect.expired_by(end, one.lifetime)))
        };
        let first_alive = waiting
            .iter()
            .map(alive_from)
            .fold(f64::INFINITY, f64::min)
            .max(reached);
        for (&class, one) in level.iter().zip(&waiting) {
            let taken = one.prospect.before(reached);
            let expired = one
                .prospect
                .before(one.expired_before.min(reached))
                .messages;
            let left = if first_alive > reached && one.lifetime.is_finite() {
                one.prospect.before(first_alive)
            } else {
                taken
            };
            self.set_departures(class, expired, taken.messages - expired, left);
        }
        (budget.min(all_work), is_emptied)
    }

    /// The broker returns what has waited long enough on an error queue.
    fn release(&mut self, start: Start, place: usize) {
        let class = &start.classes.all()[place];
        let mut left = Amount::default();
        if let Some(next) = class
            .next
            .filter(|_| start.conditions.is_open(class.structure))
        {
            let due = self
                .prospect(start, place)
                .before(start.now + self.seconds - class.delay);
            let most = self.seconds / start.workload.service(place).seconds();
            if due.messages > 0.0 && start.now < start.plan.run.duration.as_secs_f64() {
                left = due * (self.classes[next].admitted * (most / due.messages).min(1.0));
            }
        }
        self.set_departures(place, 0.0, left.messages, left);
    }

    /// With EXPRYINT, what has expired goes at each scan, wherever it lies.
    fn scan_for_expired(&mut self, start: Start, place: usize) {
        let class = &start.classes.all()[place];
        let Some(interval) = start.plan.layout.qmgr.expryint.map(f64::from) else {
            return;
        };
        if class.lifetime.is_finite() && start.conditions.is_open(class.structure) {
            let last_scan = (((start.now + self.seconds) / interval).ceil() - 1.0) * interval;
            let prospect = self.prospect(start, place);
            let expired = prospect.before(prospect.expired_by(last_scan, class.lifetime));
            let Movement {
                expired_first,
                served,
                left,
                ..
            } = self.classes[place];
            if expired.messages > left.messages {
                self.set_departures(place, expired_first, served, expired);
            }
        }
    }

    fn set_departures(&mut self, class: usize, expired_first: f64, served: f64, left: Amount) {
        let movement = &mut self.classes[class];
        movement.expired_first = expired_first;
        movement.served = served;
        movement.expired_last = (left.messages - expired_first - served).max(0.0);
        movement.left = left;
    }

    /// Says by what share that changes what some class is fed.
    fn pass_on(&mut self, start: Start, place: usize) -> f64 {
        let class = &start.classes.all()[place];
        let service = start.workload.service(place);
        let outcome = service.outcome();
        let kept = class
            .next
            .filter(|_| service.drops())
            .map_or(1.0, |next| self.classes[next].admitted);
        let shares = [outcome.succeeds * kept, outcome.fails[0], outcome.fails[1]];
        let mut changed = 0.0_f64;
        for (slot, target) in [class.next, class.failed[0], class.failed[1]]
            .into_iter()
            .enumerate()
        {
            let Some(target) = target else { continue };
            let passed = self.classes[place].served * shares[slot];
            let before = std::mem::replace(&mut self.classes[place].passed_on[slot], passed);
            self.classes[target].fed = (self.classes[target].fed + passed - before).max(0.0);
            changed = changed.max((passed - before).abs() / passed.max(before).max(TRACE));
        }
        changed
    }

    /// Admits less wherever a queue or a structure would end over its limit. Says whether it did.
    fn tighten(&mut self, start: Start) -> bool {
        let mut has_tightened = false;
        // What a MAXDEPTH keeps out takes no room, so those structures are judged in the next pass.
        let mut are_outdated = Vec::new();
        for (index, queue) in start.classes.queues().iter().enumerate() {
            let growth = self.queues[index].growth;
            if growth <= 0.0 {
                continue;
            }
            let excess = growth - (queue.maxdepth - start.depth(index)).max(0.0);
            let weighted = queue
                .classes
                .iter()
                .map(|&class| (&self.classes[class], 1.0));
            if let Some(admitted) = admitting_less(weighted, excess) {
                if admitted < MUCH_LESS * self.queues[index].admitted {
                    are_outdated.push(queue.structure);
                }
                self.queues[index].admitted = admitted;
                has_tightened = true;
            }
        }
        for (index, structure) in start
            .structures
            .iter()
            .enumerate()
            .filter(|(index, _)| !are_outdated.contains(index))
        {
            for limit in Limit::ALL {
                let excess =
                    limit.of(self.structures[index].growth) - structure.free(limit).max(0.0);
                if excess <= 0.0 {
                    continue;
                }
                // Admitting less of what only passes through would free nothing.
                let stays = |place: usize| {
                    let left = self.classes[place].left.messages;
                    start.backlogs[place].total().messages + self.classes[place].arrived() - left
                        > TRACE
                };
                let classes = start.classes.all().iter().enumerate();
                let staying =
                    classes.filter(|&(place, class)| class.structure == index && stays(place));
                let weighted = staying
                    .map(|(place, _)| (&self.classes[place], limit.of(start.workload.each(place))));
                if let Some(admitted) = admitting_less(weighted, excess) {
                    self.structures[index].admitted[limit as usize] = admitted;
                    has_tightened = true;
                }
            }
        }
        has_tightened
    }
}

/// One class, as the servers of its queue find it.
struct Waiting<'a> {
    prospect: Prospect<'a>,
    seconds: f64,
    lifetime: f64,
    /// What was put before this has expired when the step starts.
    expired_before: f64,
    expired: Amount,
}

impl<'a> Waiting<'a> {
    fn new(start: Start, class: usize, prospect: Prospect<'a>) -> Self {
        let lifetime = start.classes.all()[class].lifetime;
        let expired_before = prospect.expired_by(start.now, lifetime);
        let seconds = start.workload.service(class).seconds();
        Self {
            prospect,
            seconds,
            lifetime,
            expired_before,
            expired: prospect.before(expired_before),
        }
    }

    fn work_before(&self, time: f64) -> f64 {
        let alive = self.prospect.before(time.max(self.expired_before)) - self.expired;
        alive.messages * self.seconds + alive.data_seconds
    }
}
