//! The views of a backup plan.

use std::{io, time::Duration};

use super::{
    Document, Report,
    applications::named,
    chart::{Axis, Chart, Rule, Series, Unit},
    clock::RunClock,
    figures::{self, bytes, time},
    inputs,
    only::Names,
    page::Page,
    sealed::{Pages, Views},
    sheet::{self, Cell, Column},
};
use crate::model::text::{abridged, printable};
use crate::plan::{BackupPlan, LayoutBackups};

const MAX_OUTAGES: usize = 8;

impl Report for BackupPlan {}
impl Document for BackupPlan {}

impl Views for BackupPlan {
    fn text(&self) -> String {
        self.page().into_text()
    }

    fn csv(&self, out: &mut dyn io::Write) -> io::Result<()> {
        let columns: [Column<&LayoutBackups>; 14] = [
            ("layout", |one| Cell::text(&one.name)),
            ("backup_every_s", |one| Cell::optional(one.backup_every_s)),
            ("worst_recovery_s", |one| Cell::value(one.worst_recovery_s)),
            ("worst_recovery_low_s", |one| {
                Cell::value(one.worst_recovery_range_s[0])
            }),
            ("simulated_recovery_s", |one| {
                Cell::optional(one.simulated_recovery_s)
            }),
            ("backup_bytes", |one| Cell::value(one.backup_bytes)),
            ("backup_log_bytes_an_hour", |one| {
                Cell::value(one.backup_log_bytes_an_hour)
            }),
            ("work_log_bytes_an_hour", |one| {
                Cell::value(one.work_log_bytes_an_hour)
            }),
            ("retained_log_bytes", |one| {
                Cell::value(one.retained_log_bytes)
            }),
            ("with_backup_member_s", |one| {
                Cell::optional(one.with_backup_member_s)
            }),
            ("without_backup_member_s", |one| {
                Cell::optional(one.without_backup_member_s)
            }),
            ("reason", |one| {
                Cell::text(one.reason.as_deref().unwrap_or_default())
            }),
            ("limited_by", |one| {
                Cell::text(one.limited_by.as_deref().unwrap_or_default())
            }),
            ("worst_at_s", |one| Cell::optional(one.worst_at_s)),
        ];
        sheet::write(out, &columns, self.layouts.iter())
    }
}

impl Pages for BackupPlan {
    fn title(&self) -> String {
        format!("Backup plan: {}", self.scenario)
    }

