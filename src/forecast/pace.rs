//! How long a step is.

use super::{start::Start, step::Step, turns::next_turns};

/// A step this short shows the rates of the moment.
pub(super) const INSTANT_S: f64 = 1e-4;
/// In a step shorter than this, nothing moves.
pub(super) const NO_TIME_S: f64 = 1e-7;
/// Turns that follow closely on one another share a step: of this share of the time since the load last changed,
/// within these bounds.
const SHARED_STEP: f64 = 0.03;
const LEAST_STEP_S: f64 = 1e-3;
const MOST_SHARED_STEPS: f64 = 1000.0;
/// So many times, a step ends just where a limit is reached. A structure that hovers there must not take all day.
const EXACT_LIMITS: u32 = 3000;

#[derive(Clone, Copy)]
pub(super) struct Pace {
    exact_limits: u32,
}

impl Pace {
    pub fn new() -> Self {
        Self {
            exact_limits: EXACT_LIMITS,
        }
    }

    /// Until the queues next turn, at the rates of `instant`. The load last changed at `changed_at`.
    pub fn seconds(&mut self, start: Start, instant: &Step, changed_at: f64) -> f64 {
        let turns = next_turns(start, instant);
        let longest_shared = start.plan.run.duration.as_secs_f64() / MOST_SHARED_STEPS;
        let shared = (SHARED_STEP * (start.now - changed_at))
            .min(longest_shared)
            .max(LEAST_STEP_S);
        if turns.limit < shared && self.exact_limits > 0 {
            self.exact_limits -= 1;
            return turns.limit.max(INSTANT_S);
        }
        turns.limit.min(turns.other).max(shared)
    }
}
