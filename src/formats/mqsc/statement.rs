//! Joining lines into statements: comments, continuation, semicolons and the folding of case.

use super::{
    Objection,
    ObjectionKind::Syntax,
    command::is_placeholder_name,
    vocabulary::{Object, Verb},
};
use crate::formats::jcl::Job;

/// z/OS's limit.
const MAX_COMMAND_BYTES: usize = 32_762;

/// One command's text, in upper case outside quotes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Statement {
    pub text: String,
    /// Where in the text each line starts, and its number.
    lines: Vec<(usize, u32)>,
    /// What is wrong with it as a whole.
    pub flaw: Option<Objection>,
    /// Another command followed a semicolon on its last line. MQ drops it.
    pub drops_a_command: bool,
}

/// Takes a line at a time, so that a terminal and a file are read alike.
#[derive(Debug)]
pub(crate) struct Joiner {
    job: Job,
    statement: Statement,
    /// `+` or `-`, if the last line ended in one.
    continued: Option<u8>,
    in_quotes: bool,
}

impl Statement {
    /// A command that comes whole.
    pub fn of(text: &str) -> Self {
        let mut joiner = Joiner::default();
        joiner.append(1, text.replace(['\r', '\n'], " ").trim());
        joiner.statement
    }

    pub fn line_at(&self, offset: usize) -> u32 {
        let later = self.lines.partition_point(|&(start, _)| start <= offset);
        self.lines
            .get(later.saturating_sub(1))
            .map_or(1, |&(_, line)| line)
    }
}

impl Default for Joiner {
    fn default() -> Self {
        Self {
            job: Job::for_program("CSQUTIL", opens_command),
            statement: Statement::default(),
            continued: None,
            in_quotes: false,
        }
    }
}

impl Joiner {
    pub fn is_continued(&self) -> bool {
        self.continued.is_some()
    }

    /// The statement that this line completes, if any.
    pub fn push(&mut self, number: u32, line: &str) -> Option<&Statement> {
        let Some(line) = self.job.input(line) else {
            return self.finish();
        };
        let indented = line.trim_start();
        let between_words =
            || !self.in_quotes && (!self.is_continued() || self.statement.text.ends_with(' '));
        if indented.is_empty()
            || line.starts_with('*')
            || indented.starts_with(['*', '/']) && between_words() && is_comment(indented)
        {
            return None;
        }
        let line = match self.continued.take() {
            Some(b'-') => line,
            Some(_) => indented,
            None => {
                self.statement.text.clear();
                self.statement.lines.clear();
                (
                    self.statement.flaw,
                    self.statement.drops_a_command,
                    self.in_quotes,
                ) = (None, false, false);
                indented
            }
        };
        self.continued = line
            .bytes()
            .last()
            .filter(|&last| last == b'-' || last == b'+' && !ends_in_placeholder(line));
        self.append(
            number,
            &line[..line.len() - usize::from(self.is_continued())],
        );
        (!self.is_continued() && !self.statement.text.is_empty()).then_some(&self.statement)
    }

    /// A statement that the input left unfinished.
    pub fn finish(&mut self) -> Option<&Statement> {
        let sign = char::from(self.continued.take()?);
        let remedy = format!("remove the last {sign}, or add the rest of the command");
        self.statement.flaw = Some(Syntax.at(
            self.statement.text.len(),
            "the input ends in the middle of a continued command",
            remedy,
        ));
        Some(&self.statement)
    }

    fn append(&mut self, number: u32, mut line: &str) {
        let Statement {
            text,
            lines,
            flaw,
            drops_a_command,
        } = &mut self.statement;
        if text.len() + line.len() > MAX_COMMAND_BYTES {
            let remedy = format!(
                "keep it to {MAX_COMMAND_BYTES} characters, and end each line with a line feed"
            );
            *flaw = Some(Syntax.at(0, "this command is too long", remedy));
            line = if text.is_empty() { "..." } else { return };
        }
        lines.push((text.len(), number));
        while !line.is_empty() {
            let stop = if self.in_quotes {
                memchr::memchr(b'\'', line.as_bytes())
            } else {
                memchr::memchr2(b'\'', b';', line.as_bytes())
            };
            let start = text.len();
            let (piece, rest) = line.split_at(stop.unwrap_or(line.len()));
            text.push_str(piece);
            if !self.in_quotes {
                text[start..].make_ascii_uppercase();
            }
            if let Some(dropped) = rest.strip_prefix(';') {
                let first_word = dropped.split_whitespace().next().unwrap_or_default();
                (*drops_a_command, self.continued) = (
                    Verb::named(&first_word.to_ascii_uppercase()).is_some(),
                    None,
                );
                return;
            }
            let Some(rest) = rest.strip_prefix('\'') else {
                return;
            };
            text.push('\'');
            (self.in_quotes, line) = (!self.in_quotes, rest);
        }
    }
}

fn opens_command(line: &str) -> bool {
    let mut words = line
        .split([' ', '\t', ',', '('])
        .filter(|word| !word.is_empty())
        .map(str::to_ascii_uppercase);
    words
        .next()
        .is_some_and(|verb| Verb::named(&verb).is_some())
        && words
            .next()
            .is_some_and(|object| Object::named(&object).is_some())
}

fn is_comment(line: &str) -> bool {
    line.starts_with('*') || line.starts_with("/*")
}

/// As in `++NAME++`, whose last sign continues nothing.
fn ends_in_placeholder(line: &str) -> bool {
    let name = line
        .strip_suffix("++")
        .and_then(|rest| rest.rsplit_once("++"))
        .map(|(_, name)| name);
    name.is_some_and(is_placeholder_name)
}
