//! The bytes of what a message has beside its ids and its body.
//!
//! They are tagged fields, so a release can add one without a new format. Each is a tag (1 byte), a length (4) and a
//! value, and a zero tag ends them. Tag 1 is the reply-to queue, 2 the properties and 3 the descriptor.
//!
//! The properties are a count (4), then each one's name, type (1) and value. Names and values have a length (4) first.
//! The types are 1 boolean, 2 long, 3 double, 4 text, 5 bytes, 6 byte, 7 short, 8 integer, 9 float and 10 null.
//!
//! The descriptor is Report, MsgType, Feedback, Encoding, CodedCharSetId, PutApplType, MsgSeqNumber, Offset, MsgFlags
//! and OriginalLength (4 each); then Format (8), ReplyToQMgr (48), UserIdentifier (12), ApplIdentityData (32),
//! PutApplName (28), PutDate (8), PutTime (8) and ApplOriginData (4), padded with blanks; then AccountingToken (32)
//! and GroupId (24).

use bytes::BufMut;

use super::take::{take, take_counted, take_text, take_u32};
use crate::model::{
    descriptor::{Descriptor, Padded},
    id::Id,
    message::{Headers, Property},
};

mod field {
    pub const END: u8 = 0;
    pub const REPLY_TO: u8 = 1;
    pub const PROPERTIES: u8 = 2;
    pub const DESCRIPTOR: u8 = 3;
}

pub(super) fn encode(headers: &Headers, out: &mut Vec<u8>) {
    if let Some(queue) = &headers.reply_to {
        out.push(field::REPLY_TO);
        put_counted(queue.as_bytes(), out);
    }
    if !headers.properties.is_empty() {
        let mut properties = Vec::new();
        encode_properties(headers, &mut properties);
        out.push(field::PROPERTIES);
        put_counted(&properties, out);
    }
    if let Some(descriptor) = &headers.descriptor {
        let mut fields = Vec::new();
        encode_descriptor(descriptor, &mut fields);
        out.push(field::DESCRIPTOR);
        put_counted(&fields, out);
    }
    out.push(field::END);
}

/// A field of a later release is refused, so its message stays queued and is never delivered without it.
pub(super) fn decode(bytes: &mut &[u8]) -> Option<Headers> {
    let mut headers = Headers::default();
    loop {
        match take(bytes)? {
            [field::END] => return Some(headers),
            [field::REPLY_TO] => headers.reply_to = Some(take_text(bytes)?.parse().ok()?),
            [field::PROPERTIES] => decode_properties(&mut take_counted(bytes)?, &mut headers)?,
            [field::DESCRIPTOR] => {
                headers.descriptor = Some(decode_descriptor(&mut take_counted(bytes)?)?)
            }
            _ => return None,
        }
    }
}

/// Format 1 has the reply-to queue and then the properties, with no tags.
pub(super) fn decode_format_1(bytes: &mut &[u8]) -> Option<Headers> {
    let mut headers = Headers {
        reply_to: take_text(bytes)?.parse().ok(),
        ..Headers::default()
    };
    decode_properties(bytes, &mut headers)?;
    Some(headers)
}

fn put_counted(bytes: &[u8], out: &mut Vec<u8>) {
    out.put_u32_le(bytes.len() as u32);
    out.put_slice(bytes);
}

fn encode_properties(headers: &Headers, out: &mut Vec<u8>) {
    out.put_u32_le(headers.properties.len() as u32);
    for (name, value) in &headers.properties {
        put_counted(name.as_bytes(), out);
        let (kind, bytes): (u8, &[u8]) = match value {
            Property::Boolean(value) => (1, &[(*value).into()]),
            Property::Long(value) => (2, &value.to_le_bytes()),
            Property::Double(value) => (3, &value.to_le_bytes()),
            Property::Text(value) => (4, value.as_bytes()),
            Property::Bytes(value) => (5, value),
            Property::Byte(value) => (6, &value.to_le_bytes()),
            Property::Short(value) => (7, &value.to_le_bytes()),
            Property::Integer(value) => (8, &value.to_le_bytes()),
            Property::Float(value) => (9, &value.to_le_bytes()),
            Property::Null => (10, &[]),
        };
        out.push(kind);
        put_counted(bytes, out);
    }
}

