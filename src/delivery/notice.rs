//! The report that tells a sender that its message was poisoned.

use serde_json::json;

use crate::model::{
    id::Id,
    layout::Layout,
    message::{CORRELATION_TEXT, ID_TEXT, Message, Property, Received},
    name::QueueName,
};

/// JMS's names for the MsgType and Feedback of a message's descriptor.
const MESSAGE_TYPE: &str = "JMS_IBM_MsgType";
const FEEDBACK: &str = "JMS_IBM_Feedback";
/// MQMT_REPORT.
const REPORT: i32 = 4;
/// MQRC_BACKOUT_THRESHOLD_REACHED.
const BACKOUT_THRESHOLD_REACHED: i32 = 2362;

/// The notice and its queue, if `origin` has `retry` and the message names a queue for replies that exists.
pub(super) fn notice(
    layout: &Layout,
    origin: &str,
    message: &Received,
    poison_queue: &str,
    reason: &str,
) -> Option<(QueueName, Message)> {
    layout.queues.get(origin)?.retry.as_ref()?;
    let reply_to = message.reply_to()?;
    let is_recoverable = layout.structure_of(reply_to)?.1.recover;
    let is_exposed = layout.would_expose(origin, reply_to);
    let body = json!({
        "poisoned": message.id().to_string(),
        "queue": origin,
        "poison_queue": poison_queue,
        "reason": (!is_exposed).then_some(reason),
    });
    let (correl_id, text) = match message.correl_id() {
        Id::NONE => (message.id(), message.property(ID_TEXT)),
        own => (own, message.property(CORRELATION_TEXT)),
    };
    let mut notice = Message::new(body.to_string())
        .persistent(message.is_persistent() && is_recoverable)
        .correl_id(correl_id)
        .property(MESSAGE_TYPE, REPORT)
        .property(FEEDBACK, BACKOUT_THRESHOLD_REACHED);
    if let Some(text) = text.filter(|_| !is_exposed) {
        notice = notice.property(CORRELATION_TEXT, text.clone());
    }
    Some((reply_to.clone(), notice))
}

pub(crate) fn is_notice(message: &Received) -> bool {
    message.property(MESSAGE_TYPE) == Some(&Property::Integer(REPORT))
        && message.property(FEEDBACK) == Some(&Property::Integer(BACKOUT_THRESHOLD_REACHED))
}
