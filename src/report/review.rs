//! The views of a review.

use std::{collections::BTreeSet, io};

use super::{
    Report,
    figures::{self, counted},
    page::Page,
    sealed::Views,
    sheet::{self, Cell, Column},
};
use crate::{
    formats::finding::Code,
    model::{definition::Disposition, name::first_qualifier, text::abridged},
    plan::{Finding, Review, Severity},
};

/// With more findings than this, like warnings and like notes are gathered. Errors are all shown.
const MAX_IN_FULL: usize = 10;
const MAX_NAMED: usize = 3;

impl Report for Review {}

impl Views for Review {
    fn text(&self) -> String {
        let mut page = Page::default();
        let is_long = self.findings.len() > MAX_IN_FULL;
        let mut kinds: Vec<Vec<&Finding>> = Vec::new();
        for finding in &self.findings {
            let is_gathered = is_long && finding.severity != Severity::Error;
            match kinds
                .iter_mut()
                .find(|kind| is_gathered && is_alike(kind[0], finding))
            {
                Some(kind) => kind.push(finding),
                None => kinds.push(vec![finding]),
            }
        }
        for kind in kinds {
            write_finding(&mut page, kind[0]);
            if kind.len() > 1 {
                let others = kind[1..].iter().map(|other| difference(kind[0], other));
                let text = format!(
                    "{}. --format csv lists each.",
                    abridged(others.collect(), MAX_NAMED, "; ")
                );
                page.paragraph("  Likewise:    ", &text);
            }
            page.gap();
        }
        let shared = self
            .queues
            .iter()
            .filter(|queue| queue.definition.qsgdisp == Disposition::Shared)
            .count();
        let read = [
            (self.structures.len(), "structure"),
            (shared, "shared queue"),
            (self.queues.len() - shared, "private queue"),
            (self.aliases.len(), "alias"),
        ];
        let read = read.map(|(amount, noun)| counted(amount as u64, noun));
        page.paragraph("Read: ", &format!("{}.", read.join(", ")));
        let shared_queues = self
            .queues
            .iter()
            .filter(|queue| queue.definition.qsgdisp == Disposition::Shared);
        let applications: BTreeSet<_> = shared_queues
            .map(|queue| first_qualifier(&queue.name).to_owned())
            .collect();
        if shared > MAX_IN_FULL {
            let names = abridged(applications.into_iter().collect(), 12, ", ");
            page.paragraph("Applications: ", &format!("{names}."));
        }
        if !self.passed_over.is_empty() {
            let mut kinds: Vec<_> = self.passed_over.iter().collect();
            kinds.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
            let kinds = kinds
                .into_iter()
                .map(|(kind, &count)| format!("{} {kind}", figures::count(count as f64)));
            page.paragraph(
                "Passed over: ",
                &format!("{}.", abridged(kinds.collect(), 12, ", ")),
            );
        }
        let of = |severity| {
            let found = self
                .findings
                .iter()
                .filter(|finding| finding.severity == severity);
            counted(found.count() as u64, name(severity))
        };
        page.paragraph(
            "Found: ",
            &format!(
                "{}.",
                [Severity::Error, Severity::Warning, Severity::Note]
                    .map(of)
                    .join(", ")
            ),
        );
        if self.silenced > 0 {
            page.paragraph(
                "Silenced: ",
                &format!("{}.", counted(self.silenced, "finding")),
            );
        }
        page.into_text()
    }

    fn csv(&self, out: &mut dyn io::Write) -> io::Result<()> {
        let columns: [Column<&Finding>; 8] = [
            ("file", |finding| Cell::text(&finding.file)),
            ("line", |finding| Cell::value(finding.line)),
            ("severity", |finding| Cell::text(name(finding.severity))),
            ("code", |finding| Cell::text(&finding.code)),
            ("layout", |finding| {
                Cell::text(finding.layout.as_deref().unwrap_or_default())
            }),
            ("message", |finding| Cell::text(&finding.message)),
            ("consequence", |finding| Cell::text(&finding.consequence)),
            ("remedy", |finding| Cell::text(&finding.remedy)),
        ];
        sheet::write(out, &columns, self.findings.iter())
    }
}

fn write_finding(
    page: &mut Page,
    Finding {
        file,
        line,
        severity,
        code,
        message,
        consequence,
        remedy,
        layout,
    }: &Finding,
) {
    let within = layout
        .as_ref()
        .map(|layout| format!("in layout `{layout}`, "))
        .unwrap_or_default();
    page.line(&format!(
        "{file}:{line}: {}[{code}]: {within}{message}",
        name(*severity)
    ));
    page.paragraph("  Consequence: ", consequence);
    page.paragraph("  Remedy:      ", remedy);
}

/// What plexq does not model is of several kinds, each with its own remedy.
fn is_alike(one: &Finding, other: &Finding) -> bool {
    one.code == other.code && (one.code != Code::NotModelled.name() || one.remedy == other.remedy)
}

/// The first word of `other` that is not in `first`, which is mostly a name.
fn difference(first: &Finding, other: &Finding) -> String {
    let known: BTreeSet<_> = first.message.split([' ', ',']).collect();
    let word = other
        .message
        .split([' ', ','])
        .find(|word| !known.contains(word));
    let layout = other
        .layout
        .as_ref()
        .filter(|_| other.layout != first.layout);
    match (word, layout) {
        (Some(word), None) => word.to_owned(),
        (Some(word), Some(layout)) => format!("{word} in {layout}"),
        (None, Some(layout)) => format!("in {layout}"),
        (None, None) => format!("{}:{}", other.file, other.line),
    }
}

fn name(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "note",
    }
}
