//! The forecast's time series. Samples are read off the steps, so taking them alters nothing.

/// The forecast's state at one time.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sample {
    /// By flow, since the start.
    pub completions: Vec<f64>,
    pub expirations: Vec<f64>,
    /// By queue.
    pub depth: Vec<f64>,
    /// By queue, since the sample before. Only a sample that has been taken has it.
    pub highest_depth: Vec<f64>,
    /// By structure, with the engine's messages.
    pub fullness: Vec<f64>,
}

pub(super) struct Samples {
    times: Vec<f64>,
    taken: Vec<Sample>,
    /// By queue, since the last sample.
    highest_depth: Vec<f64>,
}

impl Samples {
    pub fn at(times: Vec<f64>) -> Self {
        Self {
            times,
            taken: Vec::new(),
            highest_depth: Vec::new(),
        }
    }

    pub fn is_complete(&self) -> bool {
        self.taken.len() == self.times.len()
    }

    pub fn is_due_by(&self, time: f64) -> bool {
        self.times
            .get(self.taken.len())
            .is_some_and(|&next| next <= time)
    }

    /// Call it at the end of every step.
    pub fn note_depths(&mut self, depths: impl ExactSizeIterator<Item = f64>) {
        self.highest_depth.resize(depths.len(), 0.0);
        for (highest, depth) in self.highest_depth.iter_mut().zip(depths) {
            *highest = highest.max(depth);
        }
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
            let depth: Vec<f64> = between(&before.depth, &after.depth);
            self.note_depths(depth.iter().copied());
            self.taken.push(Sample {
                highest_depth: std::mem::replace(&mut self.highest_depth, depth.clone()),
                completions: between(&before.completions, &after.completions),
                expirations: between(&before.expirations, &after.expirations),
                depth,
                fullness: between(&before.fullness, &after.fullness),
            });
        }
    }

    pub fn into_taken(self) -> Vec<Sample> {
        self.taken
    }
}
