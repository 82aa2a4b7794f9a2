//! The admin structure, links, facilities and duplexing.

use plexq::{
    Access, ConnectivityLoss, Duplex, EventKind, Group, Layout, StructureState, Syncpoint,
};

use crate::support::*;

fn active(group: &Group) -> Vec<bool> {
    group.members().iter().map(|member| member.active).collect()
}

fn with_both_kinds(layout: Layout, test: impl AsyncFnOnce(Group) + 'static) {
    simulate(layout, async |group| {
        put_all(&group, "MQ01", "P", [persistent("p"), transient("np")]).await;
        test(group).await;
    });
}

#[test]
fn an_admin_rebuild_pauses_work_and_loses_nothing() {
    with_both_kinds(layout(), async |group| {
        let mut app = App::on(&group, "MQ01", "P").await;
        app.put(persistent("in flight"), Syncpoint::Yes)
            .await
            .unwrap();
        fail(&group, "admin").await;
        let began = group.now();
        app.connection.commit().await.unwrap();
        assert!(
            group.now() - began >= 5 * SECOND && events(&group, EventKind::AdminRebuilt).len() == 1
        );
        assert_eq!(contents(&group, "P").await, ["p", "np", "in flight"]);
    });
}

#[test]
fn a_member_that_loses_its_links_ends_or_refuses_as_cfconlos_says() {
    let cases = [
        (5, ConnectivityLoss::Tolerate, 2345),
        (5, ConnectivityLoss::Terminate, 2009),
        (4, ConnectivityLoss::Tolerate, 2009),
    ];
    for (level, on_loss, expected) in cases {
        with_both_kinds(
            with_structure(|kept| (kept.cflevel, kept.cfconlos) = (level, on_loss)),
            async move |group| {
                let mut app = App::on(&group, "MQ02", "P").await;
                fail_and_settle(&group, "link:MQ02").await;
                assert_eq!(
                    (code(app.get(Syncpoint::No).await), active(&group)),
                    (expected, vec![true, expected == 2345, true])
                );
                assert_eq!(contents(&group, "P").await, ["p", "np"]);
                restart(&group, "link:MQ02").await;
                assert_eq!(app.get(Syncpoint::No).await.is_ok(), expected == 2345);
            },
        );
    }
}

#[test]
fn a_partial_loss_moves_the_structure_with_its_non_persistent_messages() {
    with_both_kinds(layout(), async |group| {
        fail_and_settle(&group, "link:MQ02:CF1").await;
        assert_eq!(&*group.structure("KEPT").unwrap().facilities[0], "CF2");
        assert_eq!(
            App::on(&group, "MQ02", "P")
                .await
                .get(Syncpoint::No)
                .await
                .unwrap()
                .body(),
            "p"
        );
        assert_eq!(contents(&group, "P").await, ["np"]);
    });
}

#[test]
fn a_lost_facility_costs_a_recovery_unless_the_structure_is_duplexed() {
    for (duplex, expected) in [
        (Duplex::Disabled, &["p"][..]),
        (Duplex::Enabled, &["p", "np"]),
    ] {
        with_both_kinds(
            with_structure(|kept| kept.duplex = duplex),
            async move |group| {
                fail_and_settle(&group, "facility:CF1").await;
                assert_eq!(contents(&group, "P").await, expected);
                let recovered = events(&group, EventKind::Recovered)
                    .iter()
                    .any(|event| event.subject.contains("KEPT"));
                assert_eq!(recovered, duplex == Duplex::Disabled);
            },
        );
    }
}

#[test]
fn with_nowhere_to_go_a_structure_waits_for_its_facility() {
    with_both_kinds(
        with_structure(|kept| kept.preflist = vec!["CF1".parse().unwrap()]),
        async |group| {
            fail_and_settle(&group, "facility:CF1").await;
            assert_eq!(
                code(group.connect().unwrap().open("P", Access::INPUT).await),
                2345
            );
            restart(&group, "facility:CF1").await;
            assert_eq!(contents(&group, "P").await, ["p"]);
        },
    );
}

#[test]
fn under_terminate_a_lost_facility_stops_the_whole_group() {
    let mut layout = layout();
    layout.qmgr.cfconlos = ConnectivityLoss::Terminate;
    with_both_kinds(layout, async |group| {
        fail_and_settle(&group, "facility:CF1").await;
        assert_eq!(active(&group), [false; 3]);
        restart(&group, "member:MQ02").await;
        assert_eq!(contents(&group, "P").await, ["p"]);
    });
}

