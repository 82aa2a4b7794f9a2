//! Anypoint MQ's JSON for a message, to and from MQ's.

use std::{collections::BTreeMap, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    delivery::Lease,
    model::message::{ID_TEXT, Message, Property},
    server::{
        correlation,
        http::{properties, queues::one_id, refusal::Refusal},
    },
};

/// The properties that keep the headers that are only passed on.
const GROUP: &str = "plexq.messageGroupId";
const DELAY: &str = "plexq.deliveryDelay";

const PUT_HEADERS: [&str; 7] = [
    "messageId",
    "messageGroupId",
    "deliveryDelay",
    "ttl",
    "replyTo",
    "correlationId",
    "bodyEncoding",
];
/// These describe one delivery and no message, so a message that is passed on as it came may still have them.
const DELIVERY_HEADERS: [&str; 3] = ["lockId", "deliveryCount", "created"];

const MAX_ID_CHARS: usize = 256;
const MAX_DELAY_MS: u64 = 30 * 24 * 3600 * 1000;
/// `conditional` hides longer bodies.
const CONDITIONAL_BYTES: usize = 1_000_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Sent {
    headers: Option<BTreeMap<String, Value>>,
    properties: Option<BTreeMap<String, Value>>,
    body: String,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Visibility {
    #[default]
    Full,
    None,
    Conditional,
}

/// Clients write a header's value as text or as a number.
fn text_of(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

impl Sent {
    pub fn header(&self, name: &str) -> Option<String> {
        self.headers
            .as_ref()?
            .get(name)
            .filter(|value| !value.is_null())
            .map(text_of)
    }

    fn milliseconds(&self, name: &str, most: u64) -> Result<Option<Duration>, Refusal> {
        let parse = |text: String| {
            text.parse()
                .ok()
                .filter(|&ms| ms <= most)
                .map(Duration::from_millis)
        };
        let wrong = || {
            Refusal::bad(format_args!(
                "{name} is a count of milliseconds, up to {most}"
            ))
        };
        self.header(name)
            .map(|text| parse(text).ok_or_else(wrong))
            .transpose()
    }

    fn check_headers(&self, id: &str) -> Result<(), Refusal> {
        if !(1..=MAX_ID_CHARS).contains(&id.chars().count()) {
            return Err(Refusal::bad(format_args!(
                "a messageId has 1 to {MAX_ID_CHARS} characters"
            )));
        }
        if self.header("messageId").is_some_and(|stated| stated != id) {
            return Err(Refusal::bad(
                "the header messageId differs from the id in the path",
            ));
        }
        for (name, value) in self.headers.iter().flatten() {
            if value.is_null() || DELIVERY_HEADERS.contains(&name.as_str()) {
                continue;
            }
            if !PUT_HEADERS.contains(&name.as_str()) {
                let known = PUT_HEADERS.join(", ");
                return Err(Refusal::bad(format_args!(
                    "a put has no header \"{name:.100}\": it takes {known}"
                )));
            }
            if !value.is_string() && !value.is_number() {
                return Err(Refusal::bad(format_args!(
                    "the header {name} is text or a number"
                )));
            }
        }
        Ok(())
    }

    fn take_body(&mut self) -> Result<Vec<u8>, Refusal> {
        let text = std::mem::take(&mut self.body);
        match self.header("bodyEncoding").as_deref() {
            None => Ok(text.into_bytes()),
            Some("base64") => BASE64_STANDARD
                .decode(text)
                .map_err(|error| Refusal::bad(format_args!("the body is not base64: {error}"))),
            Some(_) => Err(Refusal::bad("the only bodyEncoding is base64")),
        }
    }

    /// The message, and its delay.
    pub fn into_message(mut self, id: &str) -> Result<(Message, Duration), Refusal> {
        self.check_headers(id)?;
        let mut message = Message::new(self.take_body()?).id(one_id(id)?);
        message.expiry = self
            .milliseconds("ttl", u64::MAX)?
            .filter(|lifetime| !lifetime.is_zero());
        for (name, value) in self.properties.iter().flatten() {
            message = properties::add(message, name, property_of(name, value)?)?;
        }
        message = message.property(ID_TEXT, id);
        if let Some(group) = self.header("messageGroupId") {
            message = message.property(GROUP, group);
        }
        let delay = self.milliseconds("deliveryDelay", MAX_DELAY_MS)?;
        if let Some(delay) = delay {
            message = message.property(DELAY, delay.as_millis().to_string());
        }
        if let Some(text) = self.header("correlationId") {
            message = correlation::correlate(message, &text);
        }
        if let Some(queue) = self.header("replyTo") {
            message = message.reply_to(queue.parse().map_err(Refusal::bad)?);
        }
        Ok((message, delay.unwrap_or_default()))
    }
}

/// Refuses a value that would come back as another.
fn property_of(name: &str, value: &Value) -> Result<Property, Refusal> {
    let property = match value {
        Value::String(text) => Some(Property::from(text.as_str())),
        Value::Bool(flag) => Some(Property::from(*flag)),
        Value::Number(number) if number.is_f64() => number.as_f64().map(Property::from),
        Value::Number(number) => number.as_i64().map(Property::from),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    };
    let remedy = "use text, true, false or a number that fits 64 bits with a sign";
    property.ok_or_else(|| {
        Refusal::bad(format_args!(
            "the property \"{name:.100}\" cannot be kept: {remedy}"
        ))
    })
}

/// Every header is text.
pub(super) fn leased(
    Lease {
        id: lock,
        message,
        deliveries,
    }: &Lease,
    visibility: Visibility,
) -> Value {
    let own = |name| message.property(name).map(Property::to_string);
    // A consumer that passes a message on may have copied this property to one with another id.
    let is_its_own = |text: &String| correlation::id_for(text) == message.id();
    let created =
        jiff::Timestamp::from_second(message.put_time().as_secs() as i64).unwrap_or_default();
    let (is_hidden, text) = match visibility {
        Visibility::Full => (false, str::from_utf8(message.body())),
        Visibility::Conditional if message.body().len() <= CONDITIONAL_BYTES => {
            (false, str::from_utf8(message.body()))
        }
        _ => (true, Ok("")),
    };
    let headers = [
        (
            "messageId",
            own(ID_TEXT)
                .filter(is_its_own)
                .or(Some(message.id().to_string())),
        ),
        ("lockId", Some(lock.to_string())),
        ("deliveryCount", Some(deliveries.to_string())),
        (
            "created",
            Some(created.strftime("%a, %-d %b %Y %H:%M:%S GMT").to_string()),
        ),
        (
            "ttl",
            message.expiry().map(|left| left.as_millis().to_string()),
        ),
        ("deliveryDelay", own(DELAY)),
        ("messageGroupId", own(GROUP)),
        ("correlationId", correlation::text_of(message)),
        ("replyTo", message.reply_to().map(ToString::to_string)),
        ("payloadHidden", is_hidden.then(|| "true".to_owned())),
        ("bodyEncoding", text.is_err().then(|| "base64".to_owned())),
    ];
    let properties = correlation::other_properties(message)
        .filter(|(name, _)| ![ID_TEXT, GROUP, DELAY].contains(name));
    json!({
        "headers": headers.into_iter().filter_map(|(name, value)| Some((name, value?))).collect::<Value>(),
        "properties": properties.map(|(name, value)| (name, json_of(value))).collect::<Value>(),
        "body": text.map_or_else(|_| BASE64_STANDARD.encode(message.body()), str::to_owned),
    })
}

fn json_of(property: &Property) -> Value {
    let is_text = matches!(property, Property::Text(_) | Property::Bytes(_));
    let typed = (!is_text)
        .then(|| serde_json::from_str(&property.to_string()).ok())
        .flatten();
    typed.unwrap_or_else(|| property.to_string().into())
}
