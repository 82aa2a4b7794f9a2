//! A distribution of times.

use std::time::Duration;

use hdrhistogram::Histogram;

use crate::{experiment::results::Latency, forecast::Waits, model::time::nanos};

/// Waits that are spread over a range are entered at this many lengths.
const POINTS_IN_A_SPREAD: u32 = 32;

/// Percentiles to within 1%, with an exact mean and maximum.
pub(super) struct Timings {
    histogram: Histogram<u64>,
    /// A time that has come again and again, and how often since it was last entered in the histogram.
    repeated: (u64, u64),
    total: u128,
    longest: u64,
    /// The times taken at the peak, in nanoseconds. They stand for those of the messages that were only forecast.
    typical: Vec<u64>,
    is_typical: bool,
}

impl Default for Timings {
    fn default() -> Self {
        let histogram = Histogram::new(2).expect("two significant figures are allowed");
        Self {
            histogram,
            repeated: (0, 0),
            total: 0,
            longest: 0,
            typical: Vec::new(),
            is_typical: false,
        }
    }
}

impl Timings {
    #[inline]
    pub fn record(&mut self, span: Duration) {
        let (time, count) = self.repeated;
        if time == nanos(span) {
            self.repeated.1 += 1;
        } else {
            self.record_many(time, count);
            self.repeated = (nanos(span), 1);
        }
        if self.is_typical {
            self.typical.push(nanos(span));
        }
    }

    pub fn count(&self) -> u64 {
        self.histogram.len() + self.repeated.1
    }

    /// Whether what is recorded from now on is typical.
    pub fn set_typical(&mut self, is_typical: bool) {
        self.is_typical = is_typical;
    }

    /// Adds times like the typical ones or, if there are none, of `modelled` seconds.
    pub fn add_typical(&mut self, count: f64, modelled: f64) {
        let mut typical = self.typical.clone();
        typical.sort_unstable();
        if typical.is_empty() {
            typical.push((modelled * 1e9) as u64);
        }
        let each = count / typical.len() as f64;
        self.add_amounts(typical.into_iter().map(|time| (time, each)));
    }

    /// Adds the times of messages that had these waits, and were then handled in a typical time.
    pub fn add_waits(&mut self, waits: &Waits, modelled: f64) {
        self.add_typical(waits.none, modelled);
        let points = waits.spreads.iter().flat_map(|spread| {
            (0..POINTS_IN_A_SPREAD).map(move |point| {
                let share = (f64::from(point) + 0.5) / f64::from(POINTS_IN_A_SPREAD);
                let wait = spread.first + (spread.last - spread.first) * share;
                (
                    ((wait + modelled) * 1e9) as u64,
                    spread.messages / f64::from(POINTS_IN_A_SPREAD),
                )
            })
        });
        self.add_amounts(points);
    }

    pub fn summary(&self) -> Latency {
        let mut whole = Self {
            histogram: self.histogram.clone(),
            typical: Vec::new(),
            ..*self
        };
        whole.record_many(self.repeated.0, self.repeated.1);
        whole.summary_of_histogram()
    }

    fn summary_of_histogram(&self) -> Latency {
        let count = self.histogram.len();
        let at =
            |quantile| self.histogram.value_at_quantile(quantile).min(self.longest) as f64 / 1e9;
        let mean = self.total as f64 / count.max(1) as f64 / 1e9;
        Latency {
            mean,
            p50: at(0.5),
            p99: at(0.99),
            p999: at(0.999),
            max: self.longest as f64 / 1e9,
            count,
        }
    }

    /// What rounding leaves of each amount goes to the next.
    fn add_amounts(&mut self, amounts: impl Iterator<Item = (u64, f64)>) {
        let mut carried = 0.0;
        for (time, amount) in amounts {
            carried += amount;
            let count = carried.round();
            if count > 0.0 {
                self.record_many(time, count as u64);
                carried -= count;
            }
        }
    }

    #[inline]
    fn record_many(&mut self, nanos: u64, count: u64) {
        self.total += u128::from(nanos) * u128::from(count);
        self.longest = self.longest.max(nanos);
        // The histogram grows to take any time below centuries.
        let _ = self.histogram.record_n(nanos, count);
    }
}
