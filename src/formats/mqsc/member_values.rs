//! The values that the members have for one attribute, where a layout has only one.

use std::collections::BTreeMap;

use crate::formats::diagnostic::Origin;

/// Every value that a queue manager's attribute may have in the group. Members' dumps follow one another with nothing
/// to say whose each is, so a value only replaces one that had the same CMDSCOPE, or all of them with CMDSCOPE(*).
#[derive(Clone, Debug)]
pub(crate) struct MemberValues<T>(BTreeMap<(Option<String>, String), (T, Origin)>);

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
