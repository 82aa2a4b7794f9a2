//! The forecast's time series. Samples are read off the steps, so taking them alters nothing.

/// The forecast's state at one time.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sample {
    /// By flow, since the start.
    pub completions: Vec<f64>,
    pub expirations: Vec<f64>,
    /// By queue.
    pub depth: Vec<f64>,
    /// By structure, with the engine's messages.
    pub fullness: Vec<f64>,
}

pub(super) struct Samples {
    times: Vec<f64>,
    taken: Vec<Sample>,
}

impl Samples {
    pub fn at(times: Vec<f64>) -> Self {
        Self {
            times,
            taken: Vec::new(),
        }
    }

    pub fn is_due_by(&self, time: f64) -> bool {
        self.times
            .get(self.taken.len())
            .is_some_and(|&next| next <= time)
    }

    /// Takes those that fall in a step, from the states at its ends.
    pub fn take(&mut self, from: f64, before: &Sample, until: f64, after: &Sample) {
        while self.is_due_by(until) {
            let share = ((self.times[self.taken.len()] - from) / (until - from)).clamp(0.0, 1.0);
            let between = |before: &[f64], after: &[f64]| {
                before
                    .iter()
                    .zip(after)
                    .map(|(before, after)| before + (after - before) * share)
                    .collect()
            };
            self.taken.push(Sample {
                completions: between(&before.completions, &after.completions),
                expirations: between(&before.expirations, &after.expirations),
                depth: between(&before.depth, &after.depth),
                fullness: between(&before.fullness, &after.fullness),
            });
        }
    }

    pub fn into_taken(self) -> Vec<Sample> {
        self.taken
    }
}
