//! Changes to a CFRM policy: a line for each structure, and in a report the whole diff.

use super::{applications::named, page::Page};
use crate::plan::PolicyChange;

const MAX_STRUCTURES: usize = 12;

/// Nothing, if there are no changes.
pub(super) fn changes(page: &mut Page, heading: &str, changes: &[PolicyChange]) {
    if changes.is_empty() {
        return;
    }
    page.heading(heading);
    let statements: Vec<_> = changes
        .chunk_by(|a, b| a.structure == b.structure)
        .collect();
    let mut lines = String::new();
    for statement in statements.iter().take(MAX_STRUCTURES) {
        let mark = if statement[0].is_new_structure {
            "NEW"
        } else if statement.iter().any(|change| change.is_cut) {
            "CUT"
        } else {
            ""
        };
        lines += &format!("  {:16} {mark:3}", statement[0].structure);
        for change in *statement {
            if let Some(from) = &change.from {
                lines += &format!(" -{}({from})", change.keyword);
            }
            lines += &format!(" +{}({})", change.keyword, change.to);
        }
        lines.push('\n');
    }
    page.code(&lines);
    if statements.len() > MAX_STRUCTURES {
        let rest = statements.len() - MAX_STRUCTURES;
        page.paragraph(
            "  ",
            &format!("{rest} more structures change too; --out writes the whole diff."),
        );
    }
    let cut = statements
        .iter()
        .filter(|statement| statement.iter().any(|change| change.is_cut));
    let cut = named(cut.map(|statement| statement[0].structure.as_str()));
    if !cut.is_empty() {
        let text = format!(
            "This CUTS {cut}. A cut leaves no room for load that the scenario does not have."
        );
        page.paragraph("  ", &text);
    }
}

pub(super) fn diff(page: &mut Page, heading: &str, diff: &str) {
    if !diff.is_empty() {
        page.heading(heading);
        page.code(diff);
    }
}
