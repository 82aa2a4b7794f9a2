//! The faults of a disk that only the simulated one can be made to have.

use std::time::Duration;

use super::{Access, BackupRequest, CommitError, EventKind, Group, GroupOptions, Syncpoint};
use crate::{
    model::{
        definition::StructureDefinition, layout::Layout, message::Message, reason::Reason,
        target::Target,
    },
    platform::{
        disk::Disk,
        sim::{SimulatedDisk, Simulation},
    },
};

fn simulate<T: 'static>(
    seed: u64,
    test: impl AsyncFnOnce(Group, SimulatedDisk) -> T + 'static,
) -> T {
    let layout = Layout::default()
        .with_structure("APP1", StructureDefinition::recoverable(), &["P"])
        .unwrap();
    let simulation = Simulation::new(seed);
    let own = simulation.clone();
    let running = async move {
        let group = GroupOptions::new(layout)
            .members(2)
            .segment_bytes(4096)
            .simulate(&own)
            .await
            .unwrap();
        test(group, own.disk().clone()).await
    };
    simulation.run(running).unwrap()
}

async fn put(group: &Group, count: usize) -> Result<(), CommitError> {
    let mut connection = group.connect().unwrap();
    let queue = connection.open("P", Access::OUTPUT).await.unwrap();
    for _ in 0..count {
        let put = connection
            .put(
                &queue,
                Message::new(vec![7; 1000]).persistent(true),
                Syncpoint::Yes,
            )
            .await;
        put.map_err(|error| CommitError::Refused(error.reason()))?;
    }
    connection.commit().await
}

async fn depth_after_power_loss(group: &Group) -> u64 {
    group.fail(&Target::Power).await.unwrap();
    group.restart(&Target::Power).await.unwrap();
    group.recoveries_finished().await;
    assert!(group.structure("APP1").unwrap().available);
    group.queue("P").unwrap().depth
}

fn backup() -> BackupRequest {
    BackupRequest::of("*").exclint(Duration::ZERO)
}

#[test]
fn a_failed_sync_ends_its_member_and_what_a_peer_then_decides_is_durable() {
    for seed in 0..8 {
        simulate(seed, async |group, disk| {
            for _ in 0..2 {
                put(&group, 1).await.unwrap();
            }
            disk.fail_next_syncs(1);
            assert_eq!(put(&group, 2).await, Err(CommitError::OutcomeUnknown));
            let mut events = group.events();
            let ended = std::iter::from_fn(|| events.try_next())
                .find(|event| event.kind == EventKind::MemberFailed);
            assert!(
                ended
                    .unwrap()
                    .text
                    .contains("MQ01-00000001.log: the sync failed")
            );
            group.recoveries_finished().await;
            assert_eq!(
                (
                    group.queue("P").unwrap().depth,
                    depth_after_power_loss(&group).await
                ),
                (4, 4)
            );
        });
    }
}

#[test]
fn a_full_disk_refuses_puts_while_there_is_room_for_a_backup_and_every_get() {
    simulate(1, async |group, disk| {
        disk.set_capacity(Some(200_000));
        group.runtime().measure_disk();
        let mut depth = 0;
        while put(&group, 1)
            .await
            .inspect_err(|error| assert_eq!(error.reason(), Reason::StorageMediumFull))
            .is_ok()
        {
            depth += 1;
        }
        assert!(depth > 50, "only {depth} fitted");
        group.backup(backup()).await.unwrap();
        let mut connection = group.connect().unwrap();
        let queue = connection.open("P", Access::INPUT).await.unwrap();
        for _ in 0..depth {
            connection.get(&queue, Syncpoint::No).await.unwrap();
        }
        group.backup(backup()).await.unwrap();
        put(&group, 20).await.unwrap();
    });
}

#[test]
fn a_disk_that_something_else_fills_ends_the_member_and_loses_nothing() {
    simulate(1, async |group, disk| {
        put(&group, 3).await.unwrap();
        disk.set_capacity(Some(0));
        assert_eq!(put(&group, 1).await, Err(CommitError::OutcomeUnknown));
        disk.set_capacity(None);
        assert_eq!(depth_after_power_loss(&group).await, 3);
    });
}

