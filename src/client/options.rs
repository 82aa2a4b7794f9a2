//! Opening a group: on a real directory, or in a simulation.

use std::{fmt, path::Path, sync::Arc, time::Duration};

use super::group::Group;
use crate::{
    formats::profile::ProfileChanges,
    log::{
        catalogue::Catalogue, cipher::Cipher, error::At, member_log::DEFAULT_SEGMENT_BYTES,
        store::StoreOptions,
    },
    model::{
        cost::Costs,
        id::MAX_MEMBERS,
        key::Key,
        layout::{Layout, LayoutError},
        name::{GroupName, MemberName},
        profile::Profile,
    },
    platform::{
        Platform,
        disk::Disk,
        live::{Live, RealDisk},
        sim::Simulation,
    },
    qmgr::OpenError,
    runtime::{
        ExpiryObserver,
        opening::{self, Settings},
        stated::{Insistence, Stated},
    },
    scenario::{Scenario, plan::Plan},
};

/// How to open a [`Group`].
///
/// The name, members and layout only seed an empty directory. One that holds a group opens as it was left, with its
/// definitions and every committed persistent message. It is refused if the layout asks to encrypt a structure that it
/// holds in the clear; [`insist`](Self::insist) refuses any other difference too.
#[derive(Clone)]
#[must_use]
pub struct GroupOptions {
    name: String,
    members: Vec<String>,
    layout: Layout,
    /// The layout as its scenario has it before any `--set`.
    without_overrides: Option<Layout>,
    backup_every: Option<Duration>,
    memory_limit: Option<u64>,
    recover: bool,
    insistence: Insistence,
    key: Option<Key>,
    store: StoreOptions,
    on_expiry: Option<ExpiryObserver>,
    pace: Option<Costs>,
    /// What its scenario says of any profile.
    profile_changes: Option<ProfileChanges>,
}

impl GroupOptions {
    /// A group named `QSG1`, with three members and no scheduled backups.
    pub fn new(layout: Layout) -> Self {
        let store = StoreOptions {
            segment_bytes: DEFAULT_SEGMENT_BYTES,
            cold_start: false,
            keeps_marks: true,
            cipher: None,
        };
        Self {
            name: GroupName::default().to_string(),
            members: Vec::new(),
            layout,
            without_overrides: None,
            backup_every: None,
            memory_limit: None,
            recover: true,
            insistence: Insistence::Encryption,
            key: None,
            store,
            on_expiry: None,
            pace: None,
            profile_changes: None,
        }
        .members(3)
    }

    /// A group with a scenario's members and its layout of that name, if it has one. No backups are scheduled.
    pub fn for_scenario(scenario: &Scenario, layout: &str) -> Option<Self> {
        let named = |scenario: &Scenario| {
            scenario
                .plans()
                .iter()
                .find(|plan| plan.name == layout)
                .cloned()
        };
        let mut options = Self::for_plan(&named(scenario)?);
        options.without_overrides = scenario
            .without_overrides()
            .and_then(|plain| named(&plain))
            .map(|plan| plan.layout);
        Some(options)
    }

    /// For a group that lasts a moment. Finding a failed member's end of log reads the rest of its segment.
    pub(crate) fn with_small_segments(mut self) -> Self {
        if self.store.segment_bytes == DEFAULT_SEGMENT_BYTES {
            self.store.segment_bytes = 64 << 10;
        }
        self
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    pub(crate) fn for_plan(plan: &Plan) -> Self {
        let members = plan.group.members.iter().map(|member| &**member);
        let mut options = Self::new(plan.layout.clone());
        options.profile_changes = Some(plan.profile.clone());
        options.name(&plan.group.name).members_named(members)
    }

    /// Refuses a directory whose group has another name, other members, or definitions that the layout contradicts.
    ///
    /// What commands have changed since the directory was last opened with the same layout is no contradiction.
    pub fn insist(mut self) -> Self {
        self.insistence = Insistence::Everything;
        self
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
        for layout in [&mut self.layout]
            .into_iter()
            .chain(&mut self.without_overrides)
        {
            layout.qmgr.expryint.get_or_insert(seconds);
        }
        self
    }

    /// Has a live group's calls, commits, restarts and recoveries take at least their modelled time on that hardware.
    ///
    /// A call then waits after it has acted, so a get outside syncpoint that is cancelled may lose its message.
    pub fn profile(mut self, profile: &Profile) -> Self {
        self.pace = Some(match &self.profile_changes {
            Some(changes) => changes.apply(profile).costs(),
            None => profile.costs(),
        });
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
            self.store.cipher = Some(Arc::new(Cipher::with_random_stem(key).at(directory)?));
        }
        let platform = Platform::Live(Live::new().at(directory)?.paced(self.pace.take()));
        let seed = self.seed(&platform)?;
        self.open_on(
            platform,
            Arc::new(RealDisk::at(directory).at(directory)?),
            seed,
        )
        .await
    }

