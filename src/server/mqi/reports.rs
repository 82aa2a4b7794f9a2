//! Messages that the queue manager sends in answer to another: confirmations, and replies to commands.

use bytes::Bytes;

use super::session::Session;
use crate::{
    client::{Access, CallError, Connection, Syncpoint},
    model::{
        descriptor::{Descriptor, Padded},
        id::Id,
        message::Message,
        reason::Reason,
        time::Time,
    },
    mqi::constants::*,
};

/// How much of the original a report "with data" has.
const EXCERPT_BYTES: usize = 100;

/// The original must have its MsgId. Its Report field says what the answer's ids and expiry are.
pub(super) async fn answer(
    connection: &mut Connection,
    original: &Message,
    body: Bytes,
    mut descriptor: Descriptor,
    (now, syncpoint): (Time, Syncpoint),
) -> Result<(), CallError> {
    let headers = original
        .headers
        .as_deref()
        .ok_or(Reason::UnknownObjectName)?;
    let queue = headers.reply_to.as_ref().ok_or(Reason::UnknownObjectName)?;
    let asked = headers.descriptor.clone().unwrap_or_default();
    let passes = |option: i32| asked.report & option != 0;
    descriptor.user = asked.user;
    descriptor.application_type = MQAT_QMGR;
    descriptor.application = Padded::new(&**connection.member());
    descriptor.set_put_time(now);
    let mut message = Message::new(body).descriptor(descriptor);
    message.persistent = original.persistent;
    message.priority = original.priority;
    message.expiry = original
        .expiry
        .filter(|_| passes(MQRO_PASS_DISCARD_AND_EXPIRY));
    message.ids.message = if passes(MQRO_PASS_MSG_ID) {
        original.ids.message
    } else {
        Id::NONE
    };
    message.ids.correl = if passes(MQRO_PASS_CORREL_ID) {
        original.ids.correl
    } else {
        original.ids.message
    };
    let queue = connection
        .open_at(&asked.reply_to_manager.to_string(), queue, Access::OUTPUT)
        .await?;
    connection.put(&queue, message, syncpoint).await.map(drop)
}

/// A confirmation of arrival or of delivery, in the unit of the call that caused it.
pub(super) async fn send(
    session: &mut Session<'_>,
    original: Message,
    feedback: i32,
    syncpoint: Syncpoint,
) {
    let asked = original
        .headers
        .as_ref()
        .and_then(|headers| headers.descriptor.clone())
        .unwrap_or_default();
    let [with_data, with_all] = match feedback {
        MQFB_COA => [MQRO_COA_WITH_DATA, MQRO_COA_WITH_FULL_DATA],
        _ => [MQRO_COD_WITH_DATA, MQRO_COD_WITH_FULL_DATA],
    };
    let length = match asked.report & with_all {
        option if option == with_all => original.body.len(),
        option if option == with_data => original.body.len().min(EXCERPT_BYTES),
        _ => 0,
    };
    let descriptor = Descriptor {
        message_type: MQMT_REPORT,
        feedback,
        format: asked.format,
        ccsid: asked.ccsid,
        encoding: asked.encoding,
        original_length: original.body.len() as i32,
        ..Descriptor::default()
    };
    let now = Time::default() + session.site.group.now();
    let sent = answer(
        &mut session.connection,
        &original,
        original.body.slice(..length),
        descriptor,
        (now, syncpoint),
    );
    // As in MQ, a report that cannot be sent does not fail the call.
    if let Err(error) = sent.await {
        tracing::warn!(%error, "a report cannot be sent");
    }
}
