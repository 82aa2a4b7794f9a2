//! The bytes of what a message has beside its ids and its body.
//!
//! They are tagged fields, so a release can add one without a new format.

use bytes::BufMut;

use super::take::{take, take_counted, take_text, take_u32};
use crate::model::message::{Headers, Property};

mod field {
    pub const END: u8 = 0;
    pub const REPLY_TO: u8 = 1;
    pub const PROPERTIES: u8 = 2;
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
            _ => return None,
        };
        headers.properties.insert(name, value);
    }
    Some(())
}
