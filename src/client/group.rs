//! A running queue sharing group.

use std::{fmt, panic::Location, sync::Arc, time::Duration};

use super::{
    bulk::Bulk,
    connection::Connection,
    details::{self, Owned},
    events::Events,
    inspector::Inspector,
    observed::Clients,
    operator::Operator,
    probe::Probe,
    status::{self, InDoubt, MemberStatus, QueueStatus, StructureStatus},
};
use crate::{
    log::error::StorageError,
    model::text::counted,
    model::{
        change::Change,
        definition::{
            AliasDefinition, ManagerDefinition, QueueDefinition, RemoteDefinition,
            StructureDefinition,
        },
        layout::Layout,
        name::{GroupName, QueueName, StructureName},
        target::Target,
    },
    platform::{Platform, task::Task},
    qmgr::{
        AdminError, Backup, CallError, EventKind, Recovery, Resolution,
        calls::{
            connect::Choice,
            two_phase::{Resolver, Unresolved},
        },
        operations::{self, definitions, failure},
    },
    runtime::{
        Runtime,
        backup::{self, BackupRequest},
        calls, catalogue, expiry,
        opening::{self, Owner},
        recovery,
    },
};

/// A running queue sharing group. Clones are handles on the same group.
///
/// Open one with [`GroupOptions`](crate::GroupOptions). Dropping the last handle and connection stops it as a crash
/// would; [`close`](Self::close) stops it cleanly.
#[derive(Clone)]
pub struct Group {
    owner: Arc<Owner>,
    /// Set if the connections that this handle makes are observed.
    clients: Option<Arc<Clients>>,
}

/// Connections, time and tasks.
impl Group {
    /// The group's name.
    pub fn name(&self) -> GroupName {
        self.runtime().lock().objects().catalogue().group.clone()
    }

    /// Connects to the active members in turn.
    ///
    /// # Errors
    /// 2059 if none is active.
    pub fn connect(&self) -> Result<Connection, CallError> {
        self.connect_by(Choice::Any)
    }

    /// Connects to the member of that name, or to any if it is the group's name.
    ///
    /// # Errors
    /// 2058 if there is no such member, and 2059 if it is not active.
    pub fn connect_to(&self, member: &str) -> Result<Connection, CallError> {
        self.connect_by(Choice::Named(member))
    }

    /// The time since 1970 for a live group, and since its simulation began for a simulated one. It never runs back.
    ///
    /// In a simulation it is the calling task's own time, which includes the cost of the call that the task made last.
    pub fn now(&self) -> Duration {
        self.platform().now().since_zero()
    }

    /// Waits, on the group's clock.
    pub async fn sleep(&self, span: Duration) {
        self.platform().sleep(span).await;
    }

    /// The output of `work`, or `None` if it is not ready within `limit` on the group's clock.
    pub async fn timeout<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        self.platform()
            .before(self.platform().now() + limit, work)
            .await
    }

    /// Starts a task on the group's platform.
    #[track_caller]
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Task<T> {
        let Some(clients) = &self.clients else {
            return self.platform().spawn(work);
        };
        let unfinished = clients.task_from(Location::caller());
        let work = Box::pin(work);
        self.platform().spawn(async move {
            let output = work.await;
            unfinished.finish();
            output
        })
    }

    /// Breaks every connection, lets the commits under way finish, seals the logs and frees the directory.
    ///
    /// # Errors
    /// If a log could not be sealed. Nothing is lost: the next opening treats it as after a crash.
    pub async fn close(&self) -> Result<(), StorageError> {
        self.platform()
            .finish(opening::close(Arc::clone(self.runtime())))
            .await
    }
}

/// Definitions.
impl Group {
    /// The definitions as they now stand.
    pub fn layout(&self) -> Layout {
        self.with_layout(Layout::clone)
    }

    /// Defines a structure, or replaces its definition.
    ///
    /// # Errors
    /// If the definition cannot stand. Lowering the level, making it non-recoverable or changing `encrypt` needs every
    /// queue on it closed and empty.
    pub async fn define_structure(
        &self,
        name: &str,
        definition: StructureDefinition,
    ) -> Result<(), AdminError> {
        let change = Change::Structure(name.parse()?, definition);
        self.operator().change(vec![change]).await
    }

