//! An axis: its title with a unit that suits the figures, its range and its ticks.

use std::ops::Range;

use plotters::coord::{
    ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter},
    types::RangedCoordf64,
};

use crate::report::figures;

const MAX_TICKS: usize = 8;
/// Beyond these, the arithmetic of ticks would overflow or never end.
const SHOWN: Range<f64> = 1e-12..1e18;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::report) enum Unit {
    Seconds,
    /// On a logarithmic scale.
    LogSeconds,
    Bytes,
    /// From 0 to 1.
    Share,
    /// The title names it.
    Plain,
}

#[derive(Clone)]
pub(in crate::report) struct Axis {
    title: String,
    unit: Unit,
    from_zero: bool,
    /// In place of round numbers.
    ticks: Vec<(f64, String)>,
}

/// An axis fitted to its figures.
#[derive(Clone)]
pub(super) struct Scale {
    pub title: String,
    pub span: Range<f64>,
    is_logarithmic: bool,
    ticks: Vec<(f64, String)>,
}

impl Axis {
    pub fn new(title: &str, unit: Unit) -> Self {
        Self {
            title: title.to_owned(),
            unit,
            from_zero: true,
            ticks: Vec::new(),
        }
    }

    pub fn named(title: &str, ticks: Vec<(f64, String)>) -> Self {
        Self {
            ticks,
            ..Self::new(title, Unit::Plain).zoomed()
        }
    }

    /// Starts at the least figure.
    pub fn zoomed(self) -> Self {
        Self {
            from_zero: false,
            ..self
        }
    }

    pub(super) fn can_show(&self, value: f64) -> bool {
        SHOWN.contains(&value) || value == 0.0 && self.unit != Unit::LogSeconds
    }

    /// `headroom` is the share to leave free beyond the greatest figure.
    pub(super) fn fit(&self, values: impl Iterator<Item = f64>, headroom: f64) -> Scale {
        let shown = values.filter(|&value| self.can_show(value));
        let (least, most) = shown.fold((SHOWN.end, 0.0_f64), |(least, most), value| {
            (least.min(value), most.max(value))
        });
        if self.unit == Unit::LogSeconds {
            let first = least.log10().floor() as i32;
            let last = most.max(least).log10().floor() as i32 + 1;
            let ticks = (first..=last).map(|power| 10_f64.powi(power));
            return Scale {
                title: format!("{} (log scale)", self.title),
                span: 10_f64.powi(first)..10_f64.powi(last),
                is_logarithmic: true,
                ticks: ticks.map(|tick| (tick, decade(tick))).collect(),
            };
        }
        let start = if self.from_zero || least >= most {
            0.0
        } else {
            least
        };
        let span = start..if most > start {
            most + (most - start) * headroom
        } else {
            1.0
        };
        let (unit, size) = match self.unit {
            Unit::Seconds => figures::time_unit(span.end),
            Unit::Bytes => {
                let units = [("GiB", 30), ("MiB", 20), ("KiB", 10)]
                    .map(|(unit, bits)| (unit, f64::from(1 << bits)));
                units
                    .into_iter()
                    .find(|&(_, size)| span.end >= size)
                    .unwrap_or(("bytes", 1.0))
            }
            Unit::Share => ("%", 0.01),
            Unit::LogSeconds | Unit::Plain => ("", 1.0),
        };
        let round = RangedCoordf64::from(span.start / size..span.end / size).key_points(MAX_TICKS);
        let round = round.into_iter().map(|tick| (tick * size, number(tick)));
        Scale {
            title: if unit.is_empty() {
                self.title.clone()
            } else {
                format!("{} ({unit})", self.title)
            },
            ticks: if self.ticks.is_empty() {
                round.collect()
            } else {
                self.ticks.clone()
            },
            span,
            is_logarithmic: false,
        }
    }
}

fn decade(seconds: f64) -> String {
    let (unit, size) = if seconds >= 1.0 {
        ("s", 1.0)
    } else {
        figures::time_unit(seconds)
    };
    format!("{} {unit}", number(seconds / size))
}

fn number(tick: f64) -> String {
    if tick >= 1000.0 && tick.fract() == 0.0 {
        figures::count(tick)
    } else {
        ((tick * 1e6).round() / 1e6).to_string()
    }
}

impl Scale {
    /// A row for each label, from the top.
    pub fn rows(labels: impl ExactSizeIterator<Item = String>) -> Self {
        let span = labels.len() as f64 - 0.4..-0.6;
        let ticks = labels
            .enumerate()
            .map(|(row, label)| (row as f64, label))
            .collect();
        Self {
            title: String::new(),
            span,
            is_logarithmic: false,
            ticks,
        }
    }
}

impl Ranged for Scale {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (from, to): (i32, i32)) -> i32 {
        let [start, value, end] = [self.span.start, *value, self.span.end]
            .map(|at| if self.is_logarithmic { at.ln() } else { at });
        from + (f64::from(to - from) * ((value - start) / (end - start)).clamp(0.0, 1.0)).round()
            as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        self.ticks
            .iter()
            .map(|&(at, _)| at)
            .filter(|_| !hint.weight().allow_light_points())
            .collect()
    }

    fn range(&self) -> Range<f64> {
        self.span.clone()
    }
}

impl ValueFormatter<f64> for Scale {
    fn format_ext(&self, value: &f64) -> String {
        self.ticks
            .iter()
            .find(|(at, _)| at == value)
            .map(|(_, label)| label.clone())
            .unwrap_or_default()
    }
}
