//! Changing definitions. One atomic write of the catalogue commits each change.

use std::sync::Arc;

use super::{AdminError, EventKind, Group, StructureState, probe::Mark, shared::Shared, state::State};
use crate::{
    facility::entry::Hold,
    log::{catalogue::Catalogue, document::WriteFailure, error::StorageError},
    model::{
        change::Change,
        definition::{AliasDefinition, ManagerDefinition, QueueDefinition, StructureDefinition},
        layout::Layout,
        name::{QueueName, StructureName},
    },
};

/// What a change needs of a queue. None of them allows uncommitted work on it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Needs {
    Closed,
    Empty,
    ClosedAndEmpty,
}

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
    pub async fn define_structure(&self, name: &str, definition: StructureDefinition) -> Result<(), AdminError> {
        self.change(vec![Change::Structure(name.parse()?, definition)]).await
    }

    /// Deletes a structure. Its queues stay defined, and opening one gives 2349.
    ///
    /// # Errors
    /// If it does not exist, has failed, or has a queue that is open or not empty.
    pub async fn delete_structure(&self, name: &str) -> Result<(), AdminError> {
        self.change(vec![Change::DeleteStructure(name.parse()?)]).await
    }

    /// Defines a queue, or replaces its definition and keeps its messages.
    ///
    /// # Errors
    /// If the definition cannot stand. A new index needs the queue empty, and a new structure needs it closed too.
    pub async fn define_queue(&self, name: &str, definition: QueueDefinition) -> Result<(), AdminError> {
        self.change(vec![Change::Queue(name.parse()?, definition)]).await
    }

    /// Defines an alias, or replaces its definition. Its target need not exist yet.
    ///
    /// # Errors
    /// If the definition cannot stand, or it would point an open alias elsewhere.
    pub async fn define_alias(&self, name: &str, definition: AliasDefinition) -> Result<(), AdminError> {
        self.change(vec![Change::Alias(name.parse()?, definition)]).await
    }

    /// Deletes a queue or an alias. To delete a queue with messages, [`clear`](Self::clear) it first.
    ///
    /// # Errors
    /// If it does not exist, is open, has uncommitted work or is not empty.
    pub async fn delete_queue(&self, name: &str) -> Result<(), AdminError> {
        self.change(vec![Change::DeleteQueue { name: name.parse()?, purge: false }]).await
    }

    /// Removes every message from a queue, as CLEAR QLOCAL does, and says how many there were.
    ///
    /// # Errors
    /// If it does not exist, is open or has uncommitted work.
    pub async fn clear(&self, name: &str) -> Result<u64, AdminError> {
        let name: QueueName = name.parse()?;
        self.edit(move |state, catalogue| {
            catalogue.queues.remove(&name).ok_or_else(|| AdminError::unknown("queue", &name))?;
            state.freeze_queue(&name, Needs::Closed)?;
            Ok(state.queues_by_name.get(&name).map_or(0, |&index| state.queues[index].list.depth()))
        })
        .await
    }

    /// Replaces the attributes of every member.
    ///
    /// # Errors
    /// If one is out of range.
    pub async fn alter_members(&self, definition: ManagerDefinition) -> Result<(), AdminError> {
        self.change(vec![Change::Manager(definition)]).await
    }

    /// Makes a failed structure usable and empty, as RECOVER CFSTRUCT TYPE(PURGE) does. It reads no log, so it works
    /// where a recovery cannot. Returns how many persistent messages the structure held when it failed, which is
    /// known only if it failed since the group was opened.
    ///
    /// # Errors
    /// If it is not a failed, recoverable structure, or is being recovered.
    pub async fn purge_structure(&self, structure: &str) -> Result<Option<u64>, AdminError> {
        let name: StructureName = structure.parse()?;
        let purged = name.clone();
        let lost = self.edit(move |state, catalogue| {
            let index = state.known_structure(&name)?;
            state.check_recoverable_now(index)?;
            state.lose_structure(index);
            state.structures[index].frozen = true;
            catalogue.structures.remove(&name);
            let structure = &state.structures[index];
            Ok((!structure.never_seen).then_some(structure.lost.persistent_messages))
        });
        let lost = lost.await?;
        let count = lost.map_or("an unknown number of".to_owned(), |lost| lost.to_string());
        let text = format!("structure {purged} is back, purged of {count} persistent messages");
        self.shared().lock().publish(EventKind::Purged, &purged, text);
        Ok(lost)
    }

    /// Makes all of the changes or none, in one write of the catalogue.
    pub(crate) async fn change(&self, changes: Vec<Change>) -> Result<(), AdminError> {
        self.edit(move |state, catalogue| state.make_changes(changes, catalogue)).await
    }

    /// As [`change`](Self::change), unless someone has changed the definitions since they were `base`. Says which.
    pub(crate) async fn change_from(&self, base: Layout, changes: Vec<Change>) -> Result<bool, AdminError> {
        self.edit(move |state, catalogue| match catalogue.layout == base {
            true => state.make_changes(changes, catalogue).map(|()| true),
            false => Ok(false),
        })
        .await
    }

    /// Looks at the definitions without copying them.
    pub(crate) fn with_layout<T>(&self, look: impl FnOnce(&Layout) -> T) -> T {
        let catalogue = Arc::clone(&self.shared().lock().catalogue);
        look(&catalogue.layout)
    }

    async fn edit<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut State, &mut Catalogue) -> Result<T, AdminError> + Send + 'static,
    ) -> Result<T, AdminError> {
        let shared = Arc::clone(self.shared());
        self.platform().finish(async move { shared.edit_catalogue(change).await }).await
    }
}

