//! The MQI's requests as the calls that are traced and struck.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::handles::Handle;
use crate::{
    client::CallKind,
    mqi::{constants::*, descriptor::text_of, frame::Request},
};

const BROWSING: i32 =
    MQGMO_BROWSE_FIRST | MQGMO_BROWSE_NEXT | MQGMO_BROWSE_MSG_UNDER_CURSOR | MQGMO_UNLOCK;

/// Its kind and its queue. `None` for what the library does by itself.
pub(super) fn call_of(
    request: &Request,
    handles: &FxHashMap<i32, Handle>,
) -> Option<(CallKind, Option<Arc<str>>)> {
    let opened_as = |handle: i32| handles.get(&handle)?.opened_as.clone();
    let named = |name| {
        Some(text_of(name))
            .filter(|name| !name.is_empty())
            .map(Arc::from)
    };
    Some(match request {
        Request::Open(call) => (CallKind::Open, named(call.object.name)),
        Request::Close(call) => (CallKind::Close, opened_as(call.handle)),
        Request::Put(call) => (CallKind::Put, opened_as(call.handle)),
        Request::PutOne(call) => (CallKind::Put, named(call.object.name)),
        Request::Get(call) if call.options & BROWSING != 0 => {
            (CallKind::Browse, opened_as(call.handle))
        }
        Request::Get(call) => (CallKind::Get, opened_as(call.handle)),
        Request::Inquire(call) => (CallKind::Inquire, opened_as(call.handle)),
        Request::Set(call) => (CallKind::Set, opened_as(call.handle)),
        Request::Commit => (CallKind::Commit, None),
        Request::BackOut => (CallKind::BackOut, None),
        Request::Disconnect => (CallKind::Disconnect, None),
        Request::Connect(_) | Request::Watch(_) | Request::Cancel => return None,
    })
}