    fn page(&self) -> Page {
        let mut page = Page::default();
        let target = time(self.target_s);
        let heading = format!(
            "Scenario {}, modelled for profile {}: recover within {target}",
            self.scenario, self.profile
        );
        page.paragraph("", &heading);
        page.heading("Answer");
        for layout in &self.layouts {
            page.paragraph("  ", &verdict(layout));
        }
        let series = self.layouts.iter().map(|one| Series {
            name: one.name.clone(),
            points: one.curve.clone(),
        });
        let axes = [
            Axis::new("backup interval", Unit::Seconds),
            Axis::new("longest outage", Unit::Seconds),
        ];
        let rules = vec![Rule::AtY("target", self.target_s)];
        page.chart(Chart::lines(
            "Forecast outage against backup interval",
            axes,
            series.collect(),
            rules,
        ));
        page.start_details();
        page.heading("Worst case");
        let table = |page: &mut Page, header: &[&str], cells: fn(&LayoutBackups) -> [String; 4]| {
            let rows = self
                .layouts
                .iter()
                .map(|one| [one.name.clone()].into_iter().chain(cells(one)).collect());
            page.table(header, 1, &rows.collect::<Vec<_>>());
        };
        table(
            &mut page,
            &[
                "layout",
                "interval",
                "outage",
                "modelled range",
                "limited by",
            ],
            |one| {
                let [low, high] = one.worst_recovery_range_s;
                let limit = printable(one.limited_by.as_deref().unwrap_or_default());
                [
                    interval(Some(one.figures_for_s)),
                    time(one.worst_recovery_s),
                    figures::range(low, high, time),
                    limit,
                ]
            },
        );
        for layout in &self.layouts {
            let when = layout
                .worst_at_s
                .map(|at| format!(", which is {}", RunClock::of(&layout.inputs).phrase(at)));
            page.paragraph(
                "  ",
                &format!(
                    "In {}, {}{}.",
                    layout.name,
                    layout.failure,
                    when.unwrap_or_default()
                ),
            );
        }
        let detail = figures::detail(self.layouts.iter().map(|layout| layout.detail));
        let text = format!(
            "The outage is from the run that compare makes, {detail}. Its range runs from logs read in parallel to logs \
             read in turn, and the plan uses the slow end."
        );
        page.paragraph("  ", &text);
        let mut rows = Vec::new();
        for layout in &self.layouts {
            let alike = layout
                .applications
                .chunk_by(|a, b| a.structure == b.structure && a.outage_s == b.outage_s);
            for group in alike.take(MAX_OUTAGES) {
                rows.push(vec![
                    layout.name.clone(),
                    named(group.iter().map(|one| one.name.as_str())),
                    group[0].structure.clone(),
                    time(group[0].outage_s.unwrap_or(f64::INFINITY)),
                ]);
            }
        }
        page.heading("Applications at that interval, worst first");
        page.table(&["layout", "applications", "structure", "outage"], 3, &rows);
        page.heading("Log");
        table(
            &mut page,
            &[
                "layout",
                "each backup",
                "backups' log an hour",
                "other log an hour",
                "to retain",
            ],
            |one| {
                [
                    one.backup_bytes,
                    one.backup_log_bytes_an_hour,
                    one.work_log_bytes_an_hour,
                    one.retained_log_bytes,
                ]
                .map(|amount| bytes(amount as f64))
            },
        );
        page.heading("Longest interval, by where the backups go");
        let rows = self.layouts.iter().map(|one| {
            vec![
                one.name.clone(),
                interval(one.without_backup_member_s),
                interval(one.with_backup_member_s),
            ]
        });
        page.table(
            &["layout", "a working member", "a member kept for backups"],
            1,
            &rows.collect::<Vec<_>>(),
        );
        page.paragraph("  ", "Unless the scenario has a run.backup_member, that is one more member with no other log.");
        page.caveats(&self.notes, &self.assumptions);
        page.start_appendix();
        inputs::write(
            &mut page,
            self.layouts
                .iter()
                .map(|layout| (layout.name.as_str(), &layout.inputs)),
        );
        page
    }

    /// The plan stays that of the whole layout.
    fn keep_only(&mut self, names: &mut Names) {
        for layout in &mut self.layouts {
            layout
                .applications
                .retain(|one| names.choose([&one.name, &one.structure]));
        }
    }
}

/// Exact, since rounding it up would miss the target.
fn interval(seconds: Option<f64>) -> String {
    let exact =
        |seconds| humantime::format_duration(Duration::from_secs(seconds as u64)).to_string();
    seconds.map_or("none".to_owned(), exact)
}

fn verdict(layout: &LayoutBackups) -> String {
    let name = &layout.name;
    let limit =
        layout
            .limited_by
            .as_ref()
            .map(|structure| match layout.recovered_with.is_empty() {
                true => format!(" {structure} sets the limit."),
                false => format!(
                    " {structure} sets the limit, in one recovery with {}.",
                    abridged(layout.recovered_with.clone(), 8, ", ")
                ),
            });
    let limit = limit.unwrap_or_default();
    match (layout.backup_every_s, &layout.reason) {
        (None, reason) => {
            format!(
                "{name}: NO interval meets the target: {}.{limit}",
                reason.as_deref().unwrap_or_default()
            )
        }
        (Some(_), Some(reason)) => format!("{name}: {reason}."),
        (Some(every), None) => {
            let today = match layout.inputs.backup_every_s {
                Some(today) if today <= every => {
                    format!("Today's {} is enough.", interval(Some(today)))
                }
                Some(today) => format!("Today's {} is too long.", interval(Some(today))),
                None => "Today it has no backups.".to_owned(),
            };
            format!(
                "{name}: back up every {} or more often. {today}{limit}",
                interval(Some(every))
            )
        }
    }
}
