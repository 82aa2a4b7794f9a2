//! IBM's messaging API: text messages, one request to a unit of work.

use std::{fmt::Display, time::Duration};

use axum::{
    Extension, Json, Router,
    body::Bytes,
    extract::{Path, Query, RawQuery},
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use headers::{ContentType, HeaderMapExt};
use mime::Mime;
use serde::Deserialize;
use serde_json::json;

use super::{
    Routes,
    descriptor::{self, Version},
    queues::{Selection, if_any, one_id},
    refusal::Refusal,
};
use crate::{
    client::{Access, Browse, Connection, Group, Syncpoint},
    model::{
        id::Id,
        message::{Message, Received},
        reason::Reason,
    },
    mqi::{
        charset::{Charset, UTF_8},
        constants::MQFMT_STRING,
    },
};

const TEXT_TYPES: [&str; 5] = [
    "text/plain",
    "text/html",
    "text/xml",
    "application/json",
    "application/xml",
];
const MAX_LISTED: usize = 10_000;

/// The queue manager and the queue.
type Place = Path<(String, String)>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Parameters {
    message_id: Option<String>,
    correlation_id: Option<String>,
    wait: Option<u64>,
    limit: Option<usize>,
}

impl Parameters {
    fn check_has_no_wait(&self) -> Result<(), Refusal> {
        if self.wait.is_some() {
            Err(Refusal::bad("only a DELETE takes wait"))
        } else {
            Ok(())
        }
    }

    fn check_has_no_limit(&self) -> Result<(), Refusal> {
        if self.limit.is_some() {
            Err(Refusal::bad("only messagelist takes limit"))
        } else {
            Ok(())
        }
    }

    fn selection(&self, version: Version, headers: &HeaderMap) -> Result<Selection, Refusal> {
        descriptor::check_selects_nothing(headers)?;
        let id = self
            .message_id
            .as_deref()
            .map_or(Ok(Id::NONE), |text| descriptor::read_id("messageId", text))?;
        let correl_id = self.correlation_id.as_deref().map(|text| match version {
            Version::Old => descriptor::read_id("correlationId", text),
            Version::Three => one_id(text),
        });
        Ok(Selection {
            id,
            correl_id: correl_id.transpose()?.unwrap_or_default(),
            scans: false,
        })
    }
}

pub(super) fn routes() -> Routes {
    Router::new()
        .route(
            "/messaging/qmgr/{qmgr}/queue/{queue}/message",
            post(put).get(browse).delete(take),
        )
        .route(
            "/messaging/qmgr/{qmgr}/queue/{queue}/messagelist",
            get(list),
        )
}

async fn put(
    Extension(group): Extension<Group>,
    Extension(version): Extension<Version>,
    Path((qmgr, queue)): Place,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, Refusal> {
    if query.is_some_and(|query| !query.is_empty()) {
        return Err(Refusal::bad(
            "a put takes no query: its descriptor goes in ibm-mq-md- headers",
        ));
    }
    let is_text = |kind: Mime| {
        TEXT_TYPES.contains(&kind.essence_str())
            && kind
                .get_param(mime::CHARSET)
                .is_none_or(|set| set == mime::UTF_8)
    };
    if !headers
        .typed_get::<ContentType>()
        .map(Mime::from)
        .is_some_and(is_text)
    {
        let text = format!(
            "the Content-Type must be one of {}, in UTF-8",
            TEXT_TYPES.join(", ")
        );
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, text));
    }
    str::from_utf8(&body)
        .map_err(|error| Refusal::bad(format_args!("the body is not UTF-8: {error}")))?;
    let message = descriptor::apply(Message::new(body), &headers, version)?;
    let mut connection = group.connect_to(&qmgr)?;
    let id = connection.put_one(&queue, message, Syncpoint::No).await?;
    Ok(from(
        &connection,
        (
            StatusCode::CREATED,
            [(descriptor::MESSAGE_ID, version.write_id(id))],
        ),
    ))
}