#[test]
fn only_level_5_recovers_by_itself_and_below_3_a_failure_ends_its_users() {
    with_both_kinds(with_structure(|kept| kept.cflevel = 4), async |group| {
        fail_and_settle(&group, "structure:KEPT").await;
        assert_eq!(
            group.structure("KEPT").unwrap().state,
            StructureState::Failed
        );
    });
    simulate(
        with_structure(|kept| (kept.cflevel, kept.recover) = (2, false)),
        async |group| {
            put_all(&group, "MQ02", "P", [transient("np")]).await;
            fail_and_settle(&group, "structure:KEPT").await;
            assert_eq!(active(&group), [true, false, true]);
        },
    );
}

#[test]
fn a_recovery_follows_the_admin_rebuild_however_the_two_began() {
    let cases: [(bool, &[&str]); 4] = [
        (true, &["facility:CF1"]),
        (false, &["facility:CF1"]),
        (true, &["admin", "structure:KEPT"]),
        (true, &["structure:KEPT", "admin"]),
    ];
    for (recauto, targets) in cases {
        with_both_kinds(
            with_structure(|kept| kept.recauto = recauto),
            async move |group| {
                for target in targets {
                    fail(&group, target).await;
                }
                if !recauto {
                    group.recover(["KEPT"]).await.unwrap();
                }
                group.recoveries_finished().await;
                let kept = group.structure("KEPT").unwrap();
                // 5 s for the admin structure, 1 s to allocate, and next to nothing to read.
                assert!(
                    kept.available
                        && kept.fastest_outage > 6 * SECOND
                        && kept.outage < 6100 * MILLISECOND,
                    "{kept:?}"
                );
            },
        );
    }
}

#[test]
fn a_structure_is_back_only_when_a_member_can_use_it() {
    let mut layout = layout();
    layout.structures.get_mut("LOST").unwrap().preflist = vec!["CF1".parse().unwrap()];
    for (target, reasons) in [("facility:CF1", 1), ("power", 0)] {
        simulate(layout.clone(), async move |group| {
            fail_and_settle(&group, target).await;
            let unplaced = events(&group, EventKind::StructureUnplaced);
            assert!(
                unplaced.len() == reasons
                    && unplaced
                        .iter()
                        .all(|event| event.text.ends_with("CF1 is down"))
            );
            assert!(events(&group, EventKind::StructureRecreated).is_empty());
            restart(&group, target).await;
            assert_eq!(events(&group, EventKind::StructureRecreated).len(), 1);
        });
    }
}

#[test]
fn a_copy_needs_both_facilities_until_it_is_done() {
    let cases: [(u32, &[&str], &str, &[&str]); 4] = [
        (1, &["link:MQ02:CF1", "link:MQ03:CF1"], "CF2", &["p"]),
        (1, &["facility:CF1"], "CF2", &["p"]),
        (1, &["facility:CF2"], "CF1", &["p", "np"]),
        (3, &["facility:CF1"], "CF2", &["p", "np"]),
    ];
    for (seconds, targets, home, expected) in cases {
        with_both_kinds(layout(), async move |group| {
            fail(&group, "link:MQ01:CF1").await;
            group.sleep(seconds * SECOND).await;
            for target in targets {
                fail(&group, target).await;
            }
            group.recoveries_finished().await;
            assert_eq!(&*group.structure("KEPT").unwrap().facilities[0], home);
            restart(&group, "link:MQ01").await;
            assert_eq!(
                contents(&group, "P").await,
                expected,
                "{targets:?} after {seconds} s"
            );
        });
    }
}

#[test]
fn a_duplexed_admin_structure_rides_through_the_loss_of_a_facility() {
    for duplex in [Duplex::Enabled, Duplex::Disabled] {
        let mut layout = layout();
        layout.qmgr.cfconlos = ConnectivityLoss::Terminate;
        layout.admin.duplex = duplex;
        for structure in layout.structures.values_mut() {
            structure.duplex = Duplex::Enabled;
        }
        with_both_kinds(layout, async move |group| {
            fail_and_settle(&group, "facility:CF1").await;
            let survives = duplex == Duplex::Enabled;
            assert_eq!(active(&group), [survives; 3]);
            if survives {
                assert!(events(&group, EventKind::AdminRebuildStarted).is_empty());
                assert_eq!(contents(&group, "P").await, ["p", "np"]);
            }
        });
    }
}
