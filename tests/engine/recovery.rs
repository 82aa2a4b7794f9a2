//! Backup, structure failure and recovery.

use std::time::Duration;

use plexq::{
    Access, AdminError, BackupRequest, CommitError, EventKind, Group, GroupOptions, Reason,
    StructureState, Syncpoint,
};

use crate::support::*;

async fn back_up_now(group: &Group) {
    group
        .backup(BackupRequest::of("*").exclint(Duration::ZERO))
        .await
        .unwrap();
}

fn numbered(range: std::ops::Range<u32>) -> impl Iterator<Item = plexq::Message> {
    range.map(|number| persistent(&format!("{number:1000}")))
}

#[test]
fn recovery_is_the_backup_plus_puts_less_gets_from_every_members_log() {
    for backed_up in [true, false] {
        simulate(layout(), async move |group| {
            put_all(
                &group,
                "MQ01",
                "P",
                [persistent("a"), persistent("b"), transient("np")],
            )
            .await;
            if backed_up {
                back_up_now(&group).await;
            }
            put_all(&group, "MQ02", "P", [persistent("c")]).await;
            App::on(&group, "MQ03", "P")
                .await
                .get(Syncpoint::No)
                .await
                .unwrap();
            fail_and_settle(&group, "structure:KEPT").await;
            assert_eq!(contents(&group, "P").await, ["b", "c"]);
            let recovery = events(&group, EventKind::Recovered)
                .remove(0)
                .recovery
                .unwrap();
            assert_eq!(
                (recovery.puts_replayed, recovery.backup_bytes_read > 0),
                (if backed_up { 1 } else { 3 }, backed_up)
            );
        });
    }
}

#[test]
fn a_mixed_structure_is_out_until_recovered_while_others_carry_on() {
    simulate(with_structure(|kept| kept.recauto = false), async |group| {
        put_all(&group, "MQ01", "N", [transient("gone")]).await;
        let (mut old, mut other) = (
            App::on(&group, "MQ01", "N").await,
            App::on(&group, "MQ01", "R").await,
        );
        fail(&group, "structure:KEPT").await;
        fail_and_settle(&group, "structure:LOST").await;
        assert_eq!(
            code(group.connect().unwrap().open("Q", Access::OUTPUT).await),
            2373
        );
        assert_eq!(code(old.get(Syncpoint::No).await), 2373);
        assert!(contents(&group, "N").await.is_empty());
        other
            .put(persistent("unaffected"), Syncpoint::No)
            .await
            .unwrap();
        assert_eq!(
            group.structure("KEPT").unwrap().state,
            StructureState::Failed
        );
        group.recover(["KEPT"]).await.unwrap();
        assert!(contents(&group, "Q").await.is_empty());
    });
}

#[test]
fn an_open_unit_that_touched_a_failed_structure_backs_out_whole() {
    simulate(layout(), async |group| {
        let mut app = App::on(&group, "MQ01", "R").await;
        let doomed = app.connection.open("N", Access::OUTPUT).await.unwrap();
        app.put(persistent("elsewhere"), Syncpoint::Yes)
            .await
            .unwrap();
        app.connection
            .put(&doomed, transient(""), Syncpoint::Yes)
            .await
            .unwrap();
        fail(&group, "structure:LOST").await;
        assert_eq!(
            app.connection.commit().await,
            Err(CommitError::BackedOut(Reason::BackedOut))
        );
        assert_eq!(group.queue("R").unwrap().depth, 0);
    });
}

#[test]
fn structures_that_fail_together_share_one_pass() {
    simulate(layout(), async |group| {
        put_all(&group, "MQ01", "P", numbered(0..10)).await;
        put_all(&group, "MQ02", "R", numbered(0..5)).await;
        fail_and_settle(&group, "structures").await;
        let [event] = &events(&group, EventKind::Recovered)[..] else {
            panic!("one recovery")
        };
        let recovery = event.recovery.as_ref().unwrap();
        assert_eq!(
            (recovery.structures.len(), recovery.messages_restored),
            (2, 15)
        );
        assert_eq!(
            (recovery.log_bytes_read, event.kind.message_id()),
            (15 * (1000 + 500 + 360), Some("CSQE131I"))
        );
    });
}

#[test]
fn exclint_leaves_recent_messages_to_the_log() {
    simulate(layout(), async |group| {
        put_all(&group, "MQ01", "P", [persistent("old")]).await;
        group.sleep(40 * SECOND).await;
        put_all(&group, "MQ01", "P", [persistent("recent")]).await;
        assert_eq!(group.backup("KEPT").await.unwrap()[0].messages, 1);
        fail_and_settle(&group, "structures").await;
        assert_eq!(contents(&group, "P").await, ["old", "recent"]);
    });
}

#[test]
fn a_backup_copies_locked_messages_and_no_uncommitted_put() {
    simulate(layout(), async |group| {
        put_all(&group, "MQ01", "P", [persistent("locked")]).await;
        let mut app = App::on(&group, "MQ02", "P").await;
        app.get(Syncpoint::Yes).await.unwrap();
        app.put(persistent("uncommitted"), Syncpoint::Yes)
            .await
            .unwrap();
        back_up_now(&group).await;
        fail_and_settle(&group, "structures").await;
        assert_eq!(contents(&group, "P").await, ["locked"]);
    });
}

