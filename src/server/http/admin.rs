//! IBM's administration API: the queue managers' status, and MQSC.

use axum::{
    Extension, Json, Router,
    body::Bytes,
    extract::{Path, Query, State},
    routing::{get, post},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Routes, Shared, mqsc_json, mqsc_text,
    refusal::{Refusal, parse_json},
};
use crate::{
    admin::Mqsc,
    client::MemberStatus,
    model::{name::matches_generic, reason::Reason},
    server::{
        Site,
        access::{Right, User},
        timestamp,
    },
};

/// MQRCCF_COMMAND_FAILED.
pub(super) const COMMAND_FAILED: u16 = 3008;
/// The objects after which a request takes no further DISPLAY.
const MAX_SHOWN: usize = 20_000;

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Request {
    #[serde(rename = "runCommand")]
    Text { parameters: TextParameters },
    #[serde(rename = "runCommandJSON")]
    Json(mqsc_json::Request),
}

#[derive(Deserialize)]
struct TextParameters {
    command: String,
}

#[derive(Deserialize)]
struct Filter {
    state: Option<String>,
    status: Option<String>,
}

pub(super) fn routes() -> Routes {
    Router::new()
        .route("/admin/qmgr", get(managers))
        .route("/admin/qmgr/", get(managers))
        .route("/admin/qmgr/{qmgr}", get(managers))
        .route("/admin/action/qmgr/{qmgr}/mqsc", post(run_command))
}

pub(super) fn session_for(site: &Site, user: &User, member: Option<&str>) -> Result<Mqsc, Refusal> {
    let mqsc = member
        .into_iter()
        .try_fold(Mqsc::new(&site.group), Mqsc::on)?
        .showing_at_most(MAX_SHOWN);
    Ok(if user.may(Right::Administer) {
        mqsc
    } else {
        mqsc.read_only()
    })
}

async fn run_command(
    State(site): Shared,
    Extension(user): Extension<User>,
    Path(qmgr): Path<String>,
    body: Bytes,
) -> Result<Json<Value>, Refusal> {
    let request = parse_json(&body)?;
    let command = match &request {
        Request::Text { parameters } => parameters.command.clone(),
        Request::Json(request) => request.to_command()?,
    };
    let member = site.group.connect_to(&qmgr)?.member().clone();
    let mut mqsc = session_for(&site, &user, Some(&member))?;
    // In a task of its own, so that a client that goes away leaves no command half done.
    let reply = site
        .group
        .spawn(async move { mqsc.run_one(&command).await })
        .output()
        .await;
    let (items, succeeded) = match request {
        Request::Text { .. } => mqsc_text::items(&reply),
        Request::Json(request) => request.items(&reply),
    };
    let (completion, reason) = if succeeded {
        (0, 0)
    } else {
        (2, COMMAND_FAILED)
    };
    Ok(Json(
        json!({"commandResponse": items, "overallCompletionCode": completion, "overallReasonCode": reason}),
    ))
}

async fn managers(
    State(site): Shared,
    name: Option<Path<String>>,
    Query(filter): Query<Filter>,
) -> Result<Json<Value>, Refusal> {
    let pattern = match name {
        Some(Path(name)) if name == *site.group.name() => {
            site.group.connect()?.member().to_string()
        }
        Some(Path(name)) => name,
        None => "*".to_owned(),
    };
    let mut members = site.group.members();
    members.retain(|member| matches_generic(&pattern, &member.name));
    if members.is_empty() && !pattern.ends_with('*') {
        return Err(Reason::QueueManagerNameError.into());
    }
    match filter.state.as_deref() {
        None | Some("all") => {}
        Some(wanted @ ("running" | "ended")) => members.retain(|member| wanted == state_of(member)),
        Some(_) => return Err(Refusal::bad("on z/OS a state is running or ended")),
    }
    let shown = members
        .iter()
        .map(|member| manager(&site, member, filter.status.as_deref()));
    Ok(Json(json!({"qmgr": shown.collect::<Vec<_>>()})))
}

fn state_of(member: &MemberStatus) -> &'static str {
    if member.active { "running" } else { "ended" }
}

fn manager(site: &Site, member: &MemberStatus, wanted: Option<&str>) -> Value {
    let mut shown = json!({"name": member.name, "state": state_of(member)});
    if let Some(wanted) = wanted.filter(|_| member.active) {
        let attributes = [
            (
                "started",
                json!(timestamp(site.observations.lock().start_of(&member.name))),
            ),
            ("connectionCount", json!(member.connections)),
            ("channelInitiatorState", json!("stopped")),
            ("publishSubscribeState", json!("stopped")),
        ];
        let is_wanted = |name: &str| {
            wanted.split(',').any(|asked| {
                matches!(asked, "*" | "status") || asked.strip_prefix("status.") == Some(name)
            })
        };
        shown["status"] = attributes
            .into_iter()
            .filter(|(name, _)| is_wanted(name))
            .collect();
    }
    shown
}