fn decode_properties(bytes: &mut &[u8], headers: &mut Headers) -> Option<()> {
    for _ in 0..take_u32(bytes)? {
        let name = take_text(bytes)?.to_owned();
        let value = match (take(bytes)?, take_counted(bytes)?) {
            ([1], value) => Property::Boolean(value == [1]),
            ([2], value) => Property::Long(i64::from_le_bytes(value.try_into().ok()?)),
            ([3], value) => Property::Double(f64::from_le_bytes(value.try_into().ok()?)),
            ([4], value) => Property::Text(str::from_utf8(value).ok()?.to_owned()),
            ([5], value) => Property::Bytes(value.to_vec()),
            ([6], value) => Property::Byte(i8::from_le_bytes(value.try_into().ok()?)),
            ([7], value) => Property::Short(i16::from_le_bytes(value.try_into().ok()?)),
            ([8], value) => Property::Integer(i32::from_le_bytes(value.try_into().ok()?)),
            ([9], value) => Property::Float(f32::from_le_bytes(value.try_into().ok()?)),
            ([10], []) => Property::Null,
            _ => return None,
        };
        headers.properties.insert(name, value);
    }
    Some(())
}

fn encode_descriptor(descriptor: &Descriptor, out: &mut Vec<u8>) {
    out.put_i32_le(descriptor.report);
    out.put_i32_le(descriptor.message_type);
    out.put_i32_le(descriptor.feedback);
    out.put_i32_le(descriptor.encoding);
    out.put_i32_le(descriptor.ccsid);
    out.put_i32_le(descriptor.application_type);
    out.put_i32_le(descriptor.sequence_number);
    out.put_i32_le(descriptor.offset);
    out.put_i32_le(descriptor.flags);
    out.put_i32_le(descriptor.original_length);
    out.put_slice(&descriptor.format.bytes());
    out.put_slice(&descriptor.reply_to_manager.bytes());
    out.put_slice(&descriptor.user.bytes());
    out.put_slice(&descriptor.identity_data.bytes());
    out.put_slice(&descriptor.application.bytes());
    out.put_slice(&descriptor.put_date.bytes());
    out.put_slice(&descriptor.put_time.bytes());
    out.put_slice(&descriptor.origin_data.bytes());
    out.put_slice(&descriptor.accounting_token);
    out.put_slice(&descriptor.group_id.0);
}

fn decode_descriptor(bytes: &mut &[u8]) -> Option<Descriptor> {
    Some(Descriptor {
        report: i32::from_le_bytes(take(bytes)?),
        message_type: i32::from_le_bytes(take(bytes)?),
        feedback: i32::from_le_bytes(take(bytes)?),
        encoding: i32::from_le_bytes(take(bytes)?),
        ccsid: i32::from_le_bytes(take(bytes)?),
        application_type: i32::from_le_bytes(take(bytes)?),
        sequence_number: i32::from_le_bytes(take(bytes)?),
        offset: i32::from_le_bytes(take(bytes)?),
        flags: i32::from_le_bytes(take(bytes)?),
        original_length: i32::from_le_bytes(take(bytes)?),
        format: take_padded(bytes)?,
        reply_to_manager: take_padded(bytes)?,
        user: take_padded(bytes)?,
        identity_data: take_padded(bytes)?,
        application: take_padded(bytes)?,
        put_date: take_padded(bytes)?,
        put_time: take_padded(bytes)?,
        origin_data: take_padded(bytes)?,
        accounting_token: take(bytes)?,
        group_id: Id(take(bytes)?),
    })
}

fn take_padded<const N: usize>(bytes: &mut &[u8]) -> Option<Padded<N>> {
    take::<N>(bytes).map(Padded::new)
}
