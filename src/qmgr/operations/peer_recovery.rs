//! Finishing the work of a member that has ended.

use crate::{
    log::{error::StorageError, tail::Ending},
    model::index::MemberIndex,
    qmgr::{
        calls::{open, syncpoint},
        effects::Job,
        event::EventKind,
        marks::Mark,
        state::State,
        tables::{
            members::{MemberKey, MemberState},
            units::Phase,
        },
    },
};

/// Has a peer take up a member's work, if there is one that can.
pub(crate) fn begin(state: &mut State, member: MemberKey) -> Option<MemberKey> {
    let peer = state.linked_members().first()?;
    let name = state.members[member.index].name().clone();
    let text = format!("{} is recovering {name}'s work", state.members[peer].name());
    state.publish(EventKind::PeerRecoveryStarted, &name, text);
    Some(state.members.key(peer))
}

/// Lets the log decide the member's last appends, then backs out what was in flight and closes its handles.
/// In-doubt units are left alone.
pub(crate) fn finish(
    state: &mut State,
    key: MemberKey,
    ending: Result<Ending, StorageError>,
) -> Result<(), StorageError> {
    if !state.members.needs_recovery(key) {
        return Ok(());
    }
    let member = key.index;
    let mut committed = 0;
    let mut backed_out = 0;
    if let Ok(Ending {
        last_lrsn,
        torn_bytes,
    }) = ending
    {
        report_trim(state, member, torn_bytes);
        for append in state.members.log_mut(member).take_undecided() {
            let Some(unit) = append.unit else { continue };
            let durable = append.lrsn <= last_lrsn;
            syncpoint::decide(state, unit, durable);
            if durable {
                state.mark(Mark::LogCommittedUnit);
                committed += 1;
            } else {
                state.mark(Mark::LogBackedOutUnit);
                backed_out += 1;
            }
        }
    }
    backed_out += back_out_units_of(state, member);
    close_handles_of(state, member);

    let name = state.members[member].name().clone();
    if let Err(error) = ending {
        state
            .members
            .set_state(member, MemberState::Unsealed(error.clone()));
        state.publish(
            EventKind::PeerRecoveryFailed,
            &name,
            format!("{name}'s last commits are undecided: {error}"),
        );
        state.mark(Mark::SealFailed);
        return Err(error);
    }
    state.members.set_state(member, MemberState::Stopped);
    let in_doubt = state
        .units
        .prepared()
        .filter(|&(unit, _)| state.units[unit].member() == member)
        .count();
    let text = format!(
        "{name}'s units of work: {committed} completed, {backed_out} backed out, {in_doubt} in doubt"
    );
    state.publish(EventKind::PeerRecovered, &name, text);
    Ok(())
}

/// Those in flight. Says how many there were.
fn back_out_units_of(state: &mut State, member: MemberIndex) -> usize {
    let units = state
        .units
        .iter()
        .filter(|(_, unit)| unit.member() == member && unit.phase() == Phase::InFlight);
    let units: Vec<_> = units.map(|(index, _)| index).collect();
    for &unit in &units {
        syncpoint::finish(state, unit, false);
    }
    units.len()
}

fn close_handles_of(state: &mut State, member: MemberIndex) {
    let sessions = state
        .sessions
        .iter()
        .filter(|(_, session)| session.member() == member);
    let sessions: Vec<_> = sessions.map(|(index, _)| index).collect();
    for session in sessions {
        open::close_all(state, session);
    }
}

/// Has peers try again to seal the logs that they could not.
pub(super) fn retry_unsealed(state: &mut State) {
    for member in state.members.all().iter() {
        if let MemberState::Unsealed(_) = state.members[member].state() {
            state.members.set_state(member, MemberState::Fenced);
            state
                .effects
                .start(Job::RecoverPeer(state.members.key(member)));
        }
    }
}

pub(super) fn report_trim(state: &mut State, member: MemberIndex, torn_bytes: u64) {
    if torn_bytes > 0 {
        let name = state.members[member].name().clone();
        let text = format!(
            "trimmed {torn_bytes} bytes of an unfinished write from the end of {name}'s log"
        );
        state.publish(EventKind::LogTrimmed, &name, text);
        state.mark(Mark::TornTail);
    }
}
