//! STOMP's headers as a message's descriptor and properties, and back.

use std::time::Duration;

use super::{
    End,
    codec::{Encoder, Frame},
};
use crate::{
    model::{
        id::Id,
        message::{Message, Received},
    },
    server::correlation,
};

/// Headers that describe a frame or a delivery, so that no property can pose as one.
const RESERVED: &[&str] = &[
    "ack",
    "backout-count",
    "content-length",
    "correlation-id",
    "delivery-count",
    "destination",
    "expires",
    "message-id",
    "persistent",
    "priority",
    "receipt",
    "redelivered",
    "reply-to",
    "subscription",
    "timestamp",
    "transaction",
];

/// An `expires` below this, which as a date is in 2001, is a lifetime.
const LEAST_DATE_MS: u64 = 1_000_000_000_000;

pub(super) fn required<'a>(frame: &'a Frame, name: &str) -> Result<&'a str, End> {
    frame.header(name).ok_or_else(|| End::refused(format_args!("this frame needs a {name} header")))
}

pub(super) fn invalid(name: &str, value: &str, remedy: impl std::fmt::Display) -> End {
    End::refused(format_args!("{name}:{value:.100} is not valid: {remedy}"))
}

pub(super) fn queue_of(destination: &str) -> Result<&str, End> {
    let name = destination.strip_prefix("/queue/").or(Some(destination).filter(|name| !name.starts_with('/')));
    name.ok_or_else(|| invalid("destination", destination, "use /queue/NAME"))
}

pub(super) fn message_of(frame: &mut Frame, now: Duration) -> Result<Message, End> {
    let mut message = Message::new(std::mem::take(&mut frame.body));
    // Backwards, so that the first of repeated headers has the last word.
    for (name, value) in frame.headers.iter().rev() {
        let bad = |remedy| invalid(name, value, remedy);
        message = match name {
            "persistent" => {
                message.persistent(value.to_ascii_lowercase().parse().map_err(|_| bad("use true or false"))?)
            }
            "priority" => message.priority(value.parse().map_err(|_| bad("use 0 to 9"))?),
            "expires" => {
                let ms = value.parse().map_err(|_| bad("use milliseconds since 1970, or 0 for never"))?;
                Message { expiry: lifetime(ms, now), ..message }
            }
            "correlation-id" => correlation::correlate(message, value),
            "reply-to" => {
                let queue = value.strip_prefix("/queue/").unwrap_or(value).parse();
                message.reply_to(queue.map_err(|error| invalid(name, value, error))?)
            }
            other if RESERVED.contains(&other) => message,
            _ => message.property(name, value),
        };
    }
    Ok(message)
}

/// A message whose time has passed is put, and expires at once.
fn lifetime(expires_ms: u64, now: Duration) -> Option<Duration> {
    let from = if expires_ms < LEAST_DATE_MS { Duration::ZERO } else { now };
    (expires_ms > 0).then(|| Duration::from_millis(expires_ms).saturating_sub(from).max(Duration::from_nanos(1)))
}

/// The CorrelId that a subscription selects, or [`Id::NONE`].
pub(super) fn selected_id(frame: &Frame) -> Result<Id, End> {
    let Some(selector) = frame.header("selector").filter(|selector| !selector.trim().is_empty()) else {
        return Ok(frame.header("correlation-id").map_or(Id::NONE, correlation::id_for));
    };
    let is_correlation = |name: &str| {
        let name = name.trim().trim_matches('"');
        ["JMSCorrelationID", "correlation-id", "CorrelId"].iter().any(|known| known.eq_ignore_ascii_case(name))
    };
    let literal = selector.split_once('=').filter(|(name, _)| is_correlation(name)).map(|(_, value)| value.trim());
    let text = literal.and_then(|literal| literal.strip_prefix('\'')?.strip_suffix('\''));
    let text = text.filter(|text| !text.is_empty() && !text.replace("''", "").contains('\''));
    let text = text.ok_or_else(|| invalid("selector", selector, "the only one is JMSCorrelationID = 'text'"))?;
    Ok(correlation::id_for(&text.replace("''", "'")))
}

/// Ends a MESSAGE frame.
pub(super) fn describe(frame: Encoder<'_>, message: &Received, deliveries: u32, now: Duration) {
    let milliseconds = |time: Duration| time.as_millis().to_string();
    let frame = frame
        .header("message-id", &correlation::prefixed(message.id()))
        .header("persistent", &message.is_persistent().to_string())
        .header("priority", &message.priority().to_string())
        .header("timestamp", &milliseconds(message.put_time()))
        .header("backout-count", &message.backout_count().to_string())
        .header("delivery-count", &deliveries.to_string())
        .header("redelivered", &(deliveries > 1).to_string())
        .header_if("expires", message.expiry().map(|left| milliseconds(now + left)))
        .header_if("correlation-id", correlation::text_of(message))
        .header_if("reply-to", message.reply_to().map(|queue| format!("/queue/{queue}")));
    let properties =
        correlation::other_properties(message).filter(|(name, _)| !name.is_empty() && !RESERVED.contains(name));
    properties.fold(frame, |frame, (name, value)| frame.header(name, &value.to_string())).end_with(message.body());
}
