//! IBM's `/login`: a cookie in place of a password.

use axum::{
    Extension, Json,
    body::Bytes,
    extract::State,
    http::{HeaderMap, StatusCode, header::SET_COOKIE},
    response::{IntoResponse, Response},
};
use headers::{Cookie, HeaderMapExt};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Shared,
    refusal::{Refusal, parse_json},
};
use crate::server::{
    Role, Site,
    access::{TOKEN_LIFETIME, User},
};

const COOKIE: &str = "LtpaToken2";

#[derive(Deserialize)]
struct Credentials {
    username: String,
    password: String,
}

pub(super) fn token_in(headers: &HeaderMap) -> Option<String> {
    headers
        .typed_get::<Cookie>()?
        .get(COOKIE)
        .map(str::to_owned)
}

pub(super) async fn token_for(site: &Site, name: &str, password: &str) -> Result<String, Refusal> {
    let wrong = || {
        Refusal::new(
            StatusCode::UNAUTHORIZED,
            "the user name or password is wrong",
        )
        .known_as("MQWB0104E")
    };
    let user = site
        .gate
        .by_password(name, password)
        .await
        .ok_or_else(wrong)?;
    site.gate
        .issue_token(user)
        .map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error))
}

pub(super) async fn log_in(State(site): Shared, body: Bytes) -> Result<Response, Refusal> {
    let Credentials { username, password } = parse_json(&body)?;
    Ok(set_cookie(
        &site,
        &token_for(&site, &username, &password).await?,
        TOKEN_LIFETIME.as_secs(),
    ))
}

pub(super) async fn show(Extension(user): Extension<User>) -> Json<Value> {
    let roles: &[&str] = match user.role {
        Role::Admin => &["MQWebAdmin", "MQWebUser"],
        Role::ReadOnly => &["MQWebAdminRO"],
        Role::Messaging => &["MQWebUser"],
    };
    Json(json!({"user": [{"name": user.name, "role": roles}]}))
}

pub(super) async fn log_out(State(site): Shared, headers: HeaderMap) -> Response {
    if let Some(token) = token_in(&headers) {
        site.gate.revoke_token(&token);
    }
    set_cookie(&site, "", 0)
}

fn set_cookie(site: &Site, token: &str, seconds: u64) -> Response {
    let secure = if site.is_encrypted { "; Secure" } else { "" };
    let cookie =
        format!("{COOKIE}={token}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}");
    (StatusCode::NO_CONTENT, [(SET_COOKIE, cookie)]).into_response()
}
