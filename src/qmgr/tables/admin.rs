//! The admin structure: where it is, and whether it is being rebuilt. Its contents are the units of work.

use crate::{
    facility::Placement,
    log::catalogue::Catalogue,
    model::{
        space,
        time::Time,
        work::{Requests, Work},
    },
};

pub(crate) struct AdminStructure {
    bytes: u64,
    placement: Placement,
    /// It has lost its contents, and has not got them back from the logs yet.
    is_lost: bool,
    /// When its last rebuild ended, or will.
    paused_until: Time,
    requests: Requests,
    has_changed: bool,
}

impl AdminStructure {
    pub fn new(catalogue: &Catalogue) -> Self {
        Self {
            bytes: catalogue
                .layout
                .admin
                .size
                .unwrap_or(space::admin_bytes(catalogue.members.len())),
            placement: Placement::Unplaced,
            is_lost: false,
            paused_until: Time::default(),
            requests: Requests::default(),
            has_changed: false,
        }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn placement(&self) -> Placement {
        self.placement
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost
    }

    /// It is lost, and has a facility to be rebuilt in.
    pub fn is_being_rebuilt(&self) -> bool {
        self.is_lost && self.placement.primary().is_some()
    }

    /// Its rebuild has yet to end.
    pub fn is_being_rebuilt_at(&self, now: Time) -> bool {
        self.is_lost && self.paused_until > now
    }

    pub fn paused_until(&self) -> Time {
        self.paused_until
    }

    pub fn requests(&self) -> Requests {
        self.requests
    }

    /// Records the state of a unit of work at a syncpoint.
    #[inline]
    pub fn write(&mut self, work: &mut Work) {
        self.requests.single_entry += 1;
        work.add_update(self.placement.is_duplexed());
    }

    pub fn place(&mut self, placement: Placement) {
        self.placement = placement;
        self.has_changed = true;
    }

    pub fn lose(&mut self, paused_until: Time) {
        self.is_lost = true;
        self.paused_until = paused_until;
        self.has_changed = true;
    }

    pub fn finish_rebuild(&mut self) {
        self.is_lost = false;
    }

    /// As before the group's first member started.
    pub fn deallocate(&mut self) {
        self.is_lost = false;
        self.paused_until = Time::default();
        self.place(Placement::Unplaced);
    }

    /// Whether anything has changed since the last call.
    #[inline]
    pub fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }
}
