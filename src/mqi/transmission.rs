//! A message as a transmission queue holds it: behind a header with its destination and its own descriptor.

use super::{
    constants::{MQFMT_XMIT_Q_HEADER, MQMD_VERSION_1, MQRO_NONE},
    descriptor::{carrying, name_field, tenths},
    layouts::{Form, Md, Md1, Xqh},
};
use crate::model::{
    descriptor::{Descriptor, Padded},
    id::Id,
    message::{Ids, Message},
    time::Time,
};

/// The message must have its MsgId, its persistence and its priority. The MsgId becomes the wrapper's CorrelId.
pub(crate) fn wrap(message: &mut Message, queue: &str, manager: &str, now: Time) {
    let headers = message.headers.get_or_insert_default();
    let implied = || Descriptor::implied(&message.body, headers.reply_to.is_some(), now);
    let own = headers.descriptor.take().unwrap_or_else(implied);
    let inner = Md {
        version: MQMD_VERSION_1,
        expiry: tenths(message.expiry),
        priority: message.priority.unwrap_or(0).into(),
        persistence: message.persistent.unwrap_or(false).into(),
        msg_id: message.ids.message.0,
        correl_id: message.ids.correl.0,
        reply_to_q: name_field(headers.reply_to.as_deref().unwrap_or("")),
        ..carrying(&own)
    };
    let mut first_version = [0; Md1::SIZE];
    inner.store(&mut first_version, false);
    let header = Xqh {
        remote_q_name: name_field(queue),
        remote_q_mgr_name: name_field(manager),
        msg_desc: Md1::read(&first_version, false),
        ..Xqh::default()
    };
    let mut body = Vec::new();
    header.append_to(&mut body, false);
    body.extend_from_slice(&message.body);

    let native = Descriptor::default();
    headers.descriptor = Some(Descriptor {
        format: Padded::new(MQFMT_XMIT_Q_HEADER),
        report: MQRO_NONE,
        encoding: native.encoding,
        ccsid: native.ccsid,
        ..own
    });
    message.body = body.into();
    message.ids = Ids {
        message: Id::NONE,
        correl: message.ids.message,
    };
}
