//! A page as plain text, with users' names made harmless to a terminal.

use comfy_table::{CellAlignment, Table, presets};

use super::{Block, Page};
use crate::model::text::printable;

const WIDTH: usize = 100;

impl Page {
    pub(in crate::report) fn into_text(self) -> String {
        let mut out = String::new();
        for block in &self.blocks[..self.appendix.unwrap_or(self.blocks.len())] {
            if matches!(block, Block::Heading(_) | Block::Gap)
                && !out.is_empty()
                && !out.ends_with("\n\n")
            {
                out.push('\n');
            }
            out += &match block {
                Block::Heading(text) | Block::Line(text) => printable(text),
                Block::Paragraph { lead, text } => paragraph(lead, text),
                Block::Code(text) => text.lines().map(printable).collect::<Vec<_>>().join("\n"),
                Block::Table {
                    header,
                    labels,
                    rows,
                } => table(header, *labels, rows),
                Block::Answer(sentences) => paragraph("  ", &sentences.join(" ")),
                Block::List { items, .. } if items.is_empty() => continue,
                Block::List { lead, items, most } => list(lead, items, *most),
                Block::Gap | Block::Chart(_) => continue,
            };
            out.push('\n');
        }
        format!("{}\n", out.trim_end())
    }
}

fn paragraph(lead: &str, text: &str) -> String {
    let hanging = " ".repeat(lead.len());
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(lead)
        .subsequent_indent(&hanging)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&printable(text), options)
}

fn list(lead: &str, items: &[String], most: usize) -> String {
    let mut shown: Vec<_> = items.iter().take(most).cloned().collect();
    if let Some(last) = shown.last_mut().filter(|_| items.len() > most) {
        *last += &format!(" ({} more in the report and the JSON.)", items.len() - most);
    }
    let paragraphs: Vec<_> = shown.iter().map(|item| paragraph(lead, item)).collect();
    paragraphs.join("\n")
}

fn table(header: &[String], labels: usize, rows: &[Vec<String>]) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(header.iter().map(|heading| printable(heading)));
    for row in rows {
        let (names, figures) = row.split_at(labels);
        table.add_row(
            names
                .iter()
                .map(|name| printable(name))
                .chain(figures.iter().cloned()),
        );
    }
    for (place, column) in table.column_iter_mut().enumerate() {
        column.set_padding((2, 0));
        column.set_cell_alignment(if place < labels {
            CellAlignment::Left
        } else {
            CellAlignment::Right
        });
    }
    table.trim_fmt()
}
