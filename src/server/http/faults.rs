//! Faults at a chosen call, and the trace: their routes, and their part in clients' requests.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Query, Request, State},
    middleware::Next,
    response::Response,
    routing::{get, post},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Routes, Shared,
    refusal::{Refusal, parse_json},
};
use crate::{
    faults::{Entry, Fault},
    server::Site,
};

/// Marks a response that must never be sent.
#[derive(Clone, Copy)]
pub(super) struct LostAnswer;

pub(super) fn watching_routes() -> Routes {
    Router::new().route("/faults", get(armed))
}

/// The trace shows messages' ids.
pub(super) fn messaging_routes() -> Routes {
    Router::new().route("/trace", get(trace))
}

pub(super) fn operating_routes() -> Routes {
    Router::new().route("/faults", post(arm).delete(clear))
}

/// Gives an application's request the handle on the group, and the broker, whose calls are traced and struck.
pub(super) async fn observe(
    State((site, protocol)): State<(Arc<Site>, &'static str)>,
    mut request: Request,
    next: Next,
) -> Response {
    let clients = site.injector.clients(protocol);
    let group = site.group.for_clients(&clients);
    request
        .extensions_mut()
        .insert(site.broker.connecting_through(&group));
    request.extensions_mut().insert(group);
    let mut response = next.run(request).await;
    if clients.has_lost_an_answer() {
        response.extensions_mut().insert(LostAnswer);
    }
    response
}

async fn armed(State(site): Shared) -> Json<Value> {
    let armed: Vec<_> = site.injector.armed().iter().map(Fault::to_string).collect();
    Json(json!({"armed": armed}))
}

async fn arm(State(site): Shared, body: Bytes) -> Result<Json<Value>, Refusal> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Order {
        fault: String,
    }
    let fault = parse_json::<Order>(&body)?
        .fault
        .parse()
        .map_err(Refusal::bad)?;
    site.injector.arm(fault).map_err(Refusal::bad)?;
    Ok(armed(State(site)).await)
}

async fn clear(State(site): Shared) -> Json<Value> {
    site.injector.clear();
    armed(State(site)).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Latest {
    #[serde(default)]
    from: u64,
    limit: Option<usize>,
}

/// The answer's `next` is the `from` that gives only what is new.
async fn trace(State(site): Shared, Query(Latest { from, limit }): Query<Latest>) -> Json<Value> {
    let (entries, next) = site.injector.trace(from);
    let entries = &entries[entries.len().saturating_sub(limit.unwrap_or(usize::MAX))..];
    let entries: Vec<_> = entries.iter().map(Entry::to_json).collect();
    Json(json!({"entries": entries, "next": next}))
}
