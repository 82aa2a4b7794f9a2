//! How long each application would be out if the failure came at any other time, and when it is worst.

use super::{
    chart::{Axis, Chart, Rule, Series, Unit},
    clock::RunClock,
    figures,
    page::Page,
};
use crate::{
    experiment::results::{Exposure, Inputs},
    model::text::abridged,
};

/// The table divides the run into this many parts.
const PARTS: u32 = 6;
pub(super) const MAX_TERMINAL_ROWS: usize = 6;
const MAX_NAMED: usize = 3;
const MUCH_LONGER: f64 = 1.05;

/// One layout's exposure.
pub(super) struct Exposed<'a> {
    pub layout: &'a str,
    pub inputs: &'a Inputs,
    pub exposure: &'a Exposure,
    pub worst_at_s: Option<f64>,
}

/// Applications that are always out for as long as one another.
struct Alike<'a> {
    names: Vec<&'a str>,
    /// Each time with its outage, which is infinite if it would never end.
    points: Vec<[f64; 2]>,
}

/// Whether the time of the failure is the question.
fn matters(layouts: &[Exposed]) -> bool {
    let is_a_day = |layout: &Exposed| RunClock::of(layout.inputs).tells_the_time();
    layouts
        .iter()
        .any(|layout| is_a_day(layout) || layout.worst_at_s.is_some())
}

/// One for each layout, if the time of the failure is the question.
pub(super) fn charts(page: &mut Page, layouts: &[Exposed]) {
    for layout in layouts.iter().filter(|_| matters(layouts)) {
        page.chart(chart(layout));
    }
}

/// Nothing, unless the time of the failure is the question.
pub(super) fn table(page: &mut Page, layouts: &[Exposed], most_rows: usize) {
    let Some(first) = layouts.first().filter(|_| matters(layouts)) else {
        return;
    };
    let clock = RunClock::of(first.inputs);
    let rows_a_layout = (most_rows / layouts.len()).max(1);
    let duration = layouts
        .iter()
        .map(|layout| layout.inputs.duration_s)
        .fold(0.0, f64::max);
    let bound = |part: u32| duration * f64::from(part) / f64::from(PARTS);
    let mut rows = Vec::new();
    let mut left_out = 0;
    for layout in layouts {
        let groups = alike(layout.exposure);
        left_out += groups
            .iter()
            .skip(rows_a_layout)
            .map(|group| group.names.len())
            .sum::<usize>();
        for (place, group) in groups.iter().take(rows_a_layout).enumerate() {
            let mut row = vec![
                if place == 0 {
                    layout.layout.to_owned()
                } else {
                    String::new()
                },
                group.label(),
            ];
            for part in 0..PARTS {
                let until = if part + 1 < PARTS {
                    bound(part + 1)
                } else {
                    f64::INFINITY
                };
                let is_running = bound(part) < layout.inputs.duration_s;
                row.push(if is_running {
                    figures::time(group.longest(bound(part), until))
                } else {
                    String::new()
                });
            }
            rows.push(row);
        }
    }
    let start_alike = layouts
        .iter()
        .all(|layout| layout.inputs.starts == first.inputs.starts);
    let heading = |part| {
        if start_alike {
            clock.short(bound(part))
        } else {
            figures::time(bound(part))
        }
    };
    let parts: Vec<_> = (0..PARTS).map(heading).collect();
    let header: Vec<_> = ["layout", "applications"]
        .into_iter()
        .chain(parts.iter().map(String::as_str))
        .collect();
    page.heading("Exposure: the longest outage if the failure comes from each time until the next (forecast)");
    page.table(&header, 2, &rows);
    if left_out > 0 {
        page.paragraph(
            "  ",
            &format!("{left_out} more, with outages no longer than these, are in the JSON."),
        );
    }
    let worse: Vec<_> = layouts.iter().filter_map(worse_at_other_times).collect();
    page.list("  ", &worse, 1);
}

