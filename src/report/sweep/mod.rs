//! The views of a sweep.

mod curves;
mod measure;

use std::{collections::BTreeMap, io};

use self::measure::{FAILURE, LOAD, Measure};
use super::{
    Document, Report,
    applications::{self, FlowOutages, Party},
    compare, inputs,
    only::Names,
    page::Page,
    sealed::{Pages, Views},
};
use crate::{
    experiment::results::{Grid, LayoutResult, Point},
    model::text::abridged,
};

const MAX_SENTENCES: usize = 6;
const MAX_CHARTS: usize = 12;
const MAX_ROWS: usize = 256;
const MAX_TERMINAL_ROWS: usize = 12;
const MAX_REMARKS: usize = 4;

/// What the tables have rows for.
struct Shown<'a> {
    subject: &'static str,
    parties: &'a [Party],
    most_rows: usize,
}

impl Report for Grid {}
impl Document for Grid {}

impl Views for Grid {
    fn text(&self) -> String {
        self.lay_out(false, true).into_text()
    }

    fn csv(&self, out: &mut dyn io::Write) -> io::Result<()> {
        let keys: Vec<_> = self.vary.iter().map(|axis| axis.key.as_str()).collect();
        compare::rows::write(
            &keys,
            self.points
                .iter()
                .map(|point| (&point.values[..], &point.comparison)),
            out,
        )
    }
}

impl Pages for Grid {
    fn title(&self) -> String {
        format!("Sweep: {}", self.scenario)
    }

    fn page(&self) -> Page {
        self.lay_out(false, false)
    }

    fn merged_page(&self) -> Page {
        self.lay_out(true, false)
    }

    fn keep_only(&mut self, names: &mut Names) {
        for point in &mut self.points {
            point.comparison.keep_only(names);
        }
    }
}

impl Grid {
    fn lay_out(&self, should_be_whole: bool, is_for_terminal: bool) -> Page {
        let mut page = Page::default();
        let flows = flow_outages(self);
        let is_by_flow = applications::are_few(&flows);
        let is_chosen = self
            .points
            .iter()
            .any(|point| !point.comparison.only.is_empty());
        let parties = if is_chosen {
            applications::by_flow(&flows)
        } else {
            applications::gathered(&flows)
        };
        let subject = if is_by_flow || is_chosen {
            "flow"
        } else {
            "application"
        };
        let curves = curves::of(self, &parties);
        heading(&mut page, self, should_be_whole);
        if !curves.is_empty() {
            page.heading("What moves");
        } else if self.points.len() > 1 {
            page.heading("No figure moves by as much as 10%");
        }
        let sentences: Vec<_> = curves
            .iter()
            .filter_map(|one| one.sentence())
            .take(MAX_CHARTS)
            .collect();
        for sentence in sentences.iter().take(MAX_SENTENCES) {
            page.paragraph("  - ", sentence);
        }
        page.gap();
        remarks(&mut page, self);
        for one in curves.iter().take(MAX_CHARTS) {
            page.chart(one.chart());
        }
        page.start_details();
        let most_rows = if is_for_terminal && !is_by_flow && !is_chosen {
            MAX_TERMINAL_ROWS
        } else {
            MAX_ROWS
        };
        let shown = Shown {
            subject,
            parties: &parties,
            most_rows,
        };
        table(&mut page, self, &shown, "Failures and refusals", &FAILURE);
        table(
            &mut page,
            self,
            &shown,
            "Latency, and the mean time of each call",
            &LOAD,
        );
        let mut assumptions: Vec<_> = self
            .points
            .iter()
            .flat_map(|point| point.comparison.assumptions.clone())
            .collect();
        assumptions.sort();
        assumptions.dedup();
        page.caveats(&[], &assumptions);
        page.start_appendix();
        if let Some(first) = self.points.first() {
            inputs::write(
                &mut page,
                first
                    .comparison
                    .layouts
                    .iter()
                    .map(|layout| (layout.name.as_str(), &layout.inputs)),
            );
            page.paragraph(
                "",
                &format!("These are the inputs at {}.", place(self, first)),
            );
        }
        page
    }
}

fn heading(page: &mut Page, grid: &Grid, should_be_whole: bool) {
    let clock = grid
        .points
        .first()
        .map(|Point { comparison, .. }| match &comparison.profile {
            Some(profile) => format!(", modelled for profile {profile}, seed {}", comparison.seed),
            None => format!(
                ", measured on this machine (plexq's own times, not z/OS's), seed {}",
                comparison.seed
            ),
        });
    let points = format!("{} of {} points", grid.points.len(), grid.size());
    page.paragraph(
        "",
        &format!(
            "Scenario {}{}: {points}",
            grid.scenario,
            clock.unwrap_or_default()
        ),
    );
    let shards: Vec<_> = grid
        .missing_shards()
        .iter()
        .map(ToString::to_string)
        .collect();
    let missing: Vec<_> = grid
        .missing()
        .into_iter()
        .map(|index| grid.values_at(index).join(" and "))
        .collect();
    if !shards.is_empty() && !should_be_whole {
        page.paragraph(
            "",
            "The rest are other shards'. `plexq report` merges them.",
        );
    } else if !shards.is_empty() {
        page.paragraph("MISSING: ", &format!("shards {}.", shards.join(", ")));
    } else if !missing.is_empty() {
        page.paragraph(
            "MISSING: ",
            &format!(
                "the points at {}. Run the sweep again.",
                abridged(missing, 20, "; ")
            ),
        );
    }
    let runs = grid
        .points
        .iter()
        .flat_map(|point| &point.comparison.layouts)
        .flat_map(|layout| &layout.runs);
    if runs
        .flat_map(|run| &run.recoveries)
        .any(|recovery| recovery.range_s.is_some())
    {
        page.paragraph("", "A range runs from logs read in parallel to logs read in turn. The rest uses the slow end.");
    }
}

