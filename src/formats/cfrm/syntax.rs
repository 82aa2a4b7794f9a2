//! A policy's statements. They span lines with no mark, so each runs until the next begins.

use std::ops::Range;

use crate::formats::{
    diagnostic::{Diagnostic, MAX_FAULTS, Origin},
    jcl::{Job, numbered_lines},
};

const MAX_CLAUSES: usize = 64;
const OTHER_DATA_TYPES: [&str; 5] = ["ARM", "SFM", "LOGR", "LOGRY", "LOGRZ"];

pub(super) struct Statement {
    /// `POLICY`, `CF`, `STRUCTURE` or another that does not matter.
    pub kind: String,
    pub at: Origin,
    pub clauses: Vec<Clause>,
    /// In the text, from its first word to the end of its last clause.
    pub span: Range<usize>,
}

pub(super) struct Clause {
    pub keyword: String,
    pub values: Vec<String>,
    pub at: Origin,
    pub span: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Token<'a> {
    Word(&'a str),
    Open,
    /// With the offset after it.
    Close(usize),
}

impl Statement {
    pub fn clause(&self, keyword: &str) -> Option<&Clause> {
        self.clauses.iter().find(|clause| clause.keyword == keyword)
    }

    pub fn name(&self) -> &str {
        self.clause("NAME")
            .and_then(|clause| clause.values.first())
            .map_or("", String::as_str)
    }
}

/// Whether a file holds a policy. A line that continues an MQSC command can say anything.
pub(crate) fn is_policy(text: &str) -> bool {
    let mut job = Job::for_program("IXCMIAPU", opens_policy);
    let mut is_continued = false;
    let lines = numbered_lines(text)
        .filter_map(|(_, line)| job.input(line))
        .map(str::trim_start);
    lines
        .filter(|line| !line.is_empty() && !line.starts_with(['*', '/']))
        .any(|line| {
            !std::mem::replace(&mut is_continued, line.ends_with(['+', '-'])) && opens_policy(line)
        })
}

fn opens_policy(line: &str) -> bool {
    let (head, has_value) = line
        .split_once('(')
        .map_or((line, false), |(head, _)| (head, true));
    let mut words = head.split_whitespace();
    let [first, second, third] =
        [words.next(), words.next(), words.next()].map(Option::unwrap_or_default);
    let is = |word: &str, wanted: &str| word.eq_ignore_ascii_case(wanted);
    let has_one_clause = has_value && third.is_empty();
    is(first, "STRUCTURE") && (second.is_empty() || has_one_clause)
        || is(first, "DATA") && is(second, "TYPE") && has_one_clause
        || is(first, "DEFINE") && is(second, "POLICY")
}

/// Leaves out what is for another kind of couple data set, and every DELETE.
pub(super) fn parse(file: &Origin, text: &str) -> (Vec<Statement>, Vec<Diagnostic>) {
    let text = text.to_ascii_uppercase();
    let mut statements = Vec::<Statement>::new();
    let mut faults = Vec::new();
    let tokens = tokens(file, &text, &mut faults);
    let mut tokens = tokens.iter().copied().peekable();
    while let Some((line, token)) = tokens.next().filter(|_| faults.len() < MAX_FAULTS) {
        let at = file.on_line(line);
        let Token::Word(word) = token else {
            faults.push(at.fault("this parenthesis belongs to no keyword", "remove it"));
            continue;
        };
        let start = offset_in(&text, word);
        if tokens.next_if(|&(_, next)| next == Token::Open).is_none() {
            if starts_statement(word) {
                statements.push(Statement {
                    kind: word.to_owned(),
                    at,
                    clauses: Vec::new(),
                    span: start..start + word.len(),
                });
            } else {
                let remedy = "write KEYWORD(value), and put comments between /* and */";
                faults.push(at.fault(
                    format!("{word:?} starts no statement and has no value"),
                    remedy,
                ));
            }
            continue;
        }
        let mut values = Vec::new();
        // A word before another opening is the next keyword, so one missing parenthesis costs one fault.
        while let Some(&(_, Token::Word(value))) = tokens.peek().filter(|&&(next_line, next)| {
            next_line == line || !matches!(next, Token::Word(word) if starts_statement(word))
        }) {
            if tokens
                .clone()
                .nth(1)
                .is_some_and(|(_, after)| after == Token::Open)
            {
                break;
            }
            values.push(value.to_owned());
            tokens.next();
        }
        let mut end = start + word.len();
        if let Some((_, Token::Close(after))) =
            tokens.next_if(|(_, next)| matches!(next, Token::Close(_)))
        {
            end = after;
        } else {
            faults.push(at.fault(
                format!("the parenthesis after {word} is never closed"),
                "close it",
            ));
        }
        let is_data = statements
            .last()
            .is_some_and(|statement| statement.kind == "DATA");
        if is_data
            && word == "TYPE"
            && values
                .first()
                .is_some_and(|kind| OTHER_DATA_TYPES.contains(&&**kind))
        {
            while tokens
                .next_if(|&(_, next)| next != Token::Word("DATA"))
                .is_some()
            {}
        }
        match statements.last_mut() {
            Some(statement) if statement.clauses.len() < MAX_CLAUSES => {
                statement.span.end = end;
                statement.clauses.push(Clause {
                    span: start..end,
                    keyword: word.to_owned(),
                    values,
                    at,
                })
            }
            _ => faults.push(at.fault(
                format!("{word} belongs to no statement"),
                "start it with STRUCTURE or CF",
            )),
        }
    }
    let mut follows_delete = false;
    statements
        .retain(|statement| !std::mem::replace(&mut follows_delete, statement.kind == "DELETE"));
    for nameless in statements
        .iter()
        .filter(|statement| statement.kind == "STRUCTURE" && statement.name().is_empty())
    {
        faults.push(nameless.at.fault("this structure has no NAME", "add it"));
    }
    (statements, faults)
}

/// Where a part of `text` starts.
fn offset_in(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

fn starts_statement(word: &str) -> bool {
    matches!(
        word,
        "DATA" | "DEFINE" | "DELETE" | "POLICY" | "CF" | "STRUCTURE"
    )
}

fn tokens<'a>(file: &Origin, text: &'a str, faults: &mut Vec<Diagnostic>) -> Vec<(u32, Token<'a>)> {
    let mut job = Job::for_program("IXCMIAPU", opens_policy);
    let mut comment_from = None;
    let mut tokens = Vec::new();
    let is_separator = |c: char| c.is_whitespace() || c == ',';
    for (number, mut line) in
        numbered_lines(text).filter_map(|(number, line)| Some((number, job.input(line)?)))
    {
        while !line.is_empty() {
            line = if comment_from.is_some() {
                let Some((_, after)) = line.split_once("*/") else {
                    break;
                };
                comment_from = None;
                after
            } else if let Some(comment) = line.strip_prefix("/*") {
                comment_from = Some(number);
                comment
            } else if let Some(rest) = line.strip_prefix(['(', ')']) {
                tokens.push((
                    number,
                    if line.starts_with('(') {
                        Token::Open
                    } else {
                        Token::Close(offset_in(text, rest))
                    },
                ));
                rest
            } else {
                let ends_word = |&(at, c): &(usize, char)| {
                    is_separator(c) || "()".contains(c) || line[at..].starts_with("/*")
                };
                let (word, rest) = line.split_at(
                    line.char_indices()
                        .find(ends_word)
                        .map_or(line.len(), |(at, _)| at),
                );
                tokens.extend((!word.is_empty()).then_some((number, Token::Word(word))));
                rest.trim_start_matches(is_separator)
            };
        }
    }
    faults.extend(comment_from.map(|line| {
        file.on_line(line)
            .fault("this comment is never closed", "end it with */")
    }));
    tokens
}
