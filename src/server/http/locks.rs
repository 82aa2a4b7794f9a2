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
    queues::{Named, Only, shown},
    refusal::Refusal,
};
use crate::{
    client::{Browse, Placed},
    delivery::{LeaseError, LeaseId},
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
pub(super) struct Ending {
    /// The message goes too.
    #[serde(default)]
    remove: bool,
}

impl Ending {
    pub fn removes(&self) -> bool {
        self.remove
    }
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
    let browse = match only.named()? {
        Named::ByPlace(place) => Browse::placed(place),
        Named::ById(id) => Browse::first().id_on_any_queue(id),
        Named::All => return Err(Refusal::bad("give the message's `place` or `id`")),
    };
    let lease = site.broker.lock(&queue, browse, LOCK_TIME).await?;
    Ok(Json(locked(lease.id, &lease.message, LOCK_TIME)))
}

async fn list(
    State(site): Shared,
    Path(queue): Path<String>,
    Query(only): Query<Only>,
) -> Result<Json<Value>, Refusal> {
    let named = only.named()?;
    let mut messages = Vec::new();
    for (lock, message, left) in site.broker.locks_on(&queue) {
        let is_wanted = match named {
            Named::All => true,
            Named::ById(id) => id == message.id(),
            Named::ByPlace(place) => place == Placed::from(&message),
        };
        if is_wanted {
            messages.push(locked(lock, &message, left));
        }
    }
    Ok(Json(json!({"messages": messages})))
}

async fn end(
    State(site): Shared,
    Path((queue, lock)): Path<(String, u64)>,
    Query(ending): Query<Ending>,
) -> Result<StatusCode, Refusal> {
    let lock = Some(LeaseId(lock))
        .filter(|&lock| site.broker.is_lease_on(lock, &queue, None))
        .ok_or(LeaseError::Lapsed)?;
    if ending.removes() {
        site.broker.acknowledge(lock).await
    } else {
        site.broker.reject(lock, "an operator returned it").await
    }?;
    Ok(StatusCode::NO_CONTENT)
}
