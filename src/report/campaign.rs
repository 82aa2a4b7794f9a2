//! The views of a fault campaign.

use std::{collections::BTreeMap, io};

use super::{
    Document, Report, figures,
    page::Page,
    sealed::{Pages, Views},
    sheet::{self, Cell, Column},
};
use crate::experiment::results::Campaign;

impl Report for Campaign {}
impl Document for Campaign {}

impl Views for Campaign {
    fn text(&self) -> String {
        self.page().into_text()
    }

    fn csv(&self, out: &mut dyn io::Write) -> io::Result<()> {
        let totals = [
            ("seeds", self.seeds),
            ("operations", self.operations),
            ("violations", self.violations),
        ];
        let totals: BTreeMap<_, _> = totals.map(|(name, count)| (name.to_owned(), count)).into();
        let sections = [
            ("total", &totals),
            ("fault", &self.faults),
            ("rare_path", &self.rare_paths),
        ];
        let rows = sections.into_iter().flat_map(|(kind, counts)| {
            counts.iter().map(move |(name, &count)| (kind, name, count))
        });
        let columns: [Column<(&str, &String, u64)>; 3] = [
            ("kind", |row| Cell::text(row.0)),
            ("name", |row| Cell::text(row.1)),
            ("count", |row| Cell::value(row.2)),
        ];
        sheet::write(out, &columns, rows)
    }
}

impl Pages for Campaign {
    /// It has nothing that a name could choose.
    fn keep_only(&mut self, _names: &mut super::only::Names) {}

    fn title(&self) -> String {
        "Fault campaign".to_owned()
    }

    fn page(&self) -> Page {
        self.lay_out(false)
    }

    fn merged_page(&self) -> Page {
        self.lay_out(true)
    }
}

impl Campaign {
    fn lay_out(&self, should_be_whole: bool) -> Page {
        let mut page = Page::default();
        let count = |amount: u64| figures::count(amount as f64);
        let layouts = self
            .scenario
            .as_ref()
            .map_or("random layouts".to_owned(), |name| {
                format!("the layouts of {name}")
            });
        let seeds = match self.seeds {
            1 => format!("Seed {}", self.first_seed),
            seeds => format!("{} seeds from {}", count(seeds), self.first_seed),
        };
        page.paragraph(
            "",
            &format!(
                "{seeds} on {layouts}, simulated: {} calls",
                count(self.operations)
            ),
        );
        let missing: Vec<_> = self.missing().iter().map(ToString::to_string).collect();
        if let ([shard], false) = (&self.shards[..], should_be_whole) {
            page.paragraph(
                "",
                &format!("This is shard {shard}. `plexq report` merges the shards' JSON."),
            );
        } else if !missing.is_empty() {
            page.paragraph("MISSING: ", &format!("shards {}.", missing.join(", ")));
        }
        for (heading, counts) in [("fault", &self.faults), ("rare path", &self.rare_paths)] {
            let rows: Vec<_> = counts
                .iter()
                .map(|(name, &times)| vec![name.replace('_', " "), count(times)])
                .collect();
            if !rows.is_empty() {
                page.gap();
                page.table(&[heading, "times"], 1, &rows);
            }
        }
        for example in &self.examples {
            page.gap();
            page.paragraph(
                "VIOLATION: ",
                &format!(
                    "seed {} breaks rule \"{}\": {}",
                    example.seed, example.rule, example.text
                ),
            );
            for line in example.history.iter() {
                page.line(line);
            }
            page.line(&format!("  Replay it with: {}", example.replay));
        }
        page.gap();
        match self.violations {
            0 => page.line("No violations."),
            violations => page.line(&format!(
                "Violations: {} of {}.",
                count(violations),
                figures::counted(self.seeds, "seed")
            )),
        }
        page
    }
}