impl Shared {
    /// Lets `change` check the state and alter a copy of the catalogue, then makes that copy durable and adopts it.
    ///
    /// It must not be cancelled. `change` freezes whatever must stay as it found it meanwhile.
    pub async fn edit_catalogue<T: Send + 'static>(
        self: &Arc<Self>,
        change: impl FnOnce(&mut State, &mut Catalogue) -> Result<T, AdminError> + Send + 'static,
    ) -> Result<T, AdminError> {
        let _turn = self.catalogue_turn.lock().await;
        let _guard = self.halt_on_panic();
        let shared = Arc::clone(self);
        let written = self.platform.blocking(move || shared.write_changed_catalogue(change)).await;

        let mut state = self.lock();
        state.queues.iter_mut().for_each(|(_, queue)| queue.frozen = false);
        state.structures.iter_mut().for_each(|(_, structure)| structure.frozen = false);
        let outcome = match written {
            Ok((output, Ok(catalogue))) => {
                state.adopt(Arc::new(catalogue));
                state.follow_expiry_interval();
                Ok(output)
            }
            Ok((_, Err(WriteFailure::Unknown(error)))) => {
                state.mark(Mark::CatalogueUnknown);
                state.publish(EventKind::LogFailed, "catalogue", format!("the catalogue cannot be written: {error}"));
                state.halt(&format!("the catalogue may or may not have changed: {error}"));
                Err(error.into())
            }
            Ok((_, Err(WriteFailure::Unchanged(error)))) => Err(error.into()),
            Err(refusal) => Err(refusal),
        };
        state.reconcile();
        outcome
    }

    /// Blocks, mostly without the state's lock.
    fn write_changed_catalogue<T>(
        self: &Arc<Self>,
        change: impl FnOnce(&mut State, &mut Catalogue) -> Result<T, AdminError>,
    ) -> Result<(T, Result<Catalogue, WriteFailure>), AdminError> {
        let current = Arc::clone(&self.lock().catalogue);
        let mut catalogue = Catalogue::clone(&current);
        let mut state = self.lock();
        if state.stopped || !state.powered {
            return Err(StorageError::Stopped.into());
        }
        let output = change(&mut state, &mut catalogue)?;
        let now = state.sequence.peek();
        let oldest_unapplied = state.oldest_unapplied();
        let store = Arc::clone(&state.store);
        drop(state);

        catalogue.layout.check_limits()?;
        store.match_key(&mut catalogue)?;
        catalogue.match_layout(now);
        catalogue.raise_floor(oldest_unapplied);
        Ok((output, store.write_catalogue(&mut catalogue).map(|()| catalogue)))
    }
}