    /// Deletes a structure. Its queues stay defined, and opening one gives 2349.
    ///
    /// # Errors
    /// If it does not exist, has failed, or has a queue that is open or not empty.
    pub async fn delete_structure(&self, name: &str) -> Result<(), AdminError> {
        let change = Change::DeleteStructure(name.parse()?);
        self.operator().change(vec![change]).await
    }

    /// Defines a queue, or replaces its definition and keeps its messages.
    ///
    /// # Errors
    /// If the definition cannot stand. A new index needs the queue empty. As in MQ, its structure cannot be changed:
    /// delete the queue and define it again.
    pub async fn define_queue(
        &self,
        name: &str,
        definition: QueueDefinition,
    ) -> Result<(), AdminError> {
        let change = Change::Queue(name.parse()?, definition);
        self.operator().change(vec![change]).await
    }

    /// Defines an alias, or replaces its definition. Its target need not exist yet.
    ///
    /// # Errors
    /// If the definition cannot stand, or it would point an open alias elsewhere.
    pub async fn define_alias(
        &self,
        name: &str,
        definition: AliasDefinition,
    ) -> Result<(), AdminError> {
        let change = Change::Alias(name.parse()?, definition);
        self.operator().change(vec![change]).await
    }

    /// Defines a model queue, or replaces its definition.
    ///
    /// # Errors
    /// If the definition cannot stand.
    pub async fn define_model(
        &self,
        name: &str,
        definition: QueueDefinition,
    ) -> Result<(), AdminError> {
        let change = Change::Model(name.parse()?, definition);
        self.operator().change(vec![change]).await
    }

    /// Defines a remote queue, or replaces its definition. Its transmission queue need not exist yet.
    ///
    /// # Errors
    /// If the definition cannot stand, or it would point an open one elsewhere.
    pub async fn define_remote(
        &self,
        name: &str,
        definition: RemoteDefinition,
    ) -> Result<(), AdminError> {
        let change = Change::Remote(name.parse()?, definition);
        self.operator().change(vec![change]).await
    }

    /// Deletes any kind of queue. To delete a queue with messages, [`clear`](Self::clear) it first.
    ///
    /// # Errors
    /// If it does not exist, is open, has uncommitted work or is not empty.
    pub async fn delete_queue(&self, name: &str) -> Result<(), AdminError> {
        let change = Change::DeleteQueue {
            name: name.parse()?,
            purge: false,
        };
        self.operator().change(vec![change]).await
    }

    /// Replaces the attributes of every member.
    ///
    /// # Errors
    /// If one is out of range.
    pub async fn alter_members(&self, definition: ManagerDefinition) -> Result<(), AdminError> {
        let change = Change::Manager(definition);
        self.operator().change(vec![change]).await
    }

    /// Removes every message from a queue, as CLEAR QLOCAL does, and says how many there were.
    ///
    /// # Errors
    /// If it does not exist, is open or has uncommitted work.
    pub async fn clear(&self, name: &str) -> Result<u64, AdminError> {
        let name: QueueName = name.parse()?;
        let names = vec![name.clone()];
        catalogue::edit(self.runtime(), names, move |state, catalogue| {
            definitions::clear(state, catalogue, &name)
        })
        .await
    }

    /// Discards the expired messages on the queues that match `pattern`, as REFRESH QMGR TYPE(EXPIRY) does, and says
    /// how many there were. A trailing `*` matches any ending.
    ///
    /// # Errors
    /// If no member is active.
    pub async fn discard_expired(&self, pattern: &str) -> Result<u64, AdminError> {
        expiry::discard(self.runtime(), pattern).await
    }
}

/// Failures, backups and recovery.
impl Group {
    /// Fails a part of the group, and returns once the failure is in effect.
    ///
    /// What MQ would do next happens by itself: peers recover a member's work, a non-recoverable structure comes back
    /// empty, and RECAUTO starts a recovery. The rest needs [`recover`](Self::recover) or [`restart`](Self::restart).
    ///
    /// # Errors
    /// If the target does not exist.
    pub async fn fail(&self, target: &Target) -> Result<(), AdminError> {
        self.platform().pay_debt().await;
        if *target == Target::Power {
            opening::lose_power(self.runtime()).await;
            return Ok(());
        }
        failure::fail(&mut self.runtime().lock(), target)
    }

