//! A result laid out once, as paragraphs, tables and charts, for a terminal or for a browser.

mod html;
mod text;

use super::chart::Chart;

const MAX_NOTES: usize = 3;
const MAX_ASSUMPTIONS: usize = 2;

#[derive(Default)]
pub struct Page {
    blocks: Vec<Block>,
    /// Where the blocks start that a terminal is spared.
    appendix: Option<usize>,
    /// Where the blocks start that a browser folds away, each under its heading.
    details: Option<usize>,
}

enum Block {
    Heading(String),
    Paragraph {
        lead: String,
        text: String,
    },
    List {
        lead: String,
        items: Vec<String>,
        most: usize,
    },
    Line(String),
    Gap,
    Code(String),
    /// The answer, which a browser sets apart.
    Answer(Vec<String>),
    Table {
        header: Vec<String>,
        labels: usize,
        rows: Vec<Vec<String>>,
    },
    Chart(Chart),
}

impl Page {
    pub(super) fn heading(&mut self, text: &str) {
        self.blocks.push(Block::Heading(text.to_owned()));
    }

    /// `lead` comes before its first line, and as much space before the others.
    pub(super) fn paragraph(&mut self, lead: &str, text: &str) {
        self.blocks.push(Block::Paragraph {
            lead: lead.to_owned(),
            text: text.to_owned(),
        });
    }

    /// A few plain sentences, under their heading.
    pub(super) fn answer(&mut self, sentences: Vec<String>) {
        self.heading("Answer");
        self.blocks.push(Block::Answer(sentences));
    }

    /// A line that must not be wrapped.
    pub(super) fn line(&mut self, text: &str) {
        self.blocks.push(Block::Line(text.to_owned()));
    }

    pub(super) fn gap(&mut self) {
        self.blocks.push(Block::Gap);
    }

    /// Lines to be copied as they are.
    pub(super) fn code(&mut self, text: &str) {
        self.blocks
            .extend((!text.is_empty()).then(|| Block::Code(text.to_owned())));
    }

    /// The first `labels` columns hold names, and the rest figures. A column that is empty in every row is left out.
    pub(super) fn table(&mut self, header: &[&str], labels: usize, rows: &[Vec<String>]) {
        let is_used = |column: &usize| rows.iter().any(|row| !row[*column].is_empty());
        let columns: Vec<_> = (0..header.len()).filter(is_used).collect();
        self.blocks.extend((!columns.is_empty()).then(|| {
            Block::Table {
                header: columns
                    .iter()
                    .map(|&column| header[column].to_owned())
                    .collect(),
                labels: columns.partition_point(|&column| column < labels),
                rows: rows
                    .iter()
                    .map(|row| columns.iter().map(|&column| row[column].clone()).collect())
                    .collect(),
            }
        }));
    }

    /// Only a browser shows it.
    pub(super) fn chart(&mut self, chart: Chart) {
        self.blocks
            .extend((!chart.is_empty()).then_some(Block::Chart(chart)));
    }

    /// Only a browser shows what follows.
    pub(super) fn start_appendix(&mut self) {
        self.appendix = Some(self.blocks.len());
    }

    /// A browser folds away what follows, which must start with a heading.
    pub(super) fn start_details(&mut self) {
        self.details = Some(self.blocks.len());
    }

    /// What a reader must know, and then what the figures rest on. A terminal gets the first few of each.
    pub(super) fn caveats(&mut self, notes: &[String], assumptions: &[String]) {
        if notes.is_empty() && assumptions.is_empty() {
            return;
        }
        self.heading("Notes and assumptions");
        self.list("Note: ", notes, MAX_NOTES);
        self.list("Assumed: ", assumptions, MAX_ASSUMPTIONS);
    }

    /// A paragraph for each item. A terminal gets the first `most`, and the number of the rest.
    pub(super) fn list(&mut self, lead: &str, items: &[String], most: usize) {
        self.blocks.push(Block::List {
            lead: lead.to_owned(),
            items: items.to_vec(),
            most,
        });
    }
}