/// The key's last part, unless another axis ends likewise.
fn short_key<'a>(grid: &Grid, key: &'a str) -> &'a str {
    let last = key.rsplit('.').next().unwrap_or(key);
    if grid
        .vary
        .iter()
        .filter(|axis| axis.key.ends_with(last))
        .count()
        > 1
    {
        key
    } else {
        last
    }
}

fn place(grid: &Grid, point: &Point) -> String {
    let settings = grid
        .vary
        .iter()
        .zip(&point.values)
        .map(|(axis, value)| format!("{}={value}", short_key(grid, &axis.key)));
    settings.collect::<Vec<_>>().join(" ")
}

fn remarks(page: &mut Page, grid: &Grid) {
    let mut remarks = BTreeMap::<_, Vec<_>>::new();
    for point in &grid.points {
        let findings = point
            .comparison
            .findings()
            .into_iter()
            .map(|finding| ("FINDING: ", finding.to_string()));
        let unequal = point.comparison.layouts.iter().flat_map(|layout| {
            layout.set.iter().map(|(key, value)| {
                (
                    "Unequal: ",
                    format!("{} sets {key} = {value}.", layout.name),
                )
            })
        });
        for remark in findings.chain(unequal).chain(
            point
                .comparison
                .notes
                .iter()
                .map(|note| ("Note: ", note.clone())),
        ) {
            remarks.entry(remark).or_default().push(point);
        }
    }
    for ((lead, text), points) in remarks.iter().take(MAX_REMARKS) {
        let places = abridged(
            points.iter().map(|point| place(grid, point)).collect(),
            4,
            "; ",
        );
        page.paragraph(
            lead,
            &format!(
                "{text} ({})",
                if points.len() == grid.size() {
                    "every point"
                } else {
                    &places
                }
            ),
        );
    }
    if remarks.len() > MAX_REMARKS {
        page.paragraph(
            "Note: ",
            &format!(
                "{} more such remarks are in the JSON.",
                remarks.len() - MAX_REMARKS
            ),
        );
    }
}

/// The first point's flows, each with its outage at every point in every layout.
fn flow_outages(grid: &Grid) -> Vec<FlowOutages<'_>> {
    let layouts = || {
        grid.points
            .iter()
            .flat_map(|point| &point.comparison.layouts)
    };
    let first = layouts().next().and_then(|layout| layout.runs.first());
    let outage = |layout: &LayoutResult, place: usize| {
        Some(layout.runs.first()?.flows.get(place)?.outage_or_infinity())
    };
    let flows = first
        .into_iter()
        .flat_map(|run| run.flows.iter().enumerate());
    let described = flows.map(|(place, flow)| FlowOutages {
        name: &flow.name,
        application: &flow.application,
        queue: &flow.queue,
        persistent: flow.persistent,
        weight: flow.put as f64,
        outages: layouts()
            .map(|layout| outage(layout, place).unwrap_or(0.0))
            .collect(),
    });
    described.collect()
}

/// The worst party's rows come first. A figure that is zero everywhere gets no column.
fn table(page: &mut Page, grid: &Grid, shown: &Shown, heading: &str, measures: &[Measure]) {
    let mut rows = Vec::new();
    for party in shown.parties {
        for point in &grid.points {
            let layouts = &point.comparison.layouts;
            for layout in layouts {
                let name = if layouts.len() > 1 {
                    layout.name.clone()
                } else {
                    String::new()
                };
                let labels = [&[party.label.clone(), name], &point.values[..]].concat();
                let figures: Vec<_> = measures
                    .iter()
                    .map(|measure| measure.of_flows(layout, &party.flows))
                    .collect();
                if figures.iter().any(Option::is_some) {
                    rows.push((labels, figures));
                }
            }
        }
    }
    let is_above_zero =
        |figure: &Option<(f64, String)>| figure.as_ref().is_some_and(|(value, _)| *value > 0.0);
    let is_used: Vec<_> = (0..measures.len())
        .map(|column| {
            rows.iter()
                .any(|(_, figures)| is_above_zero(&figures[column]))
        })
        .collect();
    if !is_used.contains(&true) {
        return;
    }
    let left_out = rows.len().saturating_sub(shown.most_rows);
    let mut cells = Vec::new();
    for (mut row, figures) in rows.into_iter().take(shown.most_rows) {
        for (figure, &is_used) in figures.into_iter().zip(&is_used) {
            row.push(
                figure
                    .filter(|_| is_used)
                    .map(|(_, text)| text)
                    .unwrap_or_default(),
            );
        }
        cells.push(row);
    }
    let mut header = vec![shown.subject, "layout"];
    header.extend(grid.vary.iter().map(|axis| short_key(grid, &axis.key)));
    header.extend(measures.iter().map(|measure| measure.name));
    page.heading(heading);
    page.table(&header, grid.vary.len() + 2, &cells);
    if left_out > 0 {
        page.paragraph(
            "  ",
            &format!(
                "{left_out} more rows are in the CSV and the JSON, and --only NAME chooses some."
            ),
        );
    }
}
