//! STOMP's headers as a message's descriptor and properties, and back.

use std::time::Duration;

use super::{
    End,
    codec::{Encoder, Frame},
};
use crate::{
    model::message::{CORRELATION_TEXT, Message, Received},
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

/// How the headers begin that ask ActiveMQ and Artemis to deliver later.
const SCHEDULING: &[&str] = &["AMQ_SCHEDULED_", "_AMQ_SCHED_"];

/// An `expires` below this, which as a date is in 2001, is a lifetime.
const LEAST_DATE_MS: u64 = 1_000_000_000_000;

pub(super) fn required<'a>(frame: &'a Frame, name: &str) -> Result<&'a str, End> {
    frame
        .header(name)
        .ok_or_else(|| End::refused(format_args!("this frame needs a {name} header")))
}

pub(super) fn invalid(name: &str, value: &str, remedy: impl std::fmt::Display) -> End {
    End::refused(format_args!("{name}:{value:.100} is not valid: {remedy}"))
}

pub(super) fn queue_of(destination: &str) -> Result<&str, End> {
    let name = destination
        .strip_prefix("/queue/")
        .or(Some(destination).filter(|name| !name.starts_with('/')));
    name.ok_or_else(|| invalid("destination", destination, "use /queue/NAME"))
}

pub(super) fn message_of(frame: &mut Frame, now: Duration) -> Result<Message, End> {
    let mut message = Message::new(std::mem::take(&mut frame.body));
    // Backwards, so that the first of repeated headers has the last word.
    for (name, value) in frame.headers.iter().rev() {
        let bad = |remedy| invalid(name, value, remedy);
        message = match name {
            "persistent" => message.persistent(
                value
                    .to_ascii_lowercase()
                    .parse()
                    .map_err(|_| bad("use true or false"))?,
            ),
            "priority" => message.priority(value.parse().map_err(|_| bad("use 0 to 9"))?),
            "expires" => {
                let ms = value
                    .parse()
                    .map_err(|_| bad("use milliseconds since 1970, or 0 for never"))?;
                Message {
                    expiry: lifetime(ms, now),
                    ..message
                }
            }
            "correlation-id" => correlation::correlate(message, value),
            CORRELATION_TEXT => match frame.header("correlation-id") {
                Some(other) if other != value => return Err(bad("correlation-id says otherwise")),
                _ => correlation::correlate(message, value),
            },
            "reply-to" => {
                let queue = queue_of(value).map_err(|_| bad("use /queue/NAME"))?;
                message.reply_to(queue.parse().map_err(|error| invalid(name, value, error))?)
            }
            other
                if other == "x-delay"
                    || SCHEDULING.iter().any(|start| other.starts_with(start)) =>
            {
                return Err(bad(
                    "SEND delivers at once; for a delay, put the message over HTTP",
                ));
            }
            other if RESERVED.contains(&other) => message,
            _ => message.property(name, value),
        };
    }
    Ok(message)
}

/// A message whose time has passed is put, and expires at once.
fn lifetime(expires_ms: u64, now: Duration) -> Option<Duration> {
    let from = if expires_ms < LEAST_DATE_MS {
        Duration::ZERO
    } else {
        now
    };
    (expires_ms > 0).then(|| {
        Duration::from_millis(expires_ms)
            .saturating_sub(from)
            .max(Duration::from_nanos(1))
    })
}

/// Ends a MESSAGE frame.
pub(super) fn describe(frame: Encoder<'_>, message: &Received, deliveries: u32, now: Duration) {
    let milliseconds = |time: Duration| time.as_millis().to_string();
    let mut frame = frame
        .header("message-id", &correlation::prefixed(message.id()))
        .header("persistent", &message.is_persistent().to_string())
        .header("priority", &message.priority().to_string())
        .header("timestamp", &milliseconds(message.put_time()))
        .header("backout-count", &message.backout_count().to_string())
        .header("delivery-count", &deliveries.to_string())
        .header("redelivered", &(deliveries > 1).to_string())
        .header_if(
            "expires",
            message.expiry().map(|left| milliseconds(now + left)),
        )
        .header_if("correlation-id", correlation::text_of(message))
        .header_if(
            "reply-to",
            message.reply_to().map(|queue| format!("/queue/{queue}")),
        );
    if let Some(descriptor) = message.envelope.stated_descriptor() {
        frame = frame
            .header("JMS_IBM_Format", &descriptor.format.to_string())
            .header("JMS_IBM_Character_Set", &descriptor.ccsid.to_string())
            .header("JMS_IBM_Encoding", &descriptor.encoding.to_string())
            .header("JMS_IBM_MsgType", &descriptor.message_type.to_string())
            .header("JMSXUserID", &descriptor.user.to_string())
            .header("JMSXAppID", &descriptor.application.to_string());
    }
    for (name, value) in correlation::other_properties(message) {
        frame = if name.is_empty() || RESERVED.contains(&name) {
            frame.header(&format!("property.{name}"), &value.to_string())
        } else {
            frame.header(name, &value.to_string())
        };
    }
    frame.end_with(message.body());
}
