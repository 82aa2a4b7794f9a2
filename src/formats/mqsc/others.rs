//! What a review needs from MQSC, and a layout has no place for.

use std::collections::BTreeMap;

use super::{
    command::Command,
    vocabulary::{Object, Verb},
};
use crate::formats::diagnostic::Origin;

const DEFAULT_REMOTE: &str = "SYSTEM.DEFAULT.REMOTE.QUEUE";

/// A remote or model queue.
#[derive(Clone, Debug, Default)]
pub(crate) struct OtherQueue {
    /// Where it was given DEFPSIST(YES), if it has that.
    pub persistent_at: Option<Origin>,
    xmitq: String,
    rqmname: String,
}

/// Every value that a queue manager's attribute may have in the group. Members' dumps follow one another with nothing
/// to say whose each is, so a value only replaces one that had the same CMDSCOPE, or all of them with CMDSCOPE(*).
#[derive(Clone, Debug)]
pub(crate) struct MemberValues<T>(BTreeMap<(Option<String>, String), (T, Origin)>);

impl OtherQueue {
    /// Carries out a DEFINE, ALTER or DELETE, as far as it can be read. `at` gives the place of an offset.
    pub(super) fn apply(
        queues: &mut BTreeMap<String, Self>,
        command: &Command,
        at: impl Fn(usize) -> Origin,
    ) {
        let name = command.name().text().unwrap_or_default();
        let parameters = command.parameters().unwrap_or_default();
        let stated = |keyword| {
            let parameter = parameters
                .iter()
                .find(|parameter| parameter.keyword == keyword)?;
            Some((parameter.text().ok()?.into_owned(), parameter.offset))
        };
        let mut queue = match command.verb {
            Verb::Define => {
                let default = if command.object == Object::RemoteQueue {
                    DEFAULT_REMOTE
                } else {
                    ""
                };
                let like = stated("LIKE").map_or(default.to_owned(), |(like, _)| like);
                let pattern = queues.get(&like).cloned().unwrap_or_default();
                Self {
                    persistent_at: pattern.persistent_at.as_ref().map(|_| at(0)),
                    ..pattern
                }
            }
            Verb::Alter => queues.remove(&*name).unwrap_or_default(),
            Verb::Delete => return drop(queues.remove(&*name)),
            _ => return,
        };
        if let Some((word, offset)) = stated("DEFPSIST") {
            queue.persistent_at = word.eq_ignore_ascii_case("YES").then(|| at(offset));
        }
        queue.xmitq = stated("XMITQ").map_or(queue.xmitq, |(name, _)| name);
        queue.rqmname = stated("RQMNAME").map_or(queue.rqmname, |(name, _)| name);
        queues.insert(name.into_owned(), queue);
    }

    /// Without XMITQ, it is the queue that is named for the remote queue manager.
    pub fn transmission_queue(&self) -> &str {
        if self.xmitq.is_empty() {
            &self.rqmname
        } else {
            &self.xmitq
        }
    }
}

impl<T> Default for MemberValues<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: std::fmt::Debug> MemberValues<T> {
    pub(super) fn note(&mut self, scope: Option<&str>, value: T, at: Origin) {
        if scope == Some("*") {
            self.0.clear();
        }
        let distinction = if scope.is_none() {
            format!("{value:?}")
        } else {
            String::new()
        };
        self.0
            .insert((scope.map(str::to_owned), distinction), (value, at));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&T, &Origin)> {
        self.0.values().map(|(value, at)| (value, at))
    }
}
