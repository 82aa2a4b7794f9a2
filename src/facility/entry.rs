//! One message on a list, and how a get picks one.

use crate::model::{
    id::{Id, IdStem, Lrsn},
    message::Ids,
    space::Residence,
    time::Time,
};

/// An entry's place in its list's table. It is reused once the entry is removed.
pub(crate) type Slot = u32;
pub(super) const NO_SLOT: Slot = Slot::MAX;

/// What an entry holds of its message.
pub(crate) trait Content {
    /// What an index keeps, so that a get in a deep queue waits for its cache misses together. One after another,
    /// they make it half as slow again.
    type Shortcut;

    /// The ids that the application gave, as far as the list may select by them.
    fn ids(&self) -> Option<&Ids>;

    fn is_in_memory(&self) -> bool {
        true
    }

    fn shortcut(&self) -> Option<Self::Shortcut> {
        None
    }

    /// Starts reading what the shortcut leads to.
    fn prefetch(_shortcut: &Self::Shortcut) {}
}

#[derive(Clone)]
pub(crate) struct Entry<C> {
    /// Orders the entry within its level. Unique in the group.
    pub key: Lrsn,
    /// When its put was logged, or one of the constants below.
    pub logged: Lrsn,
    pub deadline: Time,
    pub length: u32,
    /// The priority that it is filed under.
    pub level: u8,
    pub backouts: u8,
    pub residence: Residence,
    pub hold: Hold,
    pub content: C,
}

pub(crate) const NEVER_LOGGED: Lrsn = Lrsn(0);
/// A backup's copy: logged before that backup's replay point, and so before every later one's.
pub(crate) const LOGGED_LONG_AGO: Lrsn = Lrsn(1);
pub(crate) const NOT_LOGGED_YET: Lrsn = Lrsn::MAX;

/// What keeps an entry from getters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hold {
    Available,
    UncommittedPut,
    UncommittedGet,
    /// Browsed with a lock, or being read from the log.
    Locked,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Links {
    pub previous: Slot,
    pub next: Slot,
}

impl Links {
    pub const NONE: Self = Self {
        previous: NO_SLOT,
        next: NO_SLOT,
    };
}

impl<C: Content> Entry<C> {
    pub fn is_persistent(&self) -> bool {
        self.logged != NEVER_LOGGED
    }

    pub fn message_id(&self, stem: IdStem) -> Id {
        match self.content.ids() {
            Some(ids) if ids.message != Id::NONE => ids.message,
            _ => stem.id_of(self.key),
        }
    }

    pub fn correl_id(&self) -> Id {
        self.content.ids().map_or(Id::NONE, |ids| ids.correl)
    }

    /// Whether it has every id that `wanted` gives.
    pub fn matches(&self, wanted: &Ids, stem: IdStem) -> bool {
        (wanted.correl == Id::NONE || wanted.correl == self.correl_id())
            && (wanted.message == Id::NONE || wanted.message == self.message_id(stem))
    }
}
