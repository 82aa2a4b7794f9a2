//! MQPUT and MQPUT1.

use std::sync::atomic::Ordering::Relaxed;

use super::{
    connection::Connection,
    constants::*,
    frame::{Outgoing, Put, PutOne, Request, Sent},
    layouts::{Md, Od, Pmo},
    memory::Pointer,
    message_handles,
    objects::object_of,
    outcome::{Outcome, require},
    property::TypedProperty,
    structures::{self, Copied, replace_descriptor},
};

const LONGEST_MESSAGE: usize = 100 << 20;

/// The arguments that the two calls share.
#[derive(Clone, Copy)]
pub struct Message {
    pub descriptor: Pointer,
    pub options: Pointer,
    pub length: i32,
    pub data: Pointer,
}

pub fn put(connection: i32, handle: i32, message: Message) -> Outcome {
    let connection = Connection::find(connection)?;
    let (_, outcome) = send(&connection, message, |message| {
        Request::Put(Put { handle, message })
    })?;
    outcome
}

pub fn put_one(connection: i32, object: Pointer, message: Message) -> Outcome {
    let connection = Connection::find(connection)?;
    let mut descriptor = Copied::<Od>::from(object)?;
    let object = object_of(&descriptor)?;
    let (sent, outcome) = send(&connection, message, |message| {
        Request::PutOne(PutOne { object, message })
    })?;
    descriptor.resolved_q_name = sent.resolved_name;
    descriptor.resolved_q_mgr_name = sent.resolved_manager;
    descriptor.write_back()?;
    outcome
}

/// Gives any warning beside the answer.
fn send<'a>(
    connection: &Connection,
    message: Message,
    request: impl FnOnce(Outgoing<'a>) -> Request<'a>,
) -> Outcome<(Sent, Outcome)> {
    let mut descriptor = Copied::<Md>::from(message.descriptor)?;
    let mut options = Copied::<Pmo>::from(message.options)?;
    let length = structures::length(message.length, MQRC_BUFFER_LENGTH_ERROR)?;
    require(length <= LONGEST_MESSAGE, MQRC_MSG_TOO_BIG_FOR_Q_MGR)?;
    require(options.recs_present == 0, MQRC_FUNCTION_NOT_SUPPORTED)?;
    let outgoing = Outgoing {
        descriptor: descriptor.clone(),
        options: options.options,
        context: options.context,
        properties: properties_of(connection, &options)?,
        data: message.data.bytes(length, MQRC_BUFFER_ERROR)?,
    };
    let mut turn = connection.turn()?;
    let answer = turn.call(&request(outgoing))?;
    let sent: Sent = answer.fields()?;
    if options.options & MQPMO_ASYNC_RESPONSE != 0 {
        connection.asynchronous_puts().fetch_add(1, Relaxed);
    }
    replace_descriptor(&mut descriptor, sent.descriptor.clone());
    descriptor.write_back()?;
    options.resolved_q_name = sent.resolved_name;
    options.resolved_q_mgr_name = sent.resolved_manager;
    options.write_back()?;
    Ok((sent, answer.outcome()))
}

/// The new handle's come last, and so win.
fn properties_of(connection: &Connection, options: &Pmo) -> Outcome<Vec<TypedProperty>> {
    match options.action {
        MQACTP_NEW | MQACTP_FORWARD => {}
        // They would take the descriptor from the original's handle, and a handle has none here.
        MQACTP_REPLY | MQACTP_REPORT => return Err(MQRC_FUNCTION_NOT_SUPPORTED.into()),
        _ => return Err(MQRC_ACTION_ERROR.into()),
    }
    let mut properties = Vec::new();
    for handle in [options.original_msg_handle, options.new_msg_handle] {
        if handle != MQHM_NONE.into() {
            message_handles::with(connection.number(), handle, |own| {
                properties.extend_from_slice(&own.properties);
                Ok(())
            })?;
        }
    }
    let bytes: usize = properties
        .iter()
        .map(|property| property.name.len() + property.value.len())
        .sum();
    require(bytes <= LONGEST_MESSAGE, MQRC_PROPERTIES_TOO_BIG)?;
    Ok(properties)
}
