//! What a command answers, and runmqsc's counts of them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    client::{AdminError, Event},
    formats::mqsc::{
        Objection, ObjectionKind,
        command::Command,
        statement::Statement,
        vocabulary::{Object, Verb},
        write::{Attributed, Shown},
    },
    model::{name::MemberName, text::printable},
};

const WIDTH: usize = 100;

/// The answer to one command. It displays as z/OS's messages, a line or more for each.
#[derive(Clone, Debug)]
pub struct Reply {
    line: u32,
    command: String,
    outcome: Outcome,
    pub(crate) member: MemberName,
    pub(crate) messages: Vec<Said>,
    /// Why it was refused, where a program may care.
    pub(crate) cause: Option<ObjectionKind>,
    /// The same, if it was the group that refused.
    pub(super) refusal: Option<AdminError>,
}

/// One message of a reply.
#[derive(Clone, Debug)]
pub(crate) enum Said {
    /// An event, which may start with MQ's id for it, or plexq's own words.
    Remark(String),
    /// MQ's id, the member that speaks, and the text.
    Message(&'static str, MemberName, String),
    /// What a DISPLAY found.
    Object(&'static str, MemberName, Attributed),
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It was carried out.
    Done,
    /// It defines or sets something that plexq does not have, such as a channel. Nothing was done.
    PassedOver,
    /// It could not be understood.
    SyntaxError,
    /// It was understood, and refused.
    Failed,
    /// The session may only display.
    Forbidden,
}

/// How many commands ended in each way. It displays as runmqsc's last lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// All of them.
    pub read: u64,
    /// Those that plexq passed over.
    pub passed_over: u64,
    /// Those with a syntax error.
    pub syntax_errors: u64,
    /// The valid ones that failed.
    pub failed: u64,
}

pub(super) enum Refusal {
    Objections(Vec<Objection>),
    Failed(String),
    Absent(String),
    ByGroup(AdminError),
    PassedOver,
    Forbidden,
}

impl Refusal {
    /// A dump may describe objects that plexq lacks. A command that was meant to do or show something has failed.
    pub fn unmodelled(command: &Command) -> Self {
        let cause = format!("{} is not modelled, so nothing was done", command.title());
        if command.only_describes() {
            Self::PassedOver
        } else if command.verb == Verb::Display {
            Self::Absent(cause)
        } else {
            Self::Failed(cause)
        }
    }
}

impl From<Objection> for Refusal {
    fn from(objection: Objection) -> Self {
        Self::Objections(vec![objection])
    }
}

impl From<AdminError> for Refusal {
    fn from(error: AdminError) -> Self {
        match error {
            AdminError::Unknown { .. } => Self::Absent(error.to_string()),
            _ => Self::ByGroup(error),
        }
    }
}

impl Reply {
    /// The line on which the command began.
    pub fn line(&self) -> u32 {
        self.line
    }

    /// The command, on one line.
    pub fn command(&self) -> &str {
        &self.command
    }

    /// How it ended.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    pub(super) fn to(statement: &Statement, member: MemberName) -> Self {
        let mut reply = Self {
            line: statement.line_at(0),
            command: printable(&statement.text),
            outcome: Outcome::Done,
            member,
            messages: Vec::new(),
            cause: None,
            refusal: None,
        };
        if statement.drops_a_command {
            reply.say("warning: MQ drops what follows a semicolon; start the next command on a line of its own");
        }
        reply
    }

    pub(super) fn say(&mut self, text: &str) {
        self.messages.push(Said::Remark(text.to_owned()));
    }

    /// What the console would have shown meanwhile.
    pub(super) fn lead_with(&mut self, events: &[Event]) {
        let own = std::mem::take(&mut self.messages);
        for event in events.iter() {
            self.say(&event.to_string());
        }
        self.messages.extend(own);
    }

    pub(super) fn object(
        &mut self,
        statement: &Statement,
        Objection {
            kind,
            offset,
            problem,
            remedy,
        }: &Objection,
    ) {
        let grade = if is_warning(*kind) {
            "warning"
        } else {
            "error"
        };
        self.say(&format!(
            "{grade} on line {}: {problem}; {remedy}",
            statement.line_at(*offset)
        ));
    }

