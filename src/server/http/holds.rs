//! Gets that are committed only once their client has the message safe.
//!
//! The answer to such a get stays open for as long as the message is held. So a client may take any time, and one that
//! dies gives the message back at once.

use std::{
    collections::BTreeMap,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::{
    Extension, Json, Router,
    body::{Body, Bytes, HttpBody},
    extract::{Path, Query, State},
    http::{
        StatusCode,
        header::{CONTENT_LENGTH, CONTENT_TYPE},
    },
    response::{IntoResponse, Response},
    routing::{delete, post},
};
use hyper::body::Frame;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::{
    Routes, Shared, guard,
    locks::Ending,
    queues::{Selection, connect, if_any, shown},
    refusal::Refusal,
};
use crate::{
    client::{Access, Connection},
    model::time::nanos,
    server::Site,
};

/// There is at most one for each HTTP connection.
struct Holds {
    held: Mutex<BTreeMap<u64, Held>>,
    next_id: AtomicU64,
}

struct Held {
    /// Its unit of work is the get, which dropping it backs out uncounted.
    connection: Connection,
    /// Dropping it ends the open answer.
    _ending: oneshot::Sender<()>,
}

/// Goes with the open answer. Dropping it gives the message back, unless the hold has ended.
struct Hold {
    id: u64,
    holds: Arc<Holds>,
    ended: Mutex<oneshot::Receiver<()>>,
}

impl Holds {
    fn begin(self: Arc<Self>, connection: Connection) -> Hold {
        let id = self.next_id.fetch_add(1, Relaxed);
        let (ending, ended) = oneshot::channel();
        self.held.lock().insert(
            id,
            Held {
                connection,
                _ending: ending,
            },
        );
        Hold {
            id,
            holds: self,
            ended: Mutex::new(ended),
        }
    }

    fn end(&self, id: u64) -> Option<Connection> {
        self.held.lock().remove(&id).map(|held| held.connection)
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        drop(self.holds.end(self.id));
    }
}

pub(super) fn routes(site: &Site) -> Routes {
    // Counting on from the clock keeps a hold of an earlier server from being taken for one of these.
    let holds = Holds {
        held: Mutex::default(),
        next_id: nanos(site.group.now()).into(),
    };
    Router::new()
        .route("/queues/{queue}/holds", post(hold))
        .route("/holds/{hold}", delete(end))
        .layer(Extension(Arc::new(holds)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    member: Option<String>,
    id: Option<String>,
    correl_id: Option<String>,
    #[serde(default)]
    wait_ms: u64,
}

async fn hold(
    State(site): Shared,
    Extension(holds): Extension<Arc<Holds>>,
    Path(queue): Path<String>,
    Query(wanted): Query<Wanted>,
) -> Result<Response, Refusal> {
    let selection = Selection::scanning(wanted.id.as_deref(), wanted.correl_id.as_deref())?;
    let get = selection.get().wait(Duration::from_millis(wanted.wait_ms));
    let mut connection = connect(&site, &queue, wanted.member.as_deref())?;
    connection.unit().count_back_outs(false);
    let queue = connection.open(&queue, Access::INPUT_SHARED).await?;
    let Some(message) = if_any(connection.get(&queue, get).await)? else {
        return Ok(StatusCode::NO_CONTENT.into_response());
    };
    let hold = Arc::new(holds.begin(connection));
    let line = format!(
        "{}\n",
        json!({"hold": hold.id.to_string(), "message": shown(&message, None)})
    );
    guard::check_room_for_answer(&site, line.len())?;
    Ok((Extension(hold), [(CONTENT_TYPE, "application/json")], line).into_response())
}

async fn end(
    Extension(holds): Extension<Arc<Holds>>,
    Path(id): Path<u64>,
    Query(ending): Query<Ending>,
) -> Result<Json<Value>, Refusal> {
    let mut connection = holds
        .end(id)
        .ok_or_else(|| Refusal::new(StatusCode::GONE, "the hold has ended"))?;
    if ending.removes() {
        connection.commit().await?;
    }
    Ok(Json(json!({"removed": ending.removes()})))
}

/// It goes outside the guard, which reads an answer to its end.
pub(super) async fn keep_open(mut response: Response) -> Response {
    let Some(hold) = response.extensions_mut().remove::<Arc<Hold>>() else {
        return response;
    };
    response.headers_mut().remove(CONTENT_LENGTH);
    response.map(|line| Body::new(OpenAnswer { line, hold }))
}

struct OpenAnswer {
    line: Body,
    hold: Arc<Hold>,
}

impl HttpBody for OpenAnswer {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        if let Some(frame) = ready!(Pin::new(&mut self.line).poll_frame(context)) {
            return Poll::Ready(Some(frame));
        }
        Pin::new(&mut *self.hold.ended.lock())
            .poll(context)
            .map(|_| None)
    }
}
