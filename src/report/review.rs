//! The views of a review.

use std::{collections::BTreeMap, io};

use super::{
    Report, figures,
    page::Page,
    sealed::Views,
    sheet::{self, Cell, Column},
};
use crate::{
    model::{definition::Disposition, text::abridged},
    plan::{Finding, Review, Severity},
};

/// Of one warning or note. Errors are all shown.
const MAX_ALIKE: usize = 20;

impl Report for Review {}

impl Views for Review {
    fn text(&self) -> String {
        let (mut page, mut counts) = (Page::default(), BTreeMap::<_, usize>::new());
        for finding in &self.findings {
            let count = counts.entry((finding.severity, &finding.code)).or_default();
            *count += 1;
            if finding.severity == Severity::Error || *count <= MAX_ALIKE {
                write_finding(&mut page, finding);
            }
        }
        for (&(severity, code), count) in counts
            .iter()
            .filter(|&(&(severity, _), &count)| severity != Severity::Error && count > MAX_ALIKE)
        {
            page.line(&format!(
                "{} more of {}[{code}] are in the JSON and the CSV.",
                count - MAX_ALIKE,
                name(severity)
            ));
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
        page.paragraph("Read: ", &format!("{}.", read.map(counted).join(", ")));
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
            counted((
                self.findings
                    .iter()
                    .filter(|finding| finding.severity == severity)
                    .count(),
                name(severity),
            ))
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
    page.gap();
}

fn name(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "note",
    }
}

fn counted((count, noun): (usize, &str)) -> String {
    let ending = if count == 1 {
        ""
    } else if noun.ends_with('s') {
        "es"
    } else {
        "s"
    };
    format!("{} {noun}{ending}", figures::count(count as f64))
}