async fn browse(
    Extension(group): Extension<Group>,
    Extension(version): Extension<Version>,
    Path((qmgr, queue)): Place,
    Query(parameters): Query<Parameters>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    parameters.check_has_no_wait()?;
    parameters.check_has_no_limit()?;
    let first = parameters
        .selection(version, &headers)?
        .browse(Browse::first());
    let mut connection = group.connect_to(&qmgr)?;
    let queue = connection.open(&queue, Access::BROWSE).await?;
    let message = if_any(connection.browse(&queue, first).await)?;
    Ok(from(&connection, as_text(message, version)?))
}

/// It waits under syncpoint, so a client that goes away meanwhile takes nothing.
async fn take(
    Extension(group): Extension<Group>,
    Extension(version): Extension<Version>,
    Path((qmgr, queue)): Place,
    Query(parameters): Query<Parameters>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    parameters.check_has_no_limit()?;
    let get = parameters
        .selection(version, &headers)?
        .get()
        .wait(Duration::from_millis(parameters.wait.unwrap_or(0)));
    let mut connection = group.connect_to(&qmgr)?;
    let queue = connection.open(&queue, Access::INPUT_SHARED).await?;
    let response = as_text(if_any(connection.get(&queue, get).await)?, version)
        .inspect_err(|_| connection.unit().withdraw())?;
    connection.commit().await?;
    Ok(from(&connection, response))
}

async fn list(
    Extension(group): Extension<Group>,
    Extension(version): Extension<Version>,
    Path((qmgr, queue)): Place,
    Query(parameters): Query<Parameters>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    parameters.check_has_no_wait()?;
    let next = parameters
        .selection(version, &headers)?
        .browse(Browse::next());
    let limit = parameters.limit.unwrap_or(10);
    let mut connection = group.connect_to(&qmgr)?;
    let queue = connection.open(&queue, Access::BROWSE).await?;
    let mut listed = Vec::new();
    while listed.len() < limit {
        let message = match connection.browse(&queue, next).await {
            Err(error)
                if matches!(
                    error.reason(),
                    Reason::NoMessageAvailable | Reason::GetInhibited
                ) =>
            {
                break;
            }
            _ if listed.len() == MAX_LISTED => {
                return Err(Refusal::bad(format_args!(
                    "a list has at most {MAX_LISTED} messages; lower the limit"
                )));
            }
            browsed => browsed?,
        };
        let format = message.descriptor().format.to_string();
        let mut item = json!({"messageId": version.write_id(message.id()), "format": format});
        if let Some(id) = version.correlation_of(&message) {
            item["correlationId"] = id.into();
        }
        listed.push(item);
    }
    Ok(from(&connection, Json(json!({"messages": listed}))))
}

fn as_text(message: Option<Received>, version: Version) -> Result<Response, Refusal> {
    let Some(message) = message else {
        return Ok(StatusCode::NO_CONTENT.into_response());
    };
    let stays = |cause: &dyn Display| {
        let id = version.write_id(message.id());
        let text = format!(
            "message {id} stays on the queue, since {cause}; `plexq get --format json` takes it whole"
        );
        Refusal::new(StatusCode::NOT_IMPLEMENTED, text)
    };
    let descriptor = message.descriptor();
    let text = Charset::of(descriptor.ccsid, descriptor.encoding)
        .and_then(|charset| charset.decode(message.body()));
    // Any bytes pass for EBCDIC, so there only the format can say that they are text.
    let is_text = descriptor.ccsid == UTF_8 || descriptor.format.bytes() == MQFMT_STRING;
    let Some(text) = text.filter(|_| is_text) else {
        return Err(stays(&"it is not text").known_as("MQWB0309E"));
    };
    let headers = descriptor::describe(&message, version).map_err(|cause| stays(&cause))?;
    let kind = [(CONTENT_TYPE, "text/plain;charset=utf-8")];
    Ok((headers, kind, text).into_response())
}

fn from(connection: &Connection, response: impl IntoResponse) -> Response {
    (
        [("ibm-mq-resolved-qmgr", connection.member().to_string())],
        response,
    )
        .into_response()
}