    pub(super) fn close(
        mut self,
        statement: &Statement,
        command: Option<&Command>,
        outcome: Result<(), Refusal>,
    ) -> Self {
        let title = command.map(Command::title).unwrap_or_default();
        let outcome = outcome.map_err(|refusal| match refusal {
            Refusal::ByGroup(error) => Refusal::Failed(self.refusal.insert(error).to_string()),
            other => other,
        });
        self.cause = match &outcome {
            Err(Refusal::Absent(_)) => Some(ObjectionKind::NotFound),
            Err(Refusal::Objections(all)) => all
                .iter()
                .map(|objection| objection.kind)
                .find(|&kind| !is_warning(kind)),
            _ => None,
        };
        self.outcome = match outcome {
            Ok(()) => Outcome::Done,
            Err(Refusal::PassedOver) => {
                self.say(&format!(
                    "{title} is passed over: plexq has nothing that it would change"
                ));
                return Self {
                    outcome: Outcome::PassedOver,
                    ..self
                };
            }
            Err(Refusal::Forbidden) => {
                let text = format!("'{title}' command request not authorized");
                self.messages
                    .push(Said::Message("CSQ9016E", self.member.clone(), text));
                Outcome::Forbidden
            }
            Err(Refusal::Failed(cause) | Refusal::Absent(cause)) => {
                self.say(&if cause.starts_with("CSQ") {
                    cause
                } else {
                    format!("error: {cause}")
                });
                Outcome::Failed
            }
            Err(Refusal::ByGroup(_)) => Outcome::Failed,
            Err(Refusal::Objections(objections)) => {
                for objection in objections.iter() {
                    self.object(statement, objection);
                }
                let is_syntax = |objection: &Objection| {
                    matches!(
                        objection.kind,
                        ObjectionKind::Syntax
                            | ObjectionKind::Placeholder
                            | ObjectionKind::UnknownKeyword
                    )
                };
                if objections.iter().any(is_syntax) {
                    Outcome::SyntaxError
                } else {
                    Outcome::Failed
                }
            }
        };
        let module = match command.map(|command| (command.verb, command.object)) {
            _ if self.outcome == Outcome::Forbidden => "CSQ9SCND ",
            Some((Verb::Display, _)) => "CSQMDRTS ",
            Some((Verb::Define, Object::LocalQueue | Object::Alias)) => "CSQMMSGP ",
            Some((Verb::Delete, Object::LocalQueue | Object::Alias)) => "CSQMUQLC ",
            _ => "",
        };
        let (id, ending) = if self.outcome == Outcome::Done {
            ("CSQ9022I", "NORMAL")
        } else {
            ("CSQ9023E", "ABNORMAL")
        };
        self.messages.push(Said::Message(
            id,
            self.member.clone(),
            format!("{module}' {title}' {ending} COMPLETION"),
        ));
        self
    }
}

impl Said {
    pub(crate) fn member(&self) -> Option<&MemberName> {
        match self {
            Self::Remark(_) => None,
            Self::Message(_, member, _) | Self::Object(_, member, _) => Some(member),
        }
    }

    /// Its text, in parts between which a line may break.
    pub(crate) fn parts(&self) -> Vec<String> {
        let written = |(keyword, shown): &(String, Shown)| match shown {
            Shown::Flag(word) => (*word).to_owned(),
            _ => printable(&format!("{keyword}({shown})")),
        };
        match self {
            Self::Remark(text) => text.split(' ').map(printable).collect(),
            Self::Message(id, member, text) => vec![format!("{id} +{member}"), printable(text)],
            Self::Object(id, member, row) => [format!("{id} +{member}")]
                .into_iter()
                .chain(row.iter().map(written))
                .collect(),
        }
    }
}

pub(super) fn is_warning(kind: ObjectionKind) -> bool {
    matches!(kind, ObjectionKind::NotModelled | ObjectionKind::Lenient)
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for message in &self.messages {
            let mut column = 0;
            for part in message.parts() {
                let gap = match column {
                    0 => "",
                    _ if column + part.len() >= WIDTH => "\n   ",
                    _ => " ",
                };
                column = if gap.len() > 1 {
                    gap.len()
                } else {
                    column + gap.len()
                } + part.len();
                write!(f, "{gap}{part}")?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

impl Summary {
    /// Whether no command had a syntax error or failed.
    pub fn is_clean(self) -> bool {
        self.syntax_errors + self.failed == 0
    }

    pub(super) fn count(&mut self, outcome: Outcome) {
        self.read += 1;
        self.passed_over += u64::from(outcome == Outcome::PassedOver);
        self.syntax_errors += u64::from(outcome == Outcome::SyntaxError);
        self.failed += u64::from(matches!(outcome, Outcome::Failed | Outcome::Forbidden));
    }
}

impl std::ops::AddAssign for Summary {
    fn add_assign(&mut self, more: Self) {
        self.read += more.read;
        self.passed_over += more.passed_over;
        self.syntax_errors += more.syntax_errors;
        self.failed += more.failed;
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = |count: u64, [none, one, many]: [&str; 3]| match count {
            0 if none.is_empty() => Ok(()),
            0 => writeln!(f, "{none}"),
            1 => writeln!(f, "One {one}"),
            _ => writeln!(f, "{count} {many}"),
        };
        line(
            self.passed_over,
            [
                "",
                "command does not matter to plexq and was passed over.",
                "commands do not matter to plexq and were passed over.",
            ],
        )?;
        line(
            self.read,
            [
                "No MQSC commands read.",
                "MQSC command read.",
                "MQSC commands read.",
            ],
        )?;
        line(
            self.syntax_errors,
            [
                "No commands have a syntax error.",
                "command has a syntax error.",
                "commands have a syntax error.",
            ],
        )?;
        line(
            self.failed,
            [
                "All valid MQSC commands were processed.",
                "valid MQSC command could not be processed.",
                "valid MQSC commands could not be processed.",
            ],
        )
    }
}