impl State {
    fn make_changes(&mut self, changes: Vec<Change>, catalogue: &mut Catalogue) -> Result<(), AdminError> {
        changes.into_iter().try_for_each(|change| {
            catalogue.layout.check_change(&change)?;
            self.make_way_for(&change, catalogue)?;
            catalogue.layout.apply(change);
            Ok(())
        })
    }

    /// Checks and freezes what a change affects, and takes out of the catalogue the ids that it renews.
    fn make_way_for(&mut self, change: &Change, catalogue: &mut Catalogue) -> Result<(), AdminError> {
        let layout = &catalogue.layout;
        match change {
            Change::Structure(name, new) => {
                let Some(index) = self.structure_named(name) else { return Ok(()) };
                let old = &self.structures[index].definition;
                let (lowered, rekeyed) = (new.cflevel < old.cflevel, new.encrypt != old.encrypt);
                let renewed = rekeyed || new.recover != old.recover;
                if lowered || renewed {
                    self.freeze_structure(index, lowered || rekeyed || !new.recover)?;
                }
                if renewed {
                    catalogue.structures.remove(name);
                }
            }
            Change::Queue(name, new) => match layout.queues.get(name) {
                Some(old) if old.structure() != new.structure() => {
                    self.freeze_queue(name, Needs::ClosedAndEmpty)?;
                    catalogue.queues.remove(name);
                }
                Some(old) if old.indxtype != new.indxtype => self.freeze_queue(name, Needs::Empty)?,
                _ => {}
            },
            Change::Alias(name, new) if layout.aliases.get(name).is_some_and(|old| old.target != new.target) => {
                self.check_alias_closed(name)?
            }
            Change::Alias(..) | Change::Manager(_) => {}
            Change::DeleteStructure(name) => self.freeze_structure(self.known_structure(name)?, true)?,
            Change::DeleteQueue { name, .. } if layout.aliases.contains_key(name) => self.check_alias_closed(name)?,
            Change::DeleteQueue { name, purge } => {
                layout.queues.get(name).ok_or_else(|| AdminError::unknown("queue", name))?;
                self.freeze_queue(name, if *purge { Needs::Closed } else { Needs::ClosedAndEmpty })?;
                catalogue.queues.remove(name);
            }
        }
        Ok(())
    }

    /// Checks a queue, and keeps it as it is until the catalogue is written.
    fn freeze_queue(&mut self, name: &QueueName, needs: Needs) -> Result<(), AdminError> {
        let Some(&index) = self.queues_by_name.get(name) else { return Ok(()) };
        let queue = &mut self.queues[index];
        let structure = &mut self.structures[queue.structure];
        let held = queue.list.len() as u32 - queue.list.count(Hold::Available);
        if structure.state != StructureState::Active {
            Err(AdminError::Failed(structure.name.clone()))
        } else if held > 0 || needs != Needs::Empty && queue.opens.all > 0 {
            Err(AdminError::InUse(name.to_string()))
        } else if needs != Needs::Closed && queue.list.len() > 0 {
            Err(AdminError::NotEmpty(name.to_string()))
        } else {
            queue.frozen = true;
            Ok(())
        }
    }

    fn freeze_structure(&mut self, index: usize, must_be_empty: bool) -> Result<(), AdminError> {
        let structure = &mut self.structures[index];
        if structure.state != StructureState::Active {
            return Err(AdminError::Failed(structure.name.clone()));
        }
        if structure.backing_up {
            return Err(AdminError::Busy(structure.name.clone()));
        }
        structure.frozen = true;
        let queues = structure.queues.iter().filter(|_| must_be_empty).map(|&queue| self.queues[queue].name.clone());
        queues.collect::<Vec<_>>().iter().try_for_each(|queue| self.freeze_queue(queue, Needs::ClosedAndEmpty))
    }

    fn check_alias_closed(&self, name: &QueueName) -> Result<(), AdminError> {
        let open =
            self.handles.iter().any(|(_, handle)| handle.session.is_some() && handle.alias.as_ref() == Some(name));
        if open { Err(AdminError::InUse(name.to_string())) } else { Ok(()) }
    }
}
