//! The views of a piece of advice.

use std::io;

use super::{
    Document, Report,
    chart::{Axis, Bar, Chart, Unit},
    exposure::{self, Exposed},
    figures::{self, bytes, count, time},
    inputs,
    page::Page,
    sealed::{Pages, Views},
    sheet::{self, Cell, Column},
};
use crate::{
    model::text::abridged,
    plan::{Advice, Assessment, FlowAssessment},
};

const MAX_FLOWS: usize = 16;

impl Report for Advice {}
impl Document for Advice {}

impl Views for Advice {
    fn text(&self) -> String {
        self.page().into_text()
    }

    fn csv(&self, out: &mut dyn io::Write) -> io::Result<()> {
        let columns: [Column<(&Assessment, &FlowAssessment)>; 10] = [
            ("layout", |row| Cell::text(&row.0.name)),
            ("flow", |row| Cell::text(&row.1.name)),
            ("outage_s", |row| Cell::optional(row.1.outage_s)),
            ("outage_low_s", |row| {
                Cell::optional(row.1.outage_range_s.map(|[low, _]| low))
            }),
            ("outage_target_s", |row| {
                Cell::optional(row.1.outage_target_s)
            }),
            ("lost", |row| Cell::value(row.1.lost)),
            ("puts_held_up", |row| Cell::optional(row.1.puts_held_up)),
            ("put_s", |row| Cell::value(row.1.put_s)),
            ("facility_bytes", |row| Cell::value(row.0.facility_bytes)),
            ("backup_log_bytes_an_hour", |row| {
                Cell::value(row.0.backup_log_bytes_an_hour)
            }),
        ];
        sheet::write(
            out,
            &columns,
            sides(self).flat_map(|side| side.flows.iter().map(move |flow| (side, flow))),
        )
    }
}

impl Pages for Advice {
    fn title(&self) -> String {
        format!("Layout advice: {}", self.scenario)
    }

    fn page(&self) -> Page {
        let mut page = Page::default();
        let Self {
            scenario,
            profile,
            seed,
            failure,
            ..
        } = self;
        page.paragraph(
            "",
            &format!(
                "Scenario {scenario}, modelled for profile {profile} with seed {seed}: {failure}."
            ),
        );
        let detail = figures::detail(sides(self).map(|side| side.detail));
        let moments = exposure::worst_moments(
            sides(self).map(|side| (side.name.as_str(), &side.inputs, side.worst_at_s)),
        );
        page.paragraph(
            "",
            &format!(
                "The figures are from the runs that compare makes, {detail}. {}",
                moments.unwrap_or_default()
            ),
        );
        page.heading("Answer");
        page.paragraph("  ", &verdict(self));
        for change in &self.changes {
            page.paragraph("  - ", change);
        }
        for obstacle in &self.obstacles {
            page.paragraph("  ", obstacle);
        }
        let exposed = sides(self).filter_map(|side| {
            Some(Exposed {
                layout: &side.name,
                inputs: &side.inputs,
                exposure: side.exposure.as_ref()?,
                worst_at_s: side.worst_at_s,
            })
        });
        exposure::write(&mut page, &exposed.collect::<Vec<_>>());
        page.heading("Flows");
        flows(&mut page, self);
        page.heading("Costs");
        let costs = sides(self).map(|side| {
            vec![
                side.name.clone(),
                side.inputs.structures.len().to_string(),
                bytes(side.facility_bytes as f64),
                side.inputs.backup_every_s.map(time).unwrap_or_default(),
                bytes(side.backup_log_bytes_an_hour as f64),
            ]
        });
        let header = [
            "layout",
            "structures",
            "facility memory",
            "backup every",
            "backups' log an hour",
        ];
        page.table(&header, 1, &costs.collect::<Vec<_>>());
        if self.proposal.is_some() {
            page.heading("Migration");
            for (number, step) in (1..).zip(&self.steps) {
                page.paragraph(&format!("  {number}. "), &step.text);
                page.code(&step.mqsc);
            }
        }
        if !self.cfrm_changes.is_empty() {
            page.heading("New and changed statements of the CFRM policy");
            page.code(&self.cfrm_changes);
        }
        page.caveats(&self.notes, &self.assumptions);
        page.start_appendix();
        inputs::write(
            &mut page,
            sides(self).map(|side| (side.name.as_str(), &side.inputs)),
        );
        page
    }
}