#[test]
fn power_lost_at_each_change_of_a_backup_and_of_the_next_opening_loses_nothing() {
    let cut_short = |changes| {
        simulate(changes, async move |group, disk| {
            for _ in 0..6 {
                put(&group, 2).await.unwrap();
            }
            disk.stop_after(Some(changes));
            let finished = group.backup(backup()).await.is_ok();
            group.fail(&Target::Power).await.unwrap();
            disk.stop_after(Some(changes));
            let reopened = group.restart(&Target::Power).await.is_ok();
            assert_eq!(
                depth_after_power_loss(&group).await,
                12,
                "after {changes} changes"
            );
            (finished, reopened)
        })
    };
    let outcomes: Vec<_> = (0..50).map(cut_short).collect();
    assert_eq!((outcomes[0], outcomes[49]), ((false, false), (true, true)));
}

#[test]
fn a_unit_whose_log_cannot_be_sealed_is_refused_a_resolution_until_it_can() {
    simulate(1, async |group, disk| {
        put(&group, 1).await.unwrap();
        let mut connection = group.connect_to("MQ01").unwrap();
        let queue = connection.open("P", Access::INPUT).await.unwrap();
        connection.get(&queue, Syncpoint::Yes).await.unwrap();
        disk.fail_next_syncs(2);
        assert_eq!(
            connection.prepare("XID").await,
            Err(CommitError::OutcomeUnknown)
        );
        let resolve = || group.resolve("XID", super::Resolution::Commit);
        assert!(matches!(
            resolve().await,
            Err(super::AdminError::Interrupted(_))
        ));
        group.restart(&Target::Power).await.unwrap();
        resolve().await.unwrap();
        assert_eq!(depth_after_power_loss(&group).await, 0);
    });
}

#[test]
fn a_panic_under_the_lock_halts_the_group_and_its_files_stay_sound() {
    let simulation = Simulation::new(1);
    let own = simulation.clone();
    let test = async move {
        let layout = Layout::default()
            .with_structure("APP1", StructureDefinition::recoverable(), &["P"])
            .unwrap();
        let group = GroupOptions::new(layout.clone())
            .simulate(&own)
            .await
            .unwrap();
        put(&group, 2).await.unwrap();
        let mut connection = group.connect().unwrap();
        let queue = connection.open("P", Access::OUTPUT).await.unwrap();
        let faulty_step = || {
            let _state = group.runtime().lock();
            panic!("a fault in the engine");
        };
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(faulty_step)).is_err());

        let refused = connection
            .put(&queue, Message::new("more"), Syncpoint::No)
            .await
            .unwrap_err();
        assert_eq!(refused.reason(), Reason::ConnectionBroken);
        assert_eq!(
            group.connect().unwrap_err().reason(),
            Reason::QueueManagerNotAvailable
        );
        let mut events = group.events();
        assert!(
            std::iter::from_fn(|| events.try_next()).any(|event| event.kind == EventKind::Halted)
        );
        assert!(group.close().await.is_err());
        GroupOptions::new(layout)
            .simulate(&own)
            .await
            .unwrap()
            .queue("P")
            .unwrap()
            .depth
    };
    assert_eq!(simulation.run(test).unwrap(), 2);
}

#[tokio::test]
async fn a_panic_in_a_log_writer_answers_the_commits_that_wait() {
    let directory = tempfile::tempdir().unwrap();
    let layout = Layout::default()
        .with_structure("APP1", StructureDefinition::recoverable(), &["P"])
        .unwrap();
    let group = GroupOptions::new(layout)
        .members(1)
        .open(&directory)
        .await
        .unwrap();
    // The writer cannot encrypt it, since this group has no key.
    crate::qmgr::operations::definitions::encrypt_without_a_key(
        &mut group.runtime().lock(),
        "APP1",
    );
    assert_eq!(put(&group, 1).await, Err(CommitError::OutcomeUnknown));
    assert_eq!(
        group.connect().unwrap_err().reason(),
        Reason::QueueManagerNotAvailable
    );
}