    /// Brings back a member, a link or a facility. [`Target::Power`] brings back all of them. After a power loss the
    /// directory is read again first, and structures with RECAUTO then start to recover.
    ///
    /// # Errors
    /// If the target is not something that restarts, or the files cannot be used.
    pub async fn restart(&self, target: &Target) -> Result<(), AdminError> {
        self.platform().pay_debt().await;
        let members = failure::mend(&mut self.runtime().lock(), target)?;
        let restarting = opening::restart(Arc::clone(self.runtime()), members);
        Ok(self.platform().finish(restarting).await?)
    }

    /// Backs up structures one after another while applications keep running, then reclaims the log that no recovery
    /// needs any more.
    ///
    /// # Errors
    /// The first refusal or failure. The other structures are still backed up, and earlier backups still count.
    pub async fn backup(
        &self,
        request: impl Into<BackupRequest>,
    ) -> Result<Vec<Backup>, AdminError> {
        self.platform()
            .finish(backup::back_up(Arc::clone(self.runtime()), request.into()))
            .await
    }

    /// Recovers failed structures in one pass over the logs. A structure with a failed data set is failed first,
    /// which loses its non-persistent messages. If the admin structure is being rebuilt, this waits for that first.
    ///
    /// # Errors
    /// If one is not failed and recoverable, or is being recovered; or if a file is missing or damaged. Then nothing
    /// has changed, and it can be tried again.
    pub async fn recover<'a>(
        &self,
        structures: impl IntoIterator<Item = &'a str>,
    ) -> Result<Recovery, AdminError> {
        let names: Vec<_> = structures.into_iter().collect();
        recovery::request(self.runtime(), &names, None).await
    }

    /// Makes a failed structure usable and empty, as RECOVER CFSTRUCT TYPE(PURGE) does. It reads no log, so it works
    /// where a recovery cannot. Returns how many persistent messages the structure held when it failed, which is
    /// known only if it failed since the group was opened.
    ///
    /// # Errors
    /// If it is not a failed, recoverable structure, or is being recovered.
    pub async fn purge_structure(&self, structure: &str) -> Result<Option<u64>, AdminError> {
        let name: StructureName = structure.parse()?;
        let purge =
            move |state: &mut _, catalogue: &mut _| definitions::purge(state, catalogue, &name);
        let lost = catalogue::edit(self.runtime(), Vec::new(), purge).await?;
        let count = lost.map_or("an unknown number of".to_owned(), |lost| lost.to_string());
        let text = format!(
            "structure {structure} is back, purged of {}",
            counted(count, "persistent message")
        );
        self.operator().publish(EventKind::Purged, structure, text);
        Ok(lost)
    }

    /// Waits until no recovery, re-creation or rebuild is under way, a peer's included. Whatever needs an operator
    /// or a restart stays as it is.
    pub async fn recoveries_finished(&self) {
        let finished = self.runtime().until(|state| {
            (state.is_stopped() || !operations::recovery::is_under_way(state)).then_some(())
        });
        finished.await;
    }

    /// The prepared units of work. After a power loss, a unit is known again once one of its structures is recovered.
    pub fn in_doubt(&self) -> Vec<InDoubt> {
        status::in_doubt(&self.runtime().lock())
    }

    /// Decides a prepared unit through any active member, as RESOLVE INDOUBT does.
    ///
    /// # Errors
    /// If no unit is in doubt under that name, no member is active, or the member ended before it could answer.
    pub async fn resolve(&self, xid: &str, resolution: Resolution) -> Result<(), AdminError> {
        let outcome = calls::resolve(self.runtime(), Resolver::Operator { xid }, resolution).await;
        outcome.map_err(|unresolved| match unresolved {
            Unresolved::NoSuchUnit => AdminError::unknown("in-doubt unit of work", xid),
            Unresolved::NoMember => AdminError::NoMember,
            Unresolved::MemberEnded(member) => AdminError::Interrupted(member),
        })
    }
}

