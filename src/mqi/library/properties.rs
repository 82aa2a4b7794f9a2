//! MQSETMP, MQINQMP and MQDLTMP.

use super::{
    charset::UTF_8,
    constants::*,
    layouts::{Dmpo, Impo, Pd, Smpo},
    memory::Pointer,
    message_handles::{self, MessageHandle, check_connection},
    outcome::{Outcome, require},
    property::{TYPES, TypedProperty},
    rfh2::{kept_name, place_of},
    structures::{self, Copied, charset_of, read_text},
};

/// How the names begin that would make a handle hold a descriptor.
const DESCRIPTOR_STEM: &str = "Root.MQMD.";

/// The arguments that every call on a property starts with.
#[derive(Clone, Copy)]
pub struct Subject {
    pub connection: i32,
    pub handle: i64,
    pub options: Pointer,
    pub name: Pointer,
}

impl Subject {
    pub fn read_name(self) -> Outcome<String> {
        check_connection(self.connection)?;
        let name = read_text(self.name, MQRC_PROPERTY_NAME_ERROR)?;
        require(
            (1..=MQ_MAX_PROPERTY_NAME_LENGTH as usize).contains(&name.len()),
            MQRC_PROPERTY_NAME_LENGTH_ERR,
        )?;
        require(
            !name.starts_with(DESCRIPTOR_STEM),
            MQRC_FUNCTION_NOT_SUPPORTED,
        )?;
        Ok(name)
    }

    pub fn with<T>(self, work: impl FnOnce(&mut MessageHandle) -> Outcome<T>) -> Outcome<T> {
        message_handles::with(self.connection, self.handle, work)
    }
}

/// A trailing `%` stands for any ending.
pub fn matches(pattern: &str, name: &str) -> bool {
    let Some(stem) = pattern.strip_suffix('%') else {
        return kept_name(pattern) == name;
    };
    let (folder, own) = place_of(name);
    name.starts_with(stem) || format!("{folder}.{own}").starts_with(stem)
}

pub fn set(
    subject: Subject,
    descriptor: Pointer,
    kind: i32,
    length: i32,
    value: Pointer,
) -> Outcome {
    let name = subject.read_name()?;
    let options = Copied::<Smpo>::from(subject.options)?;
    let places = [
        MQSMPO_SET_FIRST,
        MQSMPO_SET_PROP_UNDER_CURSOR,
        MQSMPO_SET_PROP_AFTER_CURSOR,
        MQSMPO_APPEND_PROPERTY,
        MQSMPO_SET_PROP_BEFORE_CURSOR,
    ];
    require(places.contains(&options.options), MQRC_OPTIONS_ERROR)?;
    // Every property is kept as optional, outside the user's context, and copied as by default.
    let descriptor = Copied::<Pd>::from(descriptor)?;
    let is_usual = [0, MQPD_SUPPORT_OPTIONAL].contains(&descriptor.support)
        && descriptor.context == MQPD_NO_CONTEXT
        && [MQCOPY_DEFAULT, MQCOPY_ALL].contains(&descriptor.copy_options);
    require(is_usual, MQRC_FUNCTION_NOT_SUPPORTED)?;
    let is_valid = !name.contains(|character: char| {
        character == '%' || character.is_whitespace() || character.is_control()
    });
    require(is_valid, MQRC_PROPERTY_NAME_ERROR)?;
    let (.., fixed_length) = TYPES
        .iter()
        .find(|(known, ..)| *known == kind)
        .ok_or(MQRC_PROPERTY_TYPE_ERROR)?;
    let bytes = match length {
        MQVL_NULL_TERMINATED if kind == MQTYPE_STRING => value.terminated(MQRC_BUFFER_ERROR)?,
        _ => {
            let length = structures::length(length, MQRC_BUFFER_LENGTH_ERROR)?;
            require(
                fixed_length.is_none_or(|fixed| fixed == length),
                MQRC_BUFFER_LENGTH_ERROR,
            )?;
            value.bytes(length, MQRC_BUFFER_ERROR)?
        }
    };
    let mut property = TypedProperty {
        name: kept_name(&name).to_owned(),
        kind,
        value: bytes.to_vec(),
    };
    if kind == MQTYPE_STRING {
        let charset = charset_of(options.value_ccsid, options.value_encoding)
            .ok_or(MQRC_SOURCE_CCSID_ERROR)?;
        property.value = charset
            .decode(bytes)
            .ok_or(MQRC_PROP_VALUE_NOT_CONVERTED)?
            .into_bytes();
    }
    let adds_another = options.options & !MQSMPO_SET_PROP_UNDER_CURSOR != 0;
    subject.with(|handle| {
        match handle
            .properties
            .iter_mut()
            .find(|known| known.name == property.name)
        {
            // A name has one value here.
            Some(_) if adds_another => return Err(MQRC_FUNCTION_NOT_SUPPORTED.into()),
            Some(known) => *known = property,
            None => handle.properties.push(property),
        }
        Ok(())
    })
}

