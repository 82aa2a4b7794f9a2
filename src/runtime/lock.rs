//! The lock around a group's state, and what is done on releasing it.

use std::{
    future::poll_fn,
    ops::{Deref, DerefMut},
    sync::{Arc, OnceLock},
    task::Poll,
    thread,
};

use parking_lot::{Mutex, MutexGuard};

use super::log_writer::LoneCaller;
use crate::{
    log::store::{Store, StoreOptions},
    model::{cost::Replay, message::Received, name::StructureName, time::Time},
    platform::{Platform, disk::Disk},
    qmgr::{
        Job, State,
        operations::{failure, forcing, reconcile::reconcile_if_changed, self_check::SelfCheck},
    },
};

pub(crate) type ExpiryObserver = Arc<dyn Fn(&Received) + Send + Sync>;

/// What recovering these structures reads and restores, given how many messages the engine's own replay has found.
pub(crate) type ReplayForecast = Arc<dyn Fn(&[StructureName], u64) -> Replay + Send + Sync>;

pub(crate) struct Runtime {
    surroundings: Surroundings,
    guarded: Mutex<Guarded>,
    /// Those who write the catalogue or open the directory again take turns.
    catalogue_turn: tokio::sync::Mutex<()>,
    /// Set while a forecast keeps the account of the logs.
    forecast: OnceLock<ReplayForecast>,
    lone_caller: LoneCaller,
}

/// What a group is given when it is opened.
pub(super) struct Surroundings {
    pub platform: Platform,
    pub disk: Arc<dyn Disk>,
    pub store_options: StoreOptions,
    pub on_expiry: Option<ExpiryObserver>,
    /// The jobs take this lock, so it cannot name them itself.
    pub start_job: fn(&Arc<Runtime>, Job),
}

struct Guarded {
    state: State,
    store: Arc<Store>,
    /// Set if the state is checked after each turn.
    self_check: Option<SelfCheck>,
}

/// One turn at the lock.
pub(crate) struct Locked<'a> {
    runtime: &'a Arc<Runtime>,
    /// Empty only while it is being dropped.
    guard: Option<MutexGuard<'a, Guarded>>,
    /// It was taken by a destructor, during a panic that is none of the group's.
    was_panicking: bool,
}

/// Halts the group if a panic unwinds through it. The group must not run on without a task that others wait for.
pub(super) struct PanicGuard(Arc<Runtime>);

impl Runtime {
    pub(super) fn new(surroundings: Surroundings, state: State, store: Store) -> Arc<Self> {
        Arc::new(Self {
            surroundings,
            guarded: Mutex::new(Guarded {
                state,
                store: Arc::new(store),
                self_check: None,
            }),
            catalogue_turn: tokio::sync::Mutex::default(),
            forecast: OnceLock::new(),
            lone_caller: LoneCaller::default(),
        })
    }

    #[inline]
    pub fn platform(&self) -> &Platform {
        &self.surroundings.platform
    }

    pub(super) fn surroundings(&self) -> &Surroundings {
        &self.surroundings
    }

    pub(super) fn lone_caller(&self) -> &LoneCaller {
        &self.lone_caller
    }

    pub(super) fn forecast(&self) -> Option<&ReplayForecast> {
        self.forecast.get()
    }

    pub fn attach_forecast(&self, forecast: ReplayForecast) {
        assert!(
            self.forecast.set(forecast).is_ok(),
            "a run has one forecast"
        );
    }

