//! Failing the parts of a group, and bringing them back.

use std::sync::Arc;

use super::{
    AdminError, EventKind, Group, StructureState,
    shared::{Job, Shared},
    state::{Life, State, StructureKey},
    topology::{AdminStructure, Placement},
};
use crate::{
    facility::{admin::Units, space::Usage},
    log::{catalogue::Catalogue, error::StorageError, store::Store},
    model::{id::IndexSet, name::FacilityName, target::Target},
};

impl Group {
    /// Fails a part of the group, and returns once the failure is in effect.
    ///
    /// What MQ would do next happens by itself: peers recover a member's work, a non-recoverable structure comes back
    /// empty, and RECAUTO starts a recovery. The rest needs [`recover`](Self::recover) or [`restart`](Self::restart).
    ///
    /// # Errors
    /// If the target does not exist.
    pub async fn fail(&self, target: &Target) -> Result<(), AdminError> {
        let shared = self.shared();
        if *target == Target::Power {
            let (store, shared) = (shared.lock().halt("the power has failed"), Arc::clone(shared));
            let cut = move || {
                store.close();
                shared.disk.lose_power();
            };
            self.platform().blocking_at_once(cut).await;
            return Ok(());
        }
        let mut state = shared.lock();
        state.fail(target)?;
        state.reconcile();
        Ok(())
    }

    /// Cuts several links at one instant, so that no structure is copied over one that is about to go.
    pub(crate) fn cut_links<'a>(&self, links: impl IntoIterator<Item = &'a Target>) -> Result<(), AdminError> {
        let mut state = self.shared().lock();
        let outcome = links.into_iter().try_for_each(|link| state.fail(link));
        state.reconcile();
        outcome
    }

    /// Ends a member as STOP QMGR MODE(FORCE) does. Its peers back out whatever it had in flight.
    pub(crate) fn stop_member(&self, name: &str) -> Result<(), AdminError> {
        let mut state = self.shared().lock();
        let index = state.known_member(name)?;
        state.end_member(index, "an operator stopped it");
        state.members[index].stopped_on_request = true;
        state.reconcile();
        Ok(())
    }

    /// Fails every copy of a structure, as RESET CFSTRUCT ACTION(FAIL) does.
    pub(crate) fn reset_structure(&self, name: &str) -> Result<(), AdminError> {
        let mut state = self.shared().lock();
        let index = state.known_structure(name)?;
        state.fail_structure(index);
        state.reconcile();
        Ok(())
    }

    /// Brings back a member, a link or a facility. [`Target::Power`] brings back all of them. After a power loss the
    /// directory is read again first, and structures with RECAUTO then start to recover.
    ///
    /// # Errors
    /// If the target is not something that restarts, or the files cannot be used.
    pub async fn restart(&self, target: &Target) -> Result<(), AdminError> {
        let members = self.shared().lock().mend(target)?;
        self.platform().finish(Arc::clone(self.shared()).restart_members(members)).await
    }
}

impl State {
    fn fail(&mut self, target: &Target) -> Result<(), AdminError> {
        match target {
            Target::Structures => self.structure_indices().iter().for_each(|index| self.fail_one_copy(index)),
            Target::Structure(name) => self.fail_one_copy(self.known_structure(name)?),
            Target::Member(name) => self.end_member(self.known_member(name)?, "it was failed on request"),
            Target::Admin if self.powered => self.rebuild_admin(),
            Target::Link(member, facility) => {
                let (index, links) = (self.known_member(member)?, self.links_to(facility.as_ref())?);
                links.iter().for_each(|link| self.members[index].cut_from.insert(link));
                let to = facility.as_deref().unwrap_or("every facility");
                self.publish(EventKind::PartialConnectivityLoss, member, format!("{member} has lost its link to {to}"));
            }
            Target::DataSet(structure, member) => {
                let (index, owner) = (self.known_structure(structure)?, self.known_member(member)?);
                self.structures[index].space.failed_data_sets.insert(owner);
                let text = format!("{member}'s shared message data set for {structure} has failed");
                self.publish(EventKind::DataSetFailed, structure, text);
            }
            Target::Facility(name) => {
                self.links_to(Some(name))?.iter().for_each(|index| self.facilities[index].up = false);
                self.publish(EventKind::FacilityFailed, name, format!("facility {name} has failed"));
            }
            Target::Admin | Target::Power => {}
        }
        Ok(())
    }

    /// Restores links and facilities, and says which members to start.
    fn mend(&mut self, target: &Target) -> Result<IndexSet, AdminError> {
        let (subject, text) = match target {
            Target::Member(name) => return Ok([self.known_member(name)?].into_iter().collect()),
            Target::Power => {
                self.facilities.iter_mut().for_each(|facility| facility.up = true);
                self.members.iter_mut().for_each(|member| member.cut_from = IndexSet::default());
                self.reconcile();
                return Ok((0..self.members.len()).collect());
            }
            Target::Link(member, facility) => {
                let (index, links) = (self.known_member(member)?, self.links_to(facility.as_ref())?);
                links.iter().for_each(|link| self.members[index].cut_from.remove(link));
                (
                    &**member,
                    format!("{member} has its link to {} again", facility.as_deref().unwrap_or("every facility")),
                )
            }
            Target::Facility(name) => {
                self.links_to(Some(name))?.iter().for_each(|index| self.facilities[index].up = true);
                (&**name, format!("facility {name} is back"))
            }
            _ => return Err(AdminError::unknown("member, link or facility", &target.to_string())),
        };
        self.publish(EventKind::ConnectivityRestored, subject, text);
        self.reconcile();
        Ok(IndexSet::default())
    }

