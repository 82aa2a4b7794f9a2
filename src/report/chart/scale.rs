//! An axis: its title with a unit that suits the figures, its range and its ticks.

use std::ops::Range;

use crate::report::figures;

/// As many steps between ticks as a phone has room for.
pub(in crate::report) const MAX_STEPS: usize = 5;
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
    title: String,
    span: Range<f64>,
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
            let step = (last - first)
                .unsigned_abs()
                .div_ceil(MAX_STEPS as u32)
                .max(1);
            let ticks = (first..=last)
                .step_by(step as usize)
                .map(|power| 10_f64.powi(power));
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
        let round = round_numbers(span.start / size..span.end / size);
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
                let is_inside = |(at, _): &&(f64, String)| (span.start..=span.end).contains(at);
                self.ticks.iter().filter(is_inside).cloned().collect()
            },
            span,
            is_logarithmic: false,
        }
    }
}

/// Multiples of 1, 2 or 5 times a power of ten.
fn round_numbers(span: Range<f64>) -> Vec<f64> {
    let least_step = (span.end - span.start) / MAX_STEPS as f64;
    let power = 10_f64.powf(least_step.log10().floor());
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power);
    let step = steps
        .find(|&step| step >= least_step)
        .unwrap_or(10.0 * power);
    let first = (span.start / step).ceil();
    let ticks = (0..=MAX_STEPS).map(|tick| (first + tick as f64) * step);
    ticks.filter(|&tick| tick <= span.end).collect()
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
    if tick >= 1e6 && tick % 1e5 == 0.0 {
        format!("{}M", tick / 1e6)
    } else if tick >= 1000.0 && tick.fract() == 0.0 {
        figures::count(tick)
    } else {
        ((tick * 1e6).round() / 1e6).to_string()
    }
}

impl Scale {
    pub fn title(&self) -> &str {
        &self.title
    }

    pub fn ticks(&self) -> &[(f64, String)] {
        &self.ticks
    }

    pub fn contains(&self, value: f64) -> bool {
        (self.span.start..=self.span.end).contains(&value)
    }

    /// How far along it is, from 0 to 1.
    pub fn share_of(&self, value: f64) -> f64 {
        let scaled = |at: f64| if self.is_logarithmic { at.ln() } else { at };
        let start = scaled(self.span.start);
        ((scaled(value) - start) / (scaled(self.span.end) - start)).clamp(0.0, 1.0)
    }
}