#[test]
fn expired_messages_are_not_scanned_for_until_the_opening_is_counted() {
    let simulation = Simulation::of(&crate::model::profile::Profile::load("z16").unwrap(), 1);
    let own = simulation.clone();
    let test = async move {
        let mut layout = Layout::default()
            .with_structure("APP1", StructureDefinition::recoverable(), &["P"])
            .unwrap();
        layout.qmgr.expryint = Some(1);
        let options = GroupOptions::new(layout);
        let group = options.clone().simulate(&own).await.unwrap();
        let mut connection = group.connect().unwrap();
        let message = Message::new("brief")
            .persistent(true)
            .expiry(Duration::from_millis(100));
        connection
            .put_one("P", message, Syncpoint::No)
            .await
            .unwrap();
        group.close().await.unwrap();

        // Its recovery outlasts the interval, and an append before the count would panic.
        let group = options.simulate(&own).await.unwrap();
        let depth_at_opening = group.queue("P").unwrap().depth;
        group.sleep(Duration::from_secs(2)).await;
        (depth_at_opening, group.queue("P").unwrap().depth)
    };
    assert_eq!(simulation.run(test).unwrap(), (1, 0));
}

#[test]
fn a_structure_left_failed_is_announced_and_puts_stop_before_the_disk_fills() {
    simulate(1, async |group, disk| {
        let mut waits = StructureDefinition::recoverable();
        waits.recauto = false;
        group.define_structure("APP2", waits).await.unwrap();
        group
            .fail(&"structure:APP2".parse().unwrap())
            .await
            .unwrap();
        disk.set_capacity(Some(300_000));
        group.runtime().measure_disk();
        let mut events = group.events();
        let mut connection = group.connect().unwrap();
        let queue = connection.open("P", Access::INPUT).await.unwrap();
        let refusal = loop {
            if let Err(error) = put(&group, 10).await {
                break error.reason();
            }
            for _ in 0..10 {
                connection.get(&queue, Syncpoint::No).await.unwrap();
            }
            group.backup(backup()).await.unwrap_err();
        };
        assert_eq!(refusal, Reason::StorageMediumFull);
        let pinned = std::iter::from_fn(|| events.try_next())
            .filter(|event| event.kind == EventKind::LogsPinned);
        assert_eq!(pinned.count(), 1);
        assert!(group.members().iter().all(|member| member.active));

        group.recover(["APP2"]).await.unwrap();
        group
            .fail(&"structure:APP2".parse().unwrap())
            .await
            .unwrap();
        group.backup(backup()).await.unwrap_err();
        assert!(
            std::iter::from_fn(|| events.try_next())
                .any(|event| event.kind == EventKind::LogsPinned)
        );
        group.recover(["APP2"]).await.unwrap();
        group.backup(backup()).await.unwrap();
        put(&group, 10).await.unwrap();
    });
}

#[test]
fn a_definition_adds_the_same_to_a_catalogue_of_any_size_and_survives_a_power_loss() {
    simulate(1, async |group, disk| {
        let length = || disk.open_to_read("catalogue").unwrap().length().unwrap();
        let definition = group.layout().queues["P"].clone();
        let mut growths = Vec::new();
        for number in 100..500 {
            let before = length();
            group
                .define_queue(&format!("Q{number}"), definition.clone())
                .await
                .unwrap();
            growths.push(length().saturating_sub(before));
        }
        // The few others are where it was written whole.
        let alike = growths
            .iter()
            .filter(|growth| growth.abs_diff(growths[0]) < 10);
        assert!(growths[0] > 0 && alike.count() > 390);
        group.fail(&Target::Power).await.unwrap();
        group.restart(&Target::Power).await.unwrap();
        assert_eq!(group.layout().queues.len(), 401);
    });
}
