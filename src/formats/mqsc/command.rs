//! A statement as a verb, an object and parameters. Values stay as written until something needs one.

use std::{borrow::Cow, fmt::Display, str::FromStr};

use super::{
    Objection,
    ObjectionKind::{Placeholder, Syntax},
    statement::Statement,
    vocabulary::{Object, Verb},
};
use crate::formats::diagnostic::suggest;

/// Twice the attributes of a queue manager.
const MAX_PARAMETERS: usize = 400;

#[derive(Debug)]
pub(crate) struct Command<'a> {
    /// The member named by a console prefix, as in `+MQ02 START QMGR`.
    pub prefix: Option<&'a str>,
    pub verb: Verb,
    pub object: Object,
    /// The verb and the object as written. The object's value is its name.
    pub head: [Parameter<'a>; 2],
    rest: Parameters<'a>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Parameter<'a> {
    pub keyword: &'a str,
    /// What stood in its parentheses.
    pub value: Option<&'a str>,
    pub offset: usize,
}

#[derive(Clone, Debug)]
struct Parameters<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Command<'a> {
    /// Reads only the verb and the object, so that a command which does not matter can hold anything.
    pub fn parse(statement: &'a Statement) -> Result<Self, Objection> {
        statement.flaw.clone().map_or(Ok(()), Err)?;
        let text = &*statement.text;
        let first_word = text.split(' ').next().unwrap_or_default();
        let prefix = first_word
            .strip_prefix(['+', '-', '%', '!'])
            .filter(|name| name.len() <= 4 && name.len() + 1 < text.len());
        let mut rest = Parameters {
            text,
            at: prefix.map_or(0, |name| name.len() + 1),
        };
        let verb_word = rest.next().transpose()?.unwrap_or_default();
        let verb = Verb::named(verb_word.keyword).ok_or_else(|| {
            let remedy = match verb_word.value {
                Some(_) => {
                    "if it belongs to the command before, end the line before with +".to_owned()
                }
                None => suggest(verb_word.keyword, Verb::words()),
            };
            Syntax.at(
                verb_word.offset,
                format!("`{}` is not a command", verb_word.keyword),
                remedy,
            )
        })?;
        if matches!(verb, Verb::End | Verb::Utility) {
            return Ok(Self {
                prefix,
                verb,
                object: Object::Other,
                head: [verb_word, Parameter::default()],
                rest,
            });
        }
        let object_word = rest.next().transpose()?.unwrap_or_default();
        let object =
            Object::named(object_word.keyword).ok_or_else(|| match object_word.keyword {
                "" => Syntax.at(
                    0,
                    format!("{} needs an object", verb_word.keyword),
                    "name one, such as QLOCAL(NAME)",
                ),
                unknown => Syntax.at(
                    object_word.offset,
                    format!("`{unknown}` is not a kind of object"),
                    suggest(unknown, Object::words()),
                ),
            })?;
        Ok(Self {
            prefix,
            verb,
            object,
            head: [verb_word, object_word],
            rest,
        })
    }

    /// The verb and the object in full, such as `DEFINE QLOCAL`.
    pub fn title(&self) -> String {
        let verb = self
            .verb
            .word()
            .filter(|_| self.verb != Verb::Utility)
            .unwrap_or(self.head[0].keyword);
        format!(
            "{verb} {}",
            self.object.word().unwrap_or(self.head[1].keyword)
        )
        .trim_end()
        .to_owned()
    }

    /// Whether it only describes an object or sets a parameter, as the commands of a dump do.
    pub fn only_describes(&self) -> bool {
        matches!(self.verb, Verb::Define | Verb::Alter | Verb::Delete)
            || matches!(self.head[0].keyword, "SET" | "COMMAND")
    }

    pub fn name(&self) -> Parameter<'a> {
        self.head[1]
    }

    /// Everything after the object.
    pub fn parameters(&self) -> Result<Vec<Parameter<'a>>, Objection> {
        let mut parameters = Vec::with_capacity(self.rest.text.len() / 8);
        for parameter in self.rest.clone().take(MAX_PARAMETERS + 1) {
            parameters.push(parameter?);
        }
        if parameters.len() > MAX_PARAMETERS {
            return Err(Syntax.at(
                0,
                "this command has too many parameters",
                format!("give at most {MAX_PARAMETERS}"),
            ));
        }
        self.swallowed_command(&parameters)
            .map_or(Ok(parameters), Err)
    }

    /// The member that CMDSCOPE or a console prefix names, or `*`.
    pub fn named_scope(&self) -> Result<Option<String>, Objection> {
        let stated = self
            .parameters()?
            .into_iter()
            .find(|parameter| parameter.keyword == "CMDSCOPE");
        let stated = stated
            .map(|scope| scope.text())
            .transpose()?
            .filter(|scope| !scope.is_empty());
        Ok(stated.map(String::from).or(self.prefix.map(str::to_owned)))
    }

    /// A sign left at the end of a command joins the next one to it, which must not pass unnoticed.
    pub fn check_is_one(&self) -> Result<(), Objection> {
        self.swallowed_command(&self.rest.clone().map_while(Result::ok).collect::<Vec<_>>())
            .map_or(Ok(()), Err)
    }

    /// A command on an object that plexq has must not be passed over just because MQ has no such command.
    pub fn check_verb_suits_object(&self) -> Result<(), Objection> {
        let suits = match self.object {
            Object::DataSet => matches!(self.verb, Verb::Display | Verb::Alter | Verb::Reset),
            Object::DataSetConnection => {
                matches!(self.verb, Verb::Display | Verb::Start | Verb::Stop)
            }
            Object::QueueStatistics => self.verb == Verb::Reset,
            Object::Other | Object::Log | Object::RemoteQueue | Object::ModelQueue => {
                !matches!(self.verb, Verb::Backup)
            }
            Object::Manager => !matches!(
                self.verb,
                Verb::Define | Verb::Delete | Verb::Backup | Verb::Recover | Verb::Clear
            ),
            Object::Structure => matches!(
                self.verb,
                Verb::Display | Verb::Backup | Verb::Recover | Verb::Reset
            ),
            Object::LocalQueue => matches!(self.verb, Verb::Display | Verb::Clear | Verb::Move),
            Object::InDoubt => self.verb == Verb::Resolve,
            Object::Connection => matches!(self.verb, Verb::Display | Verb::Stop),
            _ => self.verb == Verb::Display,
        };
        let remedy = "use a verb and an object that go together, such as DEFINE QLOCAL";
        if suits {
            Ok(())
        } else {
            Err(Syntax.at(
                self.head[1].offset,
                format!("{} is not a command", self.title()),
                remedy,
            ))
        }
    }

    fn swallowed_command(&self, parameters: &[Parameter]) -> Option<Objection> {
        let starts_one = |pair: &&[Parameter]| {
            pair[0].value.is_none()
                && matches!(
                    pair[0].keyword,
                    "DEFINE" | "DEF" | "ALTER" | "ALT" | "DELETE"
                )
                && Object::named(pair[1].keyword).is_some()
        };
        let verb = parameters.windows(2).find(starts_one)?[0];
        Some(Syntax.at(
            verb.offset,
            "another command starts inside this one",
            "remove the + or - at the end of the line before",
        ))
    }
}

