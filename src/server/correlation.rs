//! Ids that clients write as text, and the 24 bytes that MQ keeps for them.

use ring::digest::{SHA256, digest};

use crate::model::{
    id::Id,
    message::{CORRELATION_TEXT, Message, Property, Received},
};

/// JMS's form of an id.
pub(super) fn prefixed(id: Id) -> String {
    format!("ID:{id}")
}

/// Hexadecimal digits are the id itself, and short text is padded. Longer text is hashed where JMS would cut it, so
/// that two ids with the same start never select each other's messages.
pub(super) fn id_for(text: &str) -> Id {
    let hashed = || Id::padded(&digest(&SHA256, text.as_bytes()).as_ref()[..24]);
    let exact = text.strip_prefix("ID:").unwrap_or(text).parse().ok();
    exact
        .or_else(|| Id::padded(text))
        .or_else(hashed)
        .unwrap_or_default()
}

pub(super) fn correlate(message: Message, text: &str) -> Message {
    let id = id_for(text);
    let message = message.correl_id(id);
    if text == prefixed(id) || text.is_empty() {
        message
    } else {
        message.property(CORRELATION_TEXT, text)
    }
}

/// A message's correlation id, as its sender wrote it.
pub(super) fn text_of(message: &Received) -> Option<String> {
    let id = Some(message.correl_id()).filter(|&id| id != Id::NONE);
    // A consumer that passes a message on may have copied the property to one with another id.
    let text = message.property(CORRELATION_TEXT).map(Property::to_string);
    text.filter(|text| id.is_none_or(|id| id == id_for(text)))
        .or(id.map(prefixed))
}

pub(super) fn other_properties(message: &Received) -> impl Iterator<Item = (&str, &Property)> {
    message
        .properties()
        .filter(|&(name, _)| name != CORRELATION_TEXT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_ids_with_one_start_stay_apart() {
        let id = Id::from(7);
        assert_eq!([id_for(&prefixed(id)), id_for(&id.to_string())], [id, id]);
        assert_eq!(Some(id_for("order-7")), Id::padded("order-7"));
        assert_ne!(
            id_for("550e8400-e29b-41d4-a716-446655440000"),
            id_for("550e8400-e29b-41d4-a716-446655440001")
        );
    }
}
