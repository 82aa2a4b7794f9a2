//! Changing part of a policy's text, within the 72 columns that IXCMIAPU reads. Every other line stays as it is.

use std::ops::Range;

use crate::formats::jcl::without_sequence_number;

const COLUMNS: usize = 72;

pub(super) enum Splice {
    /// A clause. The new text may have several lines.
    Replace(Range<usize>, String),
    /// Whole lines, to follow what ends at this offset.
    Add(usize, String),
}

/// One line, in parts.
struct Card<'a> {
    range: Range<usize>,
    content: &'a str,
    sequence_number: &'a str,
}

/// The splices must not overlap. Those that add at one offset keep their order.
pub(super) fn apply(text: &str, mut splices: Vec<Splice>, indent: &str) -> String {
    let ending = ["\r\n", "\n", "\r"]
        .into_iter()
        .find(|ending| text.contains(ending))
        .unwrap_or("\n");
    let mut text = text.to_owned();
    splices.sort_by_key(|splice| match splice {
        Splice::Replace(span, _) => span.start,
        Splice::Add(offset, _) => *offset,
    });
    // From the end, so that the offsets of the rest hold.
    for splice in splices.into_iter().rev() {
        let (range, lines) = match &splice {
            Splice::Replace(span, new) => replace(&text, span, new, indent),
            Splice::Add(offset, new) => add(&text, *offset, new, indent),
        };
        text.replace_range(range, &lines.join(ending));
    }
    text
}

fn replace(
    text: &str,
    span: &Range<usize>,
    new: &str,
    indent: &str,
) -> (Range<usize>, Vec<String>) {
    let first = Card::at(text, span.start);
    let last = Card::at(text, span.end);
    let before = &text[first.range.start..span.start];
    let after = last.after(span.end);
    let whole = format!("{before}{new}{after}");
    let mut lines = Vec::new();
    if !new.contains('\n') && width(&whole) <= COLUMNS.max(width(first.content)) {
        lines.push(first.numbered(&whole));
    } else {
        let start = format!("{before}{new}");
        if !new.contains('\n') && width(&start) <= COLUMNS {
            lines.push(first.numbered(&start));
        } else {
            lines.extend((!before.trim().is_empty()).then(|| first.numbered(before)));
            lines.extend(
                new.lines()
                    .map(|line| format!("{indent}{}", line.trim_start())),
            );
        }
        lines.extend(last.rest_alone(span.end, indent));
    }
    (first.range.start..last.range.end, lines)
}

fn add(text: &str, offset: usize, new: &str, indent: &str) -> (Range<usize>, Vec<String>) {
    let card = Card::at(text, offset);
    let after = card.after(offset).trim();
    let is_only_comment =
        after.starts_with("/*") && after.find("*/") == Some(after.len().saturating_sub(2));
    let added = new.lines().map(str::to_owned);
    let mut lines = Vec::new();
    if after.is_empty() || is_only_comment {
        lines.push(text[card.range.clone()].to_owned());
        lines.extend(added);
    } else {
        lines.push(card.numbered(&text[card.range.start..offset]));
        lines.extend(added);
        lines.extend(card.rest_alone(offset, indent));
    }
    (card.range, lines)
}

fn width(text: &str) -> usize {
    text.chars().count()
}

impl<'a> Card<'a> {
    fn at(text: &'a str, offset: usize) -> Self {
        let start = text[..offset].rfind(['\n', '\r']).map_or(0, |at| at + 1);
        let end = text[offset..]
            .find(['\n', '\r'])
            .map_or(text.len(), |at| offset + at);
        let line = text[start..end].trim_end();
        let content = without_sequence_number(line);
        Self {
            range: start..end,
            content,
            sequence_number: line[content.len()..].trim_start(),
        }
    }

    fn after(&self, offset: usize) -> &'a str {
        self.content
            .get(offset - self.range.start..)
            .unwrap_or_default()
    }

    /// What follows the offset, on a line of its own.
    fn rest_alone(&self, offset: usize, indent: &str) -> Option<String> {
        let rest = self.after(offset).trim_start();
        let blanks = " ".repeat(indent.len().min(width(self.content) - width(rest)));
        (!rest.is_empty()).then(|| format!("{blanks}{rest}"))
    }

    fn numbered(&self, content: &str) -> String {
        match self.sequence_number {
            "" => content.trim_end().to_owned(),
            number => format!("{content:COLUMNS$}{number}"),
        }
    }
}
