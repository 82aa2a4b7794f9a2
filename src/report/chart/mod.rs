//! Charts that do not depend on colour: bars carry their figures, and lines differ in dashes and markers.

mod draw;
mod scale;

pub(super) use self::scale::{Axis, Unit};

/// There are as many ways to draw a line.
pub(super) const MAX_SERIES: usize = 6;

pub(super) struct Chart {
    pub caption: String,
    shape: Shape,
}

enum Shape {
    Bars {
        axis: Axis,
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
    /// One for each part, stacked. An endless one is left undrawn.
    pub lengths: Vec<f64>,
    /// Written at its end.
    pub figure: String,
    /// Which shade an unstacked bar has.
    pub shade: usize,
}

pub(super) struct Series {
    pub name: String,
    pub points: Vec<[f64; 2]>,
}

/// A named line across the plot.
pub(super) enum Rule {
    AtX(&'static str, f64),
    AtY(&'static str, f64),
}

impl Chart {
    /// With no `parts`, each bar is of one piece.
    pub fn bars(caption: &str, axis: Axis, parts: &'static [&'static str], bars: Vec<Bar>) -> Self {
        Self {
            caption: caption.to_owned(),
            shape: Shape::Bars { axis, parts, bars },
        }
    }

    pub fn lines(
        caption: &str,
        [x, y]: [Axis; 2],
        mut series: Vec<Series>,
        rules: Vec<Rule>,
    ) -> Self {
        for one in series.iter_mut() {
            one.points
                .retain(|point| x.can_show(point[0]) && y.can_show(point[1]));
        }
        series.retain(|one| !one.points.is_empty());
        let caption = match series.len() {
            ..=MAX_SERIES => caption.to_owned(),
            all => format!("{caption} (the first {MAX_SERIES} of {all} lines)"),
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
