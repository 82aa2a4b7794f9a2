//! A page as one HTML file that needs nothing else. The template escapes every text.

use std::io;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Block, Page};

/// A longer one is padded, to line its paragraph up with others.
const LONGEST_INLINE_LEAD: usize = 12;

impl Page {
    pub(in crate::report) fn to_html(&self, title: &str) -> io::Result<String> {
        let blocks: Vec<_> = self.blocks.iter().map(markup).collect::<io::Result<_>>()?;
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
                    @for block in blocks { (block) "\n" }
                    footer { "Made by plexq " (env!("CARGO_PKG_VERSION")) ", which is not affiliated with IBM." }
                }
            }
        };
        Ok(page.into_string())
    }
}

fn markup(block: &Block) -> io::Result<Markup> {
    Ok(html! {
        @match block {
            Block::Heading(text) => h2 { (text) },
            Block::Paragraph { lead, text } => {
                @if lead.trim() == "-" {
                    ul { li { (text) } }
                } @else if lead.len() > LONGEST_INLINE_LEAD {
                    div.item { b { (lead.trim()) } span { (text) } }
                } @else {
                    p { @if !lead.trim().is_empty() { b { (lead.trim()) } " " } (text) }
                }
            },
            Block::Line(text) => p.line { (text) },
            Block::Gap => {},
            Block::Code(text) => pre { (text) },
            Block::Table { header, labels, rows } => div.wide {
                table {
                    thead { tr { @for (place, text) in header.iter().enumerate() { th.figure[place >= *labels] { (text) } } } }
                    tbody { @for row in rows {
                        tr { @for (place, text) in row.iter().enumerate() { td.figure[place >= *labels] { (text) } } }
                    } }
                }
            },
            Block::Chart(chart) => figure {
                figcaption { (chart.caption) }
                div role="img" aria-label=(chart.caption) { (PreEscaped(chart.to_svg()?)) }
            },
        }
    })
}
