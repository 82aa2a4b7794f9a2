//! MQBUFMH, MQMHBUF and MQXCNVC, which work on a caller's buffer alone.

use super::{
    constants::*,
    get::Buffer,
    layouts::{Bmho, Md, Mhbo},
    memory::Pointer,
    message_handles,
    outcome::{Outcome, require, warning},
    properties::{Subject, matches},
    rfh2::{self, Content, Parted},
    structures::{self, Copied, charset_of},
};

/// Takes the properties from a buffer's RFH2 headers.
pub fn buffer_to_handle(
    connection: i32,
    handle: i64,
    options: Pointer,
    descriptor: Pointer,
    buffer: Buffer,
) -> Outcome {
    message_handles::check_connection(connection)?;
    let options = Copied::<Bmho>::from(options)?;
    let mut descriptor = Copied::<Md>::from(descriptor)?;
    let length = structures::length(buffer.length, MQRC_BUFFER_LENGTH_ERROR)?;
    let data = buffer.data.bytes(length, MQRC_BUFFER_ERROR)?;
    let mut parted = rfh2::part(data, Content::of(&descriptor)).map_err(|_| MQRC_RFH_ERROR)?;
    message_handles::with(connection, handle, |own| {
        own.properties = std::mem::take(&mut parted.properties);
        own.cursor = None;
        Ok(())
    })?;
    if options.options & MQBMHO_DELETE_PROPERTIES == 0 {
        return buffer
            .data_length
            .write(buffer.length, MQRC_DATA_LENGTH_ERROR);
    }
    let (rest, content) = rfh2::join(&parted);
    fill(buffer, &rest, MQRC_BUFFER_LENGTH_ERROR)?;
    content.describe_in(&mut descriptor);
    descriptor.write_back()
}

/// Writes properties as an RFH2 header, for the caller to put ahead of its data.
pub fn handle_to_buffer(subject: Subject, descriptor: Pointer, buffer: Buffer) -> Outcome {
    let pattern = subject.read_name()?;
    let options = Copied::<Mhbo>::from(subject.options)?;
    let mut descriptor = Copied::<Md>::from(descriptor)?;
    require(
        options.options & MQMHBO_PROPERTIES_IN_MQRFH2 != 0,
        MQRC_OPTIONS_ERROR,
    )?;
    subject.with(|handle| {
        let chosen = handle
            .properties
            .iter()
            .filter(|property| matches(&pattern, &property.name));
        let parted = Parted {
            properties: chosen.cloned().collect(),
            other_folders: Vec::new(),
            content: Content::of(&descriptor),
            data: &[],
        };
        require(!parted.properties.is_empty(), MQRC_PROPERTY_NOT_AVAILABLE)?;
        let (header, content) = rfh2::join(&parted);
        fill(buffer, &header, MQRC_PROPERTY_VALUE_TOO_BIG)?;
        if options.options & MQMHBO_DELETE_PROPERTIES != 0 {
            handle
                .properties
                .retain(|property| !matches(&pattern, &property.name));
            handle.cursor = None;
        }
        content.describe_in(&mut descriptor);
        descriptor.write_back()
    })
}

pub fn convert_characters(
    connection: i32,
    options: i32,
    [source_ccsid, target_ccsid]: [i32; 2],
    length: i32,
    source: Pointer,
    target: Buffer,
) -> Outcome {
    if connection != MQHC_DEF_HCONN {
        super::message_handles::check_connection(connection)?;
    }
    let encoding = |mask, factor| (options & mask) / factor;
    let from = charset_of(
        source_ccsid,
        encoding(MQDCC_SOURCE_ENC_MASK, MQDCC_SOURCE_ENC_FACTOR),
    )
    .ok_or(MQRC_SOURCE_CCSID_ERROR)?;
    let to = charset_of(
        target_ccsid,
        encoding(MQDCC_TARGET_ENC_MASK, MQDCC_TARGET_ENC_FACTOR),
    )
    .ok_or(MQRC_TARGET_CCSID_ERROR)?;
    let length = structures::length(length, MQRC_SOURCE_LENGTH_ERROR)?;
    let room = structures::length(target.length, MQRC_TARGET_LENGTH_ERROR)?;
    let text = from.decode(source.bytes(length, MQRC_SOURCE_BUFFER_ERROR)?);
    let mut converted = to.encode(&text.ok_or(MQRC_DBCS_ERROR)?);
    let is_cut = converted.len() > room;
    if options & MQDCC_FILL_TARGET_BUFFER != 0 {
        converted.extend(
            to.encode(" ")
                .iter()
                .cycle()
                .take(room.saturating_sub(converted.len())),
        );
    }
    converted.truncate(room);
    fill(target, &converted, MQRC_TARGET_LENGTH_ERROR)?;
    if is_cut {
        warning(MQRC_CONVERTED_MSG_TOO_BIG)
    } else {
        Ok(())
    }
}

/// The caller learns the length even if the bytes do not fit.
fn fill(buffer: Buffer, bytes: &[u8], if_too_long: i32) -> Outcome {
    let room = structures::length(buffer.length, MQRC_BUFFER_LENGTH_ERROR)?;
    buffer
        .data_length
        .write(bytes.len() as i32, MQRC_DATA_LENGTH_ERROR)?;
    require(bytes.len() <= room, if_too_long)?;
    buffer
        .data
        .bytes_mut(bytes.len(), MQRC_BUFFER_ERROR)?
        .copy_from_slice(bytes);
    Ok(())
}
