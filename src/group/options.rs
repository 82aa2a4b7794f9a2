//! Opening a group: on a real directory, or in a simulation.

use std::{fmt, path::Path, sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::{
    AdminError, EventKind, Group, OpenError, Owner, StructureState,
    sequence::Sequence,
    shared::{ExpiryObserver, Shared},
    state::State,
};
use crate::{
    log::{
        active::PREWRITE_BYTES,
        catalogue::Catalogue,
        cipher::Cipher,
        error::{At, StorageError},
        member_log::DEFAULT_SEGMENT_BYTES,
        store::{Opened, Store, StoreOptions},
    },
    model::{
        id::MAX_MEMBERS,
        key::Key,
        layout::{Layout, LayoutError},
        name::{GroupName, MemberName},
        units::KIB,
    },
    platform::{
        Platform,
        disk::Disk,
        live::{Live, RealDisk},
        sim::Simulation,
    },
    scenario::{Scenario, plan::Plan},
};

/// How to open a [`Group`].
///
/// The name, members and layout only seed an empty directory. One that holds a group opens as it was left, with its
/// definitions and every committed persistent message.
#[derive(Clone)]
#[must_use]
pub struct GroupOptions {
    name: String,
    members: Vec<String>,
    layout: Layout,
    backup_every: Option<Duration>,
    memory_limit: Option<u64>,
    recover: bool,
    key: Option<Key>,
    store: StoreOptions,
    on_expiry: Option<ExpiryObserver>,
}

impl GroupOptions {
    /// A group named `QSG1`, with three members and no scheduled backups.
    pub fn new(layout: Layout) -> Self {
        let store = StoreOptions { segment_bytes: DEFAULT_SEGMENT_BYTES, cold_start: false, cipher: None };
        let (name, members) = (GroupName::default().to_string(), Vec::new());
        Self {
            name,
            members,
            layout,
            backup_every: None,
            memory_limit: None,
            recover: true,
            key: None,
            store,
            on_expiry: None,
        }
        .members(3)
    }

    /// A group with a scenario's members and its layout of that name, if it has one. No backups are scheduled.
    pub fn for_scenario(scenario: &Scenario, layout: &str) -> Option<Self> {
        scenario.plans().iter().find(|plan| plan.name == layout).map(Self::for_plan)
    }

    pub(crate) fn for_plan(plan: &Plan) -> Self {
        let members = plan.group.members.iter().map(|member| &**member);
        Self::new(plan.layout.clone()).name(&plan.group.name).members_named(members)
    }

    /// Names the group.
    pub fn name(mut self, name: &str) -> Self {
        name.clone_into(&mut self.name);
        self
    }

    /// Gives it 1 to 32 members, named `MQ01`, `MQ02` and so on.
    pub fn members(self, count: usize) -> Self {
        self.members_named(MemberName::numbered(count).iter().map(|name| &**name))
    }

    /// Gives it these members.
    pub fn members_named<'a>(mut self, names: impl IntoIterator<Item = &'a str>) -> Self {
        self.members = names.into_iter().map(str::to_owned).collect();
        self
    }

    /// Backs up every recoverable structure at this interval. Without backups the logs only grow.
    pub fn backup_every(mut self, interval: Duration) -> Self {
        self.backup_every = Some(interval);
        self
    }

    /// Refuses puts with 2192 once the queued messages take about this much of the process's memory. Without it, only
    /// the structures' sizes bound that, and offloaded messages are not bounded at all.
    pub fn memory_limit(mut self, bytes: u64) -> Self {
        self.memory_limit = Some(bytes);
        self
    }

    /// The key of the structures that have `encrypt`. A simulated group needs none.
    pub fn key(mut self, key: Key) -> Self {
        self.key = Some(key);
        self
    }

    /// Gives a new group this EXPRYINT, unless its layout has one.
    pub fn expiry_scan_seconds(mut self, seconds: u32) -> Self {
        self.layout.qmgr.expryint.get_or_insert(seconds);
        self
    }

    /// Leaves an existing group's recoverable structures failed, for [`Group::recover`] or [`Group::purge_structure`].
    pub fn without_recovery(mut self) -> Self {
        self.recover = false;
        self
    }

    /// Keeps an existing group's definitions and **discards all its messages**. It is the last resort for a log whose
    /// end cannot be found; such a log's files are renamed, not removed. A directory with no group is refused.
    pub fn cold_start(mut self) -> Self {
        self.store.cold_start = true;
        self
    }

    /// Sets the size of the logs' files, from 1 KiB to 1 GiB. The default is 16 MiB.
    pub fn segment_bytes(mut self, bytes: u32) -> Self {
        self.store.segment_bytes = bytes;
        self
    }

    /// Shows `observer` each message that is discarded for having expired.
    pub(crate) fn on_expiry(mut self, observer: ExpiryObserver) -> Self {
        self.on_expiry = Some(observer);
        self
    }

    /// Opens a live group, with real files in `directory`, on the calling task's tokio runtime.
    ///
    /// # Errors
    /// If an option cannot stand, or the directory is in use, damaged, of a newer format or in need of another key.
    pub async fn open(mut self, directory: impl AsRef<Path>) -> Result<Group, OpenError> {
        let directory = directory.as_ref();
        if let Some(key) = &self.key {
            let mut stem = [0; 16];
            getrandom::fill(&mut stem)
                .map_err(|error| OpenError::Options(format!("there is no randomness: {error}")))?;
            self.store.cipher = Some(Arc::new(Cipher::new(key, stem)));
        }
        let platform = Platform::Live(Live::new().at(directory)?);
        let seed = self.seed(&platform)?;
        self.open_on(platform, Arc::new(RealDisk::at(directory).at(directory)?), seed).await
    }

    /// Opens a group on a simulation's clock and disk. Call it inside [`Simulation::run`].
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub async fn simulate(mut self, simulation: &Simulation) -> Result<Group, OpenError> {
        // Its disk keeps no secret, and one seed must write the same bytes each time.
        self.store.cipher = Some(Arc::new(Cipher::new(&self.key.take().unwrap_or([0; 32].into()), [0; 16])));
        let platform = Platform::Simulated(simulation.clone());
        let seed = self.seed(&platform)?;
        self.open_on(platform, Arc::new(simulation.disk().clone()), seed).await
    }

    /// The catalogue that an empty directory would get.
    fn seed(&self, platform: &Platform) -> Result<Catalogue, OpenError> {
        self.layout.check()?;
        let name: GroupName = self.name.parse().map_err(LayoutError::from)?;
        let members = self.members.iter().map(|name| name.parse()).collect::<Result<Vec<MemberName>, _>>();
        let members = members.map_err(LayoutError::from)?;
        let is_repeated = |index: usize| *members[index] == *name || members[..index].contains(&members[index]);
        let fault = match () {
            () if !(1..=MAX_MEMBERS).contains(&members.len()) => "a group has 1 to 32 members",
            () if (0..members.len()).any(is_repeated) => "the group and its members must all have different names",
            () if self.backup_every.is_some_and(|every| every.is_zero()) => "the backup interval must be above zero",
            () if !(1 << 10..=1 << 30).contains(&self.store.segment_bytes) => "a segment has 1 KiB to 1 GiB",
            () => return Ok(Catalogue::new(name, members, self.layout.clone(), platform.salt())),
        };
        Err(OpenError::Options(fault.to_owned()))
    }

    async fn open_on(self, platform: Platform, disk: Arc<dyn Disk>, seed: Catalogue) -> Result<Group, OpenError> {
        let (store_options, for_store) = (self.store.clone(), Arc::clone(&disk));
        // A cold start in the wrong directory must not pass for one in the right one.
        let seed = (!self.store.cold_start).then_some(seed);
        let opened = platform.blocking(move || Store::open(for_store, seed, &self.store)).await?;
        let Opened { store, catalogue, torn_bytes } = opened;
        let has_history = catalogue.openings > 0 && !store_options.cold_start;
        let mut state = State::new(Arc::new(store), catalogue, platform.costs().cloned().unwrap_or_default());
        state.memory_limit = self.memory_limit;
        let shared = Shared { platform, disk, store_options, on_expiry: self.on_expiry, state: Mutex::new(state) };
        let group = Group(Arc::new(Owner(Arc::new(shared))));
        let shared = group.shared();

        let failed = shared.lock().take_up(&torn_bytes, &shared.store_options, has_history, true);
        if shared.store_options.cold_start {
            let (name, text) = (group.name(), "a cold start has discarded every message".to_owned());
            shared.lock().publish(EventKind::Purged, &name, text);
        }
        shared.start_members((0..torn_bytes.len()).collect(), false)?;
        if self.recover && !failed.is_empty() {
            group.recover(failed.iter().map(String::as_str)).await.map_err(|error| match error {
                AdminError::Storage(error) => OpenError::Storage(error),
                other => OpenError::Recovery(other),
            })?;
        }
        // Nobody could put or append until now, so a failed opening has left the count alone.
        let counting = Arc::clone(shared);
        shared.platform.blocking(move || counting.count_opening()).await?;
        if let Some(interval) = self.backup_every {
            shared.platform.spawn(Arc::clone(shared).back_up_every(interval));
        }
        Ok(group)
    }
}

