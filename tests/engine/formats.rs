//! Directories that released versions wrote. Each must open, whole, in every later release, so none is ever rewritten.

use std::{path::Path, time::Duration};

use plexq::{Browse, Get, Group, GroupOptions, Id, Layout, Property, Resolution, Syncpoint};
use tempfile::TempDir;

use crate::{
    descriptors, private,
    support::{App, contents, snapshot},
};

const VERSIONS: [&str; 2] = ["v1", "v2"];
const KEY: [u8; 32] = [7; 32];

/// Each was left by a crash, with a backup, later work in two members' logs, and a unit in doubt.
fn copy_of(version: &str) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (name, bytes) in snapshot(
        &Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests/formats")
            .join(version),
    ) {
        std::fs::write(directory.path().join(name), bytes).unwrap();
    }
    directory
}

async fn open(directory: &TempDir) -> Group {
    GroupOptions::new(Layout::default())
        .key(KEY.into())
        .open(directory)
        .await
        .unwrap()
}

#[tokio::test]
async fn every_version_opens_with_its_definitions_and_messages() {
    for version in VERSIONS {
        let directory = copy_of(version);
        let group = open(&directory).await;
        assert!(group.structure("KEPT").unwrap().backup.unwrap().messages >= 2);
        assert_is_whole(&group).await;
    }
}

#[tokio::test]
async fn every_version_is_whole_at_its_second_opening_too() {
    for version in VERSIONS {
        let directory = copy_of(version);
        drop(open(&directory).await);
        assert!(snapshot(directory.path())["catalogue.copy"].starts_with(b"plexq 2 "));
        assert_is_whole(&open(&directory).await).await;
    }
}

#[tokio::test]
async fn every_version_is_salvaged_whole() {
    for version in VERSIONS {
        let out = tempfile::tempdir().unwrap();
        let salvage = plexq::salvage(copy_of(version), &out, Some(&KEY.into())).unwrap();
        assert!(
            salvage.is_whole() && salvage.unreadable.is_empty(),
            "{salvage:?}"
        );
        assert_is_whole(&open(&out).await).await;
    }
}

#[tokio::test]
async fn format_1s_ids_in_the_clear_go_though_the_first_opening_recovers_nothing() {
    let directory = copy_of("v1");
    let old_segments = || {
        snapshot(directory.path())
            .into_keys()
            .filter(|name| name.ends_with(".log"))
    };
    let before: Vec<_> = old_segments().collect();
    let options = GroupOptions::new(Layout::default()).key(KEY.into());
    drop(options.without_recovery().open(&directory).await.unwrap());
    // A unit in doubt keeps its segment until it is decided.
    assert_is_whole(&open(&directory).await).await;
    drop(open(&directory).await);
    assert!(!old_segments().any(|name| before.contains(&name)));
}

/// It was left by a crash too. One message of each queue is in a backup or a checkpoint, and one only in the log.
#[tokio::test]
async fn format_2s_private_dynamic_and_remote_queues_and_descriptors_open() {
    let directory = copy_of("v2-private");
    let group = open(&directory).await;
    for queue in ["OWN", "MADE", "SECRET"] {
        assert_eq!(
            private::on(&group, "MQ02", queue).await,
            ["before", "after"]
        );
        let mut app = App::on(&group, "MQ02", queue).await;
        for _ in 0..2 {
            let message = app.get(Syncpoint::No).await.unwrap();
            assert_eq!(*message.descriptor(), descriptors::full());
        }
    }
    let layout = group.layout();
    assert_eq!(layout.queues["OWN"].member.as_deref(), Some("MQ02"));
    assert_eq!(layout.models["PERM"].maxdepth, 7);
    assert_eq!(layout.remotes["OUT"].xmitq.as_deref(), Some("OWN"));
}

async fn assert_is_whole(group: &Group) {
    let layout = group.layout();
    let (queue, policy) = (
        &layout.queues["P"],
        layout.queues["P"].retry.as_ref().unwrap(),
    );
    assert_eq!(
        (
            &*group.name(),
            group.members().len(),
            layout.structures.len()
        ),
        ("PROD", 2, 3)
    );
    assert_eq!(
        (queue.maxdepth, policy.delay, layout.qmgr.expryint),
        (500, Duration::from_secs(30), Some(60))
    );

    assert_eq!(contents(group, "ALIAS").await, ["urgent", "in the backup"]);
    assert_eq!(contents(group, "R").await, ["encrypted"]);
    let mut app = App::on(group, "MQB", "P").await;
    let urgent = app
        .get(Get::new(Syncpoint::No).correl_id(Id::from(2)))
        .await
        .unwrap();
    assert_eq!(
        (
            urgent.id(),
            urgent.priority(),
            urgent.reply_to().map(|queue| &**queue)
        ),
        (Id::from(1), 9, Some("N"))
    );
    let values: [Property; 9] = [
        true.into(),
        1_i8.into(),
        2_i16.into(),
        3.into(),
        4_i64.into(),
        5_f32.into(),
        6.0.into(),
        "é".into(),
        vec![0, 255].into(),
    ];
    assert!(urgent.expiry().is_some() && urgent.properties().map(|(_, value)| value).eq(&values));

    assert!(
        App::on(group, "MQA", "Q")
            .await
            .browse(Browse::first())
            .await
            .is_err()
    );
    group
        .resolve("undecided", Resolution::Commit)
        .await
        .unwrap();
    assert_eq!(contents(group, "Q").await, ["in doubt"]);
}
