//! What an operator does to bring a group back.

use crate::{
    client::{AdminError, Group, StructureState, StructureStatus},
    model::{definition::QueueDefinition, name::StructureName, target::Target},
};

/// The structures that will not come back by themselves.
pub(crate) fn needy_structures(group: &Group) -> Vec<StructureName> {
    let definitions = group.layout().structures;
    let needy = group.structures().into_iter().filter(|status| {
        let stuck = status.state == StructureState::Failed
            && !definitions[&status.name].recovers_automatically();
        stuck || !status.failed_data_sets.is_empty()
    });
    needy.map(|status| status.name).collect()
}

/// The structures that are failed or have a failed data set, now.
pub(crate) fn broken_structures(group: &Group) -> Vec<StructureName> {
    let is_broken = |status: &StructureStatus| {
        status.state == StructureState::Failed || !status.failed_data_sets.is_empty()
    };
    group
        .structures()
        .into_iter()
        .filter(is_broken)
        .map(|status| status.name)
        .collect()
}

/// Recovers the recoverable structures in one pass. For the others, a failed data set is mended by failing them.
pub(crate) async fn mend(group: &Group, structures: &[StructureName]) -> Result<(), AdminError> {
    let definitions = group.layout().structures;
    let names = structures.iter().map(|name| &**name);
    let (recoverable, others): (Vec<_>, Vec<_>) = names.partition(|&name| {
        definitions
            .get(name)
            .is_some_and(|definition| definition.recover)
    });
    others
        .into_iter()
        .try_for_each(|name| group.operator().reset_structure(name))?;
    if !recoverable.is_empty() {
        group.recover(recoverable).await?;
    }
    Ok(())
}

/// Restarts and recovers whatever needs it, and waits until that is done.
pub(crate) async fn mend_everything(group: &Group) -> Result<(), AdminError> {
    group.restart(&Target::Power).await?;
    group.recoveries_finished().await;
    for structure in broken_structures(group) {
        mend(group, &[structure]).await?;
    }
    group.recoveries_finished().await;
    Ok(())
}

/// Lifts a queue's inhibit, so that what remains on it can be read back.
pub(crate) async fn allow_gets(
    group: &Group,
    name: &str,
    definition: &QueueDefinition,
) -> Result<(), AdminError> {
    if !definition.get {
        group
            .define_queue(
                name,
                QueueDefinition {
                    get: true,
                    ..definition.clone()
                },
            )
            .await?;
    }
    Ok(())
}
