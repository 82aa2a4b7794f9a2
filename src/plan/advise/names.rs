//! Names in a sentence.

use crate::model::text::abridged;

const NAMES_SHOWN: usize = 6;

pub(super) fn listed<'a>(names: impl IntoIterator<Item = &'a (impl ToString + 'a)>) -> String {
    abridged(
        names.into_iter().map(ToString::to_string).collect(),
        NAMES_SHOWN,
        ", ",
    )
}
