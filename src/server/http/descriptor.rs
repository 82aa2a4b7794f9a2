//! The `ibm-mq-` headers as a message's descriptor and properties, and back.

use std::{fmt::Display, time::Duration};

use axum::http::{HeaderMap, HeaderName, HeaderValue};

use super::{
    properties::{self, Unwritable},
    refusal::Refusal,
};
use crate::{
    model::{
        id::Id,
        message::{MAX_PRIORITY, Message, Property, Received},
    },
    server::correlation,
};

pub(super) const MESSAGE_ID: &str = "ibm-mq-md-messageid";
const CORRELATION_ID: &str = "ibm-mq-md-correlationid";
const PERSISTENCE: &str = "ibm-mq-md-persistence";
const EXPIRY: &str = "ibm-mq-md-expiry";
const REPLY_TO: &str = "ibm-mq-md-replyto";
const PRIORITY: &str = "ibm-mq-md-priority";
const PROPERTIES: &str = "ibm-mq-usr";

/// The property that keeps a `replyTo` which names a queue manager.
const REPLY_ADDRESS: &str = "plexq.replyTo";

/// Of the properties and the correlation id together. Common clients refuse a header of over 8,190 bytes, and by then
/// the get would be committed.
const MAX_TEXT_BYTES: usize = 8000;
const MAX_MANAGER_NAME_BYTES: usize = 48;
const MAX_EXPIRY_MS: u64 = 99_999_999_900;
/// JMS's default, at which versions 1 and 2 put everything.
const OLD_PRIORITY: u8 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Version {
    /// Versions 1 and 2, which are alike here.
    Old,
    Three,
}

impl Version {
    pub const ALL: [(&str, Self); 3] = [
        ("/ibmmq/rest/v1", Self::Old),
        ("/ibmmq/rest/v2", Self::Old),
        ("/ibmmq/rest/v3", Self::Three),
    ];

    pub fn write_id(self, id: Id) -> String {
        if self == Self::Three {
            correlation::prefixed(id)
        } else {
            id.to_string()
        }
    }

    pub fn correlation_of(self, message: &Received) -> Option<String> {
        match self {
            Self::Old => Some(message.correl_id())
                .filter(|&id| id != Id::NONE)
                .map(|id| id.to_string()),
            Self::Three => correlation::text_of(message),
        }
    }
}

pub(super) fn read_id(name: &str, text: &str) -> Result<Id, Refusal> {
    text.strip_prefix("ID:")
        .unwrap_or(text)
        .parse()
        .map_err(|error| invalid(name, text, error))
}

fn invalid(name: &str, value: &str, remedy: impl Display) -> Refusal {
    Refusal::bad(format_args!("{name} cannot be \"{value:.100}\": {remedy}"))
}

/// A get selects by its query, so an id in a header would otherwise take some other message.
pub(super) fn check_selects_nothing(headers: &HeaderMap) -> Result<(), Refusal> {
    for name in [MESSAGE_ID, CORRELATION_ID] {
        if headers.contains_key(name) {
            return Err(Refusal::bad(format_args!(
                "{name} selects nothing: put messageId or correlationId in the query"
            )));
        }
    }
    Ok(())
}

pub(super) fn apply(
    mut message: Message,
    headers: &HeaderMap,
    version: Version,
) -> Result<Message, Refusal> {
    message = message.persistent(false);
    message.priority = (version == Version::Old).then_some(OLD_PRIORITY);
    for value in headers.get_all(PROPERTIES) {
        message = apply_properties(message, text_of(PROPERTIES, value)?, version)?;
    }
    for (name, value) in headers {
        let name = name.as_str();
        if !name.starts_with("ibm-mq-md-") {
            continue;
        }
        if headers.get_all(name).iter().any(|other| other != value) {
            return Err(Refusal::bad(format_args!("{name} is given twice")));
        }
        message = apply_field(message, name, text_of(name, value)?, version)?;
    }
    Ok(message)
}

fn text_of<'a>(name: &str, value: &'a HeaderValue) -> Result<&'a str, Refusal> {
    str::from_utf8(value.as_bytes()).map_err(|_| Refusal::bad(format_args!("{name} is not UTF-8")))
}

fn needs_version_three(name: &str) -> Refusal {
    Refusal::bad(format_args!("{name} needs /ibmmq/rest/v3"))
}

fn apply_properties(
    mut message: Message,
    list: &str,
    version: Version,
) -> Result<Message, Refusal> {
    if version == Version::Old {
        return Err(needs_version_three(PROPERTIES));
    }
    let listed = properties::read(list)
        .map_err(|remedy| invalid(PROPERTIES, list, remedy).known_as("MQWB0302E"))?;
    for (name, value) in listed {
        message = properties::add(message, name, value)
            .map_err(|refusal| refusal.known_as("MQWB0302E"))?;
    }
    Ok(message)
}

