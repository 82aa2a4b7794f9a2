//! The lock around a group's state, and what is done on releasing it.

use std::{
    future::poll_fn,
    ops::{Deref, DerefMut},
    sync::Arc,
    task::{Poll, Waker},
    thread,
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use super::{
    recovery::Attempt,
    state::{MemberKey, State, StructureKey},
    stored::Stored,
};
use crate::{
    facility::{entry::Entry, list::List},
    log::store::StoreOptions,
    model::{cost::Costs, id::IdStem, message::Received, time::Time},
    platform::{Passing, Platform, disk::Disk},
};

/// Lets the applications that a failure woke run before the cores turn to freeing memory.
const DISCARD_DELAY: Duration = Duration::from_millis(2);

pub(crate) type ExpiryObserver = Arc<dyn Fn(&Received) + Send + Sync>;

pub(super) struct Shared {
    pub platform: Platform,
    pub disk: Arc<dyn Disk>,
    pub store_options: StoreOptions,
    pub on_expiry: Option<ExpiryObserver>,
    pub state: Mutex<State>,
    /// Those who write the catalogue or open the directory again take turns.
    pub catalogue_turn: tokio::sync::Mutex<()>,
}

/// What a step under the lock leaves to be done after it, so that nothing wakes only to find the lock held.
#[derive(Default)]
pub(super) struct Effects {
    pub wakers: SmallVec<[Waker; 2]>,
    pub jobs: Vec<Job>,
}

pub(super) enum Job {
    Reallocate(StructureKey),
    Recover(Attempt),
    RecoverPeer(MemberKey),
    Monitor(StructureKey),
    /// A pause ends then.
    Resume(Time),
    MeasureDisk,
    /// At this interval, in seconds.
    ScanForExpiry(u32),
    Discard(Vec<List<Stored>>),
    ReportExpired(Vec<Entry<Stored>>, IdStem),
}

pub(super) struct Locked<'a> {
    shared: &'a Arc<Shared>,
    /// Empty only while it is being dropped.
    guard: Option<MutexGuard<'a, State>>,
    /// It was taken by a destructor, during a panic that is none of the group's.
    was_panicking: bool,
}

impl Shared {
    /// Locks the state and tells it the time.
    pub fn lock<'a>(self: &'a Arc<Self>) -> Locked<'a> {
        let mut guard = self.state.lock();
        guard.now = self.platform.now();
        Locked { shared: self, guard: Some(guard), was_panicking: thread::panicking() }
    }

    /// Waits until `check` gives something. It runs again after each [`State::changed`].
    pub async fn until<T>(self: &Arc<Self>, mut check: impl FnMut(&mut State) -> Option<T>) -> T {
        poll_fn(|context| {
            let mut state = self.lock();
            let outcome = check(&mut state);
            if outcome.is_none() && !state.watchers.iter().any(|watcher| watcher.will_wake(context.waker())) {
                state.watchers.push(context.waker().clone());
            }
            outcome.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// As [`until`](Self::until), and `check` also runs after each force of a log.
    pub async fn until_forced<T>(self: &Arc<Self>, mut check: impl FnMut(&mut State) -> Option<T>) -> T {
        self.until(|state| {
            let outcome = check(state);
            state.forces_are_watched |= outcome.is_none();
            outcome
        })
        .await
    }

    /// Sleeps, and says whether the group is still running.
    pub async fn nap_until(self: &Arc<Self>, deadline: Time) -> bool {
        self.platform.before(deadline, self.until(|state| state.stopped.then_some(()))).await.is_none()
    }

    /// Charges a modelled cost that depends on the state.
    #[inline]
    pub fn charge<'a>(self: &'a Arc<Self>, price: impl FnOnce(&mut State, &Costs) -> Duration) -> Passing<'a> {
        self.platform.spend(|costs| price(&mut self.lock(), costs))
    }

    fn start(self: &Arc<Self>, job: Job) {
        let (shared, platform) = (Arc::clone(self), &self.platform);
        match job {
            Job::Reallocate(structure) => drop(platform.spawn(async move {
                shared.platform.spend(|costs| costs.reallocation).await;
                shared.lock().reallocate(structure);
            })),
            Job::Recover(attempt) => drop(platform.spawn(shared.recover(attempt))),
            Job::RecoverPeer(member) => drop(platform.spawn(shared.recover_peer(member))),
            Job::Monitor(structure) => drop(platform.spawn(shared.monitor(structure))),
            Job::Resume(at) => drop(platform.spawn(async move {
                shared.platform.sleep_until(at).await;
                shared.lock().reconcile();
            })),
            Job::ScanForExpiry(seconds) => drop(platform.spawn(shared.scan_every(seconds))),
            Job::MeasureDisk => self.measure_disk(),
            Job::Discard(lists) => drop(platform.spawn(async move {
                shared.platform.sleep(DISCARD_DELAY).await;
                shared.platform.blocking(|| drop(lists)).await;
            })),
            Job::ReportExpired(entries, stem) => self.report_expired(&entries, stem),
        }
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        self.guard.as_ref().expect("held until dropped")
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut State {
        self.guard.as_mut().expect("held until dropped")
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.was_panicking && thread::panicking() {
            self.halt_after_panic();
        }
        if self.self_check.is_some() {
            self.check_self();
        }
        if !(self.effects.wakers.is_empty() && self.effects.jobs.is_empty()) {
            self.release();
        }
    }
}

impl Locked<'_> {
    fn release(&mut self) {
        // A live group re-creates a structure before anyone else gets the lock, and times that by the real clock.
        while self.shared.platform.costs().is_none()
            && let Some(Job::Reallocate(structure)) = self.effects.jobs.first()
        {
            let structure = *structure;
            self.effects.jobs.remove(0);
            self.now = self.shared.platform.now();
            self.reallocate(structure);
        }
        let Effects { wakers, jobs } = std::mem::take(&mut self.effects);
        self.guard = None;
        jobs.into_iter().for_each(|job| self.shared.start(job));
        wakers.into_iter().for_each(Waker::wake);
    }
}
