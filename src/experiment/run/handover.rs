//! Passing a queue's messages from the forecast to the engine when a window opens, and back when it closes.

use std::time::Duration;

use rand::RngExt;

use super::{
    context::{RunContext, random_stream},
    tag::Tag,
};
use crate::{
    client::{AdminError, Loaded},
    delivery::{deliveries_of, is_poisoned, is_waiting},
    experiment::error::RunError,
    forecast::{self, ClassKey, Forecast, Single, Stamp},
    model::{message::Received, space::MAX_IN_FACILITY_BYTES, time::Time},
};

pub(super) fn to_engine(context: &RunContext, forecast: &mut Forecast, queue: usize) {
    let singles = forecast.hand_over(queue);
    if singles.is_empty() {
        return;
    }
    let mut sizes = random_stream(context.seed ^ context.now().0, [7, queue as u64, 0]);
    let mut messages = Vec::with_capacity(singles.len());
    for (
        Single {
            key,
            stamp,
            longest_kept,
            ..
        },
        level,
        lifetime,
    ) in singles
    {
        let flow = &context.plan.flows[key.flow];
        let mut flow_stats = context.stats.of(key.flow);
        let serial = flow_stats.ledger.issue(key.head as u16);
        flow_stats.ledger.put(serial);
        flow_stats.taken_over += 1;
        drop(flow_stats);
        let tag = Tag {
            flow: key.flow,
            serial,
            due: context.time_at(stamp.due),
            chain_due: context.time_at(stamp.chain_due),
        };
        messages.push(Loaded {
            message: context
                .stats
                .message(flow, tag, flow.size.pick(sizes.random())),
            level,
            put_at: context.time_at(stamp.put),
            deadline: context.time_at(stamp.born + lifetime),
            longest_kept,
        });
    }
    let old = context.start.max(context.now() - context.plan.run.exclint);
    context
        .group
        .bulk()
        .load(&forecast.classes().queues()[queue].name, messages, old);
}

pub(super) fn to_forecast(
    context: &RunContext,
    forecast: &mut Forecast,
    queue: usize,
) -> Result<(), RunError> {
    let messages = context
        .group
        .bulk()
        .unload(&forecast.classes().queues()[queue].name)
        .map_err(AdminError::from)?;
    let mut singles = Vec::with_capacity(messages.len());
    for (message, is_offloaded) in messages {
        let Some(tag) = context.stats.identify(&message) else {
            continue;
        };
        let mut flow_stats = context.stats.of(tag.flow);
        flow_stats.ledger.handed_back(tag.serial, message.restored);
        flow_stats.handed_back += 1;
        drop(flow_stats);
        let key = ClassKey {
            flow: tag.flow,
            head: tag.serial.head.into(),
            stage: stage_of(context, tag, &message),
        };
        let seconds = |time: Time| {
            if time == Time::NEVER {
                f64::NAN
            } else {
                context.seconds_at(time.since_zero())
            }
        };
        // A backlog was put before the clock started.
        let put = message.put_time().as_secs_f64() - context.start.since_zero().as_secs_f64();
        let born = put.min(seconds(message.deadline) - forecast.lifetime(key.flow));
        let stamp = Stamp {
            put,
            born,
            due: seconds(tag.due),
            chain_due: seconds(tag.chain_due),
        };
        let longest_kept = if is_offloaded {
            message.envelope.padding.saturating_sub(1)
        } else {
            MAX_IN_FACILITY_BYTES
        };
        singles.push(Single {
            key,
            stamp,
            longest_kept: longest_kept.min(MAX_IN_FACILITY_BYTES),
            is_restored: message.restored,
        });
    }
    if !singles.is_empty() {
        forecast.take_back(singles);
    }
    Ok(())
}

fn stage_of(context: &RunContext, tag: Tag, message: &Received) -> forecast::Stage {
    let Some(failures) = &context.failures else {
        return forecast::Stage::Fresh;
    };
    let queue = &context.progress(tag.flow).queue;
    let is_poison = failures.is_poison(&context.plan, context.seed, tag);
    let deliveries =
        deliveries_of(message, || queue.clone()) - 1 - u32::from(message.backout_count());
    if is_poisoned(message) {
        forecast::Stage::Poisoned
    } else if is_waiting(message) {
        forecast::Stage::Waiting {
            deliveries,
            is_poison,
        }
    } else if deliveries > 0 {
        forecast::Stage::Returned {
            deliveries,
            is_poison,
        }
    } else if is_poison
        && message.backout_count() > 0
        && context.plan.layout.queues[queue].retry_policy().is_none()
    {
        forecast::Stage::Stuck
    } else {
        forecast::Stage::Fresh
    }
}

/// Whether a failure is about to come. It could cut off the records of a handover before they are forced.
pub(super) fn is_too_late(context: &RunContext, failures: &[Duration]) -> bool {
    const MARGIN: Duration = Duration::from_millis(50);
    let now = context.now() - context.start;
    failures
        .get(failures.partition_point(|&at| at < now))
        .is_some_and(|&at| at < now + MARGIN)
}
