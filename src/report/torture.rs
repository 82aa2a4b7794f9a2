//! The views of a torture campaign's verdict.

use std::io;

use maud::{Markup, PreEscaped, html};

use super::{
    Report,
    figures::{self, counted},
    page::Page,
    sealed::Views,
    sheet::{self, Cell, Column},
};
use crate::{
    model::text::printable,
    torture::{TrialSummary, Verdict, Violation},
};

impl Report for Verdict {}

impl Views for Verdict {
    fn text(&self) -> String {
        let mut page = Page::default();
        for violation in &self.violations {
            page.gap();
            describe(violation, &mut page);
        }
        page.gap();
        page.list("Note: ", &self.notes, usize::MAX);
        page.gap();
        let found = match self.violations.len() {
            0 => "No violations".to_owned(),
            count => counted(count as u64, "violation"),
        };
        let (trials, requests) = (
            counted(self.trials, "trial"),
            counted(self.messages.into(), "request"),
        );
        page.line(&format!(
            "{found} in {trials} of {requests}, which took {}.",
            figures::time(self.seconds)
        ));
        page.into_text()
    }

    fn csv(&self, out: &mut dyn io::Write) -> io::Result<()> {
        let columns: [Column<&TrialSummary>; 5] = [
            ("trial", |run| Cell::value(run.trial)),
            ("fault", |run| Cell::text(&run.fault)),
            ("struck", |run| Cell::value(run.struck)),
            ("violations", |run| {
                let kinds: Vec<_> = run.violations.iter().map(ToString::to_string).collect();
                Cell::text(&kinds.join(" "))
            }),
            ("seconds", |run| Cell::value(run.seconds)),
        ];
        sheet::write(out, &columns, self.runs.iter())
    }
}

/// Writes `verdict` as JUnit XML, with a test for each trial. Each violation is told in full at one of them.
///
/// # Errors
/// If `out` fails.
pub fn render_junit(verdict: &Verdict, mut out: impl io::Write) -> io::Result<()> {
    let failures = verdict
        .runs
        .iter()
        .filter(|run| !run.violations.is_empty())
        .count();
    let document = html! {
        (PreEscaped(r#"<?xml version="1.0" encoding="UTF-8"?>"#))
        testsuites {
            testsuite name="plexq torture" tests=(verdict.runs.len()) failures=(failures) errors="0" time=(format!("{:.3}", verdict.seconds)) {
                @for run in &verdict.runs { (test_case(verdict, run)) }
            }
        }
    };
    writeln!(out, "{}", document.into_string())
}

fn test_case(verdict: &Verdict, run: &TrialSummary) -> Markup {
    // A violation that has been shrunk has faults that no trial had.
    let home_of = |violation: &Violation| {
        let mut alike = verdict
            .runs
            .iter()
            .filter(|run| run.violations.contains(&violation.kind));
        let home = alike
            .clone()
            .find(|run| run.fault == violation.fault)
            .or(alike.next());
        home.map(|run| run.trial)
    };
    let own: Vec<_> = verdict
        .violations
        .iter()
        .filter(|violation| home_of(violation) == Some(run.trial))
        .collect();
    let name = if run.fault.is_empty() {
        "no fault"
    } else {
        &run.fault
    };
    html! {
        testcase classname="plexq.torture" name=(name) time=(format!("{:.3}", run.seconds)) {
            @if let Some(first) = own.first() {
                failure type=(first.kind) message=(printable(&first.message)) {
                    @for violation in &own { (in_xml(violation)) }
                }
            } @else if let Some(kind) = run.violations.first() {
                failure type=(kind) message={ (kind) ", like another trial, which has the history" } {}
            } @else if !run.struck {
                skipped message="the program never came to a fault's call" {}
            }
        }
    }
}

/// XML has no way to write two of Unicode's code points.
fn in_xml(violation: &Violation) -> String {
    let mut page = Page::default();
    describe(violation, &mut page);
    page.into_text().replace(['\u{fffe}', '\u{ffff}'], " ")
}

fn describe(violation: &Violation, page: &mut Page) {
    let others = match violation.trials {
        0 | 1 => String::new(),
        trials => format!(
            " The like happened in {}.",
            counted(trials - 1, "other trial")
        ),
    };
    let lead = format!("{}: ", violation.kind.to_string().to_uppercase());
    page.paragraph(&lead, &format!("{}{others}", violation.message));
    for (heading, lines) in [
        ("History:", &violation.history),
        ("Last output:", &violation.output),
    ] {
        if !lines.is_empty() {
            page.line(&format!("  {heading}"));
        }
        for line in lines {
            page.line(&format!("    {line}"));
        }
    }
    page.paragraph("  Remedy: ", &violation.remedy);
    let replay = shlex::Quoter::new()
        .allow_nul(true)
        .join(violation.replay.iter().map(String::as_str));
    page.code(&format!("  Replay: {}", replay.unwrap_or_default()));
}
