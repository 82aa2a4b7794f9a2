//! plexq's messages as the MQI's descriptors and properties, and back.

use std::time::Duration;

use super::{
    constants::{
        MQEI_UNLIMITED, MQMD_VERSION_2, MQTYPE_BOOLEAN, MQTYPE_BYTE_STRING, MQTYPE_FLOAT32,
        MQTYPE_FLOAT64, MQTYPE_INT8, MQTYPE_INT16, MQTYPE_INT32, MQTYPE_INT64, MQTYPE_NULL,
        MQTYPE_STRING,
    },
    layouts::Md,
    property::TypedProperty,
};
use crate::model::{
    descriptor::{Descriptor, Padded},
    id::Id,
    message::{Property, Received},
};

/// The unit of an expiry.
pub(crate) const TENTH: Duration = Duration::from_millis(100);

pub(crate) fn carried_by(md: &Md) -> Descriptor {
    Descriptor {
        report: md.report,
        message_type: md.msg_type,
        feedback: md.feedback,
        encoding: md.encoding,
        ccsid: md.coded_char_set_id,
        format: Padded::new(md.format),
        reply_to_manager: Padded::new(md.reply_to_q_mgr),
        user: Padded::new(md.user_identifier),
        accounting_token: md.accounting_token,
        identity_data: Padded::new(md.appl_identity_data),
        application_type: md.put_appl_type,
        application: Padded::new(md.put_appl_name),
        put_date: Padded::new(md.put_date),
        put_time: Padded::new(md.put_time),
        origin_data: Padded::new(md.appl_origin_data),
        group_id: Id(md.group_id),
        sequence_number: md.msg_seq_number,
        offset: md.offset,
        flags: md.msg_flags,
        original_length: md.original_length,
    }
}

/// The fields that a [`Descriptor`] lacks have their defaults.
pub(crate) fn carrying(descriptor: &Descriptor) -> Md {
    Md {
        version: MQMD_VERSION_2,
        report: descriptor.report,
        msg_type: descriptor.message_type,
        feedback: descriptor.feedback,
        encoding: descriptor.encoding,
        coded_char_set_id: descriptor.ccsid,
        format: descriptor.format.bytes(),
        reply_to_q_mgr: descriptor.reply_to_manager.bytes(),
        user_identifier: descriptor.user.bytes(),
        accounting_token: descriptor.accounting_token,
        appl_identity_data: descriptor.identity_data.bytes(),
        put_appl_type: descriptor.application_type,
        put_appl_name: descriptor.application.bytes(),
        put_date: descriptor.put_date.bytes(),
        put_time: descriptor.put_time.bytes(),
        appl_origin_data: descriptor.origin_data.bytes(),
        group_id: descriptor.group_id.0,
        msg_seq_number: descriptor.sequence_number,
        offset: descriptor.offset,
        msg_flags: descriptor.flags,
        original_length: descriptor.original_length,
        ..Md::default()
    }
}

pub(crate) fn of_received(message: &Received) -> Md {
    Md {
        expiry: tenths(message.expiry()),
        priority: message.priority().into(),
        persistence: message.is_persistent().into(),
        msg_id: message.id().0,
        correl_id: message.correl_id().0,
        backout_count: message.backout_count().into(),
        reply_to_q: name_field(message.reply_to().map_or("", |queue| queue)),
        ..carrying(&message.descriptor())
    }
}

/// Rounded up, since a message that is delivered has not expired.
pub(crate) fn tenths(expiry: Option<Duration>) -> i32 {
    expiry.map_or(MQEI_UNLIMITED, |left| {
        left.as_nanos()
            .div_ceil(TENTH.as_nanos())
            .clamp(1, 999_999_999) as i32
    })
}

pub(crate) fn name_field(name: &str) -> [u8; 48] {
    Padded::new(name).bytes()
}

/// A character field as text, without its padding.
pub(crate) fn text_of<const N: usize>(field: [u8; N]) -> String {
    Padded::<N>::new(field).to_string()
}

pub(crate) fn typed((name, property): (&str, &Property)) -> TypedProperty {
    let (kind, value) = match property {
        Property::Boolean(value) => (MQTYPE_BOOLEAN, i32::from(*value).to_ne_bytes().to_vec()),
        Property::Byte(value) => (MQTYPE_INT8, value.to_ne_bytes().to_vec()),
        Property::Short(value) => (MQTYPE_INT16, value.to_ne_bytes().to_vec()),
        Property::Integer(value) => (MQTYPE_INT32, value.to_ne_bytes().to_vec()),
        Property::Long(value) => (MQTYPE_INT64, value.to_ne_bytes().to_vec()),
        Property::Float(value) => (MQTYPE_FLOAT32, value.to_ne_bytes().to_vec()),
        Property::Double(value) => (MQTYPE_FLOAT64, value.to_ne_bytes().to_vec()),
        Property::Text(text) => (MQTYPE_STRING, text.as_bytes().to_vec()),
        Property::Bytes(bytes) => (MQTYPE_BYTE_STRING, bytes.clone()),
        Property::Null => (MQTYPE_NULL, Vec::new()),
    };
    let name = name.to_owned();
    TypedProperty { name, kind, value }
}

/// `None` if its bytes do not suit its type.
pub(crate) fn untyped(property: &TypedProperty) -> Option<Property> {
    let bytes = &property.value[..];
    Some(match property.kind {
        MQTYPE_BOOLEAN => (i32::from_ne_bytes(bytes.try_into().ok()?) != 0).into(),
        MQTYPE_INT8 => i8::from_ne_bytes(bytes.try_into().ok()?).into(),
        MQTYPE_INT16 => i16::from_ne_bytes(bytes.try_into().ok()?).into(),
        MQTYPE_INT32 => i32::from_ne_bytes(bytes.try_into().ok()?).into(),
        MQTYPE_INT64 => i64::from_ne_bytes(bytes.try_into().ok()?).into(),
        MQTYPE_FLOAT32 => f32::from_ne_bytes(bytes.try_into().ok()?).into(),
        MQTYPE_FLOAT64 => f64::from_ne_bytes(bytes.try_into().ok()?).into(),
        MQTYPE_STRING => str::from_utf8(bytes).ok()?.into(),
        MQTYPE_BYTE_STRING => bytes.to_vec().into(),
        MQTYPE_NULL => Property::Null,
        _ => return None,
    })
}
