//! plexq's own routes for operators: status, faults, scripts of MQSC, and purging.

use std::time::Duration;

use axum::{
    Extension, Json, Router,
    body::Bytes,
    extract::{Path, Query, RawQuery, State},
    http::StatusCode,
    routing::{get, post},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Routes, Shared,
    admin::session_for,
    queues::if_any,
    refusal::{Refusal, parse_json},
};
use crate::{
    admin::Outcome,
    client::{Access, AdminError, BackupRequest, Group, StructureStatus, Syncpoint},
    faults::repair,
    model::{definition::QueueDefinition, layout::Layout, name::QueueName, target::Target},
    server::{access::User, observer::shown_event, timestamp},
};

/// How many gets a purge commits at once, if MAXUMSGS allows.
const PURGE_BATCH: u64 = 1000;
const MAX_SCRIPT_LINES: usize = 100_000;

pub(super) fn watching_routes() -> Routes {
    Router::new()
        .route("/status", get(status))
        .route("/addresses", get(addresses))
        .route("/events", get(events))
        .route("/mqsc", post(run_script))
}

pub(super) fn operating_routes() -> Routes {
    Router::new()
        .route("/fail", post(fail))
        .route("/restart", post(restart))
        .route("/structures/{structure}/backup", post(back_up))
        .route("/queues/{queue}/purge", post(purge))
}

async fn addresses(State(site): Shared) -> Json<Value> {
    Json(json!({"addresses": site.addresses, "visits": site.visits.count()}))
}

fn target_in(body: &[u8]) -> Result<Target, Refusal> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Order {
        target: String,
    }
    parse_json::<Order>(body)?
        .target
        .parse()
        .map_err(Refusal::bad)
}

async fn fail(State(site): Shared, body: Bytes) -> Result<Json<Value>, Refusal> {
    let target = target_in(&body)?;
    site.group.fail(&target).await?;
    Ok(Json(json!({"target": target.to_string()})))
}

/// Whatever can fail can be restarted: for a structure that is its recovery. The answer waits for every recovery.
async fn restart(State(site): Shared, body: Bytes) -> Result<Json<Value>, Refusal> {
    let target = target_in(&body)?;
    let group = &site.group;
    match &target {
        Target::Structures | Target::Structure(_) | Target::DataSet(..) => {
            let named = match &target {
                Target::Structure(name) | Target::DataSet(name, _) => {
                    Some(group.structure(name)?.name)
                }
                _ => None,
            };
            if let Target::DataSet(_, member) = &target {
                group
                    .members()
                    .iter()
                    .find(|known| known.name == *member)
                    .ok_or(AdminError::unknown("member", member))?;
            }
            site.injector.hasten_recovery(named.as_ref());
            group.recoveries_finished().await;
            let mut needy = repair::broken_structures(group);
            needy.retain(|name| named.as_ref().is_none_or(|named| named == name));
            repair::mend(group, &needy).await?;
        }
        Target::Admin => {}
        _ => {
            // The answer waits for every recovery, so none may be left on hold.
            site.injector.hasten_recovery(None);
            group.restart(&target).await?;
        }
    }
    group.recoveries_finished().await;
    Ok(Json(json!({"target": target.to_string()})))
}

async fn back_up(
    State(site): Shared,
    Path(structure): Path<String>,
) -> Result<Json<Value>, Refusal> {
    let backups = site
        .group
        .backup(BackupRequest::of(&structure).exclint(Duration::ZERO))
        .await?;
    Ok(Json(
        json!({"messages": backups.iter().map(|backup| backup.messages).sum::<u64>()}),
    ))
}

/// CLEAR QLOCAL refuses a queue that is open, so there this gets what is available instead.
async fn purge(
    State(site): Shared,
    Path(name): Path<String>,
    RawQuery(query): RawQuery,
) -> Result<Json<Value>, Refusal> {
    if query.is_some_and(|query| !query.is_empty()) {
        return Err(Refusal::bad(
            "a purge removes every message, so it takes no query",
        ));
    }
    let mut connection = site.group.connect_for(&name)?;
    drop(connection.open(&name, Access::BROWSE).await?);
    let status = site.group.queue(&name)?;
    match site.group.clear(&status.name).await {
        Err(AdminError::InUse(_)) => {}
        cleared => return Ok(Json(json!({"purged": cleared?}))),
    }
    let batch = site
        .group
        .with_layout(|layout| PURGE_BATCH.min(layout.qmgr.maxumsgs.into()));
    let queue = connection.open(&name, Access::OPERATORS_INPUT).await?;
    let mut purged = 0;
    while purged < status.depth {
        // No application has seen the messages of an unfinished batch, so they go back with no back-out counted.
        let got = if_any(connection.get(&queue, Syncpoint::Yes).await)
            .inspect_err(|_| connection.unit().withdraw())?;
        if got.is_none() {
            break;
        }
        purged += 1;
        if purged % batch == 0 {
            connection.commit().await?;
        }
    }
    connection.commit().await?;
    Ok(Json(json!({"purged": purged})))
}