fn sides(advice: &Advice) -> impl Iterator<Item = &Assessment> {
    [&advice.today].into_iter().chain(&advice.proposal)
}

fn verdict(advice: &Advice) -> String {
    let missing = |side: &Assessment| {
        abridged(
            side.misses().map(|flow| flow.name.clone()).collect(),
            5,
            ", ",
        )
    };
    let name = &advice.today.name;
    let today = missing(&advice.today);
    let has_targets = advice
        .today
        .flows
        .iter()
        .any(|flow| flow.outage_target_s.is_some());
    match (advice.proposal.as_ref().map(missing), today.is_empty()) {
        (None, true) if !has_targets && !advice.obstacles.is_empty() => {
            format!(
                "Layout {name} has flows that wait needlessly for a recovery, but it cannot be improved as things stand."
            )
        }
        (None, true) if has_targets => {
            format!("Layout {name} is already right: it meets every outage target.")
        }
        (None, true) => format!(
            "Layout {name} is already right: no flow has an outage target, and none could be spared its wait for a recovery."
        ),
        (None, false) if !advice.obstacles.is_empty() => {
            format!(
                "Layout {name} MISSES the targets of {today}, and it cannot be improved as things stand."
            )
        }
        (None, false) => {
            format!(
                "Layout {name} MISSES the targets of {today}, and no change that plexq knows would help."
            )
        }
        (Some(still), _) if !still.is_empty() => {
            format!("These changes to {name} help, but {still} still MISS their targets:")
        }
        (Some(_), false) => {
            format!("Layout {name} misses the targets of {today}. These changes meet them all:")
        }
        (Some(_), true) if has_targets => {
            format!("Layout {name} meets its targets, but needs these changes:")
        }
        (Some(_), true) => {
            format!(
                "No flow has an outage target, so these changes to {name} only remove needless waits and errors:"
            )
        }
    }
}

fn flows(page: &mut Page, advice: &Advice) {
    let of =
        |place: usize| sides(advice).filter_map(move |side| Some((side, side.flows.get(place)?)));
    let mut shown: Vec<_> = (0..advice.today.flows.len()).collect();
    shown.sort_by_key(|&place| {
        let misses = of(place).filter(|(_, flow)| flow.misses()).count();
        std::cmp::Reverse((
            misses,
            advice.today.flows[place].puts_held_up.unwrap_or(u64::MAX),
        ))
    });
    shown.truncate(MAX_FLOWS);
    shown.sort_unstable();
    let mut rows = Vec::new();
    let mut bars = Vec::new();
    for (shade, (side, flow)) in shown.iter().flat_map(|&place| of(place).enumerate()) {
        let [low, high] = flow.outage_range_s.unwrap_or([f64::INFINITY; 2]);
        let mark = if flow.misses() { "MISSES " } else { "" };
        rows.push(vec![
            if shade == 0 {
                flow.name.clone()
            } else {
                String::new()
            },
            side.name.clone(),
            figures::range(low, high, time),
            flow.outage_target_s
                .map(|target| format!("{mark}{}", time(target)))
                .unwrap_or_default(),
            flow.puts_held_up
                .map_or("all".to_owned(), |puts| count(puts as f64)),
            count(flow.lost as f64),
            if flow.put_s > 0.0 {
                time(flow.put_s)
            } else {
                String::new()
            },
        ]);
        let label = format!("{}, {}", flow.name, side.name);
        bars.push(Bar {
            label,
            lengths: vec![high],
            figure: time(high),
            shade,
        });
    }
    page.table(
        &[
            "flow",
            "layout",
            "outage",
            "target",
            "puts held up",
            "lost",
            "a put takes",
        ],
        2,
        &rows,
    );
    page.paragraph(
        "  ",
        "A range runs from logs read in parallel to logs read in turn. Targets are held to the slow end.",
    );
    if advice.today.flows.len() > shown.len() {
        page.paragraph(
            "  ",
            &format!(
                "{} more are in the JSON and the CSV.",
                advice.today.flows.len() - shown.len()
            ),
        );
    }
    page.chart(Chart::bars(
        "Outage by flow and layout",
        Axis::new("outage", Unit::Seconds),
        &[],
        bars,
    ));
}
