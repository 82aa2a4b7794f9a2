//! The life of a temporary queue, which is too short for the history and so is checked as it goes.

use super::{
    check::{BrokenRule, Rule},
    client::Scene,
};
use crate::{
    client::{Access, CallError, Connection, Get, Syncpoint},
    model::{layout::DEFAULT_MODEL, message::Message, reason::Reason},
};

/// It leaves a put of the unit's on the queue when that is deleted.
pub(super) async fn exercise(
    scene: &Scene,
    connection: &mut Connection,
    syncpoint: Syncpoint,
) -> Result<(), Reason> {
    let expect = |rule, outcome: Result<(), CallError>, wanted: Result<(), Reason>| {
        let outcome = outcome.map_err(|error| error.reason());
        if matches!(
            outcome,
            Err(Reason::ConnectionBroken | Reason::SyncpointLimitReached)
        ) {
            return outcome;
        }
        if outcome != wanted {
            let text = format!("a temporary queue gave {outcome:?} in place of {wanted:?}");
            scene
                .history
                .lock()
                .first_broken_rule
                .get_or_insert(BrokenRule::of(rule, text));
        }
        Ok(())
    };
    let reason = |error: CallError| error.reason();
    let access = Access::OUTPUT | Access::INPUT;
    let created = connection
        .open_dynamic(DEFAULT_MODEL, "VERIFY.*", access)
        .await
        .map_err(reason)?;
    let name = created.name().ok_or(Reason::ConnectionBroken)?;
    let other = connection
        .open(&name, Access::OUTPUT)
        .await
        .map_err(reason)?;

    let refused = connection
        .put(&other, Message::new("kept").persistent(true), syncpoint)
        .await;
    expect(
        Rule::State,
        refused.map(drop),
        Err(Reason::PersistentNotAllowed),
    )?;
    for _ in 0..2 {
        let put = connection
            .put(&other, Message::new("brief"), syncpoint)
            .await;
        expect(Rule::State, put.map(drop), Ok(()))?;
    }
    // A failure elsewhere may have backed out a put that was under syncpoint.
    let got = connection.get(&created, Get::new(syncpoint)).await;
    if connection.unit().check().is_ok() {
        expect(Rule::NonPersistentLost, got.map(drop), Ok(()))?;
    }
    drop(created);
    let late = connection
        .put(&other, Message::new("late"), syncpoint)
        .await;
    expect(
        Rule::NonPersistentSurvived,
        late.map(drop),
        Err(Reason::QueueDeleted),
    )?;
    let reopened = connection.open(&name, Access::OUTPUT).await;
    expect(
        Rule::NonPersistentSurvived,
        reopened.map(drop),
        Err(Reason::UnknownObjectName),
    )
}
