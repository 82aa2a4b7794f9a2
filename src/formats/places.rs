//! Where each definition was written, for later checks to blame.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::diagnostic::Origin;

/// Attributes, each with where it was set.
type Noted = SmallVec<[(&'static str, Origin); 2]>;

/// By `LayoutError`'s word for the kind of object, its name and the attribute, which is empty for the object itself.
#[derive(Clone, Debug, Default)]
pub(crate) struct Places(BTreeMap<(&'static str, String), Noted>);

impl Places {
    /// Where the attribute was last set, or else the object was defined.
    pub fn find(&self, kind: &'static str, name: &str, attribute: &str) -> Option<&Origin> {
        self.stated(kind, name, attribute)
            .or_else(|| self.stated(kind, name, ""))
    }

    pub fn stated(&self, kind: &'static str, name: &str, attribute: &str) -> Option<&Origin> {
        let places = self.0.get(&(kind, name.to_owned()))?;
        places
            .iter()
            .rfind(|(noted, _)| *noted == attribute)
            .map(|(_, at)| at)
    }

    pub fn note(
        &mut self,
        kind: &'static str,
        name: &str,
        places: impl IntoIterator<Item = (&'static str, Origin)>,
    ) {
        self.0
            .entry((kind, name.to_owned()))
            .or_default()
            .extend(places);
    }

    pub fn forget(&mut self, kind: &'static str, name: &str) {
        self.0.remove(&(kind, name.to_owned()));
    }
}