impl<'a> Iterator for Parameters<'a> {
    type Item = Result<Parameter<'a>, Objection>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let offset = self.skip(|byte| matches!(byte, b' ' | b',' | b'\t'));
        if offset == self.text.len() {
            return None;
        }
        let keyword = &self.text[offset..self.skip(|byte| byte.is_ascii_alphanumeric())];
        let after = self.skip(|byte| matches!(byte, b' ' | b'\t'));
        let value = match self.text.as_bytes().get(after) {
            _ if keyword.is_empty() => Err(self.unexpected(offset)),
            Some(b'(') => self.enclosed().map(Some),
            Some(b'=') => self.assigned().map(Some),
            _ => Ok(None),
        };
        Some(
            value
                .map(|value| Parameter {
                    keyword,
                    value,
                    offset,
                })
                .inspect_err(|_| self.at = self.text.len()),
        )
    }
}

impl<'a> Parameters<'a> {
    #[inline]
    fn skip(&mut self, is_skipped: impl Fn(u8) -> bool) -> usize {
        self.at += self.text.as_bytes()[self.at..]
            .iter()
            .take_while(|&&byte| is_skipped(byte))
            .count();
        self.at
    }

    #[inline]
    fn enclosed(&mut self) -> Result<&'a str, Objection> {
        let opening = self.at;
        let mut depth = 0_usize;
        let mut in_quotes = false;
        for (at, byte) in self.text.bytes().enumerate().skip(opening) {
            match byte {
                b'\'' => in_quotes = !in_quotes,
                b'(' if !in_quotes => depth += 1,
                b')' if !in_quotes && depth == 1 => {
                    self.at = at + 1;
                    return Ok(&self.text[opening + 1..at]);
                }
                b')' if !in_quotes => depth -= 1,
                _ => {}
            }
        }
        Err(match in_quotes {
            true => Syntax.at(
                opening,
                "a quote is never closed",
                "close it; a quote inside text is written twice, as in 'it''s'",
            ),
            false => Syntax.at(
                opening,
                "a parenthesis is never closed",
                "close it, or end the line with + to continue",
            ),
        })
    }

    /// z/OS also takes `KEY=value`.
    fn assigned(&mut self) -> Result<&'a str, Objection> {
        self.at += 1;
        if self.text[self.at..].starts_with('(') {
            return self.enclosed();
        }
        let start = self.at;
        let in_quotes = std::cell::Cell::new(false);
        let end = self.skip(|byte| {
            in_quotes.set(in_quotes.get() ^ (byte == b'\''));
            in_quotes.get() || !matches!(byte, b' ' | b',')
        });
        Ok(&self.text[start..end])
    }

    fn unexpected(&self, offset: usize) -> Objection {
        let found = self.text[offset..].chars().next().unwrap_or_default();
        placeholder(
            self.text[offset..]
                .split_whitespace()
                .next()
                .unwrap_or_default(),
            offset,
        )
        .unwrap_or_else(|| {
            let remedy = match found {
                '+' | '-' => "a sign continues a command only as the last character of its line",
                '*' => "a comment takes a whole line, with * in column 1",
                _ if found.is_ascii() => "write each parameter as KEYWORD(value)",
                _ => "retype it in plain ASCII",
            };
            Syntax.at(
                offset,
                format!(
                    "{found:?} (U+{:04X}) does not belong here",
                    u32::from(found)
                ),
                remedy,
            )
        })
    }
}

