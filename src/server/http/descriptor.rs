//! The `ibm-mq-` headers as a message's descriptor and properties, and back.

use std::{fmt::Display, time::Duration};

use axum::http::{HeaderMap, HeaderName, HeaderValue};

use super::refusal::Refusal;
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
    pub const ALL: [(&str, Self); 3] =
        [("/ibmmq/rest/v1", Self::Old), ("/ibmmq/rest/v2", Self::Old), ("/ibmmq/rest/v3", Self::Three)];

    pub fn write_id(self, id: Id) -> String {
        if self == Self::Three { correlation::prefixed(id) } else { id.to_string() }
    }

    pub fn correlation_of(self, message: &Received) -> Option<String> {
        match self {
            Self::Old => Some(message.correl_id()).filter(|&id| id != Id::NONE).map(|id| id.to_string()),
            Self::Three => correlation::text_of(message),
        }
    }
}

pub(super) fn read_id(name: &str, text: &str) -> Result<Id, Refusal> {
    text.strip_prefix("ID:").unwrap_or(text).parse().map_err(|error| invalid(name, text, error))
}

fn invalid(name: &str, value: &str, remedy: impl Display) -> Refusal {
    Refusal::bad(format_args!("{name} cannot be \"{value:.100}\": {remedy}"))
}

pub(super) fn apply(mut message: Message, headers: &HeaderMap, version: Version) -> Result<Message, Refusal> {
    message = message.persistent(false);
    message.priority = (version == Version::Old).then_some(OLD_PRIORITY);
    for (name, value) in headers.iter().filter(|(name, _)| name.as_str().starts_with("ibm-mq-")) {
        let name = name.as_str();
        let value = str::from_utf8(value.as_bytes()).map_err(|_| Refusal::bad(format_args!("{name} is not UTF-8")))?;
        let (is, bad) = (|word: &str| value.eq_ignore_ascii_case(word), |remedy| invalid(name, value, remedy));
        message = match (name, version) {
            (PERSISTENCE, _) if is("persistent") || is("nonPersistent") => message.persistent(is("persistent")),
            (PERSISTENCE, _) => return Err(bad("use persistent or nonPersistent")),
            (EXPIRY, _) if is("unlimited") || is("0") => message,
            (EXPIRY, _) => {
                let ms = value.parse().ok().filter(|&ms| ms <= MAX_EXPIRY_MS);
                message.expiry(Duration::from_millis(ms.ok_or_else(|| bad("use unlimited, or up to 99999999900 ms"))?))
            }
            (CORRELATION_ID, _) if version == Version::Old || value.starts_with("ID:") => {
                message.correl_id(read_id(name, value)?)
            }
            (CORRELATION_ID, _) => correlation::correlate(message, value),
            (REPLY_TO, _) => {
                // Every member serves a shared queue, so the queue manager's name adds nothing.
                let queue = value.split('@').next().unwrap_or_default().parse();
                message.reply_to(queue.map_err(|error| invalid(name, value, error))?)
            }
            (PRIORITY, Version::Three) if is("asDestination") => message,
            (PRIORITY, Version::Three) => {
                let priority = value.parse().ok().filter(|&priority| priority <= MAX_PRIORITY);
                message.priority(priority.ok_or_else(|| bad("use asDestination, or 0 to 9"))?)
            }
            (PROPERTIES, Version::Three) => read_properties(value)
                .map_err(|remedy| invalid(name, value, remedy).known_as("MQWB0302E"))?
                .into_iter()
                .fold(message, |message, (name, value)| message.property(name, value)),
            _ => message,
        };
    }
    Ok(message)
}

