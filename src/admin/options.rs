//! The parameters of a command that takes a fixed few.

use crate::formats::{
    diagnostic::suggest,
    mqsc::{
        Objection,
        ObjectionKind::Syntax,
        command::{Command, Parameter},
    },
};

pub(super) struct Options<'a>(Vec<Parameter<'a>>);

impl<'a> Options<'a> {
    /// Every command takes CMDSCOPE too.
    pub fn of(command: &Command<'a>, keywords: &[&str]) -> Result<Self, Objection> {
        let parameters = command.parameters()?;
        let known = || keywords.iter().copied().chain(["CMDSCOPE"]);
        for (
            place,
            Parameter {
                keyword, offset, ..
            },
        ) in parameters.iter().enumerate()
        {
            if !known().any(|known| known == *keyword) {
                return Err(Syntax.at(
                    *offset,
                    format!("{} takes no {keyword}", command.title()),
                    suggest(keyword, known()),
                ));
            }
            if parameters[..place]
                .iter()
                .any(|earlier| earlier.keyword == *keyword)
            {
                return Err(Syntax.at(
                    *offset,
                    format!("{keyword} is given twice"),
                    "give it once",
                ));
            }
        }
        Ok(Self(parameters))
    }

    pub fn get(&self, keyword: &str) -> Option<Parameter<'a>> {
        self.0
            .iter()
            .find(|parameter| parameter.keyword == keyword)
            .copied()
    }

    /// Which of `words` it has, or the first if it is not given.
    pub fn word(&self, keyword: &str, words: &[&'static str]) -> Result<&'static str, Objection> {
        self.get(keyword)
            .map_or(Ok(words[0]), |parameter| parameter.word(words))
    }

    pub fn required(&self, keyword: &str, example: &str) -> Result<Parameter<'a>, Objection> {
        self.get(keyword).ok_or_else(|| {
            Syntax.at(
                0,
                format!("this command needs {keyword}"),
                format!("add {keyword}({example})"),
            )
        })
    }
}