impl<'a> Parameter<'a> {
    /// Its one value, without quotes or padding.
    pub fn text(&self) -> Result<Cow<'a, str>, Objection> {
        let value = self.value.filter(|value| !value.is_empty());
        let value = value.ok_or_else(|| {
            Syntax.at(
                self.offset,
                format!("{} needs a value", self.keyword),
                format!("write {}(value), or (' ') for a blank", self.keyword),
            )
        })?;
        self.unquoted(value.trim())
    }

    /// Its values, which blanks or commas divide.
    pub fn list(&self) -> Result<Vec<Cow<'a, str>>, Objection> {
        let mut in_quotes = false;
        let items = self.value.unwrap_or_default().split(|c| {
            in_quotes ^= c == '\'';
            !in_quotes && matches!(c, ' ' | ',' | '\t')
        });
        let items: Vec<_> = items
            .filter(|item| !item.is_empty())
            .map(|item| self.unquoted(item))
            .collect::<Result<_, _>>()?;
        if items.is_empty() {
            Err(self.bad("give at least one value"))
        } else {
            Ok(items)
        }
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self) -> Result<T, Objection> {
        self.text()?
            .parse()
            .map_err(|error: T::Err| self.bad(error.to_string()))
    }

    /// Which of `words` its value is.
    pub fn word(&self, words: &[&'static str]) -> Result<&'static str, Objection> {
        let written = self.text()?;
        let found = words
            .iter()
            .find(|word| word.eq_ignore_ascii_case(&written));
        found
            .copied()
            .ok_or_else(|| self.bad(format!("use one of {}", words.join(", "))))
    }

    pub fn bad(&self, remedy: impl Into<String>) -> Objection {
        let value = self.value.unwrap_or_default().trim();
        placeholder(value, self.offset).unwrap_or_else(|| {
            Syntax.at(
                self.offset,
                format!("{}({value}) is not valid", self.keyword),
                remedy,
            )
        })
    }

    fn unquoted(&self, value: &'a str) -> Result<Cow<'a, str>, Objection> {
        let inner = value
            .strip_prefix('\'')
            .and_then(|rest| rest.strip_suffix('\''));
        match inner.map(|inner| inner.trim_end_matches(' ')) {
            Some(inner) if !inner.contains('\'') => Ok(inner.into()),
            Some(inner) if !inner.replace("''", "").contains('\'') => {
                Ok(inner.replace("''", "'").into())
            }
            None if !value.contains(['\'', '"', '‘', '’']) => Ok(value.into()),
            _ => Err(self.bad(
                "put the whole value in plain single quotes, and write a quote inside it twice",
            )),
        }
    }
}

/// An objection, if `text` holds something that a tool or a person was meant to replace.
pub(super) fn placeholder(text: &str, offset: usize) -> Option<Objection> {
    let is_one = between(text, "+").is_some()
        || text.contains("{{")
        || text.contains("${")
        || text.contains('<') && text.contains('>');
    is_one.then(|| {
        Placeholder.at(
            offset,
            format!("{text} is a placeholder"),
            "replace it with your site's value",
        )
    })
}

/// The first name with `mark` on both sides, as in `++NAME++`: where it starts, and all of it.
pub(super) fn between<'a>(text: &'a str, mark: &str) -> Option<(usize, &'a str)> {
    memchr::memchr_iter(b'+', text.as_bytes()).find_map(|start| {
        let (name, _) = text[start..].strip_prefix(mark)?.split_once(mark)?;
        is_placeholder_name(name)
            .then(|| (start, &text[start..start + name.len() + 2 * mark.len()]))
    })
}

pub(super) fn is_placeholder_name(name: &str) -> bool {
    !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}
