//! What an import found, left out and assumed.

use crate::model::text;

const NAMES_SHOWN: usize = 12;

#[derive(Clone, Default)]
pub(super) struct Notes(Vec<String>);

impl Notes {
    pub fn add(&mut self, note: impl Into<String>) {
        self.0.push(note.into());
    }

    /// A sentence that ends in a list, unless the list is empty.
    pub fn add_list(&mut self, opening: &str, names: impl IntoIterator<Item = impl ToString>) {
        let list = abridged(names);
        if !list.is_empty() {
            self.add(format!("{opening} {list}."));
        }
    }

    pub fn all(&self) -> &[String] {
        &self.0
    }
}

pub(super) fn abridged(names: impl IntoIterator<Item = impl ToString>) -> String {
    text::abridged(
        names.into_iter().map(|name| name.to_string()).collect(),
        NAMES_SHOWN,
        ", ",
    )
}
