//! Doing a request once. A browser whose connection breaks before the answer sends even a POST again, unasked.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
};

use axum::{
    extract::{Request, State},
    http::StatusCode,
    middleware::Next,
    response::Response,
};
use parking_lot::Mutex;

use super::refusal::Refusal;

const REQUEST_ID: &str = "plexq-request-id";
const MAX_ID_BYTES: usize = 64;
const REMEMBERED: usize = 10_000;

/// The ids of the latest requests that had one.
#[derive(Default)]
pub(super) struct Seen(Mutex<Ids>);

#[derive(Default)]
struct Ids {
    all: BTreeSet<Vec<u8>>,
    oldest_first: VecDeque<Vec<u8>>,
}

impl Seen {
    /// Whether the id is new.
    fn insert(&self, id: &[u8]) -> bool {
        let mut ids = self.0.lock();
        if !ids.all.insert(id.to_vec()) {
            return false;
        }
        ids.oldest_first.push_back(id.to_vec());
        if ids.oldest_first.len() > REMEMBERED
            && let Some(oldest) = ids.oldest_first.pop_front()
        {
            ids.all.remove(&oldest);
        }
        true
    }
}

pub(super) async fn refuse(
    State(seen): State<Arc<Seen>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    if let Some(id) = request.headers().get(REQUEST_ID) {
        if id.len() > MAX_ID_BYTES {
            return Err(Refusal::bad(format_args!(
                "{REQUEST_ID} has at most {MAX_ID_BYTES} bytes"
            )));
        }
        if !seen.insert(id.as_bytes()) {
            let text =
                format!("a request with this {REQUEST_ID} has come before, and is not done again");
            return Err(Refusal::new(StatusCode::PRECONDITION_FAILED, text));
        }
    }
    Ok(next.run(request).await)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_ids_are_remembered() {
        let seen = Seen::default();
        for number in 0..=REMEMBERED {
            assert!(seen.insert(&number.to_be_bytes()));
        }
        assert!(!seen.insert(&1_usize.to_be_bytes()));
        assert!(seen.insert(&0_usize.to_be_bytes()));
    }
}
