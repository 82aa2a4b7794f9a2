//! What every request passes before its handler: where it comes from, who sends it, and how large it is.

use std::{future::poll_fn, net::IpAddr, pin::Pin, sync::Arc};

use axum::{
    body::{Body, Bytes, HttpBody, to_bytes},
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use bytesize::ByteSize;
use headers::{
    Authorization, HeaderMapExt, Host,
    authorization::{Basic, Bearer},
};

use super::{login, refusal::Refusal};
use crate::server::{
    Site,
    access::{Right, User},
    limits::{MAX_HEAD_BYTES, MAX_HEADERS, Share},
};

const CSRF_HEADER: &str = "ibm-mq-rest-csrf-token";
/// For a request that comes before anyone has logged in.
const MAX_OPEN_BYTES: usize = 64 << 10;
/// For commands.
const MAX_COMMAND_BYTES: usize = 16 << 20;

#[derive(Clone, Copy)]
pub(super) struct Policy {
    /// `None` for the routes that log in.
    right: Option<Right>,
    max_body_bytes: fn(&Site) -> usize,
    /// Anypoint's clients send no CSRF header. No other site's form can use the methods that change anything there.
    needs_csrf_header: bool,
    /// Even a GET takes messages, so its answer must be sent.
    get_takes: bool,
}

impl Policy {
    pub const OPEN: Self = Self {
        right: None,
        max_body_bytes: |_| MAX_OPEN_BYTES,
        needs_csrf_header: false,
        get_takes: false,
    };
    pub const MESSAGES: Self = Self {
        right: Some(Right::Messages),
        max_body_bytes: |site| site.limits.message_bytes,
        needs_csrf_header: true,
        get_takes: false,
    };
    pub const LEASES: Self = Self {
        needs_csrf_header: false,
        get_takes: true,
        ..Self::MESSAGES
    };

    pub fn needing(right: Right) -> Self {
        Self {
            right: Some(right),
            max_body_bytes: |_| MAX_COMMAND_BYTES,
            needs_csrf_header: true,
            get_takes: false,
        }
    }
}

pub(super) async fn admit(
    State((site, policy)): State<(Arc<Site>, Policy)>,
    request: Request,
    next: Next,
) -> Result<Response, Response> {
    let (mut head, body) = request.into_parts();
    let header_bytes: usize = head
        .headers
        .iter()
        .map(|(name, value)| name.as_str().len() + value.len())
        .sum();
    if header_bytes > MAX_HEAD_BYTES || head.headers.len() > MAX_HEADERS {
        let text = format!(
            "a request has at most {MAX_HEADERS} headers, of {} in all",
            ByteSize(MAX_HEAD_BYTES as u64)
        );
        return Err(
            Refusal::new(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, text).into_response(),
        );
    }
    check_source(&site, &head.headers, head.uri.path()).map_err(Refusal::into_response)?;
    if let Some(right) = policy.right {
        let user = identify(&site, &head.headers)
            .await
            .ok_or_else(|| unknown_user(&head.headers))?;
        if !user.may(right) {
            let text = format!(
                "user {:?} has the role {}, which does not allow this",
                user.name, user.role
            );
            return Err(Refusal::new(StatusCode::FORBIDDEN, text)
                .known_as("MQWB0108E")
                .into_response());
        }
        if policy.needs_csrf_header
            && !head.method.is_safe()
            && !head.headers.contains_key(CSRF_HEADER)
        {
            let text = format!(
                "a {} request needs the header {CSRF_HEADER}, with any value",
                head.method
            );
            return Err(Refusal::bad(text).known_as("MQWB0100E").into_response());
        }
        head.extensions.insert(user);
    }
    let mut share = site.budget.share();
    let reading = tokio::time::timeout(
        site.limits.stall,
        read(body, (policy.max_body_bytes)(&site), &mut share),
    );
    let body = reading
        .await
        .unwrap_or_else(|_| Err(stalled(&site)))
        .map_err(Refusal::into_response)?;
    let may_be_refused = head.method.is_safe() && !policy.get_takes;
    let (head, body) = next
        .run(Request::from_parts(head, body.into()))
        .await
        .into_parts();
    let mut answer = Answer {
        bytes: to_bytes(body, usize::MAX).await.unwrap_or_default(),
        share: site.answers.share(),
    };
    match answer.share.resize(answer.bytes.len()) {
        Err(error) if may_be_refused => {
            Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, error).into_response())
        }
        // A message that has been taken must be sent.
        _ => Ok(Response::from_parts(head, Bytes::from_owner(answer).into())),
    }
}

