//! Figures over several runs, and figures as people read them.

use bytesize::ByteSize;

pub(super) use crate::model::text::count;
use crate::{experiment::results::Detail, model::text};

/// The median and range of one figure over the runs. Infinity stands for an outage that never ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Spread {
    pub median: f64,
    pub least: f64,
    pub most: f64,
}

/// Writes a figure with its unit.
pub(super) type Show = fn(f64) -> String;

impl Spread {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<_> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        let least = *values.first()?;
        let most = *values.last()?;
        Some(Self {
            median: values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]),
            least,
            most,
        })
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.least <= other.most && other.least <= self.most
    }

    /// The range, if the runs differ visibly.
    pub fn range(self, show: Show) -> Option<String> {
        (show(self.least) != show(self.most)).then(|| range(self.least, self.most, show))
    }
}

/// `2–3 ms`, or `900 ms–1.20 s`.
pub(super) fn range(least: f64, most: f64, show: Show) -> String {
    let least = show(least);
    let most = show(most);
    match (least.split_once(' '), most.split_once(' ')) {
        _ if least == most => most,
        (Some((number, unit)), Some((_, same))) if unit == same => format!("{number}–{most}"),
        _ => format!("{least}–{most}"),
    }
}

/// The unit that suits, and its length.
pub(super) fn time_unit(seconds: f64) -> (&'static str, f64) {
    const UNITS: [(&str, f64, f64); 5] = [
        ("ns", 1e-9, 999.5),
        ("µs", 1e-6, 999.5),
        ("ms", 1e-3, 999.5),
        ("s", 1.0, 119.5),
        ("min", 60.0, 119.5),
    ];
    let suited = UNITS
        .into_iter()
        .find(|(_, length, limit)| seconds / length < *limit);
    suited.map_or(("h", 3600.0), |(unit, length, _)| (unit, length))
}

/// To three figures, in the unit that suits.
pub(super) fn time(seconds: f64) -> String {
    if seconds == 0.0 {
        return "0".to_owned();
    }
    if seconds.is_infinite() {
        return "endless".to_owned();
    }
    let (unit, length) = time_unit(seconds);
    match seconds / length {
        amount @ ..9.995 => format!("{amount:.2} {unit}"),
        amount @ ..99.95 => format!("{amount:.1} {unit}"),
        amount => format!("{amount:.0} {unit}"),
    }
}

/// Such as "1 trial" or "1,200 trials".
pub(super) fn counted(amount: u64, noun: &str) -> String {
    text::counted(count(amount as f64), noun)
}

/// How some runs were made, as a phrase.
pub(super) fn detail(mut runs: impl Iterator<Item = Detail>) -> &'static str {
    match runs.all(|detail| detail == Detail::Full) {
        true => "with every message simulated",
        false => "forecast with windows simulated message by message",
    }
}

pub(super) fn share(fraction: f64) -> String {
    format!("{:.1}%", fraction * 100.0)
}

pub(super) fn bytes(amount: f64) -> String {
    ByteSize(amount as u64).to_string()
}

/// The greater over the lesser.
pub(super) fn ratio(a: f64, b: f64) -> f64 {
    if a == b { 1.0 } else { a.max(b) / a.min(b) }
}

/// A ratio of 1 or more, to two figures: a third would claim more than runs can repeat.
pub(super) fn factor(ratio: f64) -> String {
    if ratio < 9.95 {
        return format!("{ratio:.1}");
    }
    let step = 10_f64.powf(ratio.log10().floor().max(1.0) - 1.0);
    count((ratio / step).round() * step)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_round_into_the_next_unit() {
        let times = [0.000_021_34, 0.999_96, 0.099_96, 119.0, 150.0, 9000.0].map(time);
        assert_eq!(
            times,
            ["21.3 µs", "1.00 s", "100 ms", "119 s", "2.50 min", "2.50 h"]
        );
        assert_eq!(
            [0.0, 999.0, 1000.0, 123_456.0, 1_234_567.0].map(count),
            ["0", "999", "1,000", "123,456", "1,234,567"]
        );
        assert_eq!([1.26, 9.96, 14_857.0].map(factor), ["1.3", "10", "15,000"]);
    }

    #[test]
    fn a_spread_shows_its_range_only_when_there_is_one() {
        let shown = |values: &[f64]| {
            Spread::of(values.iter().copied()).map(|spread| (spread.median, spread.range(time)))
        };
        assert_eq!(shown(&[]), None);
        assert_eq!(shown(&[2.0, 2.0]), Some((2.0, None)));
        assert_eq!(
            shown(&[3.0, 1.0]),
            Some((2.0, Some("1.00–3.00 s".to_owned())))
        );
        assert_eq!(
            shown(&[f64::INFINITY, 0.5, 2.0]),
            Some((2.0, Some("500 ms–endless".to_owned())))
        );
    }
}
