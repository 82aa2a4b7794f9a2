//! A page as one HTML file that needs nothing else. The template escapes every text.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Block, Page};

/// A longer one is padded, to line its paragraph up with others.
const LONGEST_INLINE_LEAD: usize = 12;
/// On a phone, each row of a wider table becomes a card.
const MAX_NARROW_COLUMNS: usize = 3;

impl Page {
    pub(in crate::report) fn to_html(&self, title: &str) -> String {
        let (open, folded) = self
            .blocks
            .split_at(self.details.unwrap_or(self.blocks.len()));
        let sections = folded.chunk_by(|_, next| !matches!(next, Block::Heading(_)));
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { (title) }
                    style { (PreEscaped(include_str!("style.css"))) }
                }
                body {
                    h1 { (title) }
                    (overview(open))
                    @for section in sections { (fold(section)) }
                    footer { "Made by plexq " (env!("CARGO_PKG_VERSION")) ", which is not affiliated with IBM." }
                }
            }
        };
        page.into_string()
    }
}

/// Charts that follow one another stand side by side, where there is room.
fn overview(blocks: &[Block]) -> Markup {
    let is_chart = |block: &Block| matches!(block, Block::Chart(_));
    html! {
        @for run in blocks.chunk_by(|block, next| is_chart(block) && is_chart(next)) {
            @if run.len() > 1 {
                div.charts { @for block in run { (markup(block)) } }
            } @else {
                (markup(&run[0]))
            }
            "\n"
        }
    }
}

fn fold(section: &[Block]) -> Markup {
    match section {
        [Block::Heading(text), rest @ ..] => html! {
            details { summary { h2 { (text) } } (overview(rest)) }
        },
        _ => overview(section),
    }
}

fn markup(block: &Block) -> Markup {
    html! {
        @match block {
            Block::Heading(text) => h2 { (text) },
            Block::Paragraph { lead, text } => (paragraph(lead, text)),
            Block::List { lead, items, .. } => @for item in items { (paragraph(lead, item)) },
            Block::Answer(sentences) => p.answer { (sentences.join(" ")) },
            Block::Line(text) => p.line { (text) },
            Block::Gap => {},
            Block::Code(text) => pre { (text) },
            Block::Table { header, labels, rows } => (table(header, *labels, rows)),
            Block::Chart(chart) => figure { figcaption { (chart.caption) } (chart.markup()) },
        }
    }
}

fn paragraph(lead: &str, text: &str) -> Markup {
    html! {
        @if lead.trim() == "-" {
            ul { li { (text) } }
        } @else if lead.len() > LONGEST_INLINE_LEAD {
            div.item { b { (lead.trim()) } span { (text) } }
        } @else {
            p { @if !lead.trim().is_empty() { b { (lead.trim()) } " " } (text) }
        }
    }
}

/// A name that is left blank because the row above has it is written again, for when the row stands alone.
fn table(header: &[String], labels: usize, rows: &[Vec<String>]) -> Markup {
    let mut above = "";
    let mut body = Vec::new();
    for row in rows {
        let is_repeat = labels > 0 && row[0].is_empty();
        if !is_repeat {
            above = &row[0];
        }
        body.push(html! {
            tr {
                @for (place, text) in row.iter().enumerate() {
                    @if place == 0 && is_repeat {
                        td.repeat data-label=(header[0]) { (above) }
                    } @else {
                        td.figure[place >= labels] data-label=(header[place]) { (text) }
                    }
                }
            }
        });
    }
    html! {
        table.cards[header.len() > MAX_NARROW_COLUMNS] {
            thead { tr { @for (place, text) in header.iter().enumerate() { th.figure[place >= labels] { (text) } } } }
            tbody { @for row in body { (row) } }
        }
    }
}