/// For a handler that has taken messages and can still give them back, since its answer is not refused later.
pub(super) fn check_room_for_answer(site: &Site, bytes: usize) -> Result<(), Refusal> {
    site.answers
        .share()
        .resize(bytes)
        .map_err(|error| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, error))
}

/// It counts against the budget until the client has read it.
struct Answer {
    bytes: Bytes,
    share: Share,
}

impl AsRef<[u8]> for Answer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

pub(super) fn stalled(site: &Site) -> Refusal {
    let limit = humantime::format_duration(site.limits.stall);
    Refusal::new(
        StatusCode::REQUEST_TIMEOUT,
        format_args!("a request did not arrive whole within {limit}"),
    )
}

/// Keeps other sites' pages from using a visitor's browser, directly or by pointing a name of theirs at loopback.
/// They may only link to the console.
fn check_source(site: &Site, headers: &HeaderMap, path: &str) -> Result<(), Refusal> {
    let text = |name: &str| {
        headers
            .get(name)
            .map(|value| value.to_str().unwrap_or_default())
    };
    let is_loopback = |host: Host| {
        let name = host.hostname().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name
                .parse::<IpAddr>()
                .is_ok_and(|ip| ip.to_canonical().is_loopback())
    };
    let is_own =
        |origin: &str| origin.split_once("://").map(|(_, authority)| authority) == text("host");
    let cause = if site.gate.anyone().is_some()
        && text("host").is_some()
        && !headers.typed_get().is_some_and(is_loopback)
    {
        "without a users file, the Host must be localhost or a loopback address"
    } else if !text("origin").is_none_or(is_own) {
        "the request's Origin is another site"
    } else if matches!(text("sec-fetch-site"), Some("cross-site" | "same-site")) && path != "/" {
        "another site's page made this request"
    } else {
        return Ok(());
    };
    Err(Refusal::new(StatusCode::FORBIDDEN, cause))
}

async fn identify(site: &Site, headers: &HeaderMap) -> Option<User> {
    if let Some(Authorization(basic)) = headers.typed_get::<Authorization<Basic>>() {
        return site
            .gate
            .by_password(basic.username(), basic.password())
            .await;
    }
    let bearer = headers
        .typed_get::<Authorization<Bearer>>()
        .map(|bearer| bearer.token().to_owned());
    let token = bearer.or_else(|| login::token_in(headers));
    token
        .and_then(|token| site.gate.by_token(&token))
        .or_else(|| site.gate.anyone())
}

fn unknown_user(headers: &HeaderMap) -> Response {
    let cause =
        match headers.contains_key(header::AUTHORIZATION) || login::token_in(headers).is_some() {
            true => "the user name or password is wrong, or the login has expired",
            false => "the request has no credentials",
        };
    let challenge = [(
        header::WWW_AUTHENTICATE,
        HeaderValue::from_static("Basic realm=\"plexq\", charset=\"UTF-8\""),
    )];
    (
        challenge,
        Refusal::new(StatusCode::UNAUTHORIZED, cause).known_as("MQWB0104E"),
    )
        .into_response()
}

/// The whole body, in memory of its own so that a queued message keeps no larger buffer alive.
async fn read(mut body: Body, limit: usize, share: &mut Share) -> Result<Vec<u8>, Refusal> {
    let mut bytes = Vec::new();
    while bytes.len() as u64 + body.size_hint().lower().min(u32::MAX.into()) <= limit as u64 {
        let Some(frame) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await else {
            bytes.shrink_to_fit();
            return Ok(bytes);
        };
        let frame = frame
            .map_err(|error| Refusal::bad(format_args!("the body cannot be read: {error}")))?;
        bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
        share
            .resize(bytes.len())
            .map_err(|error| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, error))?;
    }
    let text = format!(
        "this request's body takes at most {}",
        ByteSize(limit as u64)
    );
    Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, text))
}
