//! Charts that do not depend on colour: bars carry their figures, and lines differ in their dashes.
//!
//! Only the shapes stretch with the page. Names and figures are text of a fixed size, which can wrap.

mod bars;
mod lines;
mod scale;

use maud::Markup;

pub(super) use self::scale::{Axis, MAX_STEPS, Unit};

/// There are as many ways to draw a line.
pub(super) const MAX_SERIES: usize = 6;

pub(super) struct Chart {
    pub caption: String,
    shape: Shape,
}

enum Shape {
    Bars {
        parts: &'static [&'static str],
        bars: Vec<Bar>,
    },
    Lines {
        x: Axis,
        y: Axis,
        series: Vec<Series>,
        rules: Vec<Rule>,
    },
}

pub(super) struct Bar {
    pub label: String,
    /// One for each part, stacked. An endless one runs off the scale.
    pub lengths: Vec<f64>,
    /// Written at its end.
    pub figure: String,
    /// Which shade an unstacked bar has.
    pub shade: usize,
}

pub(super) struct Series {
    pub name: String,
    /// An infinite figure is drawn above the scale, as endless.
    pub points: Vec<[f64; 2]>,
}

/// A named line across the plot.
pub(super) enum Rule {
    AtX(&'static str, f64),
    AtY(&'static str, f64),
}

impl Series {
    fn highest(&self) -> f64 {
        self.points.iter().map(|point| point[1]).fold(0.0, f64::max)
    }
}

impl Chart {
    pub fn markup(&self) -> Markup {
        match &self.shape {
            Shape::Bars { parts, bars } => bars::draw(parts, bars),
            Shape::Lines {
                x,
                y,
                series,
                rules,
            } => lines::draw(&self.caption, [x, y], series, rules),
        }
    }

    /// With no `parts`, each bar is of one piece.
    pub fn bars(caption: &str, parts: &'static [&'static str], bars: Vec<Bar>) -> Self {
        Self {
            caption: caption.to_owned(),
            shape: Shape::Bars { parts, bars },
        }
    }

    pub fn lines(
        caption: &str,
        [x, y]: [Axis; 2],
        mut series: Vec<Series>,
        rules: Vec<Rule>,
    ) -> Self {
        for one in series.iter_mut() {
            one.points.retain(|&[across, up]| {
                x.can_show(across) && (y.can_show(up) || up == f64::INFINITY)
            });
        }
        series.retain(|one| !one.points.is_empty());
        if series.len() > MAX_SERIES {
            series.sort_by(|a, b| b.highest().total_cmp(&a.highest()));
        }
        let caption = match series.len() {
            ..=MAX_SERIES => caption.to_owned(),
            all => format!("{caption} (the highest {MAX_SERIES} of {all} lines)"),
        };
        series.truncate(MAX_SERIES);
        Self {
            caption,
            shape: Shape::Lines {
                x,
                y,
                series,
                rules,
            },
        }
    }

    pub fn is_empty(&self) -> bool {
        match &self.shape {
            Shape::Bars { bars, .. } => bars.is_empty(),
            Shape::Lines { series, .. } => series.is_empty(),
        }
    }
}