pub(super) fn describe(message: &Received, version: Version) -> HeaderMap {
    let persistence = if message.is_persistent() { "persistent" } else { "nonPersistent" };
    let expiry = message.expiry().map_or("unlimited".to_owned(), |left| left.as_millis().max(1).to_string());
    let properties: Vec<_> = correlation::other_properties(message).map(write_property).collect();
    let is_three = version == Version::Three;
    let headers = [
        (MESSAGE_ID, Some(version.write_id(message.id()))),
        (CORRELATION_ID, version.correlation_of(message)),
        (PERSISTENCE, Some(persistence.to_owned())),
        (EXPIRY, Some(expiry)),
        (REPLY_TO, message.reply_to().map(|queue| queue.to_string())),
        (PRIORITY, is_three.then(|| message.priority().to_string())),
        (PROPERTIES, (is_three && !properties.is_empty()).then(|| properties.join(","))),
    ];
    let header = |(name, value): (&'static str, Option<String>)| {
        Some((HeaderName::from_static(name), HeaderValue::try_from(value?.replace(char::is_control, " ")).ok()?))
    };
    headers.into_iter().filter_map(header).collect()
}

fn write_property((name, value): (&str, &Property)) -> String {
    let name = name.replace([',', ';', '"'], "_");
    let kind = match value {
        Property::Boolean(_) => "boolean",
        Property::Byte(_) => "byte",
        Property::Short(_) => "short",
        Property::Integer(_) => "integer",
        Property::Long(_) => "long",
        Property::Float(_) => "float",
        Property::Double(_) => "double",
        Property::Text(_) | Property::Bytes(_) => {
            return format!("{name};\"{}\";string", value.to_string().replace('\\', "\\\\").replace('"', "\\\""));
        }
    };
    format!("{name};{value};{kind}")
}

/// Reads `name;value;type`, any number of times with commas between.
fn read_properties(list: &str) -> Result<Vec<(&str, Property)>, &'static str> {
    let (mut in_quotes, mut escaped) = (false, false);
    let items = list.split(|c| {
        in_quotes ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        c == ',' && !in_quotes
    });
    let property = |item| match str::split(item, ';').map(str::trim).collect::<Vec<_>>()[..] {
        [name, value, kind] if !name.is_empty() => Ok((name, read_value(value, &kind.to_ascii_lowercase())?)),
        [name, value] if !name.is_empty() => Ok((name, read_value(value, "string")?)),
        _ => Err("write each property as name;value;type, with no semicolon in its value"),
    };
    items.filter(|item| !item.trim().is_empty()).map(property).collect()
}

fn read_value(value: &str, kind: &str) -> Result<Property, &'static str> {
    let parsed = match kind {
        "boolean" => value.to_ascii_lowercase().parse().ok().map(Property::Boolean),
        "byte" => value.parse().ok().map(Property::Byte),
        "short" => value.parse().ok().map(Property::Short),
        "integer" => value.parse().ok().map(Property::Integer),
        "long" => value.parse().ok().map(Property::Long),
        "float" => value.parse().ok().map(Property::Float),
        "double" => value.parse().ok().map(Property::Double),
        "string" => match value.strip_prefix('"') {
            Some(rest) => rest.strip_suffix('"').map(|text| {
                text.split("\\\\").map(|part| part.replace("\\\"", "\"")).collect::<Vec<_>>().join("\\").into()
            }),
            None => Some(value.into()),
        },
        _ => return Err("a type is boolean, byte, short, integer, long, float, double or string"),
    };
    parsed.ok_or("a value does not suit its type")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn properties_keep_their_types_and_their_text() {
        let list = r#"b;true;boolean,f;1.5;float,n;-7;short,s;"a,\"b\" \\";string"#;
        let properties = read_properties(list).unwrap();
        assert_eq!(properties[2..], [("n", Property::Short(-7)), ("s", r#"a,"b" \"#.into())]);
        assert_eq!(
            properties.iter().map(|(name, value)| write_property((name, value))).collect::<Vec<_>>().join(","),
            list
        );
        for bad in ["n;300;byte", "s;\"a;b\";string", "n;1;number", ";1;long", "s;\"open;string", "bare"] {
            assert!(read_properties(bad).is_err(), "{bad}");
        }
    }
}
