//! Properties as requests give them, and as the header `ibm-mq-usr` carries them.

use super::refusal::Refusal;
use crate::{
    delivery::HISTORY,
    model::message::{CORRELATION_TEXT, Message, Property},
};

const NOT_IN_NAMES: [char; 3] = [',', ';', '"'];

/// Refuses a property that would replace another, or that no getter would be shown.
pub(super) fn add(message: Message, name: &str, value: Property) -> Result<Message, Refusal> {
    if name.is_empty() {
        return Err(Refusal::bad("a property needs a name"));
    }
    if name == CORRELATION_TEXT {
        return Err(Refusal::bad(format_args!(
            "{name} cannot be a property: give it as the correlation id"
        )));
    }
    if message
        .headers
        .as_ref()
        .is_some_and(|headers| headers.properties.contains_key(name))
    {
        return Err(Refusal::bad(format_args!(
            "the property \"{name:.100}\" is given twice"
        )));
    }
    Ok(message.property(name, value))
}

pub(super) fn type_of(value: &Property) -> &'static str {
    match value {
        Property::Boolean(_) => "boolean",
        Property::Byte(_) => "byte",
        Property::Short(_) => "short",
        Property::Integer(_) => "integer",
        Property::Long(_) => "long",
        Property::Float(_) => "float",
        Property::Double(_) => "double",
        Property::Text(_) => "string",
        Property::Bytes(_) => "bytes",
        Property::Null => "null",
    }
}

/// Why a property cannot be written in a header.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Unwritable {
    #[error("has a name that a header cannot carry")]
    Name,
    #[error("holds a line break or another control character")]
    Control,
    #[error("holds bytes, for which the header has no type")]
    Bytes,
}

/// HTTP allows a header no control character of ASCII but the tab.
fn has_control(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_control() && c != '\t')
}

fn is_writable_name(name: &str) -> bool {
    !name.is_empty() && name.trim() == name && !name.contains(NOT_IN_NAMES) && !has_control(name)
}

pub(super) fn write(name: &str, value: &Property) -> Result<String, Unwritable> {
    if !is_writable_name(name) {
        return Err(Unwritable::Name);
    }
    let text = match value {
        Property::Bytes(_) => return Err(Unwritable::Bytes),
        Property::Null => quoted(""),
        // Each line of the history starts with a time, so they can be run together.
        Property::Text(lines) if name == HISTORY => quoted(&lines.replace('\n', " ")),
        Property::Text(text) => quoted(text),
        other => other.to_string(),
    };
    if has_control(&text) {
        return Err(Unwritable::Control);
    }
    Ok(format!("{name};{text};{}", type_of(value)))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// Reads `name;value;type`, any number of times with commas between.
pub(super) fn read(list: &str) -> Result<Vec<(&str, Property)>, &'static str> {
    let mut in_quotes = false;
    let mut escaped = false;
    let items = list.split(|c| {
        in_quotes ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        c == ',' && !in_quotes
    });
    let property = |item| match str::split(item, ';').map(str::trim).collect::<Vec<_>>()[..] {
        [name, value, kind] if is_writable_name(name) => {
            Ok((name, read_value(value, &kind.to_ascii_lowercase())?))
        }
        [name, value] if is_writable_name(name) => Ok((name, read_value(value, "string")?)),
        _ => Err(
            "write each property as name;value;type, with no quote in its name and no semicolon in its value",
        ),
    };
    items
        .filter(|item| !item.trim().is_empty())
        .map(property)
        .collect()
}

fn read_value(value: &str, kind: &str) -> Result<Property, &'static str> {
    let parsed = match kind {
        "boolean" => value
            .to_ascii_lowercase()
            .parse()
            .ok()
            .map(Property::Boolean),
        "byte" => value.parse().ok().map(Property::Byte),
        "short" => value.parse().ok().map(Property::Short),
        "integer" => value.parse().ok().map(Property::Integer),
        "long" => value.parse().ok().map(Property::Long),
        "float" => value.parse().ok().map(Property::Float),
        "double" => value.parse().ok().map(Property::Double),
        "string" => match value.strip_prefix('"') {
            Some(rest) => rest.strip_suffix('"').map(|text| {
                text.split("\\\\")
                    .map(|part| part.replace("\\\"", "\""))
                    .collect::<Vec<_>>()
                    .join("\\")
                    .into()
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
        let properties = read(list).unwrap();
        assert_eq!(
            properties[2..],
            [("n", Property::Short(-7)), ("s", r#"a,"b" \"#.into())]
        );
        assert_eq!(
            properties
                .iter()
                .map(|(name, value)| write(name, value).unwrap())
                .collect::<Vec<_>>()
                .join(","),
            list
        );
        for bad in [
            "n;300;byte",
            "s;\"a;b\";string",
            "n;1;number",
            ";1;long",
            "s;\"open;string",
            "bare",
            "a\"b;1;long",
        ] {
            assert!(read(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_property_is_written_whole_or_not_at_all() {
        assert_eq!(
            write("größe", &"a;b\tc".into()).unwrap(),
            "größe;\"a;b\tc\";string"
        );
        assert_eq!(
            write(HISTORY, &"first\nsecond".into()).unwrap(),
            "plexq.history;\"first second\";string"
        );
        assert_eq!(
            write("lines", &"first\nsecond".into()),
            Err(Unwritable::Control)
        );
        assert_eq!(write("raw", &vec![1, 2].into()), Err(Unwritable::Bytes));
        for name in ["", " padded", "a,b", "a;b", "a\"b", "a\rb"] {
            assert_eq!(write(name, &true.into()), Err(Unwritable::Name), "{name}");
        }
    }
}
