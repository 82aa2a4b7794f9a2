//! A screen of plain text: paragraphs and tables, with users' names made harmless to a terminal.

use comfy_table::{CellAlignment, Table, presets};

const WIDTH: usize = 100;

#[derive(Default)]
pub(super) struct Page(String);

impl Page {
    /// Wraps `text`, with `lead` before its first line and as much space before the others.
    pub fn paragraph(&mut self, lead: &str, text: &str) {
        let hanging = " ".repeat(lead.len());
        let options = textwrap::Options::new(WIDTH)
            .initial_indent(lead)
            .subsequent_indent(&hanging)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        self.0 += &textwrap::fill(&printable(text), options);
        self.0.push('\n');
    }

    /// A line that must not be wrapped.
    pub fn line(&mut self, text: &str) {
        self.0 += &printable(text);
        self.gap();
    }

    pub fn gap(&mut self) {
        self.0.push('\n');
    }

    /// The first `labels` columns hold names, and the rest figures. A column that is empty in every row is left out.
    pub fn table(&mut self, header: &[&str], labels: usize, rows: &[Vec<String>]) {
        let is_used = |column: &usize| rows.iter().any(|row| !row[*column].is_empty());
        let columns: Vec<_> = (0..header.len()).filter(is_used).collect();
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(columns.iter().map(|&column| header[column]));
        for row in rows {
            table.add_row(
                columns
                    .iter()
                    .map(|&column| if column < labels { printable(&row[column]) } else { row[column].clone() }),
            );
        }
        for (column, &place) in table.column_iter_mut().zip(&columns) {
            column.set_padding((2, 0));
            column.set_cell_alignment(if place < labels { CellAlignment::Left } else { CellAlignment::Right });
        }
        self.0 += &table.trim_fmt();
        self.0.push('\n');
    }

    pub fn into_text(self) -> String {
        self.0
    }
}

fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
