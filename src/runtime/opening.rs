//! Opening a group's directory, losing the power and getting it back, and closing.

use std::{sync::Arc, time::Duration};

use super::{
    backup::{self, BackupRequest},
    forces, jobs,
    lock::{ExpiryObserver, Runtime, Surroundings},
    members, recovery,
    stated::Stated,
};
use crate::{
    log::{
        catalogue::Catalogue,
        error::StorageError,
        store::{Opened, StoreOptions, Unopened},
    },
    model::index::{IndexSet, MemberIndex},
    platform::{Platform, disk::Disk},
    qmgr::{
        AdminError, EventKind, OpenError, State,
        operations::{
            failure,
            opening::{self, History},
        },
    },
};

/// How to open a directory.
pub(crate) struct Settings {
    pub platform: Platform,
    pub disk: Arc<dyn Disk>,
    pub store: StoreOptions,
    pub on_expiry: Option<ExpiryObserver>,
    pub memory_limit: Option<u64>,
    pub recovers: bool,
    pub backup_every: Option<Duration>,
}

/// Stops a group as a crash would, when it is dropped. The group's own tasks hold only the [`Runtime`].
pub(crate) struct Owner(Arc<Runtime>);

impl Owner {
    #[inline]
    pub fn runtime(&self) -> &Arc<Runtime> {
        &self.0
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        stop_abruptly(&self.0);
    }
}

/// `seed` is the catalogue that an empty directory gets.
pub(crate) async fn open(
    settings: Settings,
    seed: Catalogue,
    stated: Stated,
) -> Result<Owner, OpenError> {
    let Settings {
        platform,
        disk,
        store: store_options,
        on_expiry,
        memory_limit,
        recovers,
        backup_every,
    } = settings;
    let own_disk = Arc::clone(&disk);
    let own_options = store_options.clone();
    let opened = platform
        .blocking(move || open_store(own_disk, &own_options, seed, stated))
        .await?;
    let Opened {
        store,
        catalogue,
        torn_bytes,
        bad_copies,
    } = opened;
    let is_cold = store_options.cold_start;
    let segment_bytes = store_options.segment_bytes;
    let history = if catalogue.openings == 0 || is_cold {
        History::None
    } else {
        History::FromAnEarlierRun
    };
    let shows_secret_ids = catalogue.floor < catalogue.clear_ids_before;
    let group = catalogue.group.clone();

    let state = State::new(
        catalogue,
        platform.costs().cloned().unwrap_or_default(),
        memory_limit,
    );
    let surroundings = Surroundings {
        platform,
        disk,
        store_options,
        on_expiry,
        start_job: jobs::start,
    };
    let owner = Owner(Runtime::new(surroundings, state, store));
    let runtime = owner.runtime();
    let failed = opening::load_store(&mut runtime.lock(), &torn_bytes, segment_bytes, history);
    if is_cold {
        runtime.lock().publish(
            EventKind::Purged,
            &group,
            "a cold start has discarded every message".to_owned(),
        );
    }
    let all_members = runtime.lock().members().all();
    recovery::restore_page_sets(runtime, all_members).await?;
    members::start(runtime, all_members, false)?;
    if recovers && !failed.is_empty() {
        recover_at_opening(runtime, &failed).await?;
    }
    // Nobody could put or append until now, so a failed opening has left the count alone.
    let own = Arc::clone(runtime);
    runtime
        .platform()
        .blocking(move || count_opening(&own))
        .await?;
    opening::report_restored(&mut runtime.lock(), &bad_copies);
    if shows_secret_ids && recovers {
        // Format 1 has ids in the clear, and a backup lets its segments go. A failure is published.
        let request = BackupRequest::of("*").exclint(Duration::ZERO);
        let _ = runtime
            .platform()
            .finish(backup::back_up(Arc::clone(runtime), request))
            .await;
    }
    if let Some(interval) = backup_every {
        runtime
            .platform()
            .start(backup::back_up_every(Arc::clone(runtime), interval));
    }
    Ok(owner)
}

/// Blocks.
fn open_store(
    disk: Arc<dyn Disk>,
    options: &StoreOptions,
    seed: Catalogue,
    stated: Stated,
) -> Result<Opened, OpenError> {
    let directory = disk.path("");
    // A cold start in the wrong directory must not pass for one in the right one.
    let unopened = Unopened::read(disk, (!options.cold_start).then_some(seed))?;
    let stated = stated.check(unopened.catalogue(), &directory)?;
    let mut opened = unopened.open(options)?;
    opened.catalogue.stated = stated;
    Ok(opened)
}

