//! An operator's locks on single messages, as the console takes them.

use std::time::Duration;

use axum::{
    Json, Router,
    extract::{Path, Query, State},
    http::StatusCode,
    routing::{delete, post},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Routes, Shared,
    queues::{Only, one_id, one_place, shown},
    refusal::Refusal,
};
use crate::{
    delivery::{LeaseError, LeaseId},
    group::Browse,
    model::message::Received,
};

/// Long enough to read a message, and short enough that one forgotten in a closed window comes back.
const LOCK_TIME: Duration = Duration::from_secs(120);
const PREVIEW_BYTES: usize = 64 << 10;

pub(super) fn routes() -> Routes {
    Router::new()
        .route("/queues/{queue}/locks", post(lock).get(list))
        .route("/queues/{queue}/locks/{lock}", delete(end))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Ending {
    /// The message goes too.
    #[serde(default)]
    remove: bool,
}

fn locked(lock: LeaseId, message: &Received, left: Duration) -> Value {
    let mut shown = shown(message, Some(PREVIEW_BYTES));
    (shown["lock"], shown["lock_ms"]) = (lock.to_string().into(), (left.as_millis() as u64).into());
    shown
}

async fn lock(
    State(site): Shared,
    Path(queue): Path<String>,
    Query(only): Query<Only>,
) -> Result<Json<Value>, Refusal> {
    let browse = match only {
        Only { place: Some(place), .. } => Browse::placed(one_place(&place)?),
        Only { id: Some(id), .. } => Browse::first().id_on_any_queue(one_id(&id)?),
        _ => return Err(Refusal::bad("give the message's `place` or `id`")),
    };
    let lease = site.broker.lock(&queue, browse, LOCK_TIME).await?;
    Ok(Json(locked(lease.id, &lease.message, LOCK_TIME)))
}

async fn list(State(site): Shared, Path(queue): Path<String>) -> Json<Value> {
    let locks = site.broker.locks_on(&queue).into_iter().map(|(lock, message, left)| locked(lock, &message, left));
    Json(json!({"messages": locks.collect::<Vec<_>>()}))
}

async fn end(
    State(site): Shared,
    Path((queue, lock)): Path<(String, u64)>,
    Query(Ending { remove }): Query<Ending>,
) -> Result<StatusCode, Refusal> {
    let lock =
        Some(LeaseId(lock)).filter(|&lock| site.broker.is_lease_on(lock, &queue, None)).ok_or(LeaseError::Lapsed)?;
    if remove {
        site.broker.acknowledge(lock).await
    } else {
        site.broker.reject(lock, "an operator returned it").await
    }?;
    Ok(StatusCode::NO_CONTENT)
}