/// Status.
impl Group {
    /// Every member, in the order that they were defined.
    pub fn members(&self) -> Vec<MemberStatus> {
        status::of_members(&self.runtime().lock(), !self.platform().is_live())
    }

    /// Every structure, in order of name.
    pub fn structures(&self) -> Vec<StructureStatus> {
        let state = self.runtime().lock();
        let structures = state.structures().by_name();
        structures
            .into_iter()
            .map(|structure| status::of_structure(&state, structure))
            .collect()
    }

    /// The structure of that name.
    ///
    /// # Errors
    /// If there is none.
    pub fn structure(&self, name: &str) -> Result<StructureStatus, AdminError> {
        let state = self.runtime().lock();
        Ok(status::of_structure(&state, state.known_structure(name)?))
    }

    /// The queue that `name` opens, or the sum of the members' private ones. While its structure is failed or its member
    /// is down, it shows as empty.
    ///
    /// # Errors
    /// If there is none.
    pub fn queue(&self, name: &str) -> Result<QueueStatus, AdminError> {
        status::of_queue(&self.runtime().lock(), name, None)
            .ok_or_else(|| AdminError::unknown("queue", name))
    }

    /// Reads the group's events, from the oldest that it remembers.
    pub fn events(&self) -> Events {
        Events::starting_at(self.runtime(), 0)
    }

    /// The bytes logged since the group was opened: real ones if it is live, and z/OS's if it is simulated.
    pub fn log_bytes_written(&self) -> u64 {
        let is_live = self.platform().is_live();
        let state = self.runtime().lock();
        let totals = state.members().values().map(|member| member.log().totals());
        totals
            .map(|totals| {
                if is_live {
                    totals.real_bytes
                } else {
                    totals.zos_bytes
                }
            })
            .sum()
    }
}

/// For the rest of the crate.
impl Group {
    pub(super) fn new(owner: Owner) -> Self {
        Self {
            owner: Arc::new(owner),
            clients: None,
        }
    }

    /// A handle on the same group, whose connections are those clients'.
    pub(crate) fn for_clients(&self, clients: &Arc<Clients>) -> Self {
        Self {
            owner: Arc::clone(&self.owner),
            clients: Some(Arc::clone(clients)),
        }
    }

    fn connect_by(&self, choice: Choice) -> Result<Connection, CallError> {
        let connect = || Connection::to(&self.owner, choice);
        let Some(clients) = &self.clients else {
            return connect();
        };
        let (mut connection, observed) = Connection::observe(clients, connect)?;
        connection.unit().show_to(observed);
        Ok(connection)
    }

    #[inline]
    pub(super) fn runtime(&self) -> &Arc<Runtime> {
        self.owner.runtime()
    }

    #[inline]
    pub(crate) fn platform(&self) -> &Platform {
        self.runtime().platform()
    }

    /// As [`connect`](Self::connect), but to the same member each time, whose log forces its clients then share.
    pub(crate) fn connect_together(&self) -> Result<Connection, CallError> {
        self.connect_by(Choice::BestLinked)
    }

    /// As [`connect`](Self::connect), or to the member that has the queue if that is private.
    pub(crate) fn connect_for(&self, queue: &str) -> Result<Connection, CallError> {
        let owner = details::owner_of(&self.runtime().lock(), queue);
        match owner {
            Owned::No => self.connect(),
            Owned::By(member) => self.connect_to(&member),
            Owned::ByEach => self.connect_together(),
        }
    }

    /// Looks at the definitions without copying them.
    pub(crate) fn with_layout<T>(&self, look: impl FnOnce(&Layout) -> T) -> T {
        let catalogue = Arc::clone(self.runtime().lock().objects().catalogue());
        look(&catalogue.layout)
    }

    pub(crate) fn operator(&self) -> Operator<'_> {
        Operator::of(self.runtime())
    }

    pub(crate) fn inspector(&self) -> Inspector<'_> {
        Inspector::of(self.runtime())
    }

    pub(crate) fn bulk(&self) -> Bulk<'_> {
        Bulk::of(self.runtime())
    }

    pub(crate) fn probe(&self) -> Probe<'_> {
        Probe::of(self.runtime())
    }
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Group").field(&self.name()).finish()
    }
}
