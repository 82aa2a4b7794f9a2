//! plexq's own routes for messages, which take any bytes. The command line uses them.

use std::{collections::BTreeMap, time::Duration};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Path, Query, State},
    http::StatusCode,
    routing::post,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Routes, Shared, properties, refusal::Refusal};
use crate::{
    client::{Access, Browse, CallError, Connection, Get, Placed, Syncpoint},
    delivery::SentBack,
    model::{
        descriptor::Descriptor,
        id::{Id, Lrsn},
        message::{Message, Property, Received},
        name::QueueName,
        reason::Reason,
    },
    server::{Site, correlation, timestamp},
};

const MAX_PAGE: usize = 1000;
/// A page ends early once its messages take this much.
const MAX_PAGE_BYTES: usize = 1 << 20;

/// Which messages a request is for.
#[derive(Clone, Copy)]
pub(super) struct Selection {
    pub id: Id,
    pub correl_id: Id,
    /// A MsgId is found on any queue, whatever its index.
    pub scans: bool,
}

impl Selection {
    /// As plexq's own routes select.
    pub fn scanning(id: Option<&str>, correl_id: Option<&str>) -> Result<Self, Refusal> {
        let id = id.map_or(Ok(Id::NONE), one_id)?;
        let correl_id = correl_id.map_or(Ok(Id::NONE), one_id)?;
        Ok(Self {
            id,
            correl_id,
            scans: true,
        })
    }

    pub fn get(self) -> Get {
        let get = Get::new(Syncpoint::Yes).correl_id(self.correl_id);
        if self.scans {
            get.id_on_any_queue(self.id)
        } else {
            get.id(self.id)
        }
    }

    pub fn browse(self, browse: Browse) -> Browse {
        let browse = browse.correl_id(self.correl_id);
        if self.scans {
            browse.id_on_any_queue(self.id)
        } else {
            browse.id(self.id)
        }
    }
}

/// Finding no message is an answer.
pub(super) fn if_any(outcome: Result<Received, CallError>) -> Result<Option<Received>, CallError> {
    match outcome {
        Err(error) if error.reason() == Reason::NoMessageAvailable => Ok(None),
        other => other.map(Some),
    }
}

