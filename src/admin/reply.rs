//! What a command answers, and runmqsc's counts of them.

use std::fmt;

use crate::{
    formats::mqsc::{
        Objection, ObjectionKind,
        command::Command,
        statement::Statement,
        vocabulary::{Object, Verb},
    },
    group::{AdminError, Event},
    model::name::MemberName,
};

const WIDTH: usize = 100;

/// The answer to one command. It displays as z/OS's messages, a line or more for each.
#[derive(Clone, Debug)]
pub struct Reply {
    line: u32,
    command: String,
    outcome: Outcome,
    member: MemberName,
    /// Each is a message in parts, between which a line may break.
    messages: Vec<Vec<String>>,
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It was carried out.
    Done,
    /// It concerns something that plexq does not have, such as a channel.
    PassedOver,
    /// It could not be understood.
    SyntaxError,
    /// It was understood, and refused.
    Failed,
}

/// How many commands ended in each way. It displays as runmqsc's last lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
    PassedOver,
}

impl From<Objection> for Refusal {
    fn from(objection: Objection) -> Self {
        Self::Objections(vec![objection])
    }
}

impl From<AdminError> for Refusal {
    fn from(error: AdminError) -> Self {
        Self::Failed(error.to_string())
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
        };
        if statement.drops_a_command {
            reply.say("warning: MQ drops what follows a semicolon; start the next command on a line of its own");
        }
        reply
    }

    pub(super) fn say(&mut self, text: &str) {
        self.messages.push(text.split(' ').map(printable).collect());
    }

    /// A message with MQ's id, from `member`.
    pub(super) fn show(&mut self, id: &str, member: &str, parts: impl IntoIterator<Item = String>) {
        self.messages.push(
            std::iter::once(format!("{id} +{member}")).chain(parts.into_iter().map(|part| printable(&part))).collect(),
        );
    }

    /// What the console would have shown meanwhile.
    pub(super) fn lead_with(&mut self, events: &[Event]) {
        let own = std::mem::take(&mut self.messages);
        events.iter().for_each(|event| self.say(&event.to_string()));
        self.messages.extend(own);
    }

    pub(super) fn object(&mut self, statement: &Statement, Objection { kind, offset, problem, remedy }: &Objection) {
        let grade = if is_warning(*kind) { "warning" } else { "error" };
        self.say(&format!("{grade} on line {}: {problem}; {remedy}", statement.line_at(*offset)));
    }

    pub(super) fn close(
        mut self,
        statement: &Statement,
        command: Option<&Command>,
        outcome: Result<(), Refusal>,
    ) -> Self {
        let title = command.map(Command::title).unwrap_or_default();
        self.outcome = match outcome {
            Ok(()) => Outcome::Done,
            Err(Refusal::PassedOver) => {
                self.say(&format!("{title} is passed over: plexq has nothing that it would change"));
                return Self { outcome: Outcome::PassedOver, ..self };
            }
            Err(Refusal::Failed(cause)) => {
                self.say(&if cause.starts_with("CSQ") { cause } else { format!("error: {cause}") });
                Outcome::Failed
            }
            Err(Refusal::Objections(objections)) => {
                objections.iter().for_each(|objection| self.object(statement, objection));
                let is_syntax = |objection: &Objection| {
                    matches!(
                        objection.kind,
                        ObjectionKind::Syntax | ObjectionKind::Placeholder | ObjectionKind::UnknownKeyword
                    )
                };
                if objections.iter().any(is_syntax) { Outcome::SyntaxError } else { Outcome::Failed }
            }
        };
        let module = match command.map(|command| (command.verb, command.object)) {
            Some((Verb::Display, _)) => "CSQMDRTS ",
            Some((Verb::Define, Object::LocalQueue | Object::Alias)) => "CSQMMSGP ",
            Some((Verb::Delete, Object::LocalQueue | Object::Alias)) => "CSQMUQLC ",
            _ => "",
        };
        let (id, ending) =
            if self.outcome == Outcome::Done { ("CSQ9022I", "NORMAL") } else { ("CSQ9023E", "ABNORMAL") };
        self.show(id, &self.member.clone(), [format!("{module}' {title}' {ending} COMPLETION")]);
        self
    }
}

pub(super) fn is_warning(kind: ObjectionKind) -> bool {
    matches!(kind, ObjectionKind::NotModelled | ObjectionKind::Lenient)
}

fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for message in &self.messages {
            let mut column = 0;
            for part in message {
                let gap = match column {
                    0 => "",
                    _ if column + part.len() >= WIDTH => "\n   ",
                    _ => " ",
                };
                column = if gap.len() > 1 { gap.len() } else { column + gap.len() } + part.len();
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
        self.failed += u64::from(outcome == Outcome::Failed);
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
        line(self.read, ["No MQSC commands read.", "MQSC command read.", "MQSC commands read."])?;
        line(
            self.syntax_errors,
            ["No commands have a syntax error.", "command has a syntax error.", "commands have a syntax error."],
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
