//! How long the rates of the moment hold, which is how long a step may be.

use super::{backlog::TRACE, classes::Stage, start::Start, step::Step};

/// A message's lifetime, or its wait on an error queue, is followed in this many steps.
const STEPS_IN_A_WAIT: f64 = 8.0;
/// What servers find changes as they go through a backlog, so a run has at least this many steps while they do.
const STEPS_IN_A_RUN: f64 = 300.0;

/// In seconds from now.
pub(super) struct Turns {
    /// Until a queue or a structure is full, or passes a threshold.
    pub limit: f64,
    /// Until anything else changes pace.
    pub other: f64,
}

/// `instant` is a step so short that nothing turns in it.
pub(super) fn next_turns(start: Start, instant: &Step) -> Turns {
    let per_second = 1.0 / instant.seconds();
    let gradual = start.plan.run.duration.as_secs_f64() / STEPS_IN_A_RUN;
    let mut limit = f64::INFINITY;
    let mut other = f64::INFINITY;
    for (index, structure) in start.structures.iter().enumerate() {
        let growth = instant.structure(index).growth * per_second;
        limit = limit.min(structure.time_to_turn(growth));
        other = other.min(structure.altering_time(growth));
    }
    for (index, queue) in start.classes.queues().iter().enumerate() {
        let own = instant.queue(index);
        let growth = own.growth * per_second;
        if growth > TRACE {
            let room = queue.maxdepth - start.depth(index);
            limit = limit.min(if room > 0.5 {
                room / growth
            } else {
                f64::INFINITY
            });
        }
        if own.is_behind {
            let served: f64 = queue.levels.iter().map(|level| start.held(level)).sum();
            other = other.min(gradual).min(if growth < 0.0 {
                served / -growth
            } else {
                f64::INFINITY
            });
        }
    }
    for (place, class) in start.classes.all().iter().enumerate() {
        let movement = instant.class(place);
        if start.backlogs[place].is_empty() && movement.arrived() <= movement.left.messages {
            continue;
        }
        if class.lifetime.is_finite() {
            let scan = start.plan.layout.qmgr.expryint.map(f64::from);
            other =
                other.min(scan.map_or(f64::INFINITY, |interval| interval - start.now % interval));
            if instant.queue(class.queue).is_behind {
                other = other.min(class.lifetime / STEPS_IN_A_WAIT);
            }
        }
        match class.key.stage {
            Stage::Waiting { .. } => other = other.min(gradual).min(class.delay / STEPS_IN_A_WAIT),
            Stage::Stuck if movement.fed > 0.0 => {
                other = other.min(0.25 / (movement.fed * per_second))
            }
            _ => {}
        }
    }
    for flow in 0..start.plan.flows.len() {
        other = other.min(
            start
                .workload
                .producers(flow)
                .time_to_catch_up(instant.class(flow).admitted),
        );
    }
    Turns { limit, other }
}
