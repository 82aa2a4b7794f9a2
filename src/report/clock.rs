//! Moments of a run as people read them: times of day if the scenario says when it starts.

use jiff::{SignedDuration, civil::DateTime};

use super::{
    chart::{Axis, MAX_STEPS, Unit},
    figures,
};
use crate::experiment::results::Inputs;

const DAY_S: f64 = 86_400.0;
/// The spacings that an axis of times of day may have.
const TICK_STEPS_S: [f64; 11] = [
    60.0,
    300.0,
    900.0,
    1800.0,
    3600.0,
    7200.0,
    10_800.0,
    21_600.0,
    DAY_S,
    2.0 * DAY_S,
    7.0 * DAY_S,
];

#[derive(Clone, Copy)]
pub(super) struct RunClock {
    starts: Option<DateTime>,
    duration: f64,
}

impl RunClock {
    pub fn of(inputs: &Inputs) -> Self {
        Self {
            starts: inputs
                .starts
                .as_deref()
                .and_then(|starts| starts.parse().ok()),
            duration: inputs.duration_s,
        }
    }

    pub fn tells_the_time(self) -> bool {
        self.starts.is_some()
    }

    /// `12:30`, or `30.0 min`.
    pub fn short(self, seconds: f64) -> String {
        self.written(seconds, self.duration < 600.0)
            .unwrap_or_else(|| figures::time(seconds))
    }

    /// `12:30:04`, or `1804.000 s`.
    pub fn exact(self, seconds: f64) -> String {
        self.written(seconds, true)
            .unwrap_or_else(|| format!("{seconds:.3} s"))
    }

    /// `at 12:30:04`, or `30.1 min into the run`.
    pub fn phrase(self, seconds: f64) -> String {
        match self.written(seconds, true) {
            Some(time) => format!("at {time}"),
            None if seconds == 0.0 => "at the start of the run".to_owned(),
            None => format!("{} into the run", figures::time(seconds)),
        }
    }

    /// For a chart from one moment until another. `title` is for a run with no time of day.
    pub fn axis(self, title: &str, from: f64, until: f64) -> Axis {
        let from = from.max(0.0);
        let until = until.min(self.duration);
        let step = TICK_STEPS_S
            .into_iter()
            .find(|step| (until - from) / step <= MAX_STEPS as f64);
        let Some((starts, step)) = self
            .starts
            .zip(step)
            .filter(|_| until - from >= 2.0 * TICK_STEPS_S[0])
        else {
            return Axis::new(title, Unit::Seconds).zoomed();
        };
        let since_midnight = starts.duration_since(starts.start_of_day()).as_secs_f64();
        let first = ((from + since_midnight) / step).ceil() * step - since_midnight;
        let times = (0..)
            .map(|tick| first + f64::from(tick) * step)
            .take_while(|&at| at <= until);
        let format = match () {
            () if step >= DAY_S => "%-d %b",
            () if until - from > DAY_S => "%a %H:%M",
            () => "%H:%M",
        };
        let ticks = times.filter_map(|at| Some((at, self.at(at)?.strftime(format).to_string())));
        Axis::named("time of day", ticks.collect())
    }

    fn at(self, seconds: f64) -> Option<DateTime> {
        self.starts?
            .checked_add(SignedDuration::try_from_secs_f64(seconds).ok()?)
            .ok()
    }

    fn written(self, seconds: f64, with_seconds: bool) -> Option<String> {
        let date = if self.duration > DAY_S { "%-d %b " } else { "" };
        let time = if with_seconds { "%H:%M:%S" } else { "%H:%M" };
        Some(
            self.at(seconds)?
                .strftime(&format!("{date}{time}"))
                .to_string(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_has_its_date_only_in_a_run_of_over_a_day() {
        let clock = |starts: Option<&str>, duration_s| {
            RunClock::of(&Inputs {
                starts: starts.map(str::to_owned),
                duration_s,
                ..Inputs::default()
            })
        };
        assert_eq!(
            clock(Some("2026-10-30T22:00:00"), DAY_S).phrase(9004.5),
            "at 00:30:04"
        );
        assert_eq!(
            clock(Some("2026-10-30T22:00:00"), 3.0 * DAY_S).short(9004.5),
            "31 Oct 00:30"
        );
        assert_eq!(clock(None, DAY_S).phrase(1800.0), "30.0 min into the run");
    }
}
