//! Where amounts are a poor guide to what single messages would do, so that the engine should run them.

use super::{backlog::TRACE, classes::Stage, service::chance_of_waiting, start::Start, step::Step};

/// Around this load, chance decides how deep a queue is, until it is this deep.
const NEAR_SATURATION: std::ops::Range<f64> = 0.9..1.05;
const FULL: f64 = 0.999;
const BEYOND_CHANCE: f64 = 2000.0;
/// Random refusals and expiry matter from this share of the messages.
const NOTICEABLE: f64 = 1e-4;
/// How far off the time that commits spend at a shared log may be, and how far off a queue's growth may be for that.
const LOG_ERROR: f64 = 0.1;
const ALLOWED_ERROR: f64 = 0.015;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    /// Applications work flat out, and the log sets their pace.
    Pace,
    /// Chance decides the depth, the refusals or what expires.
    Chance,
    /// Failed messages go where amounts cannot follow them. The engine cannot take them over there, so it must have
    /// them from the start.
    Retries,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Doubt {
    pub queue: usize,
    pub from: f64,
    pub until: f64,
    pub cause: Cause,
}

pub(super) struct Doubts {
    all: Vec<Doubt>,
    /// By queue: the place of its latest.
    latest: Vec<Option<usize>>,
}

impl Doubts {
    pub fn new(queues: usize) -> Self {
        Self {
            all: Vec::new(),
            latest: vec![None; queues],
        }
    }

    pub fn note(&mut self, start: Start, step: &Step, until: f64) {
        for queue in 0..self.latest.len() {
            let Some(cause) = cause(start, step, queue) else {
                continue;
            };
            match self.latest[queue].map(|place| &mut self.all[place]) {
                Some(doubt) if doubt.until == start.now && doubt.cause == cause => {
                    doubt.until = until
                }
                _ => {
                    self.latest[queue] = Some(self.all.len());
                    self.all.push(Doubt {
                        queue,
                        from: start.now,
                        until,
                        cause,
                    });
                }
            }
        }
    }

    pub fn into_all(self) -> Vec<Doubt> {
        self.all
    }
}

fn cause(start: Start, step: &Step, index: usize) -> Option<Cause> {
    let queue = &start.classes.queues()[index];
    let own = step.queue(index);
    let mut pace_error = 0.0_f64;
    for &place in &queue.classes {
        let class = &start.classes.all()[place];
        let movement = step.class(place);
        if is_beyond_amounts(start, step, place) {
            return Some(Cause::Retries);
        }
        if class.key.stage == Stage::Stuck && movement.fed > 0.0 {
            return Some(Cause::Chance);
        }
        if class.key.stage.is_served()
            && movement.arrived() > 0.0
            && is_left_to_chance(start, step, place)
        {
            return Some(Cause::Chance);
        }
        // A server whose put is refused pauses, and what it passes on then depends on who comes first.
        let is_full = |next: usize| {
            let next = &start.classes.all()[next];
            let has_no_room = step.is_at_maxdepth(next.queue)
                || start.depth(next.queue) + 1.0 >= start.classes.queues()[next.queue].maxdepth
                || start.structures[next.structure].space().fullness() > FULL;
            has_no_room && step.queue(next.queue).servers > 0.0
        };
        if own.servers > 0.0 && class.next.is_some_and(is_full) {
            return Some(Cause::Chance);
        }
        let is_flat_out = own.is_behind
            || own.emptied_after > step.seconds() / 2.0
            || NEAR_SATURATION.contains(&own.load);
        if movement.served > 0.0 && is_flat_out && own.held_up_by.is_none() {
            pace_error = pace_error
                .max(start.workload.service(place).share_at_log() / (1.0 - own.load).abs());
        }
        if let Some(producers) =
            (place < start.plan.flows.len()).then(|| start.workload.producers(place))
            && movement.produced > 0.0
            && movement.admitted == 1.0
            && (producers.behind() > TRACE || producers.load() > NEAR_SATURATION.start)
        {
            pace_error = pace_error.max(producers.share_at_log() / (1.0 - producers.load()).abs());
        }
    }
    (pace_error * LOG_ERROR > ALLOWED_ERROR).then_some(Cause::Pace)
}

/// Whether the class has left its own queue for one where amounts cannot follow it: one that has servers of its own or
/// no more room, or where it may expire as it waits.
fn is_beyond_amounts(start: Start, step: &Step, place: usize) -> bool {
    let class = &start.classes.all()[place];
    let queue = &start.classes.queues()[class.queue];
    let is_moved = matches!(class.key.stage, Stage::Waiting { .. } | Stage::Poisoned);
    if !is_moved || step.class(place).arrived() == 0.0 && start.backlogs[place].is_empty() {
        return false;
    }
    let is_served = queue
        .flows
        .iter()
        .any(|&flow| start.plan.flows[flow].servers.highest() > 0);
    let is_full = start.depth(class.queue) >= NEAR_SATURATION.start * queue.maxdepth
        || start.structures[class.structure].space().fullness() > FULL;
    is_served || is_full || class.lifetime.is_finite() && class.key.stage != Stage::Poisoned
}

fn is_left_to_chance(start: Start, step: &Step, place: usize) -> bool {
    let class = &start.classes.all()[place];
    let queue = &start.classes.queues()[class.queue];
    let own = step.queue(class.queue);
    let service = start.workload.service(place);
    if own.servers == 0.0 {
        return false;
    }
    // Whichever put comes next gets the room that a get has freed.
    if step.shortage(class.structure).is_some() {
        return step.class(place).admitted > 0.0;
    }
    let depth = start.depth(class.queue);
    if service.is_random()
        && NEAR_SATURATION.contains(&own.load)
        && depth < BEYOND_CHANCE
        && !step.is_at_maxdepth(class.queue)
    {
        return true;
    }
    if own.is_behind || own.load >= 1.0 {
        return false;
    }
    let flow = &start.plan.flows[class.key.flow];
    // Puts count towards the depth before they are committed.
    let room = queue.maxdepth - depth - f64::from(flow.producers) * f64::from(flow.batch);
    if !service.is_random() || room > BEYOND_CHANCE && class.lifetime.is_infinite() {
        return room <= 0.0;
    }
    let waits = chance_of_waiting(own.load, own.servers);
    let expires =
        waits * (-(1.0 - own.load) * own.servers * class.lifetime / service.seconds()).exp();
    room <= 0.0 || waits * own.load.powf(room) > NOTICEABLE || expires > NOTICEABLE
}
