//! What producers and servers have in common: a connection and queues that they open again after a failure.

use std::time::Duration;

use super::{context::RunContext, tag::Tag};
use crate::{
    client::{Access, CallError, CommitError, Connection, Queue, Syncpoint, UnitOfWork},
    model::reason::Reason,
};

pub(super) struct Application<'a> {
    context: &'a RunContext,
    /// The member that it prefers. If that one is down, it takes any other.
    home: usize,
    connection: Option<Connection>,
    /// Each with the flow that it was opened for.
    queues: Vec<(usize, Access, Queue)>,
}

impl<'a> Application<'a> {
    pub fn numbered(context: &'a RunContext, number: usize) -> Self {
        Self {
            context,
            home: context.plan.home_of(number),
            connection: None,
            queues: Vec::new(),
        }
    }

    /// The connection and the flow's queue, if that is open on it.
    #[inline]
    pub fn handles(&mut self, flow: usize, access: Access) -> Option<(&mut Connection, &Queue)> {
        let (.., queue) = self
            .queues
            .iter()
            .find(|(opened_for, how, _)| (*opened_for, *how) == (flow, access))?;
        Some((self.connection.as_mut()?, queue))
    }

    /// Connects if need be, and opens the flow's queue.
    pub async fn open(
        &mut self,
        flow: usize,
        access: Access,
    ) -> Result<(&mut Connection, &Queue), CallError> {
        let plan = &self.context.plan;
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.connect()?,
        };
        let connection = self.connection.insert(connection);
        self.queues.push((
            flow,
            access,
            connection.open(&plan.flows[flow].queue, access).await?,
        ));
        Ok((connection, &self.queues[self.queues.len() - 1].2))
    }

    /// To its own member, or else to any other. One that is kept for backups is the last resort.
    fn connect(&self) -> Result<Connection, CallError> {
        let group = &self.context.group;
        let plan = &self.context.plan;
        if let Ok(connection) = group.connect_to(&plan.group.members[self.home]) {
            return Ok(connection);
        }
        let connection = group.connect()?;
        let kept = plan
            .run
            .backup_member
            .map(|member| &plan.group.members[member]);
        // Connections to the group go to its members in turn.
        if kept == Some(connection.member()) {
            group.connect()
        } else {
            Ok(connection)
        }
    }

    /// Lets go of whatever `reason` says is no longer any use.
    pub fn take_note(&mut self, reason: Reason) {
        if matches!(reason, Reason::ConnectionBroken | Reason::StructureFailed) {
            self.queues.clear();
        }
        if reason == Reason::ConnectionBroken {
            self.connection = None;
        }
    }

    /// Puts one message and enters what came of it. Under syncpoint, the commit has yet to confirm it.
    pub async fn put(&mut self, tag: Tag, length: u32, in_syncpoint: bool) -> Put {
        let context = self.context;
        let flow = &context.plan.flows[tag.flow];
        let syncpoint = if in_syncpoint {
            Syncpoint::Yes
        } else {
            Syncpoint::No
        };
        let handles = match self.handles(tag.flow, Access::OUTPUT) {
            Some(handles) => Ok(handles),
            None => self.open(tag.flow, Access::OUTPUT).await,
        };
        let (outcome, began) = match handles {
            Ok((connection, queue)) => {
                let began = context.now();
                (
                    connection
                        .place(queue, context.stats.message(flow, tag, length), syncpoint)
                        .await
                        .map(drop),
                    Some(began),
                )
            }
            Err(error) => (Err(error), None),
        };
        let now = context.now();
        let mut flow_stats = context.stats.of(tag.flow);
        let Err(error) = outcome else {
            flow_stats.puts.record(now - began.unwrap_or(now));
            if !in_syncpoint {
                flow_stats.ledger.put(tag.serial);
            }
            return Put::Made;
        };
        self.take_note(error.reason());
        if error.reason() == Reason::ConnectionBroken
            && flow.persistent
            && !in_syncpoint
            && began.is_some()
        {
            return Put::Unknown;
        }
        flow_stats.reject(tag, error.reason(), now);
        Put::Refused
    }

    /// Takes the last get out of the unit of work.
    pub fn split_off_get(&mut self) -> Option<UnitOfWork> {
        self.connection
            .as_mut()?
            .unit()
            .split_off_get()
            .inspect_err(|&reason| self.take_note(reason))
            .ok()
    }

    /// Commits, and says how long that took.
    pub async fn commit(&mut self) -> Result<Duration, CommitError> {
        let began = self.context.now();
        let outcome = match &mut self.connection {
            Some(connection) => connection.commit().await,
            None => Err(CommitError::BackedOut(Reason::ConnectionBroken)),
        };
        outcome
            .map(|()| self.context.now() - began)
            .inspect_err(|error| self.take_note(error.reason()))
    }

    pub async fn back_out(&mut self) {
        if let Some(connection) = &mut self.connection
            && let Err(error) = connection.back_out().await
        {
            self.take_note(error.reason());
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Put {
    Made,
    Refused,
    /// The read-back will tell.
    Unknown,
}