/// It keeps nothing between requests. With `partial`, a last command that is still continued is left for the client
/// to send again once it is whole.
async fn run_script(
    State(site): Shared,
    Extension(user): Extension<User>,
    body: Bytes,
) -> Result<Json<Value>, Refusal> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Script {
        text: String,
        member: Option<String>,
        #[serde(default)]
        partial: bool,
    }
    let Script {
        text,
        member,
        partial,
    } = parse_json(&body)?;
    if text
        .split(['\n', '\r'])
        .filter(|line| !line.is_empty())
        .count()
        > MAX_SCRIPT_LINES
    {
        return Err(Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format_args!("a script has at most {MAX_SCRIPT_LINES} lines"),
        ));
    }
    let mut mqsc = session_for(&site, &user, member.as_deref())?;
    let running = site.group.spawn(async move {
        let mut replies = mqsc.feed(&text).await;
        if !partial {
            replies.extend(mqsc.finish().await);
        }
        let replies = replies
            .iter()
            .map(|reply| json!({"line": reply.line(), "command": reply.command(), "text": reply.to_string(), "failed": !matches!(reply.outcome(), Outcome::Done | Outcome::PassedOver)}));
        json!({
            "replies": replies.collect::<Vec<_>>(),
            "summary": mqsc.summary(),
            "continued": mqsc.is_continued(),
            "ended": mqsc.has_ended(),
        })
    });
    Ok(Json(running.output().await))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Since {
    #[serde(default)]
    from: u64,
}

/// The answer's `next` is the `from` that gives only what is new.
async fn events(State(site): Shared, Query(Since { from }): Query<Since>) -> Json<Value> {
    let mut reader = site.group.inspector().events_from(from);
    let events: Vec<_> = std::iter::from_fn(|| reader.try_next())
        .map(|event| shown_event(&event))
        .collect();
    Json(json!({"events": events, "next": reader.position()}))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Queues {
    /// Only those with this in their names, in any case.
    #[serde(default)]
    containing: String,
    limit: Option<usize>,
}

async fn status(
    State(site): Shared,
    Extension(user): Extension<User>,
    Query(Queues { containing, limit }): Query<Queues>,
) -> Json<Value> {
    let group = &site.group;
    let containing = containing.to_ascii_uppercase();
    let members = group.members().into_iter().map(|member| {
        json!({"name": member.name, "active": member.active, "linked": member.linked, "lost_links": group.inspector().lost_links(&member.name), "connections": member.connections})
    });
    Json(group.with_layout(|layout| {
        let named = layout.queues.iter().filter(|(name, _)| name.to_ascii_uppercase().contains(&containing));
        let mut queues = named.filter_map(|(name, definition)| queue(group, name, definition));
        json!({
            "group": group.name(),
            "role": user.role.to_string(),
            "started": timestamp(site.observations.lock().began),
            "members": members.collect::<Vec<_>>(),
            "structures": group.structures().iter().map(|status| structure(group, layout, status)).collect::<Vec<_>>(),
            "queues": queues.by_ref().take(limit.unwrap_or(usize::MAX)).collect::<Vec<_>>(),
            "more_queues": queues.next().is_some(),
        })
    }))
}

fn structure(group: &Group, layout: &Layout, status: &StructureStatus) -> Value {
    json!({
        "name": status.name,
        "recover": layout.structures.get(&status.name).is_some_and(|definition| definition.recover),
        "encrypt": layout.structures.get(&status.name).is_some_and(|definition| definition.encrypt),
        "state": format!("{:?}", status.state).to_lowercase(),
        "available": status.available,
        "failed_data_sets": status.failed_data_sets,
        "bytes": status.bytes,
        "messages": status.entries_used,
        "fullness": status.fullness,
        "backup_age_s": status.backup.as_ref().map(|backup| group.now().saturating_sub(backup.finished).as_secs_f64()),
    })
}

fn queue(group: &Group, name: &QueueName, definition: &QueueDefinition) -> Option<Value> {
    let status = group.queue(name).ok()?;
    Some(json!({
        "name": name,
        "structure": definition.structure(),
        "member": definition.member,
        "description": definition.descr,
        "depth": status.depth,
        "uncommitted_puts": status.uncommitted_puts,
        "uncommitted_gets": status.uncommitted_gets,
        "locked": status.locked,
        "input_handles": status.input_handles,
        "waiting": status.waiting,
    }))
}
