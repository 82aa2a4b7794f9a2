//! A sweep as curves: one figure of one application or flow, along one axis, with a line for each layout and setting of the others.

use std::collections::BTreeMap;

use super::measure::{FAILURE, LOAD, Measure};
use crate::{
    experiment::results::Grid,
    model::units::{parse_duration, parse_size},
    report::{
        applications::Party,
        chart::{Axis, Chart, MAX_STEPS, Series, Unit},
    },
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

/// Those that move along any axis: the most telling figures first, and of each figure the one that moves most.
pub(super) fn of<'a>(grid: &'a Grid, parties: &'a [Party]) -> Vec<Curves<'a>> {
    let failure: &'static [Measure] = &FAILURE;
    let load: &'static [Measure] = &LOAD;
    let mut all = Vec::new();
    for measure in failure.iter().chain(load) {
        let mut moving = Vec::new();
        for along in 0..grid.vary.len() {
            for party in parties {
                let lines = lines(grid, along, measure, &party.flows);
                let curves = Curves {
                    grid,
                    along,
                    measure,
                    flow: &party.label,
                    lines,
                };
                moving.extend(curves.steepest().is_some().then_some(curves));
            }
        }
        moving.sort_by(|a, b| b.movement().total_cmp(&a.movement()));
        all.extend(moving);
    }
    all
}

fn lines(
    grid: &Grid,
    along: usize,
    measure: &Measure,
    flows: &[usize],
) -> Vec<(String, Vec<Figure>)> {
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
            let figure = measure.of_flows(layout, flows);
            figures.extend(figure.map(|(value, text)| (place, value, text)));
        }
    }
    lines.into_values().collect()
}

fn distance([from, to]: [&Figure; 2]) -> f64 {
    if from.1 == to.1 {
        from.1
    } else {
        (from.1 - to.1).abs()
    }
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
            // An outage that is endless throughout does not move, but must not go unseen.
            (most.1 > least.1 * MARGIN || most.1.is_infinite()).then_some((
                distance(ends),
                name.as_str(),
                ends,
            ))
        });
        spans
            .rev()
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, name, ends)| (name, ends))
    }

    fn movement(&self) -> f64 {
        self.steepest().map_or(0.0, |(_, ends)| distance(ends))
    }

    pub fn sentence(&self) -> Option<String> {
        let (line, ends) = self.steepest()?;
        let axis = &self.grid.vary[self.along];
        let key = super::short_key(self.grid, &axis.key);
        if ends.iter().all(|figure| figure.1.is_infinite()) {
            return Some(format!(
                "{} of {} ({line}): endless at every {key}",
                self.measure.name, self.flow
            ));
        }
        let [from, to] = ends.map(|(place, _, text)| format!("{text} at {}", axis.values[*place]));
        Some(format!(
            "{} of {} by {key} ({line}): {from}, {to}",
            self.measure.name, self.flow
        ))
    }

    fn key(&self) -> &str {
        &self.grid.vary[self.along].key
    }

    /// To scale, if the axis's values are numbers, durations, sizes or rates.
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
        } else if let Some(rates) =
            all(|text| Some(parse_size(text.strip_suffix("/s")?).ok()? as f64))
        {
            (rates, Axis::new(&format!("{key}, a second"), Unit::Bytes))
        } else {
            let places: Vec<_> = (0..values.len()).map(|place| place as f64).collect();
            let ticks = places
                .iter()
                .copied()
                .zip(values.iter().cloned())
                .step_by(values.len().div_ceil(MAX_STEPS));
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