    /// Locks the state and tells it the time.
    #[inline]
    pub fn lock<'a>(self: &'a Arc<Self>) -> Locked<'a> {
        let mut guard = self.guarded.lock();
        guard.state.set_now(self.platform().clock());
        Locked {
            runtime: self,
            guard: Some(guard),
            was_panicking: thread::panicking(),
        }
    }

    pub(super) async fn catalogue_turn(&self) -> tokio::sync::MutexGuard<'_, ()> {
        self.catalogue_turn.lock().await
    }

    pub fn store(self: &Arc<Self>) -> Arc<Store> {
        self.lock().store()
    }

    /// Waits until `check` gives something. It runs again after each change in the group.
    pub async fn until<T>(self: &Arc<Self>, mut check: impl FnMut(&mut State) -> Option<T>) -> T {
        poll_fn(|context| {
            let mut state = self.lock();
            let Some(outcome) = check(&mut state) else {
                state.effects().watch(context.waker());
                return Poll::Pending;
            };
            Poll::Ready(outcome)
        })
        .await
    }

    /// As [`until`](Self::until), and `check` also runs after each force of a log.
    pub async fn until_forced<T>(
        self: &Arc<Self>,
        mut check: impl FnMut(&mut State) -> Option<T>,
    ) -> T {
        self.until(|state| {
            let outcome = check(state);
            if outcome.is_none() {
                state.effects().watch_forces();
            }
            outcome
        })
        .await
    }

    /// Sleeps, and says whether the group is still running.
    pub(super) async fn sleep_while_running(self: &Arc<Self>, deadline: Time) -> bool {
        let stopped = self.until(|state| state.is_stopped().then_some(()));
        self.platform().before(deadline, stopped).await.is_none()
    }

    /// Blocks, to ask the disk.
    pub fn measure_disk(self: &Arc<Self>) {
        let free_bytes = self.store().free_bytes();
        forcing::set_free_disk(&mut self.lock(), free_bytes);
    }

    pub(super) fn halt_on_panic(self: &Arc<Self>) -> PanicGuard {
        PanicGuard(Arc::clone(self))
    }
}

impl Locked<'_> {
    pub fn store(&self) -> Arc<Store> {
        Arc::clone(&self.guarded().store)
    }

    pub(super) fn set_store(&mut self, store: Store) {
        self.guarded_mut().store = Arc::new(store);
    }

    pub fn start_self_check(&mut self) {
        self.guarded_mut().self_check = Some(SelfCheck::default());
    }

    /// The first thing that the check found wrong.
    pub fn self_check_fault(&self) -> Option<String> {
        self.guarded()
            .self_check
            .as_ref()?
            .first_fault()
            .map(str::to_owned)
    }

    #[inline]
    fn guarded(&self) -> &Guarded {
        self.guard.as_ref().expect("held until dropped")
    }

    #[inline]
    fn guarded_mut(&mut self) -> &mut Guarded {
        self.guard.as_mut().expect("held until dropped")
    }

    /// Lets go of the lock, and only then starts the jobs and wakes the tasks.
    #[cold]
    fn release(&mut self) {
        let runtime = self.runtime;
        // With no time to model, a group re-creates a structure before anyone else gets the lock, and times that by the real clock.
        while runtime.platform().costs().is_none()
            && let Some(structure) = self.effects().take_reallocation()
        {
            self.set_now(runtime.platform().now());
            failure::reallocate(self, structure);
            reconcile_if_changed(self);
        }
        let (jobs, wakers) = self.effects().take();
        self.guard = None;
        for job in jobs {
            (runtime.surroundings.start_job)(runtime, job);
        }
        for waker in wakers {
            waker.wake();
        }
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    #[inline]
    fn deref(&self) -> &State {
        &self.guarded().state
    }
}

impl DerefMut for Locked<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut State {
        &mut self.guarded_mut().state
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.was_panicking && thread::panicking() {
            failure::halt_after_panic(self);
        }
        let Guarded {
            state, self_check, ..
        } = self.guarded_mut();
        reconcile_if_changed(state);
        if let Some(check) = self_check {
            check.run(state);
        }
        if let Some(waker) = state.effects().take_sole_waker() {
            self.guard = None;
            waker.wake();
        } else if !state.effects().is_empty() {
            self.release();
        }
    }
}

impl Drop for PanicGuard {
    fn drop(&mut self) {
        if thread::panicking() {
            failure::halt_after_panic(&mut self.0.lock());
        }
    }
}
