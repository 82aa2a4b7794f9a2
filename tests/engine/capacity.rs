//! Entries, elements, offloading and automatic alteration.

use plexq::{EventKind, Group, Message, Offload, Syncpoint};

use crate::support::*;

const KIB: usize = 1 << 10;
const MIB: u64 = 1 << 20;

fn of_length(length: usize) -> Message {
    Message::new(vec![7; length]).persistent(false)
}

/// Puts until one is refused with 2192, and says how many went in.
async fn fill(app: &mut App, length: usize) -> u64 {
    let message = of_length(length);
    for count in 0.. {
        if let Err(error) = app.put(message.clone(), Syncpoint::No).await {
            assert_eq!(error.reason().code(), 2192);
            return count;
        }
    }
    unreachable!()
}

fn offloaded_bytes(group: &Group) -> u64 {
    group.structure("KEPT").unwrap().data_set_bytes
}

#[test]
fn a_structure_fills_by_entries_or_by_elements_for_all_its_queues() {
    // 10 MiB beside the control storage make 4,766 entries and 28,596 elements, and 4 KiB take 18 of those.
    for (length, expected) in [(100, 4766), (4 * KIB, 1588)] {
        simulate(
            with_structure(|kept| (kept.size, kept.cflevel) = (32 * MIB, 3)),
            async move |group| {
                assert_eq!(
                    fill(&mut App::on(&group, "MQ01", "P").await, length).await,
                    expected
                );
                assert_eq!(
                    fill(&mut App::on(&group, "MQ01", "Q").await, length).await,
                    0
                );
            },
        );
    }
}

#[test]
fn uncommitted_gets_hold_their_space() {
    simulate(with_structure(|kept| kept.size = 23 * MIB), async |group| {
        let (mut putter, mut getter) = (
            App::on(&group, "MQ01", "P").await,
            App::on(&group, "MQ02", "P").await,
        );
        let held = fill(&mut putter, 100).await;
        while getter.get(Syncpoint::Yes).await.is_ok() {}
        assert_eq!(fill(&mut putter, 100).await, 0);
        getter.connection.commit().await.unwrap();
        assert_eq!(fill(&mut putter, 100).await, held);
    });
}

#[test]
fn an_offload_rule_needs_both_its_fullness_and_its_size() {
    simulate(with_structure(|kept| kept.size = 64 * MIB), async |group| {
        let mut app = App::on(&group, "MQ01", "P").await;
        for (fullness, length, is_offloaded) in [
            (0.0, 63 * KIB, false),
            (0.0, 63 * KIB + 1, true),
            (0.6, 40 * KIB, false),
            (0.75, 40 * KIB, true),
            (0.75, KIB, false),
        ] {
            while group.structure("KEPT").unwrap().fullness < fullness {
                app.put(of_length(4 * KIB), Syncpoint::No).await.unwrap();
            }
            let before = group.structure("KEPT").unwrap();
            app.put(of_length(length), Syncpoint::No).await.unwrap();
            let after = group.structure("KEPT").unwrap();
            assert_eq!(
                after.data_set_bytes > before.data_set_bytes,
                is_offloaded,
                "{length} at {fullness}"
            );
            assert_eq!(
                (
                    after.entries_used - before.entries_used,
                    after.elements_used - before.elements_used == 2
                ),
                (1, is_offloaded)
            );
        }
    });
}

#[test]
fn a_long_message_needs_level_4_and_a_data_set_that_cannot_grow_fills() {
    simulate(with_structure(|kept| kept.cflevel = 3), async |group| {
        assert_eq!(
            code(
                App::on(&group, "MQ01", "P")
                    .await
                    .put(of_length(64 * KIB), Syncpoint::No)
                    .await
            ),
            2366
        );
    });
    simulate(
        with_structure(|kept| kept.offload = Offload::Db2),
        async |group| {
            put_all(&group, "MQ01", "P", [of_length(64 * KIB)]).await;
            assert_eq!(
                (
                    offloaded_bytes(&group),
                    group.structure("KEPT").unwrap().elements_used
                ),
                (0, 2)
            );
        },
    );
    simulate(
        with_structure(|kept| (kept.dsexpand, kept.dssize) = (false, MIB)),
        async |group| {
            assert_eq!(
                fill(&mut App::on(&group, "MQ01", "P").await, 100 * KIB).await,
                9
            );
            assert_eq!(
                fill(&mut App::on(&group, "MQ02", "P").await, 100 * KIB).await,
                9
            );
        },
    );
}

