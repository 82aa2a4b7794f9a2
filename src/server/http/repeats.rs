//! Doing a request once. A browser whose connection breaks before the answer sends even a POST again, unasked.

use std::{
    collections::{BTreeMap, VecDeque},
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
use crate::model::reason::Reason;

const REQUEST_ID: &str = "plexq-request-id";
const MAX_ID_BYTES: usize = 64;
const REMEMBERED: usize = 10_000;

/// The ids of the latest requests that had one and may have taken effect.
#[derive(Default)]
pub(super) struct Seen(Mutex<Ids>);

#[derive(Default)]
struct Ids {
    outcomes: BTreeMap<Vec<u8>, Outcome>,
    oldest_first: VecDeque<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Outcome {
    Done,
    /// It is still under way, its client left meanwhile, or its member failed.
    Unknown,
}

impl Seen {
    /// Gives the outcome of an earlier request with this id, if there was one.
    fn begin(&self, id: &[u8]) -> Option<Outcome> {
        let mut ids = self.0.lock();
        if let Some(&outcome) = ids.outcomes.get(id) {
            return Some(outcome);
        }
        ids.outcomes.insert(id.to_vec(), Outcome::Unknown);
        ids.oldest_first.push_back(id.to_vec());
        if ids.oldest_first.len() > REMEMBERED
            && let Some(oldest) = ids.oldest_first.pop_front()
        {
            ids.outcomes.remove(&oldest);
        }
        None
    }

    fn note_done(&self, id: &[u8]) {
        if let Some(outcome) = self.0.lock().outcomes.get_mut(id) {
            *outcome = Outcome::Done;
        }
    }

    fn forget(&self, id: &[u8]) {
        let mut ids = self.0.lock();
        ids.outcomes.remove(id);
        if let Some(place) = ids.oldest_first.iter().rposition(|other| other == id) {
            ids.oldest_first.remove(place);
        }
    }
}

pub(super) async fn refuse(
    State(seen): State<Arc<Seen>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let Some(id) = request.headers().get(REQUEST_ID).cloned() else {
        return Ok(next.run(request).await);
    };
    let id = id.as_bytes();
    if id.len() > MAX_ID_BYTES {
        return Err(Refusal::bad(format_args!(
            "{REQUEST_ID} has at most {MAX_ID_BYTES} bytes"
        )));
    }
    if let Some(outcome) = seen.begin(id) {
        return Err(refusal_of_repeat(outcome));
    }
    let response = next.run(request).await;
    if response.status().is_success() {
        seen.note_done(id);
    } else if has_done_nothing(&response) {
        seen.forget(id);
    }
    Ok(response)
}

fn has_done_nothing(response: &Response) -> bool {
    let refusal = response.extensions().get::<Refusal>();
    match refusal.and_then(|refusal| refusal.reason) {
        Some(reason) => reason != Reason::ConnectionBroken,
        None => response.status().is_client_error(),
    }
}

fn refusal_of_repeat(outcome: Outcome) -> Refusal {
    match outcome {
        Outcome::Done => Refusal::new(
            StatusCode::PRECONDITION_FAILED,
            format_args!("a request with this {REQUEST_ID} has been done, and is not done again"),
        ),
        Outcome::Unknown => Refusal::for_reason(
            Reason::ConnectionBroken,
            format_args!(
                "a request with this {REQUEST_ID} may have been done, and is not done again"
            ),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_ids_are_remembered_and_a_forgotten_one_takes_no_room() {
        let seen = Seen::default();
        for number in 0..=REMEMBERED {
            if number == 5 {
                assert_eq!(seen.begin(b"refused"), None);
                seen.forget(b"refused");
            }
            assert_eq!(seen.begin(&number.to_be_bytes()), None);
        }
        assert_eq!(seen.begin(&1_usize.to_be_bytes()), Some(Outcome::Unknown));
        assert_eq!(seen.begin(&0_usize.to_be_bytes()), None);
    }
}
