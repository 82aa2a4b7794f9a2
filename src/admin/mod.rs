//! MQSC commands on a group, answered as z/OS would.
//!
//! ```
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let directory = tempfile::tempdir()?;
//! let group = plexq::GroupOptions::new(plexq::Layout::default()).open(&directory).await?;
//! let mut mqsc = plexq::admin::Mqsc::new(&group);
//! let replies = mqsc.feed("DEFINE CFSTRUCT(APP1) CFLEVEL(5)\nDISPLAY CFSTATUS(APP1)").await;
//! assert!(replies[1].to_string().contains("STATUS(ACTIVE)"));
//! # Ok(()) }
//! ```

mod actions;
mod condition;
mod define;
mod display;
mod moving;
mod options;
pub(crate) mod pcf;
mod private;
mod queues;
mod reply;
mod session;
mod status;
mod table;
mod usage;

use std::{fmt, sync::Arc};

pub use self::reply::{Outcome, Reply, Summary};
use self::{actions::is_action, reply::Refusal, session::Session};
pub(crate) use self::{display::COMMAND_QUEUE, reply::Said};
use crate::{
    client::{AdminError, Events, Group},
    formats::cfrm::Policy,
    formats::mqsc::{
        command::Command,
        numbered_lines,
        statement::{Joiner, Statement},
        vocabulary::Verb,
    },
};

/// An operator's MQSC session.
pub struct Mqsc {
    session: Session,
    joiner: Joiner,
    lines_read: u32,
    events: Events,
    summary: Summary,
    ended: bool,
    read_only: bool,
    /// How many more objects DISPLAY may begin to show.
    may_show: usize,
}

impl Mqsc {
    /// A session on the group's first member.
    pub fn new(group: &Group) -> Self {
        Self {
            session: Session::new(group),
            joiner: Joiner::default(),
            lines_read: 0,
            events: group.inspector().later_events(),
            summary: Summary::default(),
            ended: false,
            read_only: false,
            may_show: usize::MAX,
        }
    }

    /// Has commands run on this member instead.
    ///
    /// # Errors
    /// If there is no such member.
    pub fn on(mut self, member: &str) -> Result<Self, AdminError> {
        self.session.move_to(member)?;
        Ok(self)
    }

    /// Refuses every command but DISPLAY.
    #[must_use]
    pub fn read_only(mut self) -> Self {
        self.read_only = true;
        self
    }

    pub(crate) fn under(mut self, policy: Option<Arc<Policy>>) -> Self {
        self.session.set_policy(policy);
        self
    }

    pub(crate) fn showing_at_most(self, may_show: usize) -> Self {
        Self { may_show, ..self }
    }

    /// Carries out one command, as a command server takes it: with no continuation, comments or columns.
    pub(crate) async fn run_one(&mut self, command: &str) -> Reply {
        self.run(&[Statement::of(command)]).await.swap_remove(0)
    }

    /// Takes whole lines, and carries out each command that they complete. Nothing is taken after `END`.
    pub async fn feed(&mut self, text: &str) -> Vec<Reply> {
        let mut statements = Vec::new();
        let before = self.lines_read;
        for (number, line) in numbered_lines(text)
            .take_while(|_| !self.ended)
            .collect::<Vec<_>>()
        {
            self.lines_read = before.saturating_add(number);
            let Some(statement) = self.joiner.push(self.lines_read, line) else {
                continue;
            };
            self.ended = Command::parse(statement).is_ok_and(|command| command.verb == Verb::End);
            if self.ended {
                break;
            }
            statements.push(statement.clone());
        }
        self.run(&statements).await
    }

    /// Ends the input, and answers for a command that it left unfinished.
    pub async fn finish(&mut self) -> Vec<Reply> {
        let unfinished = self.joiner.finish().cloned();
        self.run(unfinished.as_slice()).await
    }

    /// Forgets a command that is half typed.
    pub fn abandon_command(&mut self) {
        self.joiner.finish();
    }

    /// Whether the last line continues on the next.
    pub fn is_continued(&self) -> bool {
        self.joiner.is_continued()
    }

    /// Whether `END` has been read.
    pub fn has_ended(&self) -> bool {
        self.ended
    }

    /// The counts so far.
    pub fn summary(&self) -> Summary {
        self.summary
    }

    async fn run(&mut self, statements: &[Statement]) -> Vec<Reply> {
        let mut replies = Vec::new();
        for batch in statements.chunk_by(|first, next| {
            define::may_share_a_write(first) && define::may_share_a_write(next)
        }) {
            match Command::parse(&batch[0]) {
                Ok(command) if command.verb == Verb::Display && is_action(&command) => {
                    replies.push(self.act(&batch[0], &command).await)
                }
                _ if self.read_only => {
                    replies.extend(batch.iter().map(|statement| self.forbid(statement)))
                }
                Ok(command) if is_action(&command) => {
                    replies.push(self.act(&batch[0], &command).await)
                }
                _ => define::define(&self.session, batch, &mut replies).await,
            }
        }
        for reply in replies.iter() {
            self.summary.count(reply.outcome());
        }
        replies
    }

    async fn act(&mut self, statement: &Statement, command: &Command<'_>) -> Reply {
        let mut reply = Reply::to(statement, self.session.speaker());
        let outcome = match command.verb {
            Verb::Display if self.may_show == 0 => Err(Refusal::Failed(
                "this script has displayed as much as one may; send the rest apart".to_owned(),
            )),
            Verb::Display => display::display(&self.session, command, &mut reply),
            _ => actions::operate(&self.session, command, &mut reply).await,
        };
        self.may_show = self.may_show.saturating_sub(reply.messages.len());
        if command.verb != Verb::Display {
            self.session.group().recoveries_finished().await;
            let events: Vec<_> = std::iter::from_fn(|| self.events.try_next()).collect();
            reply.lead_with(&events);
        }
        reply.close(statement, Some(command), outcome)
    }

    fn forbid(&self, statement: &Statement) -> Reply {
        let (command, refusal) = match Command::parse(statement) {
            Ok(command) if command.verb == Verb::Display => {
                let refusal = Refusal::unmodelled(&command);
                (Some(command), refusal)
            }
            Ok(command) => (Some(command), Refusal::Forbidden),
            Err(objection) => (None, objection.into()),
        };
        Reply::to(statement, self.session.speaker()).close(
            statement,
            command.as_ref(),
            Err(refusal),
        )
    }
}

impl fmt::Debug for Mqsc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mqsc")
            .field("group", self.session.group())
            .field("summary", &self.summary)
            .finish_non_exhaustive()
    }
}