/// Where an inquiry's answer goes.
#[derive(Clone, Copy)]
pub struct Value {
    pub kind: Pointer,
    pub length: i32,
    pub data: Pointer,
    pub data_length: Pointer,
}

pub fn inquire(subject: Subject, descriptor: Pointer, value: Value) -> Outcome {
    let pattern = subject.read_name()?;
    let mut options = Copied::<Impo>::from(subject.options)?;
    Copied::<Pd>::from(descriptor)?;
    let wanted_kind: i32 = value.kind.read(MQRC_PROPERTY_TYPE_ERROR)?;
    let room = structures::length(value.length, MQRC_BUFFER_LENGTH_ERROR)?;
    let mut property = subject.with(|handle| move_cursor(handle, &pattern, options.options))?;

    if options.options & MQIMPO_CONVERT_TYPE != 0
        && ![MQTYPE_AS_SET, property.kind].contains(&wanted_kind)
    {
        let text = property.text().unwrap_or_default();
        property = TypedProperty::parse(&property.name, wanted_kind, &text)
            .ok_or(MQRC_PROP_CONV_NOT_SUPPORTED)?;
    }
    options.returned_ccsid = UTF_8;
    options.returned_encoding = MQENC_NATIVE;
    if options.options & MQIMPO_CONVERT_VALUE != 0
        && property.kind == MQTYPE_STRING
        && options.requested_ccsid > 0
    {
        let charset = charset_of(options.requested_ccsid, options.requested_encoding)
            .ok_or(MQRC_TARGET_CCSID_ERROR)?;
        property.value = charset.encode(&property.text().unwrap_or_default());
        options.returned_ccsid = options.requested_ccsid;
    }
    value.kind.write(property.kind, MQRC_PROPERTY_TYPE_ERROR)?;
    value
        .data_length
        .write(property.value.len() as i32, MQRC_DATA_LENGTH_ERROR)?;
    let named = return_name(subject.options, &mut options, &property.name);
    options.write_back()?;
    named?;
    if options.options & MQIMPO_QUERY_LENGTH != 0 {
        return Ok(());
    }
    let fitting = &property.value[..property.value.len().min(room)];
    value
        .data
        .bytes_mut(fitting.len(), MQRC_BUFFER_ERROR)?
        .copy_from_slice(fitting);
    require(
        fitting.len() == property.value.len(),
        MQRC_PROPERTY_VALUE_TOO_BIG,
    )
}

fn move_cursor(handle: &mut MessageHandle, pattern: &str, options: i32) -> Outcome<TypedProperty> {
    let first = match handle.cursor {
        Some(cursor) if options & MQIMPO_INQ_PROP_UNDER_CURSOR != 0 => cursor,
        None if options & MQIMPO_INQ_PROP_UNDER_CURSOR != 0 => {
            return Err(MQRC_PROPERTY_NOT_AVAILABLE.into());
        }
        Some(cursor) if options & MQIMPO_INQ_NEXT != 0 => cursor + 1,
        _ => 0,
    };
    let mut later = handle.properties.iter().enumerate().skip(first);
    let found = later.find(|(_, property)| matches(pattern, &property.name));
    let (place, property) = found.ok_or(MQRC_PROPERTY_NOT_AVAILABLE)?;
    handle.cursor = Some(place);
    Ok(property.clone())
}

/// Its offset counts from the start of the MQIMPO. A caller that gives no room is told only the length.
fn return_name(place: Pointer, options: &mut Impo, name: &str) -> Outcome {
    let returned = &mut options.returned_name;
    returned.vs_length = name.len() as i32;
    let buffer = place.within(returned.vs_ptr, returned.vs_offset);
    if buffer.is_null() || returned.vs_buf_size == 0 {
        return Ok(());
    }
    let room = structures::length(returned.vs_buf_size, MQRC_IMPO_ERROR)?;
    let fitting = &name.as_bytes()[..name.len().min(room)];
    buffer
        .bytes_mut(fitting.len(), MQRC_IMPO_ERROR)?
        .copy_from_slice(fitting);
    require(fitting.len() == name.len(), MQRC_PROPERTY_NAME_TOO_BIG)
}

pub fn delete(subject: Subject) -> Outcome {
    let name = subject.read_name()?;
    let options = Copied::<Dmpo>::from(subject.options)?;
    require(!name.contains('%'), MQRC_PROPERTY_NAME_ERROR)?;
    subject.with(|handle| {
        let place = match options.options {
            MQDMPO_DEL_PROP_UNDER_CURSOR => handle
                .cursor
                .filter(|&place| place < handle.properties.len()),
            _ => handle
                .properties
                .iter()
                .position(|property| matches(&name, &property.name)),
        };
        let Some(place) = place else {
            return super::outcome::warning(MQRC_PROPERTY_NOT_AVAILABLE);
        };
        handle.properties.remove(place);
        // The next inquiry must not pass over the property that has moved up.
        handle.cursor = handle
            .cursor
            .and_then(|cursor| cursor.checked_sub(usize::from(cursor >= place)));
        Ok(())
    })
}
