//! The views of a sweep.

mod curves;
mod measure;

use std::{collections::BTreeMap, io};

use self::measure::{FAILURE, LOAD, Measure};
use super::{
    Document, Report, compare, inputs,
    page::Page,
    sealed::{Pages, Views},
};
use crate::{
    experiment::results::{Grid, Point},
    model::text::abridged,
};

const MAX_SENTENCES: usize = 6;
const MAX_CHARTS: usize = 12;
const MAX_ROWS: usize = 64;
const MAX_REMARKS: usize = 10;

impl Report for Grid {}
impl Document for Grid {}

impl Views for Grid {
    fn text(&self) -> String {
        self.page().into_text()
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
        self.lay_out(false)
    }

    fn merged_page(&self) -> Page {
        self.lay_out(true)
    }
}

impl Grid {
    fn lay_out(&self, should_be_whole: bool) -> Page {
        let mut page = Page::default();
        let curves = curves::of(self);
        heading(&mut page, self, should_be_whole);
        if let Some(first) = curves.first() {
            page.heading(&format!("What moves with {}", first.key()));
        } else if self.points.len() > 1 {
            page.heading("No figure moves by as much as 10%");
        }
        for one in curves
            .iter()
            .filter_map(|one| one.sentence())
            .take(MAX_SENTENCES)
        {
            page.paragraph("  - ", &one);
        }
        page.gap();
        remarks(&mut page, self);
        for one in curves.iter().take(MAX_CHARTS) {
            page.chart(one.chart());
        }
        table(&mut page, self, "Failures and refusals", &FAILURE);
        table(
            &mut page,
            self,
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

/// A figure that is zero everywhere gets no column.
fn table(page: &mut Page, grid: &Grid, heading: &str, measures: &[Measure]) {
    let mut rows = Vec::new();
    for point in &grid.points {
        for layout in &point.comparison.layouts {
            for (place, flow) in layout
                .runs
                .first()
                .into_iter()
                .flat_map(|run| run.flows.iter().enumerate())
            {
                let name = if point.comparison.layouts.len() > 1 {
                    layout.name.clone()
                } else {
                    String::new()
                };
                let figures: Vec<_> = measures
                    .iter()
                    .map(|measure| measure.median(layout, place))
                    .collect();
                let texts: Vec<_> = measures
                    .iter()
                    .map(|measure| measure.written(layout, place))
                    .collect();
                rows.push((
                    [&point.values[..], &[name, flow.name.clone()]].concat(),
                    figures,
                    texts,
                ));
            }
        }
    }
    rows.retain(|(_, figures, _)| figures.iter().any(Option::is_some));
    let is_used: Vec<_> = (0..measures.len())
        .map(|column| rows.iter().any(|row| row.1[column] > Some(0.0)))
        .collect();
    if !is_used.contains(&true) {
        return;
    }
    let shown = rows.iter().take(MAX_ROWS).map(|(labels, _, texts)| {
        let cells = texts
            .iter()
            .zip(&is_used)
            .map(|(text, &is_used)| text.clone().filter(|_| is_used));
        labels
            .iter()
            .cloned()
            .chain(cells.map(Option::unwrap_or_default))
            .collect()
    });
    let keys = grid.vary.iter().map(|axis| short_key(grid, &axis.key));
    let header: Vec<_> = keys
        .chain(["layout", "flow"])
        .chain(measures.iter().map(|measure| measure.name))
        .collect();
    page.heading(heading);
    page.table(&header, grid.vary.len() + 2, &shown.collect::<Vec<_>>());
    if rows.len() > MAX_ROWS {
        page.paragraph(
            "  ",
            &format!(
                "{} more rows are in the CSV and the JSON.",
                rows.len() - MAX_ROWS
            ),
        );
    }
}
