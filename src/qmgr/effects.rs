//! What a step under the lock leaves to be done after it, so that nothing wakes only to find the lock held.

use std::task::Waker;

use smallvec::SmallVec;

use super::{stored::Stored, tables::members::MemberKey};
use crate::{
    facility::{Entry, List, StructureKey},
    model::{
        id::{IdStem, Lrsn},
        name::{MemberName, StructureName},
        time::Time,
    },
};

/// A force mostly wakes a putter and a getter.
type Wakers = SmallVec<[Waker; 4]>;

#[derive(Default)]
pub(crate) struct Effects {
    wakers: Wakers,
    jobs: Vec<Job>,
    /// They wait for some change in the group, and look again after each.
    watchers: Vec<Waker>,
    /// For some of them, each force of a log is a change too.
    forces_are_watched: bool,
}

pub(crate) enum Job {
    Reallocate(StructureKey),
    Recover(RecoveryAttempt),
    RecoverPeer(MemberKey),
    /// Sample a structure that is past its threshold.
    Sample(StructureKey),
    /// A pause ends then.
    Resume(Time),
    MeasureDisk,
    /// At this interval, in seconds.
    ScanForExpiry(u32),
    Free(Vec<List<Stored>>),
    ReportExpired(Vec<Entry<Stored>>, IdStem),
}

/// A recovery that has been begun.
#[derive(Clone)]
pub(crate) struct RecoveryAttempt {
    /// In order of name.
    pub structures: Vec<StructureKey>,
    pub names: Vec<StructureName>,
    pub member: MemberKey,
    pub member_name: MemberName,
    /// Nothing appended from here on can change the structures, but for resolutions.
    pub failed_by: Lrsn,
    pub started: Time,
}

impl Effects {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.wakers.is_empty() && self.jobs.is_empty()
    }

    /// If waking it is all that there is to do, as it mostly is.
    #[inline]
    pub fn take_sole_waker(&mut self) -> Option<Waker> {
        if self.wakers.len() == 1 && self.jobs.is_empty() {
            self.wakers.pop()
        } else {
            None
        }
    }

    pub fn take(&mut self) -> (Vec<Job>, Wakers) {
        (
            std::mem::take(&mut self.jobs),
            std::mem::take(&mut self.wakers),
        )
    }

    /// The structure of a reallocation that is the first job.
    pub fn take_reallocation(&mut self) -> Option<StructureKey> {
        let Job::Reallocate(structure) = *self.jobs.first()? else {
            return None;
        };
        self.jobs.remove(0);
        Some(structure)
    }

    pub fn watch(&mut self, waker: &Waker) {
        if !self.watchers.iter().any(|watcher| watcher.will_wake(waker)) {
            self.watchers.push(waker.clone());
        }
    }

    pub fn watch_forces(&mut self) {
        self.forces_are_watched = true;
    }

    #[inline]
    pub(super) fn wake(&mut self, waker: Waker) {
        self.wakers.push(waker);
    }

    pub(super) fn start(&mut self, job: Job) {
        self.jobs.push(job);
    }

    pub(super) fn start_first(&mut self, job: Job) {
        self.jobs.insert(0, job);
    }

    pub(super) fn cancel_jobs(&mut self) {
        self.jobs.clear();
    }

    pub(super) fn note_change(&mut self) {
        self.forces_are_watched = false;
        self.wakers.extend(self.watchers.drain(..));
    }

    #[inline]
    pub(super) fn note_force(&mut self) {
        if self.forces_are_watched {
            self.note_change();
        }
    }
}