    pub fn known_structure(&self, name: &str) -> Result<usize, AdminError> {
        self.structure_named(name).ok_or_else(|| AdminError::unknown("structure", name))
    }

    pub fn known_member(&self, name: &str) -> Result<usize, AdminError> {
        self.member_named(name).ok_or_else(|| AdminError::unknown("member", name))
    }

    /// The facility of that name, or all of them.
    fn links_to(&self, name: Option<&FacilityName>) -> Result<IndexSet, AdminError> {
        let matching =
            (0..self.facilities.len()).filter(|&index| name.is_none_or(|name| self.facilities[index].name == *name));
        let links: IndexSet = matching.collect();
        name.filter(|_| links.is_empty()).map_or(Ok(links), |name| Err(AdminError::unknown("facility", name)))
    }

    fn fail_one_copy(&mut self, index: usize) {
        match self.structures[index].placement.secondary {
            Some(other) => self.keep_one_copy(index, other),
            None => self.fail_structure(index),
        }
    }

    fn fail_structure(&mut self, index: usize) {
        let structure = &self.structures[index];
        if structure.definition.cflevel < 3 {
            let cause = format!("structure {} failed, and below CFLEVEL 3 that ends its users", structure.name);
            structure.connected.iter().for_each(|member| self.end_member(member, &cause));
        }
        self.lose_structure(index);
    }

    /// Takes away a structure's contents. The time that this takes does not grow with its depth.
    pub fn lose_structure(&mut self, index: usize) {
        // Its data sets are made anew with it.
        self.structures[index].space.failed_data_sets = IndexSet::default();
        self.end_copy(index);
        if self.structures[index].state == StructureState::Failed {
            return;
        }
        self.doom_open_units(|_, _, structure| structure == index);
        let lists = self.structures[index].queues.clone().into_iter().map(|queue| self.replace_list(queue)).collect();
        let epoch = self.next_epoch();
        let structure = &mut self.structures[index];
        let used = std::mem::take(&mut structure.space.used);
        structure.bulk = Usage::default();
        structure.lost += &used;
        (structure.epoch, structure.monitored, structure.failed_at) = (epoch, false, Some(self.now));
        structure.recreated = false;
        structure.resolved_meanwhile.clear();
        if structure.definition.recover {
            structure.state = StructureState::Failed;
        } else {
            structure.state = StructureState::Reallocating;
            self.effects.jobs.insert(0, Job::Reallocate(StructureKey { index, epoch }));
        }
        self.effects.jobs.push(Job::Discard(lists));
        let (name, persistent) = (structure.name.clone(), used.persistent_messages);
        let text = format!(
            "structure {name} has failed, with {persistent} persistent and {} non-persistent messages",
            used.room.entries - persistent
        );
        self.publish(EventKind::StructureFailed, &name, text);
    }

    pub fn reallocate(&mut self, key: StructureKey) {
        if let Some(structure) = self.current_structure(key) {
            structure.become_usable();
            structure.recreated = true;
            self.reconcile();
        }
    }

    /// Stops every member and forgets all that is not on disk. The caller closes the store that this returns.
    pub fn halt(&mut self, cause: &str) -> Arc<Store> {
        if std::mem::take(&mut self.powered) {
            self.publish(
                EventKind::PowerLost,
                &self.catalogue.group.clone(),
                format!("the whole group has stopped: {cause}"),
            );
            self.fence_everyone();
            self.structure_indices().iter().for_each(|index| self.lose_structure(index));
            self.structures.iter_mut().for_each(|(_, structure)| structure.placement = Placement::default());
            self.admin = AdminStructure::default();
            (self.units, self.disk.promised_bytes) = (Units::default(), 0);
            self.members.iter_mut().for_each(|member| member.unforced.clear());
            self.reconcile();
        }
        Arc::clone(&self.store)
    }

    /// Stops the group for good. The caller closes the store that this returns.
    pub fn stop(&mut self) -> Arc<Store> {
        self.stopped = true;
        self.fence_everyone();
        self.reconcile();
        Arc::clone(&self.store)
    }

    pub fn fence_everyone(&mut self) {
        for index in 0..self.members.len() {
            self.fence(index);
            self.members[index].life = Life::Stopped;
        }
    }
}

impl Shared {
    pub fn stop_abruptly(self: &Arc<Self>) {
        let store = self.lock().stop();
        store.close();
    }

    pub async fn commits_finished(self: &Arc<Self>) {
        let busy = |state: &State| state.members.iter().any(|member| member.is_active() && !member.unforced.is_empty());
        self.until_forced(|state| (!busy(state)).then_some(())).await;
    }

    pub async fn close(self: Arc<Self>) -> Result<(), StorageError> {
        let was_running = {
            let mut state = self.lock();
            (0..state.members.len()).for_each(|member| state.break_connections(member));
            !std::mem::replace(&mut state.stopped, true) && state.powered
        };
        self.commits_finished().await;
        let _turn = self.catalogue_turn.lock().await;
        let (store, catalogue, may_seal, panicked) = {
            let mut state = self.lock();
            (state.stop(), Arc::clone(&state.catalogue), was_running && state.powered, state.panicked)
        };
        let seal = move || {
            let outcome = if may_seal { store.seal(&mut Catalogue::clone(&catalogue)) } else { Ok(()) };
            store.close();
            if panicked { Err(StorageError::Stopped) } else { outcome }
        };
        self.platform.blocking(seal).await
    }
}
