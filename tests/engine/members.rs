//! Member failure, peer recovery, two-phase commit and power loss.

use std::{collections::BTreeSet, time::Duration};

use plexq::{Access, AdminError, Browse, CommitError, Resolution, Syncpoint};

use crate::support::*;

#[test]
fn a_member_failure_keeps_non_persistent_messages_and_peers_back_out_its_work() {
    simulate(layout(), async |group| {
        put_all(&group, "MQ01", "P", [persistent("got"), transient("np")]).await;
        let mut app = App::on(&group, "MQ01", "P").await;
        let _exclusive = app
            .connection
            .open("Q", Access::INPUT_EXCLUSIVE)
            .await
            .unwrap();
        let first = app.get(Syncpoint::Yes).await.unwrap();
        app.put(persistent("uncommitted"), Syncpoint::Yes)
            .await
            .unwrap();
        fail(&group, "member:MQ01").await;
        assert_eq!(
            (
                code(app.get(Syncpoint::No).await),
                code(group.connect_to("MQ01"))
            ),
            (2009, 2059)
        );
        assert_eq!(
            contents(&group, "P").await,
            ["np"],
            "peer recovery takes time"
        );

        group.recoveries_finished().await;
        assert_eq!(contents(&group, "P").await, ["got", "np"]);
        assert!(contents(&group, "Q").await.is_empty());
        restart(&group, "member:MQ01").await;
        let again = App::on(&group, "MQ01", "P")
            .await
            .get(Syncpoint::No)
            .await
            .unwrap();
        assert_eq!((again.id(), again.backout_count()), (first.id(), 1));
    });
}

#[test]
fn with_no_peer_the_work_waits_for_the_restart() {
    simulate(layout(), async |group| {
        put_all(&group, "MQ01", "P", [persistent("got")]).await;
        let mut app = App::on(&group, "MQ01", "P").await;
        app.get(Syncpoint::Yes).await.unwrap();
        for member in ["member:MQ03", "member:MQ02", "member:MQ01"] {
            fail_and_settle(&group, member).await;
        }
        assert_eq!(group.queue("P").unwrap().uncommitted_gets, 1);
        restart(&group, "member:MQ01").await;
        assert_eq!(contents(&group, "P").await, ["got"]);
    });
}

#[test]
fn a_failure_at_each_step_of_a_commit_leaves_all_of_it_or_none() {
    for targets in [
        &["member:MQ01"][..],
        &["structures", "admin"],
        &["facility:CF1"],
        &["link:MQ01"],
        &["power"],
    ] {
        let endings: BTreeSet<_> = (0..35)
            .map(|step| commit_cut_short(targets, Duration::from_micros(10 * step)))
            .collect();
        assert_eq!(endings, [false, true].into(), "{targets:?}");
    }
}

/// Moves a message between two structures, and says whether it moved.
fn commit_cut_short(targets: &'static [&str], after: Duration) -> bool {
    simulate(layout(), async move |group| {
        put_all(&group, "MQ02", "P", [persistent("moved")]).await;
        let mut app = App::on(&group, "MQ01", "P").await;
        let target = app.connection.open("R", Access::OUTPUT).await.unwrap();
        let message = app.get(Syncpoint::Yes).await.unwrap().to_message();
        app.connection
            .put(&target, message, Syncpoint::Yes)
            .await
            .unwrap();
        let own = group.clone();
        let commit = group.spawn(async move {
            own.sleep(Duration::from_micros(15)).await;
            (app.connection.commit().await, app)
        });
        group.sleep(after).await;
        for target in targets {
            fail(&group, target).await;
        }
        let (answer, _app) = commit.await.unwrap();
        restart(&group, "power").await;
        let (left, moved) = (
            contents(&group, "P").await.len(),
            contents(&group, "R").await.len(),
        );
        assert_eq!(
            (
                left + moved,
                group.queue("P").unwrap().depth + group.queue("R").unwrap().depth
            ),
            (1, 1)
        );
        if answer != Err(CommitError::OutcomeUnknown) {
            assert_eq!(answer.is_ok(), moved == 1, "{targets:?} after {after:?}");
        }
        moved == 1
    })
}

#[test]
fn no_failure_decides_a_prepared_unit() {
    for failure in ["member:MQ01", "structures", "power"] {
        for (resolution, expected) in [(Resolution::Commit, "put"), (Resolution::BackOut, "got")] {
            simulate(layout(), async move |group| {
                put_all(&group, "MQ02", "P", [persistent("got")]).await;
                let mut app = App::on(&group, "MQ01", "P").await;
                app.get(Syncpoint::Yes).await.unwrap();
                app.put(persistent("put"), Syncpoint::Yes).await.unwrap();
                app.connection.prepare("XID").await.unwrap();
                group
                    .backup(plexq::BackupRequest::of("*").exclint(Duration::ZERO))
                    .await
                    .unwrap();
                fail(&group, failure).await;
                drop(app);
                restart(&group, "power").await;

                let [unit] = &group.in_doubt()[..] else {
                    panic!("one unit is in doubt after {failure}")
                };
                assert_eq!(
                    (&*unit.xid, &*unit.member, unit.puts, unit.gets),
                    ("XID", "MQ01", 1, 1)
                );
                assert_eq!(group.queue("P").unwrap().depth, 1);
                assert_eq!(
                    code(
                        App::on(&group, "MQ02", "P")
                            .await
                            .browse(Browse::first())
                            .await
                    ),
                    2033
                );
                assert!(matches!(
                    group.delete_queue("P").await,
                    Err(AdminError::InUse(_))
                ));
                group.resolve("XID", resolution).await.unwrap();
                assert_eq!(contents(&group, "P").await, [expected]);
                fail_and_settle(&group, "structures").await;
                assert_eq!(
                    (contents(&group, "P").await, group.in_doubt()),
                    (vec![expected.to_owned()], vec![])
                );
            });
        }
    }
}

#[test]
fn a_power_loss_keeps_persistent_messages_and_repeats_no_id() {
    simulate(layout(), async |group| {
        let mut ids = BTreeSet::new();
        for _ in 0..3 {
            let mut app = App::on(&group, "MQ01", "P").await;
            for message in [persistent("p"), transient("np")] {
                assert!(ids.insert(app.put(message, Syncpoint::No).await.unwrap()));
            }
            fail(&group, "power").await;
            assert_eq!(code(group.connect()), 2059);
            restart(&group, "power").await;
        }
        assert_eq!(contents(&group, "P").await, ["p"; 3]);
    });
}

#[test]
fn a_connection_cannot_decide_another_unit_that_has_taken_its_name() {
    simulate(layout(), async |group| {
        let mut first = App::on(&group, "MQ01", "P").await;
        first
            .put(persistent("first"), Syncpoint::Yes)
            .await
            .unwrap();
        first.connection.prepare("XID").await.unwrap();
        group.resolve("XID", Resolution::BackOut).await.unwrap();
        let mut second = App::on(&group, "MQ02", "P").await;
        second
            .put(persistent("second"), Syncpoint::Yes)
            .await
            .unwrap();
        second.connection.prepare("XID").await.unwrap();

        assert!(first.connection.commit().await.is_err());
        assert_eq!(group.in_doubt().len(), 1);
        second.connection.back_out().await.unwrap();
        assert!(contents(&group, "P").await.is_empty());
    });
}
