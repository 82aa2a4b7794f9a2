//! What faults are keeping as it is, for every application, until they are repaired.

use crate::model::{
    index::MemberIndex,
    name::{QueueName, StructureName},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Hold {
    /// Its recovery does not end.
    Recovery(StructureName),
    /// It has no room for another message, however many are got.
    FullQueue(QueueName),
    FullStructure(StructureName),
}

/// Two faults may place the same hold, and it lasts until both have let go.
#[derive(Default)]
pub(crate) struct Holds {
    placed: Vec<Hold>,
    /// The member that connections go to, even while it is down.
    home: Option<MemberIndex>,
}

impl Holds {
    pub fn keep_connections_on(&mut self, member: MemberIndex) {
        self.home = Some(member);
    }

    pub fn home(&self) -> Option<MemberIndex> {
        self.home
    }

    pub fn place(&mut self, hold: Hold) {
        self.placed.push(hold);
    }

    pub fn lift(&mut self, hold: &Hold) {
        if let Some(place) = self.placed.iter().position(|placed| placed == hold) {
            self.placed.remove(place);
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.placed.is_empty()
    }

    pub fn has(&self, hold: &Hold) -> bool {
        self.placed.contains(hold)
    }
}