fn apply_field(
    message: Message,
    name: &str,
    value: &str,
    version: Version,
) -> Result<Message, Refusal> {
    let is = |word: &str| value.eq_ignore_ascii_case(word);
    let bad = |remedy| invalid(name, value, remedy);
    match name {
        PERSISTENCE if is("persistent") || is("nonPersistent") => {
            Ok(message.persistent(is("persistent")))
        }
        PERSISTENCE => Err(bad("use persistent or nonPersistent")),
        EXPIRY if is("unlimited") || is("0") => Ok(message),
        EXPIRY => match value.parse() {
            Ok(ms) if ms <= MAX_EXPIRY_MS => Ok(message.expiry(Duration::from_millis(ms))),
            _ => Err(bad("use unlimited, or up to 99999999900 ms")),
        },
        CORRELATION_ID if version == Version::Old || value.starts_with("ID:") => {
            Ok(message.correl_id(read_id(name, value)?))
        }
        CORRELATION_ID => Ok(correlation::correlate(message, value)),
        REPLY_TO => apply_reply_to(message, value),
        PRIORITY if version == Version::Old => Err(needs_version_three(name)),
        PRIORITY if is("asDestination") => Ok(message),
        PRIORITY => match value.parse() {
            Ok(priority) if priority <= MAX_PRIORITY => Ok(message.priority(priority)),
            _ => Err(bad("use asDestination, or 0 to 9")),
        },
        _ => Err(Refusal::bad(format_args!(
            "a put cannot set {name:.100}: it takes correlationId, expiry, persistence, priority and replyTo"
        ))),
    }
}

fn apply_reply_to(message: Message, address: &str) -> Result<Message, Refusal> {
    let Some((queue, manager)) = address.split_once('@') else {
        let queue = address
            .parse()
            .map_err(|error| invalid(REPLY_TO, address, error))?;
        return Ok(message.reply_to(queue).without_property(REPLY_ADDRESS));
    };
    let queue = queue
        .parse()
        .map_err(|error| invalid(REPLY_TO, address, error))?;
    if !is_manager_name(manager) {
        return Err(invalid(
            REPLY_TO,
            address,
            "a queue manager's name is up to 48 characters of ASCII, with no blank",
        ));
    }
    Ok(message.reply_to(queue).property(REPLY_ADDRESS, address))
}

fn is_manager_name(name: &str) -> bool {
    name.len() <= MAX_MANAGER_NAME_BYTES && name.bytes().all(|byte| byte.is_ascii_graphic())
}

/// A consumer that passes a message on may have copied the property to one with another queue for replies.
fn reply_address_of(message: &Received) -> Option<&str> {
    let Property::Text(address) = message.property(REPLY_ADDRESS)? else {
        return None;
    };
    let (queue, manager) = address.split_once('@')?;
    let is_its_own = *queue == **message.reply_to()? && is_manager_name(manager);
    is_its_own.then_some(address)
}

/// The queue manager that a REST client named for replies.
pub(in crate::server) fn reply_manager_of(message: &Received) -> Option<&str> {
    Some(reply_address_of(message)?.split_once('@')?.1)
}

/// Why headers cannot describe a message whole.
#[derive(Debug, thiserror::Error)]
pub(super) enum Indescribable {
    #[error("its property \"{:.100}\" {cause}", name.escape_debug().to_string())]
    Property { name: String, cause: Unwritable },
    #[error("its {0} holds a control character, or has a blank at one end")]
    Field(&'static str),
    #[error(
        "its properties and correlation id take {0} bytes, and headers carry at most {MAX_TEXT_BYTES}"
    )]
    TooLong(usize),
}

pub(super) fn describe(message: &Received, version: Version) -> Result<HeaderMap, Indescribable> {
    let persistence = if message.is_persistent() {
        "persistent"
    } else {
        "nonPersistent"
    };
    let expiry = message.expiry().map_or("unlimited".to_owned(), |left| {
        left.as_millis().max(1).to_string()
    });
    let manager = message.descriptor().reply_to_manager;
    let reply_to = match (reply_address_of(message), message.reply_to()) {
        (Some(address), _) => Some(address.to_owned()),
        (None, Some(queue)) if !manager.trimmed().is_empty() => Some(format!("{queue}@{manager}")),
        (None, queue) => queue.map(ToString::to_string),
    };
    let correlation = version.correlation_of(message);
    let is_three = version == Version::Three;
    let properties = if is_three {
        list_properties(message)?
    } else {
        None
    };
    let text_bytes = [&correlation, &properties]
        .into_iter()
        .flatten()
        .map(String::len)
        .sum();
    if text_bytes > MAX_TEXT_BYTES {
        return Err(Indescribable::TooLong(text_bytes));
    }
    let fields = [
        (MESSAGE_ID, Some(version.write_id(message.id()))),
        (CORRELATION_ID, correlation),
        (PERSISTENCE, Some(persistence.to_owned())),
        (EXPIRY, Some(expiry)),
        (REPLY_TO, reply_to),
        (PRIORITY, is_three.then(|| message.priority().to_string())),
        (PROPERTIES, properties),
    ];
    let mut headers = HeaderMap::new();
    for (name, text) in fields {
        let Some(text) = text else { continue };
        // Clients drop the blanks around a header's value.
        if text.trim_ascii() != text {
            return Err(Indescribable::Field(name));
        }
        let value =
            HeaderValue::from_bytes(text.as_bytes()).map_err(|_| Indescribable::Field(name))?;
        headers.insert(HeaderName::from_static(name), value);
    }
    Ok(headers)
}

fn list_properties(message: &Received) -> Result<Option<String>, Indescribable> {
    let mut items = Vec::new();
    for (name, value) in correlation::other_properties(message) {
        if name == REPLY_ADDRESS && reply_address_of(message).is_some() {
            continue;
        }
        match properties::write(name, value) {
            Ok(item) => items.push(item),
            Err(cause) => {
                return Err(Indescribable::Property {
                    name: name.to_owned(),
                    cause,
                });
            }
        }
    }
    Ok((!items.is_empty()).then(|| items.join(",")))
}
