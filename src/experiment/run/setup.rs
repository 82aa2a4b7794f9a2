//! Setting the scene before the clock starts: the backlog, a backup, and the history since that backup.

use std::{sync::Arc, time::Duration};

use rand::RngExt;

use super::{context::random_stream, stats::RunStats, tag::Tag};
use crate::{
    client::{Access, BackupRequest, CallError, Connection, Get, Group, Placed, Queue, Syncpoint},
    experiment::error::RunError,
    model::{name::MemberName, reason::Reason, time::Time, units::MIB},
    scenario::plan::{Flow, Plan, RETRY_EVERY},
};

/// How much a unit holds where the size of units does not matter to the result.
const UNIT_BYTES: u64 = 2 * MIB;
const UNIT_MESSAGES: u64 = 1000;
/// How long history waits for the room that other members' history is using.
const TRIES_FOR_ROOM: u32 = 500;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Backlog,
    History,
}

/// One member's share of one flow's backlog or history.
struct Loader {
    group: Group,
    stats: Arc<RunStats>,
    index: usize,
    flow: Flow,
    member: MemberName,
    part: Part,
    messages: u64,
    per_unit: u64,
    random: rand_xoshiro::Xoshiro256PlusPlus,
}

pub(super) async fn set_scene(
    group: &Group,
    plan: &Plan,
    stats: &Arc<RunStats>,
    seed: u64,
) -> Result<(), RunError> {
    load_and_back_up(group, plan, stats, seed).await?;
    load(group, plan, stats, seed, Part::History).await?;
    for (member, rate) in plan.group.members.iter().zip(&plan.group.other_log) {
        group
            .operator()
            .log_other_work(
                member,
                (rate.at(Duration::ZERO) * plan.run.since_backup.as_secs_f64()) as u64,
            )
            .await?;
    }
    Ok(())
}

/// Only the backlog and its backup, for a group on which no load will run.
pub(crate) async fn load_backlog(
    group: &Group,
    plan: &Plan,
    real_bodies: bool,
) -> Result<(), RunError> {
    let stats = Arc::new(RunStats::new(plan, real_bodies));
    load_and_back_up(group, plan, &stats, plan.run.seed).await
}

async fn load_and_back_up(
    group: &Group,
    plan: &Plan,
    stats: &Arc<RunStats>,
    seed: u64,
) -> Result<(), RunError> {
    load(group, plan, stats, seed, Part::Backlog).await?;
    if plan.run.backup_every.is_some() {
        let member = &plan.group.members[plan.run.backup_member.unwrap_or(0)];
        group
            .backup(BackupRequest::of("*").exclint(Duration::ZERO).on(member))
            .await?;
    }
    Ok(())
}

async fn load(
    group: &Group,
    plan: &Plan,
    stats: &Arc<RunStats>,
    seed: u64,
    part: Part,
) -> Result<(), RunError> {
    for (index, flow) in plan.flows.iter().enumerate() {
        let total = if part == Part::Backlog {
            flow.backlog
        } else {
            flow.history
        };
        // Each commit adds to z/OS's log, so modelled history commits as often as the flow does.
        let per_unit = match group.platform().costs() {
            Some(_) if part == Part::History && flow.persistent => {
                if flow.puts_under_syncpoint() {
                    flow.batch.into()
                } else {
                    1
                }
            }
            _ => (UNIT_BYTES / u64::from(flow.size.largest().max(1))).clamp(1, UNIT_MESSAGES),
        };
        let exclusive = plan
            .layout
            .resolve(&flow.queue)
            .is_some_and(|(_, queue)| !queue.share);
        let shares = if exclusive {
            1
        } else {
            plan.working_members() as u64
        };
        let loaders = (0..shares.min(total)).map(|share| Loader {
            group: group.clone(),
            stats: Arc::clone(stats),
            index,
            flow: flow.clone(),
            member: plan.group.members[plan.home_of(share as usize)].clone(),
            part,
            messages: total / shares + u64::from(share < total % shares),
            per_unit: per_unit.min(plan.layout.qmgr.maxumsgs.into()),
            random: random_stream(seed, [4 + part as u64, index as u64, share]),
        });
        for task in loaders
            .map(|loader| group.spawn(loader.load()))
            .collect::<Vec<_>>()
        {
            let what = if part == Part::Backlog {
                "backlog"
            } else {
                "history"
            };
            task.output().await.map_err(|cause| RunError::Setup {
                what,
                flow: flow.name.clone(),
                cause,
            })?;
        }
    }
    Ok(())
}

impl Loader {
    async fn load(mut self) -> Result<(), CallError> {
        let mut connection = self.group.connect_to(&self.member)?;
        let access = if self.part == Part::History {
            Access::OUTPUT | Access::INPUT_SHARED
        } else {
            Access::OUTPUT
        };
        let queue = connection.open(&self.flow.queue, access).await?;
        let mut unit = Vec::new();
        while self.messages > 0 {
            self.put_unit(&mut connection, &queue, &mut unit).await?;
            self.messages -= unit.len() as u64;
            if self.part == Part::History {
                self.consume_unit(&mut connection, &queue, &unit).await?;
            }
            unit.clear();
        }
        Ok(())
    }

    /// Puts and commits up to a unit's worth. History makes do with whatever room the backlog leaves.
    async fn put_unit(
        &mut self,
        connection: &mut Connection,
        queue: &Queue,
        unit: &mut Vec<(Tag, Placed)>,
    ) -> Result<(), CallError> {
        let mut tries = 0;
        while (unit.len() as u64) < self.per_unit.min(self.messages) {
            let tag = self.stats.issue(self.index, Time::NEVER, None);
            let mut message =
                self.stats
                    .message(&self.flow, tag, self.flow.size.pick(self.random.random()));
            if self.part == Part::History {
                message.expiry = None;
            }
            let refusal = match connection.place(queue, message, Syncpoint::Yes).await {
                Ok((_, placed)) => {
                    unit.push((tag, placed));
                    continue;
                }
                Err(refusal) => refusal,
            };
            self.stats.of(self.index).ledger.not_put(tag.serial);
            tries += 1;
            let is_full = matches!(
                refusal.reason(),
                Reason::QueueFull | Reason::StorageMediumFull
            );
            if !is_full || tries > TRIES_FOR_ROOM {
                return Err(refusal);
            }
            if !unit.is_empty() {
                break;
            }
            self.group.sleep(RETRY_EVERY).await;
        }
        connection.commit().await.map_err(|error| error.reason())?;
        let mut flow_stats = self.stats.of(self.index);
        for (tag, _) in unit.iter() {
            flow_stats.ledger.put(tag.serial);
        }
        Ok(())
    }

    async fn consume_unit(
        &self,
        connection: &mut Connection,
        queue: &Queue,
        unit: &[(Tag, Placed)],
    ) -> Result<(), CallError> {
        let mut got = Vec::with_capacity(unit.len());
        for &(_, placed) in unit {
            match connection
                .get(queue, Get::placed(Syncpoint::Yes, placed))
                .await
            {
                Ok(message) => got.extend(self.stats.identify(&message)),
                // The queue's CAPEXPRY took it first.
                Err(error) if error.reason() == Reason::NoMessageAvailable => {}
                Err(error) => return Err(error),
            }
        }
        connection.commit().await.map_err(|error| error.reason())?;
        for tag in got {
            self.stats.of(tag.flow).ledger.consumed(tag.serial);
        }
        Ok(())
    }
}