    /// Opens a group on a simulation's clock and disk. Call it inside [`Simulation::run`].
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub async fn simulate(mut self, simulation: &Simulation) -> Result<Group, OpenError> {
        if self.pace.is_some() {
            return Err(OpenError::Options(
                "a simulation has a profile of its own".to_owned(),
            ));
        }
        // Its disk keeps no secret, and one seed must write the same bytes each time.
        self.store.cipher = Some(Arc::new(Cipher::new(
            &self.key.take().unwrap_or([0; 32].into()),
            [0; 16],
        )));
        let platform = Platform::Simulated(simulation.clone());
        let seed = self.seed(&platform)?;
        self.open_on(platform, Arc::new(simulation.disk().clone()), seed)
            .await
    }

    /// The catalogue that an empty directory would get.
    fn seed(&self, platform: &Platform) -> Result<Catalogue, OpenError> {
        self.layout.check()?;
        let name: GroupName = self.name.parse().map_err(LayoutError::from)?;
        let members = self
            .members
            .iter()
            .map(|name| name.parse())
            .collect::<Result<Vec<MemberName>, _>>();
        let members = members.map_err(LayoutError::from)?;
        self.check_with(&name, &members)
            .map_err(|fault| OpenError::Options(fault.to_owned()))?;
        for (queue, definition) in &self.layout.queues {
            if let Some(member) = definition
                .member
                .as_ref()
                .filter(|member| !members.contains(member))
            {
                return Err(OpenError::Options(format!(
                    "queue {queue} is on {member}, which is not a member"
                )));
            }
        }
        Ok(Catalogue::new(
            name,
            members,
            self.layout.clone(),
            platform.salt(),
        ))
    }

    fn check_with(&self, name: &GroupName, members: &[MemberName]) -> Result<(), &'static str> {
        if !(1..=MAX_MEMBERS).contains(&members.len()) {
            return Err("a group has 1 to 32 members");
        }
        for (place, member) in members.iter().enumerate() {
            if **member == **name || members[..place].contains(member) {
                return Err("the group and its members must all have different names");
            }
        }
        if self.backup_every.is_some_and(|every| every.is_zero()) {
            return Err("the backup interval must be above zero");
        }
        if !(1 << 10..=1 << 30).contains(&self.store.segment_bytes) {
            return Err("a segment has 1 KiB to 1 GiB");
        }
        Ok(())
    }

    async fn open_on(
        self,
        platform: Platform,
        disk: Arc<dyn Disk>,
        seed: Catalogue,
    ) -> Result<Group, OpenError> {
        let stated = Stated::new(&seed, self.without_overrides, self.insistence);
        let store = StoreOptions {
            keeps_marks: platform.is_live() || platform.varies_order(),
            ..self.store
        };
        let settings = Settings {
            platform,
            disk,
            store,
            on_expiry: self.on_expiry,
            memory_limit: self.memory_limit,
            recovers: self.recover,
            backup_every: self.backup_every,
        };
        Ok(Group::new(opening::open(settings, seed, stated).await?))
    }
}

impl fmt::Debug for GroupOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GroupOptions")
            .field("name", &self.name)
            .field("members", &self.members)
            .finish_non_exhaustive()
    }
}