async fn recover_at_opening(
    runtime: &Arc<Runtime>,
    structures: &[String],
) -> Result<(), OpenError> {
    let names: Vec<_> = structures.iter().map(String::as_str).collect();
    match recovery::request(runtime, &names, None).await {
        Ok(_) => Ok(()),
        Err(AdminError::Storage(error)) => Err(OpenError::Storage(error)),
        Err(error) => Err(OpenError::Recovery(error)),
    }
}

/// Blocks.
fn count_opening(runtime: &Arc<Runtime>) -> Result<(), StorageError> {
    let current = Arc::clone(runtime.lock().objects().catalogue());
    let mut catalogue = Catalogue::clone(&current);
    runtime.store().count_opening(&mut catalogue)?;
    opening::count_opening(&mut runtime.lock(), catalogue);
    Ok(())
}

/// Stops every member at once. A simulated disk forgets what was not durable.
pub(crate) async fn lose_power(runtime: &Arc<Runtime>) {
    runtime
        .platform()
        .blocking_at_once(cut_power(runtime))
        .await;
}

/// The members stop now. What it returns does the disk's part, and blocks.
pub(crate) fn cut_power(runtime: &Arc<Runtime>) -> impl FnOnce() + Send + use<> {
    let store = {
        let mut state = runtime.lock();
        failure::halt(&mut state, "the power has failed");
        state.store()
    };
    let disk = Arc::clone(&runtime.surroundings().disk);
    move || {
        store.close();
        disk.lose_power();
    }
}

/// Starts those of `members` that are down, after a power loss too. It must not be cancelled.
pub(crate) async fn restart(
    runtime: Arc<Runtime>,
    members: IndexSet<MemberIndex>,
) -> Result<(), StorageError> {
    if members.is_within(runtime.lock().members().active()) {
        return Ok(());
    }
    runtime.platform().spend(|costs| costs.member_restart).await;
    power_up(&runtime).await?;
    members::restart(&runtime, members).await
}

/// After a power loss, reads the directory again as a new process would.
async fn power_up(runtime: &Arc<Runtime>) -> Result<(), StorageError> {
    let _turn = runtime.catalogue_turn().await;
    let old_store = {
        let state = runtime.lock();
        if state.is_powered() || state.is_stopped() {
            return Ok(());
        }
        state.store()
    };
    let own = Arc::clone(runtime);
    let reopening = move || {
        old_store.close();
        reopen(&own)
    };
    runtime.platform().blocking(reopening).await
}

/// Blocks.
fn reopen(runtime: &Arc<Runtime>) -> Result<(), StorageError> {
    let Surroundings {
        disk,
        store_options,
        ..
    } = runtime.surroundings();
    let options = StoreOptions {
        cold_start: false,
        ..store_options.clone()
    };
    let opened = Unopened::read(Arc::clone(disk), None)?.open(&options)?;
    let Opened {
        store,
        mut catalogue,
        torn_bytes,
        bad_copies,
        ..
    } = opened;
    store.count_opening(&mut catalogue)?;
    let mut state = runtime.lock();
    if !state.is_stopped() {
        state.set_store(store);
        opening::reopen(&mut state, catalogue, &torn_bytes, options.segment_bytes);
        opening::report_restored(&mut state, &bad_copies);
    }
    Ok(())
}

/// Once this returns, nothing more is written.
pub(crate) fn stop_abruptly(runtime: &Arc<Runtime>) {
    let store = {
        let mut state = runtime.lock();
        failure::stop(&mut state);
        state.store()
    };
    store.close();
}

/// Lets the commits under way finish, seals the logs and frees the directory. It must not be cancelled.
pub(crate) async fn close(runtime: Arc<Runtime>) -> Result<(), StorageError> {
    let was_running = failure::begin_closing(&mut runtime.lock());
    forces::commits_finished(&runtime).await;
    let _turn = runtime.catalogue_turn().await;
    let seal = {
        let mut state = runtime.lock();
        failure::stop(&mut state);
        let store = state.store();
        let catalogue = Arc::clone(state.objects().catalogue());
        let may_seal = was_running && state.is_powered();
        let has_panicked = state.has_panicked();
        move || {
            let outcome = if may_seal {
                store.seal(&mut Catalogue::clone(&catalogue))
            } else {
                Ok(())
            };
            store.close();
            if has_panicked {
                Err(StorageError::Stopped)
            } else {
                outcome
            }
        }
    };
    runtime.platform().blocking(seal).await
}
