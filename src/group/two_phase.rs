//! Two-phase commit: preparing a unit, and resolving one that is in doubt.

use std::sync::Arc;

use super::{
    AdminError, CommitError, Group,
    commit::Forced,
    shared::Shared,
    state::{Life, State},
};
use crate::{
    facility::admin::{Phase, Prepared, UnitKey},
    log::record::{MAX_XID_BYTES, Record},
    model::{name::MemberName, reason::Reason, space::ADMIN_ENTRIES_PER_MEMBER},
};

/// A prepared unit of work. Its messages stay locked, through any failure, until it is resolved.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InDoubt {
    /// The name that it was prepared under.
    pub xid: String,
    /// The member that prepared it.
    pub member: MemberName,
    /// How many puts it holds.
    pub puts: usize,
    /// How many gets it holds.
    pub gets: usize,
}

/// The decision on a prepared unit of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resolution {
    /// Its work takes effect.
    Commit,
    /// Its work is undone.
    BackOut,
}

/// Why a unit was not resolved.
pub(super) enum Unresolved {
    NoSuchUnit,
    NoMember,
    /// The member ended meanwhile, and its log decides whether the unit is still in doubt.
    MemberEnded(MemberName),
}

impl Group {
    /// The prepared units of work. After a power loss, a unit is known again once one of its structures is recovered.
    pub fn in_doubt(&self) -> Vec<InDoubt> {
        let state = self.shared().lock();
        let units = state.units.iter().filter(|(_, unit)| unit.phase != Phase::Preparing);
        units
            .filter_map(|(_, unit)| {
                let puts = unit.operations.iter().filter(|operation| operation.is_put).count();
                let (xid, member) = (unit.prepared.as_ref()?.xid.clone(), state.members[unit.member].name.clone());
                Some(InDoubt { xid, member, puts, gets: unit.operations.len() - puts })
            })
            .collect()
    }

    /// Decides a prepared unit through any active member, as RESOLVE INDOUBT does.
    ///
    /// # Errors
    /// If no unit is in doubt under that name, no member is active, or the member ended before it could answer.
    pub async fn resolve(&self, xid: &str, resolution: Resolution) -> Result<(), AdminError> {
        let any_member = |state: &State| state.reach(state.admin.facility).iter().next();
        let named = |state: &State| state.units.named(xid);
        self.shared().resolve(named, resolution, any_member).await.map_err(|unresolved| match unresolved {
            Unresolved::NoSuchUnit => AdminError::unknown("in-doubt unit of work", xid),
            Unresolved::NoMember => AdminError::NoMember,
            Unresolved::MemberEnded(member) => AdminError::Interrupted(member),
        })
    }
}

impl Shared {
    pub async fn resolve(
        self: &Arc<Self>,
        unit: impl Fn(&State) -> Option<UnitKey>,
        resolution: Resolution,
        through: impl Fn(&State) -> Option<usize>,
    ) -> Result<(), Unresolved> {
        let appended = self.until_forced(|state| {
            let Some(member) = through(state) else { return Some(Err(Unresolved::NoMember)) };
            let Some(key) = unit(state) else { return Some(Err(Unresolved::NoSuchUnit)) };
            let commit = resolution == Resolution::Commit;
            // A prepare or another resolution that is on its way to a log comes first, unless that log is stuck.
            if state.units[key].phase != Phase::InDoubt {
                let mut stuck = state.members.iter().filter(|member| matches!(member.life, Life::Unsealed(_)));
                let holder = stuck.find(|member| member.unforced.iter().any(|appended| appended.unit == Some(key)))?;
                return Some(Err(Unresolved::MemberEnded(holder.name.clone())));
            }
            let unit = &mut state.units[key];
            let Some(logged) = unit.prepared.as_ref()?.logged else {
                state.finish(key, commit);
                return Some(Ok(None));
            };
            unit.phase = Phase::Resolving { commit };
            let forced = state.append(member, vec![Record::Resolution { unit: logged, committed: commit }], Some(key));
            Some(Ok(Some((forced, state.members[member].name.clone()))))
        });
        match appended.await? {
            Some((forced, member)) => forced.await.map(drop).map_err(|_| Unresolved::MemberEnded(member)),
            None => Ok(()),
        }
    }
}

impl State {
    pub fn prepare(&mut self, session: usize, xid: &str) -> Result<Option<Forced>, CommitError> {
        let member = self.member_of(session).map_err(CommitError::BackedOut)?;
        let named_badly = !(1..=MAX_XID_BYTES).contains(&xid.len()) || self.units.named(xid).is_some();
        if named_badly || self.sessions[session].prepared.is_some() {
            return Err(CommitError::Refused(Reason::OptionsError));
        }
        if self.units.prepared().count() >= self.members.len() * ADMIN_ENTRIES_PER_MEMBER {
            return Err(CommitError::Refused(Reason::StorageMediumFull));
        }
        let key = self.take_open_unit(session)?.unwrap_or_else(|| self.units.begin(member));
        let serial = self.next_epoch();
        self.sessions[session].prepared = Some(serial);
        let logged = self.units[key].is_persistent().then(|| self.sequence.peek());
        self.units[key].prepared = Some(Prepared { xid: xid.to_owned(), serial, logged });
        if logged.is_none() {
            self.units[key].phase = Phase::InDoubt;
            return Ok(None);
        }
        Ok(Some(self.append_unit(key, Phase::Preparing, Some(Record::Prepare { xid: xid.to_owned() }))))
    }
}