/// When each layout's worst moment is, in one sentence.
pub(super) fn worst_moments<'a>(
    layouts: impl Iterator<Item = (&'a str, &'a Inputs, Option<f64>)>,
) -> Option<String> {
    let mut moments: Vec<(String, Vec<&str>)> = Vec::new();
    for (name, inputs, at) in layouts {
        let Some(when) = at.map(|at| RunClock::of(inputs).phrase(at)) else {
            continue;
        };
        match moments.iter_mut().find(|(known, _)| *known == when) {
            Some((_, names)) => names.push(name),
            None => moments.push((when, vec![name])),
        }
    }
    let phrases: Vec<_> = match &moments[..] {
        [(when, _)] => vec![when.clone()],
        _ => moments
            .iter()
            .map(|(when, names)| format!("{when} in {}", names.join(", ")))
            .collect(),
    };
    (!phrases.is_empty()).then(|| {
        format!(
            "The worst moment for the failure is {}.",
            phrases.join("; ")
        )
    })
}

/// The worst moment is the longest outage's, and the run's other figures understate an application that has another.
fn worse_at_other_times(layout: &Exposed) -> Option<String> {
    let clock = RunClock::of(layout.inputs);
    let worst = layout.worst_at_s?;
    let mut phrases = Vec::new();
    for group in alike(layout.exposure) {
        let distance = |point: &&[f64; 2]| (point[0] - worst).abs();
        let [_, then] = *group
            .points
            .iter()
            .min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
        let [at, longest] = *group.points.iter().max_by(|a, b| a[1].total_cmp(&b[1]))?;
        if longest > then * MUCH_LONGER {
            phrases.push(format!(
                "{} ({} {})",
                group.label(),
                figures::time(longest),
                clock.phrase(at)
            ));
        }
    }
    (!phrases.is_empty()).then(|| {
        format!(
            "In {}, another time is worse than the run's failure for {}.",
            layout.layout,
            abridged(phrases, MAX_NAMED, "; ")
        )
    })
}

fn chart(layout: &Exposed) -> Chart {
    let clock = RunClock::of(layout.inputs);
    let groups = alike(layout.exposure);
    let caption = format!(
        "Outage by the time of the failure, in {} (forecast)",
        layout.layout
    );
    let series = groups.into_iter().map(|group| Series {
        name: group.label(),
        points: group.points,
    });
    let axes = [
        clock.axis("time of the failure", 0.0, layout.inputs.duration_s),
        Axis::new("outage", Unit::Seconds),
    ];
    Chart::lines(
        &caption,
        axes,
        series.collect(),
        layout
            .worst_at_s
            .map(|at| Rule::AtX("worst", at))
            .into_iter()
            .collect(),
    )
}

/// The longest out first.
fn alike(exposure: &Exposure) -> Vec<Alike<'_>> {
    let mut groups: Vec<Alike> = Vec::new();
    for (name, outages) in &exposure.outage_s {
        let points = exposure
            .at_s
            .iter()
            .zip(outages)
            .map(|(&at, outage)| [at, outage.unwrap_or(f64::INFINITY)]);
        let points: Vec<_> = points.collect();
        match groups.iter_mut().find(|group| group.points == points) {
            Some(group) => group.names.push(name),
            None => groups.push(Alike {
                names: vec![name],
                points,
            }),
        }
    }
    groups.sort_by(|a, b| {
        b.longest(0.0, f64::INFINITY)
            .total_cmp(&a.longest(0.0, f64::INFINITY))
    });
    groups
}

impl Alike<'_> {
    fn longest(&self, from: f64, until: f64) -> f64 {
        let within = self
            .points
            .iter()
            .filter(|[at, _]| (from..=until).contains(at));
        within.map(|[_, outage]| *outage).fold(0.0, f64::max)
    }

    fn label(&self) -> String {
        abridged(
            self.names.iter().map(|&name| name.to_owned()).collect(),
            MAX_NAMED + 2,
            ", ",
        )
    }
}
