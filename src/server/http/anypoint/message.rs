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
        http::{queues::one_id, refusal::Refusal},
    },
};

/// The properties that keep the headers that are only passed on.
const GROUP: &str = "plexq.messageGroupId";
const DELAY: &str = "plexq.deliveryDelay";

const MAX_ID_CHARS: usize = 256;
const MAX_DELAY_MS: u64 = 30 * 24 * 3600 * 1000;
/// `conditional` hides longer bodies.
const CONDITIONAL_BYTES: usize = 1_000_000;

#[derive(Deserialize)]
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
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl Sent {
    pub fn header(&self, name: &str) -> Option<String> {
        self.headers.as_ref()?.get(name).filter(|value| !value.is_null()).map(text_of)
    }

    fn milliseconds(&self, name: &str, most: u64) -> Result<Option<Duration>, Refusal> {
        let parse = |text: String| text.parse().ok().filter(|&ms| ms <= most).map(Duration::from_millis);
        let wrong = || Refusal::bad(format_args!("{name} is a count of milliseconds, up to {most}"));
        self.header(name).map(|text| parse(text).ok_or_else(wrong)).transpose()
    }

    /// The message, and its delay.
    pub fn into_message(self, id: &str) -> Result<(Message, Duration), Refusal> {
        if !(1..=MAX_ID_CHARS).contains(&id.chars().count()) {
            return Err(Refusal::bad(format_args!("a messageId has 1 to {MAX_ID_CHARS} characters")));
        }
        let (delay, lifetime) =
            (self.milliseconds("deliveryDelay", MAX_DELAY_MS)?, self.milliseconds("ttl", u64::MAX)?);
        let [group, reply_to, correlation] =
            ["messageGroupId", "replyTo", "correlationId"].map(|name| self.header(name));
        let mut message = Message { expiry: lifetime.filter(|time| !time.is_zero()), ..Message::new(self.body) };
        for (name, value) in self.properties.into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            let typed = value
                .as_bool()
                .map(Property::from)
                .or(value.as_i64().map(Property::from))
                .or(value.as_f64().map(Property::from));
            message = message.property(name, typed.unwrap_or_else(|| text_of(&value).into()));
        }
        let own =
            [(ID_TEXT, Some(id.to_owned())), (GROUP, group), (DELAY, delay.map(|delay| delay.as_millis().to_string()))];
        message = own
            .into_iter()
            .filter_map(|(name, text)| Some((name, text?)))
            .fold(message, |own, (name, text)| own.property(name, text));
        message = correlation.as_deref().into_iter().fold(message, correlation::correlate);
        message = reply_to
            .map(|queue| queue.parse())
            .transpose()
            .map_err(Refusal::bad)?
            .into_iter()
            .fold(message, Message::reply_to);
        Ok((message.id(one_id(id)?), delay.unwrap_or_default()))
    }
}

/// Every header is text.
pub(super) fn leased(Lease { id: lock, message, deliveries }: &Lease, visibility: Visibility) -> Value {
    let own = |name| message.property(name).map(Property::to_string);
    // A consumer that passes a message on may have copied this property to one with another id.
    let is_its_own = |text: &String| correlation::id_for(text) == message.id();
    let created = jiff::Timestamp::from_second(message.put_time().as_secs() as i64).unwrap_or_default();
    let (is_hidden, text) = match visibility {
        Visibility::Full => (false, str::from_utf8(message.body())),
        Visibility::Conditional if message.body().len() <= CONDITIONAL_BYTES => (false, str::from_utf8(message.body())),
        _ => (true, Ok("")),
    };
    let headers = [
        ("messageId", own(ID_TEXT).filter(is_its_own).or(Some(message.id().to_string()))),
        ("lockId", Some(lock.to_string())),
        ("deliveryCount", Some(deliveries.to_string())),
        ("created", Some(created.strftime("%a, %-d %b %Y %H:%M:%S GMT").to_string())),
        ("ttl", message.expiry().map(|left| left.as_millis().to_string())),
        ("deliveryDelay", own(DELAY)),
        ("messageGroupId", own(GROUP)),
        ("correlationId", correlation::text_of(message)),
        ("replyTo", message.reply_to().map(ToString::to_string)),
        ("payloadHidden", is_hidden.then(|| "true".to_owned())),
        ("bodyEncoding", text.is_err().then(|| "base64".to_owned())),
    ];
    let properties = correlation::other_properties(message).filter(|(name, _)| ![ID_TEXT, GROUP, DELAY].contains(name));
    json!({
        "headers": headers.into_iter().filter_map(|(name, value)| Some((name, value?))).collect::<Value>(),
        "properties": properties.map(|(name, value)| (name, json_of(value))).collect::<Value>(),
        "body": text.map_or_else(|_| BASE64_STANDARD.encode(message.body()), str::to_owned),
    })
}

fn json_of(property: &Property) -> Value {
    let is_text = matches!(property, Property::Text(_) | Property::Bytes(_));
    let typed = (!is_text).then(|| serde_json::from_str(&property.to_string()).ok()).flatten();
    typed.unwrap_or_else(|| property.to_string().into())
}
