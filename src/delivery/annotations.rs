//! What a broker writes on a message, as properties, so that it needs no memory of its own.

use std::time::Duration;

use crate::model::{
    message::{Message, Property, Received},
    name::QueueName,
    time::{Time, nanos},
};

/// The queue that it failed on, or that it is waiting for.
const ORIGIN: &str = "plexq.origin";
/// When it may leave the queue that it waits on, in nanoseconds on the group's clock.
const DUE: &str = "plexq.due";
/// Its deliveries before it was last put. A put starts the back-out count afresh.
const DELIVERIES: &str = "plexq.deliveries";
/// A checksum of the queue and MsgId that the count is for. Consumers pass properties on to other messages and queues.
const COUNTED_FOR: &str = "plexq.countedFor";
/// It came to an encrypted queue from, or for, one that is not, and so may go there.
const PLAIN: &str = "plexq.plain";
const REASON: &str = "plexq.reason";
pub(crate) const HISTORY: &str = "plexq.history";

const MAX_REASON_CHARS: usize = 200;
const HISTORY_LINES: usize = 10;

fn number(message: &Received, name: &str) -> Option<u64> {
    if let Property::Long(number) = message.property(name)? {
        (*number).try_into().ok()
    } else {
        None
    }
}

/// It has failed somewhere, and is waiting for nothing.
pub(crate) fn is_poisoned(message: &Received) -> bool {
    origin_of(message).is_some() && number(message, DUE).is_none()
}

pub(crate) fn is_waiting(message: &Received) -> bool {
    awaited_move(message).is_some()
}

pub(super) fn origin_of(message: &Received) -> Option<QueueName> {
    message.property(ORIGIN)?.to_string().parse().ok()
}

/// When and where it is to go, if it is waiting.
pub(super) fn awaited_move(message: &Received) -> Option<(Time, QueueName)> {
    Some((Time(number(message, DUE)?), origin_of(message)?))
}

fn checksum(queue: &str, message: &Received) -> u32 {
    crc32fast::hash(format!("{queue} {}", message.id()).as_bytes())
}

/// How often it has been delivered from the queue that it is on, this time included.
pub(crate) fn deliveries_of(message: &Received, base_queue: impl FnOnce() -> QueueName) -> u32 {
    let is_counted = number(message, COUNTED_FOR)
        .is_some_and(|sum| sum == u64::from(checksum(&base_queue(), message)));
    let earlier = number(message, DELIVERIES)
        .filter(|_| is_counted)
        .unwrap_or(0);
    earlier.min(u16::MAX.into()) as u32 + u32::from(message.backout_count()) + 1
}

pub(super) fn is_plain(message: &Received) -> bool {
    message.property(PLAIN) == Some(&Property::Boolean(true))
}

pub(super) fn marked_plain(message: Message, is_plain: bool) -> Message {
    if is_plain {
        message.property(PLAIN, true)
    } else {
        message.without_property(PLAIN)
    }
}

pub(crate) fn shortened(reason: &str) -> String {
    reason
        .chars()
        .take(MAX_REASON_CHARS)
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect()
}

/// The message, with one more line in its history.
pub(super) fn failed(
    message: &Received,
    origin: &str,
    deliveries: u32,
    reason: &str,
    now: Duration,
) -> Message {
    let time = humantime::format_rfc3339_millis(std::time::UNIX_EPOCH + now);
    let earlier = message.property(HISTORY).map(Property::to_string);
    let latest = format!("{time} attempt {deliveries}: {reason}");
    let lines: Vec<_> = earlier
        .iter()
        .flat_map(|history| history.lines())
        .chain([&*latest])
        .collect();
    let counted = message
        .to_message()
        .property(COUNTED_FOR, i64::from(checksum(origin, message)));
    let message = counted
        .property(ORIGIN, origin)
        .property(DELIVERIES, i64::from(deliveries));
    message.property(REASON, reason).property(
        HISTORY,
        lines[lines.len().saturating_sub(HISTORY_LINES)..].join("\n"),
    )
}

pub(super) fn waiting(message: Message, target: &str, due: Time) -> Message {
    message
        .property(ORIGIN, target)
        .property(DUE, nanos(due.since_zero()).min(i64::MAX as u64) as i64)
}

/// Ready for the queue that it waited for.
pub(super) fn released(message: &Received) -> Message {
    [ORIGIN, DUE, REASON, PLAIN]
        .into_iter()
        .fold(message.to_message(), Message::without_property)
}

/// Ready for a new set of attempts. It keeps its history.
pub(super) fn pardoned(message: &Received) -> Message {
    released(message)
        .without_property(DELIVERIES)
        .without_property(COUNTED_FOR)
}

/// For a queue whose MAXMSGL leaves no room for more than its origin.
pub(super) fn abridged(message: Message) -> Message {
    [HISTORY, REASON, DELIVERIES, COUNTED_FOR]
        .into_iter()
        .fold(message, Message::without_property)
}