#[test]
fn the_longest_message_survives_a_backup_and_a_recovery() {
    simulate(
        with_queue(|queue| queue.maxmsgl = 100 * MIB as u32),
        async |group| {
            let body = bytes::Bytes::from(b"0123456789".repeat(10 * MIB as usize));
            put_all(
                &group,
                "MQ01",
                "P",
                [Message::new(body.clone()).persistent(true)],
            )
            .await;
            group
                .backup(plexq::BackupRequest::of("KEPT").exclint(std::time::Duration::ZERO))
                .await
                .unwrap();
            fail_and_settle(&group, "structures").await;
            assert!(
                *App::on(&group, "MQ02", "P")
                    .await
                    .get(Syncpoint::No)
                    .await
                    .unwrap()
                    .body()
                    == body
            );
        },
    );
}

#[test]
fn a_failed_data_set_hides_only_its_own_messages_and_its_recovery_loses_the_non_persistent() {
    simulate(layout(), async |group| {
        put_all(&group, "MQ02", "P", [of_length(70 * KIB).persistent(true)]).await;
        put_all(&group, "MQ01", "Q", [of_length(70 * KIB)]).await;
        fail(&group, "smds:KEPT:MQ02").await;
        assert_eq!(
            code(App::on(&group, "MQ01", "P").await.get(Syncpoint::No).await),
            2561
        );
        assert_eq!(
            code(
                App::on(&group, "MQ02", "Q")
                    .await
                    .put(of_length(70 * KIB), Syncpoint::No)
                    .await
            ),
            2561
        );
        assert_eq!(contents(&group, "Q").await.len(), 1);
        group.recover(["KEPT"]).await.unwrap();
        assert_eq!(
            (
                contents(&group, "P").await.len(),
                contents(&group, "Q").await.len()
            ),
            (1, 0)
        );
    });
}

#[test]
fn a_burst_outruns_automatic_alteration_which_then_grows_the_structure() {
    for allowed in [false, true] {
        let layout = with_structure(|kept| {
            (kept.initsize, kept.size, kept.allowautoalt) = (Some(24 * MIB), 48 * MIB, allowed)
        });
        simulate(layout, async move |group| {
            let mut app = App::on(&group, "MQ01", "P").await;
            assert_eq!(fill(&mut app, 1000).await, 953);
            group.sleep(60 * SECOND).await;
            assert_eq!(events(&group, EventKind::StructureNearlyFull).len(), 1);
            assert_eq!(fill(&mut app, 1000).await > 0, allowed);
        });
    }
}

#[test]
fn a_recovery_also_mends_a_data_set_that_failed_after_its_structure() {
    simulate(with_structure(|kept| kept.recauto = false), async |group| {
        put_all(&group, "MQ02", "P", [of_length(70 * KIB).persistent(true)]).await;
        for target in ["structure:KEPT", "smds:KEPT:MQ02"] {
            fail(&group, target).await;
        }
        group.recover(["KEPT"]).await.unwrap();
        assert_eq!(contents(&group, "P").await.len(), 1);
    });
}

#[test]
fn a_structure_that_is_recovered_full_goes_on_growing() {
    let layout = with_structure(|kept| {
        (kept.initsize, kept.size, kept.allowautoalt) = (Some(24 * MIB), 48 * MIB, true)
    });
    simulate(layout, async |group| {
        let mut app = App::on(&group, "MQ01", "P").await;
        while app
            .put(of_length(1000).persistent(true), Syncpoint::No)
            .await
            .is_ok()
        {}
        fail_and_settle(&group, "structure:KEPT").await;
        assert_eq!(group.structure("KEPT").unwrap().bytes, 24 * MIB);
        group.sleep(6 * SECOND).await;
        assert_eq!(events(&group, EventKind::StructureNearlyFull).len(), 1);
        assert!(fill(&mut App::on(&group, "MQ01", "P").await, 1000).await > 0);
    });
}
