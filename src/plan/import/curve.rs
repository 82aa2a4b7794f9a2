//! Values by step, made as short as they can be without losing anything that matters.

use super::{
    clock::DAY_MS,
    grid::{Grid, highest, weighted_mean},
};

/// Each value holds for `steps_each` of the grid's steps.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Curve {
    steps_each: usize,
    values: Vec<f64>,
}

impl Curve {
    pub fn constant(value: f64) -> Self {
        Self {
            steps_each: usize::MAX,
            values: vec![value],
        }
    }

    /// With the longest steps whose mean `stands_for` each of the grid's steps that it replaces.
    pub fn coarsest(values: &[f64], grid: Grid, stands_for: impl Fn(f64, usize) -> bool) -> Self {
        let seconds: Vec<_> = (0..values.len()).map(|step| grid.seconds(step)).collect();
        let merged = |steps_each: usize| {
            let mut means = Vec::new();
            for (number, (block, seconds)) in values
                .chunks(steps_each)
                .zip(seconds.chunks(steps_each))
                .enumerate()
            {
                let is_level = block.iter().all(|&value| value == block[0]);
                let mean = if is_level {
                    block[0]
                } else {
                    weighted_mean(block, seconds)
                };
                if !(0..block.len()).all(|within| stands_for(mean, number * steps_each + within)) {
                    return None;
                }
                means.push(mean);
            }
            Some(Self {
                steps_each,
                values: means,
            })
        };
        // A run shorter than a day may repeat its curves, which must then all be of one length.
        let is_long = grid.span().length_ms() >= DAY_MS / 2;
        let is_round = |steps: &usize| {
            values.len().is_multiple_of(*steps)
                || is_long && DAY_MS % (*steps as i64 * grid.step_ms()) == 0
        };
        let coarser = (2..=values.len()).rev().filter(is_round).find_map(merged);
        coarser.unwrap_or_else(|| Self {
            steps_each: 1,
            values: values.to_vec(),
        })
    }

    pub fn exact(values: &[f64], grid: Grid) -> Self {
        Self::coarsest(values, grid, |mean, step| mean == values[step])
    }

    /// To three significant digits, or four if it is constant. What one value loses the next gains, which keeps the
    /// total. Values that are not 0 stay at `least` or more.
    pub fn rounded(mut self, least: f64) -> Self {
        let digits = if self.values.len() == 1 { 4 } else { 3 };
        let mut owed: f64 = 0.0;
        for value in self.values.iter_mut().filter(|value| **value > 0.0) {
            let decimals = digits - 1 - value.max(least).log10().floor() as i32;
            let half_unit = 0.5 * 10_f64.powi(-decimals);
            let rounded = round_to(*value + owed.clamp(-half_unit, half_unit), decimals).max(least);
            owed += *value - rounded;
            *value = rounded;
        }
        self
    }

    pub fn at(&self, step: usize) -> f64 {
        self.values[step / self.steps_each]
    }

    pub fn values(&self) -> &[f64] {
        &self.values
    }

    pub fn steps_each(&self) -> usize {
        self.steps_each
    }

    /// Its one value, if it has only one.
    pub fn level(&self) -> Option<f64> {
        self.values
            .first()
            .copied()
            .filter(|&first| self.values.iter().all(|&value| value == first))
    }

    pub fn highest(&self) -> f64 {
        highest(self.values.iter().copied())
    }
}

/// Powers of ten are exact only when they are whole, so this divides or multiplies as need be.
fn round_to(value: f64, decimals: i32) -> f64 {
    let scale = 10_f64.powi(decimals.abs());
    if decimals >= 0 {
        (value * scale).round() / scale
    } else {
        (value / scale).round() * scale
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::smf::Interval;

    fn quarter_hours(count: i64) -> Grid {
        Grid::new(
            Interval {
                start: 0,
                end: count * 900_000,
            },
            900_000,
        )
    }

    #[test]
    fn steps_are_merged_only_where_they_are_alike() {
        let merged = |values: &[f64]| Curve::exact(values, quarter_hours(values.len() as i64));
        assert_eq!(
            merged(&[1.0, 1.0, 5.0, 5.0, 2.0, 2.0]),
            Curve {
                steps_each: 2,
                values: vec![1.0, 5.0, 2.0]
            }
        );
        assert_eq!(merged(&[1.0, 5.0, 5.0, 2.0]).steps_each(), 1);
        assert_eq!(merged(&[0.1; 7]).values(), [0.1]);
    }

    #[test]
    fn rounding_keeps_the_total_and_the_zeros() {
        let values: Vec<_> = (0..100)
            .map(|step| if step % 10 == 0 { 0.0 } else { 100.4 })
            .collect();
        let rounded = Curve::exact(&values, quarter_hours(100)).rounded(1e-6);
        assert!((rounded.values().iter().sum::<f64>() - 9036.0).abs() <= 0.5);
        assert!((0..100).all(|step| [0.0, 100.0, 101.0].contains(&rounded.at(step))));
        assert_eq!(rounded.at(50), 0.0);
    }
}