impl Shared {
    fn count_opening(self: &Arc<Self>) -> Result<(), StorageError> {
        let (store, mut catalogue) = {
            let state = self.lock();
            (Arc::clone(&state.store), Catalogue::clone(&state.catalogue))
        };
        catalogue.openings += 1;
        store.edit()?.write(&catalogue)?;
        self.lock().catalogue = Arc::new(catalogue);
        Ok(())
    }

    /// After a power loss, reads the directory again as a new process would.
    pub async fn power_up(self: &Arc<Self>) -> Result<(), StorageError> {
        let shared = Arc::clone(self);
        self.platform
            .blocking(move || {
                // The old store's mutex lets one caller at a time in, and only once that store is closed.
                let old = Arc::clone(&shared.lock().store);
                if shared.lock().powered {
                    return Ok(());
                }
                old.close();
                let _turn = old.exclusively();
                if shared.lock().stopped || !Arc::ptr_eq(&old, &shared.lock().store) {
                    return Ok(());
                }
                let options = StoreOptions { cold_start: false, ..shared.store_options.clone() };
                let Opened { store, mut catalogue, torn_bytes } =
                    Store::open(Arc::clone(&shared.disk), None, &options)?;
                catalogue.openings += 1;
                store.edit()?.write(&catalogue)?;
                let mut state = shared.lock();
                if !state.stopped {
                    (state.store, state.sequence) = (Arc::new(store), Sequence::for_opening(catalogue.openings));
                    state.adopt(Arc::new(catalogue));
                    state.take_up(&torn_bytes, &options, true, false);
                }
                Ok(())
            })
            .await
    }
}

impl State {
    /// Takes up a directory that has just been opened, and names the structures that need a recovery.
    fn take_up(
        &mut self,
        torn_bytes: &[u64],
        options: &StoreOptions,
        has_history: bool,
        by_operator: bool,
    ) -> Vec<String> {
        self.powered = true;
        self.adopt(Arc::clone(&self.catalogue));
        torn_bytes.iter().enumerate().for_each(|(member, &bytes)| self.report_trim(member, bytes));
        let per_log = 2 * u64::from(options.segment_bytes.min(PREWRITE_BYTES)) + 4 * KIB;
        self.disk.slack_bytes = self.members.len() as u64 * per_log + (8 + self.queues.len() as u64) * KIB;

        let recoverable =
            self.structures.iter_mut().filter(|(_, structure)| has_history && structure.definition.recover);
        recoverable
            .map(|(_, structure)| {
                (structure.state, structure.awaits_operator) = (StructureState::Failed, by_operator);
                structure.never_seen |= by_operator;
                structure.name.to_string()
            })
            .collect()
    }
}

impl fmt::Debug for GroupOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GroupOptions").field("name", &self.name).field("members", &self.members).finish_non_exhaustive()
    }
}
