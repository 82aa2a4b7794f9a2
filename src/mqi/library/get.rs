//! MQGET.

use super::{
    connection::Connection,
    constants::*,
    frame::{Get, Got, Request},
    layouts::{Gmo, Md},
    memory::Pointer,
    message_handles,
    outcome::Outcome,
    structures::{self, Copied, replace_descriptor},
};

/// Where the message goes.
#[derive(Clone, Copy)]
pub struct Buffer {
    pub length: i32,
    pub data: Pointer,
    pub data_length: Pointer,
}

pub fn get(
    connection: i32,
    handle: i32,
    descriptor: Pointer,
    options: Pointer,
    buffer: Buffer,
) -> Outcome {
    let connection = Connection::find(connection)?;
    let mut descriptor = Copied::<Md>::from(descriptor)?;
    let mut options = Copied::<Gmo>::from(options)?;
    // Every argument is checked first, since a failure afterwards would lose the message.
    let room = structures::length(buffer.length, MQRC_BUFFER_LENGTH_ERROR)?;
    buffer.data.bytes_mut(room.min(1), MQRC_BUFFER_ERROR)?;
    buffer.data_length.write(0, MQRC_DATA_LENGTH_ERROR)?;
    let request = request_for(&connection, handle, &descriptor, &options, buffer.length)?;

    let mut turn = connection.turn()?;
    let answer = turn.call(&Request::Get(request))?;
    if options.options & MQGMO_UNLOCK != 0 {
        return answer.outcome();
    }
    let got: Got = answer.fields()?;
    let data = &got.data[..got.data.len().min(room)];
    buffer
        .data
        .bytes_mut(data.len(), MQRC_BUFFER_ERROR)?
        .copy_from_slice(data);
    buffer
        .data_length
        .write(got.length, MQRC_DATA_LENGTH_ERROR)?;
    describe(&connection, got, &mut descriptor, &mut options);
    descriptor.write_back()?;
    options.write_back()?;
    answer.outcome()
}

pub fn request_for(
    connection: &Connection,
    handle: i32,
    descriptor: &Md,
    options: &Gmo,
    buffer_length: i32,
) -> Outcome<Get> {
    let has_message_handle = options.msg_handle != MQHM_NONE.into();
    if has_message_handle {
        message_handles::with(connection.number(), options.msg_handle, |_| Ok(()))?;
    }
    let mut match_options = options.match_options;
    // As with the other ids, none at all matches any.
    if descriptor.group_id == MQGI_NONE {
        match_options &= !MQMO_MATCH_GROUP_ID;
    }
    Ok(Get {
        handle,
        options: options.options,
        match_options,
        wait_interval: options.wait_interval,
        message_id: descriptor.msg_id,
        correl_id: descriptor.correl_id,
        ccsid: descriptor.coded_char_set_id,
        encoding: descriptor.encoding,
        buffer_length,
        has_message_handle,
    })
}

/// Fills in what a get returns beside the data.
pub fn describe(connection: &Connection, got: Got, descriptor: &mut Md, options: &mut Gmo) {
    let flags = got.descriptor.msg_flags;
    let status = |last, any, [if_last, if_any]: [u8; 2]| match (flags & last != 0, flags & any != 0)
    {
        (true, _) => if_last,
        (false, true) => if_any,
        (false, false) => b' ',
    };
    options.group_status = status(
        MQMF_LAST_MSG_IN_GROUP,
        MQMF_MSG_IN_GROUP,
        [MQGS_LAST_MSG_IN_GROUP, MQGS_MSG_IN_GROUP],
    );
    options.segment_status = status(
        MQMF_LAST_SEGMENT,
        MQMF_SEGMENT,
        [MQSS_LAST_SEGMENT, MQSS_SEGMENT],
    );
    options.resolved_q_name = got.resolved_name;
    options.returned_length = got.data.len() as i32;
    replace_descriptor(descriptor, got.descriptor);
    if options.msg_handle != MQHM_NONE.into() {
        // Another thread may have deleted the handle meanwhile, and then nobody wants them.
        let _ = message_handles::with(connection.number(), options.msg_handle, |own| {
            own.properties = got.properties;
            own.cursor = None;
            Ok(())
        });
    }
}