#[test]
fn recovery_time_has_a_depth_term_and_a_log_term() {
    let phases = |depth, history| {
        simulate(layout(), async move |group| {
            put_all(&group, "MQ01", "P", numbered(0..depth)).await;
            back_up_now(&group).await;
            put_all(&group, "MQ01", "R", numbered(0..history)).await;
            fail_and_settle(&group, "structure:KEPT").await;
            let recovery = events(&group, EventKind::Recovered)
                .remove(0)
                .recovery
                .unwrap();
            (recovery.read, recovery.restore)
        })
    };
    let (base, deeper, busier) = (phases(100, 100), phases(1000, 100), phases(100, 1000));
    assert!(
        deeper.0 == base.0 && deeper.1 > 9 * base.1,
        "{base:?} {deeper:?}"
    );
    assert!(
        busier.1 == base.1 && busier.0 > 9 * base.0,
        "{base:?} {busier:?}"
    );
}

#[test]
fn a_recovery_whose_member_ends_can_be_tried_again_and_only_one_runs_at_a_time() {
    simulate(with_structure(|kept| kept.recauto = false), async |group| {
        put_all(&group, "MQ02", "P", [persistent("a"), persistent("b")]).await;
        assert!(
            group
                .recover(["KEPT"])
                .await
                .unwrap_err()
                .to_string()
                .starts_with("CSQE102E")
        );
        fail(&group, "structure:KEPT").await;
        let own = group.clone();
        let first = group.spawn(async move { own.recover(["KEPT"]).await });
        group.sleep(500 * MILLISECOND).await;
        assert!(
            group
                .recover(["KEPT"])
                .await
                .unwrap_err()
                .to_string()
                .starts_with("CSQE101I")
        );
        assert!(matches!(
            group.backup("KEPT").await,
            Err(AdminError::Busy(_))
        ));
        fail(&group, "member:MQ01").await;
        assert!(matches!(
            first.await.unwrap(),
            Err(AdminError::Interrupted(_))
        ));
        assert_eq!(
            group.structure("KEPT").unwrap().state,
            StructureState::Failed
        );
        assert_eq!(&*group.recover(["KEPT"]).await.unwrap().member, "MQ02");
        assert_eq!(contents(&group, "P").await, ["a", "b"]);
    });
}

#[test]
fn a_purge_is_for_good() {
    simulate(with_structure(|kept| kept.recauto = false), async |group| {
        put_all(
            &group,
            "MQ01",
            "P",
            [persistent("a"), persistent("b"), transient("np")],
        )
        .await;
        fail(&group, "structure:KEPT").await;
        assert_eq!(group.purge_structure("KEPT").await.unwrap(), Some(2));
        put_all(&group, "MQ01", "P", [persistent("c")]).await;
        fail(&group, "structure:KEPT").await;
        group.recover(["KEPT"]).await.unwrap();
        assert_eq!(contents(&group, "P").await, ["c"]);
    });
}

#[test]
fn scheduled_backups_cover_idle_structures_too() {
    let simulation = plexq::Simulation::new(1);
    let own = simulation.clone();
    let backups = simulation.run(async move {
        let group = GroupOptions::new(layout())
            .backup_every(60 * SECOND)
            .simulate(&own)
            .await
            .unwrap();
        group.sleep(150 * SECOND).await;
        events(&group, EventKind::BackedUp)
            .into_iter()
            .map(|event| event.subject)
            .collect::<Vec<_>>()
    });
    assert_eq!(backups.unwrap(), ["KEPT", "OTHER", "KEPT", "OTHER"]);
}

#[tokio::test]
async fn backups_reclaim_the_log_even_behind_one_old_recovered_message() {
    let directory = tempfile::tempdir().unwrap();
    let group = GroupOptions::new(layout())
        .members(1)
        .segment_bytes(8 << 10)
        .open(&directory)
        .await
        .unwrap();
    put_all(&group, "MQ01", "Q", [persistent("old")]).await;
    fail_and_settle(&group, "structures").await;
    for _ in 0..3 {
        put_all(&group, "MQ01", "P", numbered(0..40)).await;
        let mut app = App::on(&group, "MQ01", "P").await;
        while app.get(Syncpoint::IfPersistent).await.is_ok() {}
        app.connection.commit().await.unwrap();
        let segments = || {
            snapshot(directory.path())
                .keys()
                .filter(|name| name.ends_with(".log"))
                .count()
        };
        assert!(segments() > 4);
        back_up_now(&group).await;
        assert_eq!(segments(), 1);
    }
    drop(group);
    let group = GroupOptions::new(plexq::Layout::default())
        .open(&directory)
        .await
        .unwrap();
    assert_eq!(
        (contents(&group, "Q").await, group.layout()),
        (vec!["old".to_owned()], layout())
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_browse_of_recovered_messages_never_changes_what_a_getter_receives() {
    let directory = tempfile::tempdir().unwrap();
    let group = plexq::GroupOptions::new(layout())
        .open(&directory)
        .await
        .unwrap();
    let mut app = App::on(&group, "MQ01", "P").await;
    for number in 0..2000 {
        app.put(persistent(&number.to_string()), Syncpoint::Yes)
            .await
            .unwrap();
    }
    app.connection.commit().await.unwrap();
    fail_and_settle(&group, "structures").await;

    let mut browser = App::on(&group, "MQ02", "P").await;
    let browsing =
        tokio::spawn(async move { while browser.browse(plexq::Browse::first()).await.is_ok() {} });
    let mut app = App::on(&group, "MQ01", "P").await;
    for number in 0..2000 {
        assert_eq!(
            app.get(Syncpoint::Yes).await.unwrap().body(),
            &number.to_string()
        );
    }
    browsing.await.unwrap();
}
