//! MOVE QLOCAL.

use super::{
    options::Options,
    reply::{Refusal, Reply},
    session::Session,
};
use crate::{
    client::{Access, AdminError, CallError, Connection, Queue, Syncpoint},
    formats::mqsc::command::Command,
    model::text::counted,
    model::{definition::QueueDefinition, name::QueueName, reason::Reason, units::MIB},
};

/// A unit of work moves no more than this, so that a failure leaves each message on one queue or the other.
const UNIT_MESSAGES: u64 = 500;
const UNIT_BYTES: u64 = 4 * MIB;

struct Move {
    connection: Connection,
    source: Queue,
    target: Queue,
    per_unit: u64,
    moved: u64,
}

pub(super) async fn move_messages(
    session: &Session,
    command: &Command<'_>,
    reply: &mut Reply,
) -> Result<(), Refusal> {
    let options = Options::of(command, &["TOQLOCAL", "TYPE", "QSGDISP"])?;
    let source: QueueName = command.name().parsed()?;
    let target: QueueName = options.required("TOQLOCAL", "NAME")?.parsed()?;
    let may_add = options.word("TYPE", &["MOVE", "ADD"])? == "ADD";
    let is_shared = options.word("QSGDISP", &["PRIVATE", "SHARED"])? == "SHARED";
    let member = session.one_member(command)?;
    check(session, &member, [&source, &target], is_shared, may_add)?;

    let group = session.group();
    let refused =
        |error: CallError| Refusal::Failed(format!("the queues cannot be opened: {error}"));
    let mut connection = group.connect_to(&member).map_err(refused)?;
    let mut moving = Move {
        source: connection
            .open(&source, Access::INPUT_EXCLUSIVE)
            .await
            .map_err(refused)?,
        target: connection
            .open(&target, Access::OUTPUT | Access::INPUT_EXCLUSIVE)
            .await
            .map_err(refused)?,
        connection,
        // Each message is a get and a put.
        per_unit: UNIT_MESSAGES
            .min(group.with_layout(|layout| u64::from(layout.qmgr.maxumsgs)) / 2)
            .max(1),
        moved: 0,
    };
    let outcome = moving.run().await;
    let moved = moving.moved;
    match outcome {
        Ok(()) => {
            reply.say(&format!(
                "{} moved from {source} to {target}",
                counted(moved, "message")
            ));
            Ok(())
        }
        Err(error) => Err(Refusal::Failed(format!(
            "the move stopped with {error}; {target} has {}, and the rest are still on {source}",
            counted(moved, "moved message")
        ))),
    }
}

fn check(
    session: &Session,
    member: &str,
    [source, target]: [&QueueName; 2],
    is_shared: bool,
    may_add: bool,
) -> Result<(), Refusal> {
    let group = session.group();
    let definition = |name: &QueueName| -> Result<QueueDefinition, Refusal> {
        let found = group.with_layout(|layout| layout.queues.get(name).cloned());
        Ok(found.ok_or_else(|| AdminError::unknown("local queue", name))?)
    };
    let from = definition(source)?;
    let to = definition(target)?;
    let is_in_use = |name: &&QueueName| {
        let handles = group
            .inspector()
            .connection_details()
            .into_iter()
            .flat_map(|connection| connection.queues);
        let mut uses = group
            .members()
            .into_iter()
            .map(|member| group.inspector().queue_use(name, &member.name));
        handles.into_iter().any(|(queue, _)| queue == **name) || uses.any(|own| own.uncommitted)
    };
    let cause = if from.structure().is_none() && is_shared {
        format!("there is no shared queue {source}; for the private one, leave out QSGDISP(SHARED)")
    } else if from.structure().is_some() && !is_shared {
        format!("there is no private queue {source}; for the shared one, add QSGDISP(SHARED)")
    } else if source == target {
        "the source and the target are the same queue".to_owned()
    } else if (from.usage, from.hardenbo) != (to.usage, to.hardenbo) {
        format!("{source} and {target} must have the same USAGE and HARDENBO")
    } else if let Some(name) = [source, target].into_iter().find(is_in_use) {
        format!("queue {name} is open, or has uncommitted work")
    } else if !may_add
        && group
            .inspector()
            .queue_on(target, member)
            .is_some_and(|status| status.depth > 0)
    {
        format!("queue {target} is not empty; use TYPE(ADD) to add to it")
    } else {
        return Ok(());
    };
    Err(Refusal::Failed(cause))
}

impl Move {
    /// A unit that meets a refusal is backed out whole, and that counts against none of its messages.
    async fn run(&mut self) -> Result<(), CallError> {
        self.connection.unit().count_back_outs(false);
        loop {
            let mut messages = 0;
            let mut bytes = 0;
            while messages < self.per_unit && bytes < UNIT_BYTES {
                let message = match self.connection.get(&self.source, Syncpoint::Yes).await {
                    Ok(message) => message.to_message(),
                    Err(error) if error.reason() == Reason::NoMessageAvailable => break,
                    Err(error) => return Err(error),
                };
                bytes += message.length();
                self.connection
                    .put(&self.target, message, Syncpoint::Yes)
                    .await?;
                messages += 1;
            }
            if messages == 0 {
                return Ok(());
            }
            self.connection
                .commit()
                .await
                .map_err(|error| error.reason())?;
            self.moved += messages;
        }
    }
}
