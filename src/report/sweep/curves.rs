//! A sweep as curves: one figure of one flow, along one axis, with a line for each layout and setting of the others.

use std::collections::BTreeMap;

use super::measure::{FAILURE, LOAD, Measure};
use crate::{
    experiment::results::Grid,
    model::units::{parse_duration, parse_size},
    report::chart::{Axis, Chart, Series, Unit},
};

/// A figure that moves by less than this ratio is not worth a sentence or a chart.
const MARGIN: f64 = 1.1;

/// The lines of one figure of one flow.
pub(super) struct Curves<'a> {
    grid: &'a Grid,
    along: usize,
    measure: &'static Measure,
    flow: &'a str,
    /// Each with its name.
    lines: Vec<(String, Vec<Figure>)>,
}

/// Its place on the axis, its value, and its text.
type Figure = (usize, f64, String);

/// Those that move, the most telling figures first. They run along the first axis that has the most values.
pub(super) fn of(grid: &Grid) -> Vec<Curves<'_>> {
    let along = (0..grid.vary.len())
        .rev()
        .max_by_key(|&axis| grid.vary[axis].values.len());
    let first = grid
        .points
        .first()
        .and_then(|point| point.comparison.layouts.first()?.runs.first());
    let Some((along, first)) = along.zip(first) else {
        return Vec::new();
    };
    let (failure, load): (&'static [Measure], &'static [Measure]) = (&FAILURE, &LOAD);
    let all = failure.iter().chain(load).flat_map(|measure| {
        let curves = move |(place, flow)| Curves {
            grid,
            along,
            measure,
            flow,
            lines: lines(grid, along, measure, place),
        };
        first
            .flows
            .iter()
            .map(|flow| flow.name.as_str())
            .enumerate()
            .map(curves)
    });
    all.filter(|curves| curves.steepest().is_some()).collect()
}

fn lines(grid: &Grid, along: usize, measure: &Measure, flow: usize) -> Vec<(String, Vec<Figure>)> {
    let (values, mut lines) = (
        &grid.vary[along].values,
        BTreeMap::<_, (String, Vec<_>)>::new(),
    );
    let stride: usize = grid.vary[along + 1..]
        .iter()
        .map(|axis| axis.values.len())
        .product();
    for point in &grid.points {
        let place = point.index / stride % values.len();
        let layouts = &point.comparison.layouts;
        for (number, layout) in layouts.iter().enumerate() {
            let (_, figures) = lines
                .entry((point.index - place * stride, number))
                .or_insert_with(|| {
                    let others = grid
                        .vary
                        .iter()
                        .zip(&point.values)
                        .enumerate()
                        .filter(|&(axis, _)| axis != along);
                    let others = others.map(|(_, (axis, value))| {
                        format!("{} {value}", super::short_key(grid, &axis.key))
                    });
                    let name =
                        (layouts.len() > 1 || grid.vary.len() == 1).then(|| layout.name.clone());
                    (
                        name.into_iter()
                            .chain(others)
                            .collect::<Vec<_>>()
                            .join(", "),
                        Vec::new(),
                    )
                });
            let figure = measure
                .median(layout, flow)
                .zip(measure.written(layout, flow));
            figures.extend(figure.map(|(value, text)| (place, value, text)));
        }
    }
    lines.into_values().collect()
}

impl Curves<'_> {
    /// The line that moves most, with its least and greatest figures in the axis's order.
    fn steepest(&self) -> Option<(&str, [&Figure; 2])> {
        let spans = self.lines.iter().filter_map(|(name, figures)| {
            let by_figure = |a: &&Figure, b: &&Figure| a.1.total_cmp(&b.1);
            let least = figures.iter().min_by(by_figure)?;
            let most = figures.iter().max_by(by_figure)?;
            let ends = if least.0 < most.0 {
                [least, most]
            } else {
                [most, least]
            };
            (most.1 > least.1 * MARGIN).then_some((most.1 - least.1, name.as_str(), ends))
        });
        spans
            .rev()
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, name, ends)| (name, ends))
    }

    pub fn sentence(&self) -> Option<String> {
        let (line, ends) = self.steepest()?;
        let axis = &self.grid.vary[self.along];
        let [from, to] = ends.map(|(place, _, text)| format!("{text} at {}", axis.values[*place]));
        Some(format!(
            "{} of {} ({line}): {from}, {to}",
            self.measure.name, self.flow
        ))
    }

    pub fn key(&self) -> &str {
        &self.grid.vary[self.along].key
    }

    /// To scale, if the axis's values are numbers, durations or sizes.
    pub fn chart(&self) -> Chart {
        let key = self.key();
        let values = &self.grid.vary[self.along].values;
        let all = |read: fn(&str) -> Option<f64>| {
            values
                .iter()
                .map(|value| read(value))
                .collect::<Option<Vec<_>>>()
        };
        let (positions, x) = if let Some(numbers) = all(|text| text.replace('_', "").parse().ok()) {
            (numbers, Axis::new(key, Unit::Plain))
        } else if let Some(times) = all(|text| Some(parse_duration(text).ok()?.as_secs_f64())) {
            (times, Axis::new(key, Unit::Seconds))
        } else if let Some(sizes) = all(|text| Some(parse_size(text).ok()? as f64)) {
            (sizes, Axis::new(key, Unit::Bytes))
        } else {
            let places: Vec<_> = (0..values.len()).map(|place| place as f64).collect();
            let ticks = places
                .iter()
                .copied()
                .zip(values.iter().cloned())
                .step_by(values.len().div_ceil(10));
            (places.clone(), Axis::named(key, ticks.collect()))
        };
        let series = self.lines.iter().map(|(name, figures)| {
            let mut points: Vec<_> = figures
                .iter()
                .map(|&(place, figure, _)| [positions[place], figure])
                .collect();
            points.sort_by(|a, b| a[0].total_cmp(&b[0]));
            Series {
                name: name.clone(),
                points,
            }
        });
        let caption = format!("{}: {} against {key}", self.flow, self.measure.name);
        let y = match self.measure.unit {
            Unit::Plain => Axis::new(&format!("{} (messages)", self.measure.name), Unit::Plain),
            unit => Axis::new(self.measure.name, unit),
        };
        Chart::lines(&caption, [x, y], series.collect(), Vec::new())
    }
}
