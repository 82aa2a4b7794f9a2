//! When a producer's messages are due, and how long each is.
//!
//! Time is counted in the flow's expected messages and then mapped through its rates, so that a change of rate needs no
//! special case. The random draws start afresh every so many messages. So a window can begin anywhere in the run, and
//! meet the very messages that a run in full detail meets there.

use std::time::Duration;

use rand::RngExt;
use rand_distr::Exp1;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::context::random_stream;
use crate::scenario::{
    plan::{Arrivals, Flow},
    timetable::Timetable,
};

/// A producer's expected messages from one fresh start of its draws to the next.
const BLOCK_MESSAGES: f64 = 1024.0;
const MOST_COUNTED: f64 = 100_000.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Arrival {
    pub due: Duration,
    /// From 0 to 1, for picking its length.
    pub size_draw: f64,
}

/// One producer's messages, in order.
pub(super) struct Schedule {
    rates: Timetable<f64>,
    stretch: usize,
    /// The flow's expected messages before that stretch.
    before_stretch: f64,
    /// The same by the end of that stretch, once it is known.
    by_end_of_stretch: Option<f64>,
    /// The flow's expected messages before this producer's next.
    position: f64,
    arrivals: Arrivals,
    producers: f64,
    seed: u64,
    identity: [u64; 2],
    block: u64,
    gaps: Xoshiro256PlusPlus,
    sizes: Xoshiro256PlusPlus,
}

impl Schedule {
    /// `index` is the flow's place. The first `skipped` of the flow's expected messages are left out.
    pub fn new(
        flow: &Flow,
        index: usize,
        producer: u32,
        rates: Timetable<f64>,
        seed: u64,
        skipped: f64,
    ) -> Self {
        let unused = random_stream(seed, [0; 3]);
        let mut schedule = Self {
            rates,
            stretch: 0,
            before_stretch: 0.0,
            by_end_of_stretch: None,
            position: 0.0,
            arrivals: flow.arrivals,
            producers: flow.producers.into(),
            seed,
            identity: [index as u64, producer.into()],
            block: 0,
            gaps: unused.clone(),
            sizes: unused,
        };
        schedule.begin_block((skipped / schedule.block_length()) as u64);
        while schedule.position < skipped {
            schedule.advance();
        }
        schedule
    }

    /// How many more are due before `until`. If that is very many, it is their expected number.
    pub fn count_before(self, until: Duration) -> u64 {
        let expected = (self.rates.between(Duration::ZERO, until) - self.position) / self.producers;
        if expected > MOST_COUNTED {
            return expected.round() as u64;
        }
        self.take_while(|arrival| arrival.due < until).count() as u64
    }

    fn block_length(&self) -> f64 {
        BLOCK_MESSAGES * self.producers
    }

    fn begin_block(&mut self, block: u64) {
        let [flow, producer] = self.identity;
        self.block = block;
        self.gaps = random_stream(self.seed, [1 | block << 8, flow, producer]);
        self.sizes = random_stream(self.seed, [2 | block << 8, flow, producer]);
        let first = match self.arrivals {
            Arrivals::Steady => producer as f64,
            Arrivals::Poisson => self.gap(),
        };
        self.position = block as f64 * self.block_length() + first;
    }

    fn gap(&mut self) -> f64 {
        match self.arrivals {
            Arrivals::Steady => self.producers,
            Arrivals::Poisson => self.producers * self.gaps.sample::<f64, _>(Exp1),
        }
    }

    /// Moves on by one message, and gives the size draw of the one that it leaves.
    fn advance(&mut self) -> f64 {
        let size_draw = self.sizes.random();
        self.position += self.gap();
        // Poisson arrivals have no memory, so a fresh start changes nothing about them.
        if self.position >= (self.block + 1) as f64 * self.block_length() {
            self.begin_block(self.block + 1);
        }
        size_draw
    }
}

impl Iterator for Schedule {
    type Item = Arrival;

    fn next(&mut self) -> Option<Arrival> {
        loop {
            let stretch = self.rates.stretches().get(self.stretch)?;
            let end = *self.by_end_of_stretch.get_or_insert_with(|| {
                self.before_stretch + stretch.value * (stretch.until - stretch.from).as_secs_f64()
            });
            // Rounding must not let in a steady arrival that is due at the very end.
            if self.position < end * (1.0 - 1e-14) {
                let seconds = (self.position - self.before_stretch).max(0.0) / stretch.value;
                let due = stretch.from + Duration::from_nanos((seconds * 1e9) as u64);
                return Some(Arrival {
                    due,
                    size_draw: self.advance(),
                });
            }
            self.before_stretch = end;
            self.by_end_of_stretch = None;
            self.stretch += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::Scenario;

    fn schedule(settings: &[&str], producer: u32, skipped: f64) -> Schedule {
        let text = r#"
            run.duration = "10s"
            flows.a = { queue = "Q", rate = 2, producers = 2 }
            layouts.only = { structures.S = {}, queues.Q = { cfstruct = "S" } }
            events = [
                { at = "2s", set = { "flows.a.rate" = 0 }, for = "6s" },
                { at = "4s", set = { "flows.a.rate" = 4 }, for = "1s" },
            ]"#;
        let scenario = Scenario::from_text("test", text, settings).unwrap();
        let plan = &scenario.plans()[0];
        Schedule::new(
            &plan.flows[0],
            0,
            producer,
            Timetable::of_rate(plan, 0),
            1,
            skipped,
        )
    }

    #[test]
    fn steady_arrivals_follow_nested_changes_of_rate() {
        let millis = |producer| -> Vec<_> {
            schedule(&["flows.a.arrivals=steady"], producer, 0.0)
                .map(|arrival| arrival.due.as_millis())
                .collect()
        };
        assert_eq!(millis(0), [0, 1000, 4000, 4500, 8000, 9000]);
        assert_eq!(millis(1), [500, 1500, 4250, 4750, 8500, 9500]);
    }

    #[test]
    fn a_schedule_that_begins_late_has_the_same_messages_from_there_on() {
        let settings = ["events=[]", "flows.a.rate=1000"];
        let whole = schedule(&settings, 1, 0.0);
        let expected: Vec<_> = whole
            .filter(|arrival| arrival.due >= Duration::from_secs(5))
            .collect();
        assert_eq!(schedule(&settings, 1, 5000.0).collect::<Vec<_>>(), expected);
        assert!(expected.len().abs_diff(2500) < 150, "{}", expected.len());
    }
}
