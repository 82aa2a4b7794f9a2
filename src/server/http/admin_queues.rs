//! The queue resource, which only version 1 of IBM's administration API has.

use axum::{
    Json, Router,
    extract::{Path, Query, State},
    http::StatusCode,
    routing::get,
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Routes, Shared, refusal::Refusal};
use crate::{
    client::QueueStatus,
    model::{
        definition::{AliasDefinition, Disposition, QueueDefinition, QueueUsage, RemoteDefinition},
        layout::Layout,
        name::matches_generic,
        reason::Reason,
    },
};

const QUEUES: &str = "/ibmmq/rest/v1/admin/qmgr/{qmgr}/queue";

#[derive(Deserialize)]
struct Place {
    qmgr: String,
    queue: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Selection {
    name: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    attributes: Option<String>,
    status: Option<String>,
}

pub(super) fn routes() -> Routes {
    let only_reading = || {
        get(show)
            .post(refuse_change)
            .patch(refuse_change)
            .delete(refuse_change)
    };
    Router::new()
        .route(QUEUES, only_reading())
        .route(&format!("{QUEUES}/{{queue}}"), only_reading())
}

async fn refuse_change() -> Refusal {
    let text =
        "plexq only shows queues here; to change one, post MQSC to /admin/action/qmgr/{qmgr}/mqsc";
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, text)
}

async fn show(
    State(site): Shared,
    Path(place): Path<Place>,
    Query(selection): Query<Selection>,
) -> Result<Json<Value>, Refusal> {
    if place.queue.is_some() && selection.name.is_some() {
        return Err(Refusal::bad(
            "name the queue in the path or in the query, and not in both",
        ));
    }
    let kind = selection.kind.as_deref().unwrap_or("all");
    if !["all", "local", "alias", "remote", "model"].contains(&kind) {
        return Err(Refusal::bad("a type is all, local, alias, remote or model"));
    }
    let member = site.group.connect_to(&place.qmgr)?.member().clone();
    let pattern = place
        .queue
        .as_deref()
        .or(selection.name.as_deref())
        .unwrap_or("*");
    let mut shown = Vec::new();
    for (name, own_kind, attributes) in site
        .group
        .with_layout(|layout| defined(layout, pattern, &member))
    {
        if kind != "all" && kind != own_kind {
            continue;
        }
        let mut queue = chosen(attributes, selection.attributes.as_deref());
        if let Some(status) = site
            .group
            .inspector()
            .queue_on(&name, &member)
            .filter(|_| own_kind == "local")
        {
            queue.extend(chosen(status_of(&status), selection.status.as_deref()));
        }
        queue.insert("name".to_owned(), name.into());
        queue.insert("type".to_owned(), own_kind.into());
        shown.push(queue);
    }
    if shown.is_empty() && place.queue.is_some() {
        return Err(Reason::UnknownObjectName.into());
    }
    Ok(Json(json!({"queue": shown})))
}

/// Each queue's name, type and attributes, as that member has them.
fn defined(layout: &Layout, pattern: &str, member: &str) -> Vec<(String, &'static str, Value)> {
    let mut queues = Vec::new();
    let mut add = |name: &str, kind, attributes: &dyn Fn() -> Value| {
        if matches_generic(pattern, name) {
            queues.push((name.to_owned(), kind, attributes()));
        }
    };
    for (name, queue) in &layout.queues {
        if queue.member.as_deref().is_none_or(|owner| owner == member) {
            add(name, "local", &|| local(queue));
        }
    }
    for (name, queue) in &layout.models {
        add(name, "model", &|| local(queue));
    }
    for (name, queue) in &layout.aliases {
        add(name, "alias", &|| alias(queue));
    }
    for (name, queue) in &layout.remotes {
        add(name, "remote", &|| remote(queue));
    }
    queues
}

/// The parts that a list such as `general,storage.maximumDepth` or `*` names.
fn chosen(whole: Value, wanted: Option<&str>) -> Map<String, Value> {
    let Value::Object(mut objects) = whole else {
        return Map::new();
    };
    let wanted: Vec<_> = wanted.unwrap_or_default().split(',').collect();
    objects.retain(|object, fields| {
        let (false, Value::Object(fields)) =
            (wanted.contains(&"*") || wanted.contains(&&**object), fields)
        else {
            return true;
        };
        fields.retain(|field, _| wanted.contains(&&*format!("{object}.{field}")));
        !fields.is_empty()
    });
    objects
}

fn local(queue: &QueueDefinition) -> Value {
    let disposition = match queue.qsgdisp {
        Disposition::Shared => "shared",
        Disposition::Private => "qmgr",
        _ => "copy",
    };
    json!({
        "general": {
            "description": queue.descr,
            "inhibitGet": !queue.get,
            "inhibitPut": !queue.put,
            "isTransmissionQueue": queue.usage != QueueUsage::Normal,
        },
        "applicationDefaults": defaults(queue.defpsist, queue.defprty),
        "storage": {"maximumDepth": queue.maxdepth, "maximumMessageLength": queue.maxmsgl},
        "queueSharingGroup": {"disposition": disposition, "structureName": queue.cfstruct},
        "extended": {
            "allowSharedInput": queue.share,
            "backoutRequeueQueueName": queue.boqname,
            "backoutThreshold": queue.bothresh,
        },
    })
}

fn alias(queue: &AliasDefinition) -> Value {
    json!({
        "general": {"description": queue.descr, "inhibitGet": !queue.get, "inhibitPut": !queue.put},
        "applicationDefaults": defaults(queue.defpsist, queue.defprty),
        "alias": {"targetName": queue.target},
    })
}

fn remote(queue: &RemoteDefinition) -> Value {
    json!({
        "general": {"description": queue.descr, "inhibitPut": !queue.put},
        "applicationDefaults": defaults(queue.defpsist, queue.defprty),
        "remote": {"queueName": queue.rname, "qmgrName": queue.rqmname, "transmissionQueueName": queue.xmitq},
    })
}

fn defaults(is_persistent: bool, priority: u8) -> Value {
    let persistence = if is_persistent {
        "persistent"
    } else {
        "nonPersistent"
    };
    json!({"messagePersistence": persistence, "messagePriority": priority})
}

fn status_of(status: &QueueStatus) -> Value {
    json!({"status": {
        "currentDepth": status.depth,
        "openInputCount": status.input_handles,
        "openOutputCount": status.output_handles,
        "uncommittedMessages": status.uncommitted_puts + status.uncommitted_gets,
    }})
}
