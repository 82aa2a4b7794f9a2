//! Anypoint MQ's broker API, as leases.

mod message;

use std::time::Duration;

use axum::{
    Extension, Form, Json, Router,
    body::Bytes,
    extract::{FromRequest, Path, Query, Request, State},
    http::{
        StatusCode,
        header::{CONTENT_LENGTH, CONTENT_TYPE},
    },
    response::{IntoResponse, Response},
    routing::{delete, put},
};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use self::message::{Sent, Visibility, leased};
use super::{
    Routes, Shared, guard, login,
    queues::one_id,
    refusal::{Refusal, parse_json},
};
use crate::{
    delivery::{Broker, Lease, LeaseError, LeaseId},
    model::reason::Reason,
    server::{Site, access::TOKEN_LIFETIME},
};

const DESTINATION: &str =
    "/organizations/{organization}/environments/{environment}/destinations/{queue}";
const MAX_BATCH: u64 = 10;
const MAX_POLL_MS: u64 = 20_000;
const MAX_LOCK_MS: u64 = 86_400_000;

type Answer = Result<Response, Refusal>;

#[derive(Deserialize)]
struct Place {
    #[serde(deserialize_with = "queue_of_destination")]
    queue: String,
    #[serde(default)]
    id: String,
    #[serde(default)]
    lock: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Polling {
    polling_time: Option<u64>,
    batch_size: Option<u64>,
    lock_ttl: Option<u64>,
    #[serde(default)]
    payload_visibility: Visibility,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Fetching {
    lock_ttl: Option<u64>,
    #[serde(default)]
    payload_visibility: Visibility,
}

/// What a request says of one lock.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Order {
    message_id: String,
    lock_id: String,
    ttl: Option<u64>,
    /// plexq's own: why a message is returned, for its history.
    reason: Option<String>,
}

#[derive(Clone, Copy)]
enum Verb {
    Acknowledge,
    Return,
    Extend,
}

/// Anypoint's names have hyphens and no underscores, and MQ's have underscores and no hyphens.
fn queue_of_destination<'de, D: Deserializer<'de>>(name: D) -> Result<String, D::Error> {
    Ok(String::deserialize(name)?.replace('-', "_"))
}

pub(super) fn routes() -> Routes {
    let one = |verb| move |site, place, body| settle_one(site, place, body, verb);
    let batch = |verb| move |site, place, body| settle_batch(site, place, body, verb);
    let messages = Router::new()
        .route(
            "/messages",
            put(send_batch)
                .get(receive)
                .head(refuse_head)
                .delete(batch(Verb::Acknowledge)),
        )
        .route(
            "/messages/locks",
            delete(batch(Verb::Return)).patch(batch(Verb::Extend)),
        )
        .route(
            "/messages/{id}",
            put(send_one)
                .get(fetch)
                .head(refuse_head)
                .delete(one(Verb::Acknowledge)),
        )
        .route(
            "/messages/{id}/locks/{lock}",
            delete(one(Verb::Return)).patch(one(Verb::Extend)),
        );
    Router::new().nest(DESTINATION, messages)
}

#[derive(Deserialize)]
pub(super) struct Client {
    client_id: String,
    client_secret: String,
}

pub(super) async fn authorize(State(site): Shared, Form(client): Form<Client>) -> Answer {
    let token = login::token_for(&site, &client.client_id, &client.client_secret).await?;
    let names = json!({"envId": site.group.name(), "orgId": "plexq"});
    Ok(
        Json(json!({"access_token": token, "token_type": "bearer", "simple_client": names}))
            .into_response(),
    )
}

/// The way in for a connected app, which may send its credentials as JSON or as a form.
pub(super) async fn issue_token(State(site): Shared, request: Request) -> Answer {
    let is_json = request
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
    let client: Client = if is_json {
        Json::from_request(request, &())
            .await
            .map_err(Refusal::bad)?
            .0
    } else {
        Form::from_request(request, &())
            .await
            .map_err(Refusal::bad)?
            .0
    };
    let token = login::token_for(&site, &client.client_id, &client.client_secret).await?;
    Ok(Json(json!({"access_token": token, "token_type": "bearer", "expires_in": TOKEN_LIFETIME.as_secs()})).into_response())
}

/// Gives a refusal Anypoint's status and body in place of IBM's.
pub(super) async fn restate_refusal(response: Response) -> Response {
    let (mut head, body) = response.into_parts();
    let Some(refusal) = head.extensions.remove::<Refusal>() else {
        return Response::from_parts(head, body);
    };
    head.status = match refusal.reason {
        None | Some(Reason::UnknownObjectName) => refusal.status,
        Some(Reason::NoMessageAvailable | Reason::UnknownAliasBaseQueue) => StatusCode::NOT_FOUND,
        Some(Reason::PutInhibited | Reason::GetInhibited) => StatusCode::FORBIDDEN,
        Some(Reason::MessageTooBigForQueue | Reason::WrongStructureLevel) => {
            StatusCode::PAYLOAD_TOO_LARGE
        }
        Some(Reason::QueueFull | Reason::StorageMediumFull | Reason::SyncpointLimitReached) => {
            StatusCode::TOO_MANY_REQUESTS
        }
        Some(Reason::PersistentNotAllowed | Reason::FunctionNotSupported) => {
            StatusCode::BAD_REQUEST
        }
        Some(_) => StatusCode::SERVICE_UNAVAILABLE,
    };
    head.headers.remove(CONTENT_LENGTH);
    Response::from_parts(head, result(None, Err(refusal)).to_string().into())
}

fn result(id: Option<&str>, outcome: Result<(), Refusal>) -> Value {
    match outcome {
        Ok(()) => json!({"messageId": id, "status": "successful", "statusMessage": "done"}),
        Err(Refusal { text, reason, .. }) => {
            json!({"messageId": id, "status": "failure", "statusMessage": text, "reasonCode": reason.map(Reason::code)})
        }
    }
}

fn within(
    name: &str,
    value: Option<u64>,
    default: u64,
    range: std::ops::RangeInclusive<u64>,
) -> Result<u64, Refusal> {
    let wrong = || {
        Refusal::bad(format_args!(
            "{name} is from {} to {}",
            range.start(),
            range.end()
        ))
    };
    Some(value.unwrap_or(default))
        .filter(|value| range.contains(value))
        .ok_or_else(wrong)
}

/// Also refuses a queue that does not exist, which would otherwise fail item by item under a status of 200.
fn parse_batch<T: serde::de::DeserializeOwned>(
    site: &Site,
    queue: &str,
    body: &[u8],
) -> Result<Vec<T>, Refusal> {
    site.group
        .queue(queue)
        .map_err(|_| Reason::UnknownObjectName)?;
    let batch: Vec<T> = parse_json(body)?;
    within(
        "the size of a batch",
        Some(batch.len() as u64),
        0,
        1..=MAX_BATCH,
    )
    .map(|_| batch)
}

async fn send(
    site: &Site,
    broker: &Broker,
    queue: &str,
    id: &str,
    sent: Sent,
) -> Result<(), Refusal> {
    let (mut message, delay) = sent.into_message(id)?;
    // Anypoint MQ's storage is durable, so its clients have no way to ask for that.
    if site.group.with_layout(|layout| {
        layout
            .structure_of(queue)
            .is_some_and(|(_, structure)| structure.recover)
    }) {
        message = message.persistent(true);
    }
    broker.send(queue, message, delay).await?;
    Ok(())
}

async fn send_one(
    State(site): Shared,
    Extension(broker): Extension<Broker>,
    Path(Place { queue, id, .. }): Path<Place>,
    body: Bytes,
) -> Answer {
    send(&site, &broker, &queue, &id, parse_json(&body)?).await?;
    Ok((StatusCode::CREATED, Json(result(Some(&id), Ok(())))).into_response())
}

async fn send_batch(
    State(site): Shared,
    Extension(broker): Extension<Broker>,
    Path(Place { queue, .. }): Path<Place>,
    body: Bytes,
) -> Answer {
    let mut results = Vec::new();
    for sent in parse_batch::<Sent>(&site, &queue, &body)? {
        let id = sent.header("messageId").unwrap_or_default();
        results.push(result(
            Some(&id),
            send(&site, &broker, &queue, &id, sent).await,
        ));
    }
    Ok(Json(results).into_response())
}

fn lock_time(lock_ttl: Option<u64>) -> Result<Duration, Refusal> {
    within("lockTtl", lock_ttl, 120_000, 0..=MAX_LOCK_MS).map(Duration::from_millis)
}

/// The router would otherwise answer a HEAD as a GET, which leases a message, and then drop the body.
async fn refuse_head() -> StatusCode {
    StatusCode::METHOD_NOT_ALLOWED
}

/// It waits only for the first message.
async fn receive(
    State(site): Shared,
    Extension(broker): Extension<Broker>,
    Path(Place { queue, .. }): Path<Place>,
    Query(polling): Query<Polling>,
) -> Answer {
    let mut wait = Duration::from_millis(within(
        "pollingTime",
        polling.polling_time,
        10_000,
        0..=MAX_POLL_MS,
    )?);
    let time = lock_time(polling.lock_ttl)?;
    let mut leases = Vec::new();
    for _ in 0..within("batchSize", polling.batch_size, 1, 1..=MAX_BATCH)? {
        // Each is held until the batch is whole, so that a very short lock cannot bring one into it twice.
        match broker
            .lease(
                &queue,
                time.max(Duration::from_secs(5)),
                std::mem::take(&mut wait),
            )
            .await
        {
            Ok(lease) => leases.push(lease),
            Err(error) if error.reason() == Reason::NoMessageAvailable || !leases.is_empty() => {
                break;
            }
            Err(error) => return Err(error.into()),
        }
    }
    leases.retain(|lease| site.broker.extend(lease.id, time).is_ok());
    if leases.is_empty() {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    deliver(&site, &leases, polling.payload_visibility)
}

fn deliver(site: &Site, leases: &[Lease], visibility: Visibility) -> Answer {
    let messages: Value = leases
        .iter()
        .map(|lease| leased(lease, visibility))
        .collect();
    let body = messages.to_string();
    if let Err(refusal) = guard::check_room_for_answer(site, body.len()) {
        for lease in leases {
            site.broker.withdraw(lease.id);
        }
        return Err(refusal);
    }
    Ok(([(CONTENT_TYPE, "application/json")], body).into_response())
}

async fn fetch(
    State(site): Shared,
    Extension(broker): Extension<Broker>,
    Path(Place { queue, id, .. }): Path<Place>,
    Query(fetching): Query<Fetching>,
) -> Answer {
    let lease = broker
        .lease_id(&queue, one_id(&id)?, lock_time(fetching.lock_ttl)?)
        .await?;
    deliver(&site, &[lease], fetching.payload_visibility)
}

async fn settle(site: &Site, queue: &str, order: &Order, verb: Verb) -> Result<(), Refusal> {
    let broker = &site.broker;
    let id = one_id(&order.message_id)?;
    let lease = order
        .lock_id
        .parse()
        .ok()
        .map(LeaseId)
        .filter(|&lease| broker.is_lease_on(lease, queue, Some(id)));
    let lease = lease.ok_or(LeaseError::Lapsed)?;
    Ok(match verb {
        Verb::Acknowledge => broker.acknowledge(lease).await,
        Verb::Return => {
            broker
                .reject(
                    lease,
                    order.reason.as_deref().unwrap_or("a consumer returned it"),
                )
                .await
        }
        Verb::Extend => broker.extend(
            lease,
            Duration::from_millis(within("ttl", order.ttl, u64::MAX, 0..=MAX_LOCK_MS)?),
        ),
    }?)
}

fn settled(order: &Order, outcome: Result<(), Refusal>) -> Value {
    let mut settled = result(Some(&order.message_id), outcome);
    settled["lockId"] = order.lock_id.as_str().into();
    settled
}

async fn settle_one(
    State(site): Shared,
    Path(Place { queue, id, lock }): Path<Place>,
    body: Bytes,
    verb: Verb,
) -> Answer {
    let stated: Order = if body.is_empty() {
        Order::default()
    } else {
        parse_json(&body)?
    };
    let order = Order {
        message_id: id,
        lock_id: if lock.is_empty() {
            stated.lock_id
        } else {
            lock
        },
        ..stated
    };
    settle(&site, &queue, &order, verb).await?;
    Ok(Json(settled(&order, Ok(()))).into_response())
}

async fn settle_batch(
    State(site): Shared,
    Path(Place { queue, .. }): Path<Place>,
    body: Bytes,
    verb: Verb,
) -> Answer {
    let mut results = Vec::new();
    for order in parse_batch::<Order>(&site, &queue, &body)? {
        results.push(settled(&order, settle(&site, &queue, &order, verb).await));
    }
    Ok(Json(results).into_response())
}
