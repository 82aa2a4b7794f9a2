//! An administrator who defines, deletes, clears and purges while the applications work.

use std::sync::Arc;

use super::{
    case::Command,
    client::Scene,
    history::{About, Tick, Wipe},
};
use crate::{
    client::AdminError,
    model::{
        change::Change,
        definition::{IndexType, QueueDefinition},
        target::Target,
    },
};

/// Each command has a task of its own, so that commands meet each other too.
pub(super) async fn administer(scene: Arc<Scene>) {
    let mut tasks = Vec::new();
    for &(at, command, queue) in &scene.case.commands {
        let own = Arc::clone(&scene);
        tasks.push(scene.group.spawn(async move {
            own.group.sleep(at).await;
            let outcome = run(&own, command, queue).await;
            let name = &own.case.queues[queue];
            let mut history = own.history.lock();
            let answer = outcome
                .as_ref()
                .map_or_else(ToString::to_string, |()| "ok".to_owned());
            history.narrate(own.group.now(), About::Group, || {
                format!("* {} {name}: {answer}", command.name())
            });
            if outcome.is_ok() {
                *history.faults.entry(command.name()).or_default() += 1;
            }
        }));
    }
    for task in tasks {
        task.await;
    }
}

/// Defines again whatever a fault kept the administrator from defining.
pub(super) async fn restore_queues(scene: &Scene) -> Result<(), AdminError> {
    for name in &scene.case.queues {
        if !scene
            .group
            .with_layout(|layout| layout.queues.contains_key(name))
        {
            scene
                .group
                .define_queue(name, scene.case.layout.queues[name].clone())
                .await?;
        }
    }
    Ok(())
}

async fn run(scene: &Scene, command: Command, queue: usize) -> Result<(), AdminError> {
    let Scene { case, group, .. } = scene;
    let name = &case.queues[queue];
    let definition = &case.layout.queues[name];
    let began = scene.enter().1.tick;
    match command {
        Command::Clear => enter_wipe(scene, &[queue], began, group.clear(name).await.map(drop)),
        Command::Delete => {
            group.delete_queue(name).await?;
            group.define_queue(name, definition.clone()).await
        }
        Command::DeleteWithMessages => {
            let outcome = group
                .operator()
                .change(vec![Change::DeleteQueue {
                    name: name.clone(),
                    purge: true,
                }])
                .await;
            enter_wipe(scene, &[queue], began, outcome)?;
            group.define_queue(name, definition.clone()).await
        }
        Command::Reindex => {
            group
                .define_queue(
                    name,
                    QueueDefinition {
                        indxtype: IndexType::MessageId,
                        ..definition.clone()
                    },
                )
                .await?;
            group.define_queue(name, definition.clone()).await
        }
        Command::Define => {
            group
                .define_queue(&format!("VERIFY.NEW{began}"), definition.clone())
                .await
        }
        Command::Purge => {
            let Some(structure) = definition.structure() else {
                return Ok(());
            };
            scene.history.lock().structures_were_at_risk = true;
            group.fail(&Target::Structure(structure.clone())).await?;
            let is_on_it = |&other: &usize| {
                case.layout.queues[&case.queues[other]].structure() == Some(structure)
            };
            let queues: Vec<_> = (0..case.queues.len()).filter(is_on_it).collect();
            enter_wipe(
                scene,
                &queues,
                began,
                group.purge_structure(structure).await.map(drop),
            )
        }
    }
}

/// After an error from the disk, the command may or may not have taken effect.
fn enter_wipe(
    scene: &Scene,
    queues: &[usize],
    began: Tick,
    outcome: Result<(), AdminError>,
) -> Result<(), AdminError> {
    if matches!(outcome, Ok(()) | Err(AdminError::Storage(_))) {
        let (mut history, now) = scene.enter();
        for &queue in queues {
            history.wipes.push(Wipe {
                queue,
                began,
                ended: now.tick,
                is_certain: outcome.is_ok(),
            });
        }
    }
    outcome
}