pub(super) fn routes() -> Routes {
    Router::new()
        .route(
            "/queues/{queue}/messages",
            post(put).get(browse).delete(take),
        )
        .route("/queues/{queue}/send-back", post(send_back))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Putting {
    member: Option<String>,
    persistent: Option<bool>,
    priority: Option<u8>,
    expiry_ms: Option<u64>,
    delay_ms: Option<u64>,
    correl_id: Option<String>,
    reply_to: Option<QueueName>,
    /// A JSON object of text.
    properties: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reading {
    member: Option<String>,
    id: Option<String>,
    correl_id: Option<String>,
    place: Option<String>,
    wait_ms: Option<u64>,
    /// The page starts behind the message at this place.
    after: Option<String>,
    limit: Option<usize>,
    /// Longer bodies are cut to this many bytes.
    preview: Option<usize>,
}

impl Reading {
    fn selection(&self) -> Result<Selection, Refusal> {
        Selection::scanning(self.id.as_deref(), self.correl_id.as_deref())
    }

    fn place(&self) -> Result<Option<Placed>, Refusal> {
        let Some(place) = &self.place else {
            return Ok(None);
        };
        if self.id.is_some()
            || self.correl_id.is_some()
            || self.after.is_some()
            || self.wait_ms.is_some()
        {
            return Err(Refusal::bad(
                "`place` names one message, so it takes no `id`, `correl_id`, `after` or `wait_ms`",
            ));
        }
        one_place(place).map(Some)
    }
}

/// An id of all zeros would select any message.
pub(super) fn one_id(text: &str) -> Result<Id, Refusal> {
    Some(correlation::id_for(text))
        .filter(|&id| id != Id::NONE)
        .ok_or_else(|| Refusal::bad("an id cannot be empty or all zeros"))
}

/// As [`shown`] writes it.
fn one_place(text: &str) -> Result<Placed, Refusal> {
    let parts = text
        .split_once('-')
        .and_then(|(key, slot)| key.parse().ok().zip(slot.parse().ok()));
    let (key, slot) =
        parts.ok_or_else(|| Refusal::bad("give the `place` that a browse showed for a message"))?;
    Ok(Placed {
        key: Lrsn(key),
        slot,
    })
}

pub(super) fn connect(
    site: &Site,
    queue: &str,
    member: Option<&str>,
) -> Result<Connection, CallError> {
    member.map_or_else(
        || site.group.connect_for(queue),
        |member| site.group.connect_to(member),
    )
}

async fn put(
    State(site): Shared,
    Path(queue): Path<String>,
    Query(putting): Query<Putting>,
    body: Bytes,
) -> Result<(StatusCode, Json<Value>), Refusal> {
    let Putting {
        member,
        persistent,
        priority,
        expiry_ms,
        delay_ms,
        correl_id,
        reply_to,
        properties,
    } = putting;
    if member.is_some() && delay_ms.is_some() {
        return Err(Refusal::bad(
            "a put with `delay_ms` goes through any member, so it takes no `member`",
        ));
    }
    let expiry = expiry_ms.map(Duration::from_millis);
    let mut message = Message {
        persistent,
        priority,
        expiry,
        ..Message::new(body)
    };
    let properties =
        serde_json::from_str::<BTreeMap<String, String>>(properties.as_deref().unwrap_or("{}"))
            .map_err(|error| {
                Refusal::bad(format_args!("properties is a JSON object of text: {error}"))
            })?;
    for (name, value) in properties {
        message = properties::add(message, &name, value.into())?;
    }
    if let Some(text) = correl_id {
        message = correlation::correlate(message, &text);
    }
    if let Some(queue) = reply_to {
        message = message.reply_to(queue);
    }
    let mut connection = connect(&site, &queue, member.as_deref())?;
    let id = match delay_ms {
        Some(ms) => {
            site.broker
                .send(&queue, message, Duration::from_millis(ms))
                .await?
        }
        None => connection.put_one(&queue, message, Syncpoint::No).await?,
    };
    Ok((StatusCode::CREATED, Json(json!({"id": id.to_string()}))))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Only {
    id: Option<String>,
    place: Option<String>,
}

pub(super) enum Named {
    All,
    ById(Id),
    ByPlace(Placed),
}

impl Only {
    pub fn named(&self) -> Result<Named, Refusal> {
        match (&self.id, &self.place) {
            (None, None) => Ok(Named::All),
            (Some(id), None) => one_id(id).map(Named::ById),
            (None, Some(place)) => one_place(place).map(Named::ByPlace),
            (Some(_), Some(_)) => Err(Refusal::bad(
                "give the message's `place` or its `id`, and not both",
            )),
        }
    }
}

async fn send_back(
    State(site): Shared,
    Path(queue): Path<String>,
    Query(only): Query<Only>,
) -> Result<Json<SentBack>, Refusal> {
    Ok(Json(match only.named()? {
        Named::All => site.broker.send_back(&queue, None).await?,
        Named::ById(id) => site.broker.send_back(&queue, Some(id)).await?,
        Named::ByPlace(place) => {
            site.broker
                .send_back_found(&queue, Browse::placed(place), 1)
                .await?
        }
    }))
}

async fn take(
    State(site): Shared,
    Path(queue): Path<String>,
    Query(reading): Query<Reading>,
) -> Result<Json<Value>, Refusal> {
    if reading.after.is_some() || reading.limit.is_some() {
        return Err(Refusal::bad(
            "a get takes one message, so it takes no `after` or `limit`",
        ));
    }
    let get = match reading.place()? {
        Some(place) => Get::placed(Syncpoint::Yes, place),
        None => reading
            .selection()?
            .get()
            .wait(Duration::from_millis(reading.wait_ms.unwrap_or(0))),
    };
    let mut connection = connect(&site, &queue, reading.member.as_deref())?;
    // Only an operator who has browsed knows a place.
    let access = reading
        .place()?
        .map_or(Access::INPUT_SHARED, |_| Access::OPERATORS_INPUT);
    let queue = connection.open(&queue, access).await?;
    let taken =
        if_any(connection.get(&queue, get).await)?.map(|message| shown(&message, reading.preview));
    connection.commit().await?;
    Ok(Json(json!({"messages": taken.as_slice()})))
}

async fn browse(
    State(site): Shared,
    Path(queue): Path<String>,
    Query(reading): Query<Reading>,
) -> Result<Json<Value>, Refusal> {
    if reading.wait_ms.is_some() {
        return Err(Refusal::bad(
            "a browse does not wait, so it takes no `wait_ms`",
        ));
    }
    let next = reading.selection()?.browse(Browse::next());
    let limit = reading.limit.unwrap_or(20).min(MAX_PAGE);
    let mut connection = connect(&site, &queue, reading.member.as_deref())?;
    let queue = connection.open(&queue, Access::BROWSE).await?;
    if let Some(place) = reading.place()? {
        let found = if_any(connection.browse(&queue, Browse::placed(place)).await)?;
        let found = found.map(|message| shown(&message, reading.preview));
        return Ok(Json(json!({"messages": found.as_slice(), "more": false})));
    }
    if let Some(after) = &reading.after {
        let last = if_any(
            connection
                .browse(&queue, Browse::placed(one_place(after)?))
                .await,
        )?;
        last.ok_or(Refusal::new(
            StatusCode::CONFLICT,
            "the last page's last message has gone; start again",
        ))?;
    }
    let mut messages = Vec::new();
    let mut bytes = 0;
    let has_more = loop {
        match if_any(connection.browse(&queue, next).await)? {
            Some(message) if messages.len() < limit && bytes < MAX_PAGE_BYTES => {
                let cut = message
                    .body()
                    .len()
                    .saturating_sub(reading.preview.unwrap_or(usize::MAX));
                bytes += message.to_message().length() as usize - cut;
                messages.push(shown(&message, reading.preview));
            }
            further => break further.is_some(),
        }
    };
    let status = queue
        .name()
        .and_then(|name| site.group.inspector().queue_on(&name, connection.member()));
    let available = status.map(|status| {
        status
            .depth
            .saturating_sub((status.uncommitted_puts + status.locked).into())
    });
    Ok(Json(
        json!({"messages": messages, "more": has_more, "available": available}),
    ))
}

/// The body is `text` if it is UTF-8, and `base64` if not.
pub(super) fn shown(message: &Received, preview: Option<usize>) -> Value {
    let whole = message.body();
    let body = &whole[..whole.len().min(preview.unwrap_or(usize::MAX))];
    let (key, content) = match str::from_utf8(body) {
        Ok(text) => ("text", text.to_owned()),
        Err(cut) if cut.error_len().is_none() && body.len() < whole.len() => (
            "text",
            String::from_utf8_lossy(&body[..cut.valid_up_to()]).into_owned(),
        ),
        Err(_) => ("base64", BASE64_STANDARD.encode(body)),
    };
    let mut texts = BTreeMap::new();
    let mut types = BTreeMap::new();
    for (name, value) in correlation::other_properties(message) {
        texts.insert(name, value.to_string());
        if !matches!(value, Property::Text(_)) {
            types.insert(name, properties::type_of(value));
        }
    }
    json!({
        "id": message.id().to_string(),
        "place": format!("{}-{}", message.key.0, message.slot),
        "correl_id": correlation::text_of(message),
        "put_time": timestamp(message.put_time()),
        "persistent": message.is_persistent(),
        "priority": message.priority(),
        "backout_count": message.backout_count(),
        "expiry_ms": message.expiry().map(|left| left.as_millis() as u64),
        "reply_to": message.reply_to(),
        "descriptor": message.envelope.stated_descriptor().map(shown_descriptor),
        "properties": texts,
        "property_types": types,
        "bytes": whole.len(),
        key: content,
    })
}

fn shown_descriptor(descriptor: &Descriptor) -> Value {
    json!({
        "report": descriptor.report,
        "message_type": descriptor.message_type,
        "feedback": descriptor.feedback,
        "encoding": descriptor.encoding,
        "ccsid": descriptor.ccsid,
        "format": descriptor.format.to_string(),
        "reply_to_manager": descriptor.reply_to_manager.to_string(),
        "user": descriptor.user.to_string(),
        "accounting_token": hex::encode(descriptor.accounting_token),
        "identity_data": descriptor.identity_data.to_string(),
        "application_type": descriptor.application_type,
        "application": descriptor.application.to_string(),
        "put_date": descriptor.put_date.to_string(),
        "put_time": descriptor.put_time.to_string(),
        "origin_data": descriptor.origin_data.to_string(),
        "group_id": descriptor.group_id.to_string(),
        "sequence_number": descriptor.sequence_number,
        "offset": descriptor.offset,
        "flags": descriptor.flags,
        "original_length": descriptor.original_length,
    })
}
