//! The HTTP port: its routes, and one connection's requests.

mod admin;
mod admin_queues;
mod anypoint;
mod console;
mod control;
mod descriptor;
mod faults;
mod guard;
mod holds;
mod locks;
mod login;
mod messaging;
mod mqsc_json;
mod mqsc_text;
mod properties;
mod queues;
mod refusal;
mod repeats;

use std::{convert::Infallible, sync::Arc};

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    middleware::{from_fn_with_state, map_response},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::io;

pub(super) use self::descriptor::reply_manager_of;
use self::{guard::Policy, refusal::Refusal};
use super::{
    Site,
    access::Right,
    limits::{MAX_HEAD_BYTES, MAX_HEADERS},
    listen::{self, Crowded, Socket},
    metrics,
};

type Shared = State<Arc<Site>>;
type Routes = Router<Arc<Site>>;

pub(super) fn routes(site: &Arc<Site>) -> Router {
    let under = |policy: Policy, routes: Routes| {
        routes.route_layer(from_fn_with_state((Arc::clone(site), policy), guard::admit))
    };
    let needing = |right, routes| under(Policy::needing(right), routes);
    let observed = |protocol, routes: Routes| {
        routes.route_layer(from_fn_with_state(
            (Arc::clone(site), protocol),
            faults::observe,
        ))
    };
    let ibm = Router::new()
        .merge(under(
            Policy::OPEN,
            Router::new().route("/login", post(login::log_in)),
        ))
        .merge(needing(
            Right::Enter,
            Router::new().route("/login", get(login::show).delete(login::log_out)),
        ))
        .merge(under(
            Policy::MESSAGES,
            observed("rest", messaging::routes()),
        ))
        .merge(needing(Right::Watch, admin::routes()));
    let seen = Arc::new(repeats::Seen::default());
    let once =
        |routes: Routes| routes.route_layer(from_fn_with_state(Arc::clone(&seen), repeats::refuse));
    let own = Router::new()
        .merge(under(
            Policy::MESSAGES,
            once(
                queues::routes()
                    .merge(locks::routes())
                    .merge(faults::messaging_routes()),
            ),
        ))
        .merge(
            under(Policy::MESSAGES, once(holds::routes(site)))
                .route_layer(map_response(holds::keep_open)),
        )
        .merge(needing(
            Right::Watch,
            once(control::watching_routes().merge(faults::watching_routes())),
        ))
        .merge(needing(
            Right::Administer,
            once(control::operating_routes().merge(faults::operating_routes())),
        ));
    let anypoint = Router::new()
        .merge(under(
            Policy::OPEN,
            Router::new().route("/authorize", post(anypoint::authorize)),
        ))
        .merge(under(
            Policy::LEASES,
            observed("anypoint", anypoint::routes()),
        ))
        .layer(map_response(refusal::finish))
        .layer(map_response(anypoint::restate_refusal));
    let versions = descriptor::Version::ALL.into_iter();
    versions
        .fold(Router::new(), |routes, (path, version)| {
            routes.nest(path, ibm.clone().layer(axum::Extension(version)))
        })
        .nest("/plexq/v1", own)
        .nest("/api/v1", anypoint)
        .merge(under(
            Policy::OPEN,
            Router::new().route("/accounts/oauth2/token", post(anypoint::issue_token)),
        ))
        .merge(needing(Right::Watch, admin_queues::routes()))
        .merge(needing(
            Right::Watch,
            Router::new().route("/metrics", get(scrape)),
        ))
        .merge(needing(
            Right::Enter,
            Router::new().route("/healthz", get(health)),
        ))
        .merge(
            needing(Right::Enter, console::routes())
                .route_layer(map_response(console::show_refusal)),
        )
        .layer(axum::extract::DefaultBodyLimit::disable())
        .layer(map_response(refusal::finish))
        .with_state(Arc::clone(site))
}

async fn scrape(State(site): Shared) -> impl IntoResponse {
    let page = site
        .group
        .clone()
        .platform()
        .blocking(move || metrics::scrape(&site))
        .await;
    (
        [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
        page,
    )
}

/// A failed structure is what the server is for, so only a group with no member is unhealthy.
async fn health(State(site): Shared) -> Result<&'static str, Refusal> {
    let trouble = if site.group.inspector().has_failed_log() {
        "a member cannot write its log"
    } else if !site.group.members().iter().any(|member| member.active) {
        "no member is active"
    } else if site.observations.lock().disk_is_full {
        "the disk is nearly full"
    } else {
        return Ok("ok\n");
    };
    Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, trouble))
}

/// A client that goes away drops its request where it stands, so a waiting get takes nothing.
pub(super) async fn converse(
    site: Arc<Site>,
    routes: Router,
    mut socket: Socket,
    admission: Result<(), Crowded>,
) {
    site.visits.count_one();
    if let Err(crowded) = admission {
        return listen::part(
            socket,
            &Refusal::new(StatusCode::SERVICE_UNAVAILABLE, crowded).on_the_wire(),
        )
        .await;
    }
    let is_stalled = {
        // Hyper stops reading once it holds the start of another request, and would then miss the client's going.
        let (mut from_client, to_client) = io::split(&mut socket);
        let (inbound, mut feed) = io::duplex(MAX_HEAD_BYTES);
        let service = TowerToHyperService::new(routes);
        let mut builder = http1::Builder::new();
        builder
            .timer(TokioTimer::new())
            .header_read_timeout(site.limits.stall)
            .writev(true);
        // Up to twice the limits, a head reaches the guard, whose refusal can say what they are.
        builder
            .max_buf_size(2 * MAX_HEAD_BYTES)
            .max_headers(2 * MAX_HEADERS);
        let mut connection = builder.serve_connection(
            TokioIo::new(io::join(inbound, to_client)),
            service_fn(|request| Box::pin(unless_lost(service.call(request)))),
        );
        let outcome = tokio::select! {
            biased;
            _ = io::copy(&mut from_client, &mut feed) => return,
            () = site.closed.notified() => {
                std::pin::Pin::new(&mut connection).graceful_shutdown();
                (&mut connection).await
            }
            outcome = &mut connection => outcome,
        };
        // An idle connection gets no answer, which its client would take for that of its next request.
        outcome.is_err_and(|error| error.is_timeout())
            && !connection.into_parts().read_buf.trim_ascii().is_empty()
    };
    let last_words = if is_stalled {
        guard::stalled(&site).on_the_wire()
    } else {
        Vec::new()
    };
    listen::part(socket, &last_words).await;
}

/// An error has the connection closed with nothing written.
async fn unless_lost(
    answering: impl Future<Output = Result<Response, Infallible>>,
) -> io::Result<Response> {
    let Ok(response) = answering.await;
    match response.extensions().get::<faults::LostAnswer>() {
        Some(_) => Err(io::ErrorKind::ConnectionAborted.into()),
        None => Ok(response),
    }
}
