//! Encryption at rest, on a real disk.

use std::{path::Path, time::Duration};

use plexq::{
    AdminError, BackupRequest, Browse, GroupOptions, Id, IndexType, Key, Message, OpenError,
    StorageError, StructureDefinition, delivery::Broker,
};

use crate::support::{
    App, SECOND, code, contents, fail_and_settle, layout, persistent, put_all, snapshot,
    with_structure,
};

fn encrypted() -> GroupOptions {
    let mut layout = with_structure(|structure| structure.encrypt = true);
    let queue = layout.queues.get_mut("Q").unwrap();
    (queue.bothresh, queue.boqname) = (1, "R".parse().ok());
    GroupOptions::new(layout)
}

fn key(byte: u8) -> Key {
    [byte; 32].into()
}

fn is_on_disk(directory: &Path, text: &str) -> bool {
    snapshot(directory)
        .values()
        .any(|bytes| memchr::memmem::find(bytes, text.as_bytes()).is_some())
}

#[tokio::test]
async fn no_file_holds_a_body_a_property_or_an_id_and_all_come_back() {
    let directory = tempfile::tempdir().unwrap();
    let group = encrypted().key(key(1)).open(&directory).await.unwrap();
    let (broker, offloaded) = (Broker::new(&group), "secret body ".repeat(30_000));
    let ids = ["secret id", "secret correlation"].map(|id| Id::padded(id).unwrap());
    let described = persistent("secret body")
        .property("secret name", "secret value")
        .id(ids[0])
        .correl_id(ids[1]);
    put_all(&group, "MQ01", "P", [described, persistent(&offloaded)]).await;
    put_all(&group, "MQ01", "R", [persistent("open body")]).await;
    broker
        .send("P", persistent("secret delayed"), 3600 * SECOND)
        .await
        .unwrap();
    // Its back-out queue is not encrypted, so it must stay.
    broker
        .send("Q", persistent("secret poison"), Duration::ZERO)
        .await
        .unwrap();
    broker
        .reject(
            broker
                .lease("Q", 60 * SECOND, Duration::ZERO)
                .await
                .unwrap()
                .id,
            "secret reason",
        )
        .await
        .unwrap();
    fail_and_settle(&group, "structures").await;
    group
        .backup(BackupRequest::of("*").exclint(Duration::ZERO))
        .await
        .unwrap();
    group.close().await.unwrap();
    assert!(is_on_disk(directory.path(), "open body") && !is_on_disk(directory.path(), "secret"));

    let group = encrypted().key(key(1)).open(&directory).await.unwrap();
    assert_eq!(contents(&group, "P").await, ["secret body", &offloaded]);
    assert_eq!(contents(&group, "Q").await, ["secret poison"]);
    let first = App::on(&group, "MQ02", "P")
        .await
        .browse(Browse::first().id(ids[0]))
        .await
        .unwrap();
    assert_eq!(first.correl_id(), ids[1]);
    assert_eq!(first.property("secret name"), Some(&"secret value".into()));
}

#[tokio::test]
async fn an_encrypted_correl_id_selects_its_message_after_a_replay() {
    let directory = tempfile::tempdir().unwrap();
    let mut layout = with_structure(|structure| structure.encrypt = true);
    layout.queues.get_mut("P").unwrap().indxtype = IndexType::CorrelId;
    let options = GroupOptions::new(layout).key(key(1));
    let group = options.open(&directory).await.unwrap();
    let messages =
        [1, 2, 3].map(|number: u64| persistent(&number.to_string()).correl_id(Id::from(number)));
    put_all(&group, "MQ01", "P", messages).await;
    fail_and_settle(&group, "structures").await;

    let mut app = App::on(&group, "MQ02", "P").await;
    let wanted = Browse::first().correl_id(Id::from(2_u64));
    let found = app.browse(wanted).await.unwrap();
    assert_eq!(&found.body()[..], b"2");
}

#[tokio::test]
async fn a_missing_or_wrong_key_changes_nothing_even_after_a_crash() {
    let directory = tempfile::tempdir().unwrap();
    assert!(matches!(
        encrypted().open(&directory).await,
        Err(OpenError::Storage(StorageError::MissingKey { .. }))
    ));
    put_all(
        &encrypted().key(key(1)).open(&directory).await.unwrap(),
        "MQ01",
        "P",
        [persistent("kept")],
    )
    .await;
    let before = snapshot(directory.path());
    let plain = || GroupOptions::new(layout());
    assert!(matches!(
        plain().open(&directory).await,
        Err(OpenError::Storage(StorageError::MissingKey { .. }))
    ));
    assert!(matches!(
        plain().key(key(2)).open(&directory).await,
        Err(OpenError::Storage(StorageError::WrongKey { .. }))
    ));
    assert!(snapshot(directory.path()) == before);
    assert_eq!(
        contents(&plain().key(key(1)).open(&directory).await.unwrap(), "P").await,
        ["kept"]
    );

    let group = plain()
        .key(key(2))
        .cold_start()
        .open(&directory)
        .await
        .unwrap();
    assert_eq!(
        code(
            App::on(&group, "MQ01", "P")
                .await
                .browse(Browse::first())
                .await
        ),
        2033
    );
}

#[tokio::test]
async fn encrypting_a_structure_needs_a_key_and_empty_queues() {
    let (directory, mut definition) = (
        tempfile::tempdir().unwrap(),
        StructureDefinition::recoverable(),
    );
    definition.encrypt = true;
    let group = GroupOptions::new(layout()).open(&directory).await.unwrap();
    let refused = group.define_structure("KEPT", definition.clone()).await;
    assert!(matches!(
        refused,
        Err(AdminError::Storage(StorageError::MissingKey { .. }))
    ));
    put_all(
        &group,
        "MQ01",
        "P",
        [Message::new("plain").persistent(true)],
    )
    .await;
    group.close().await.unwrap();

    let group = GroupOptions::new(layout())
        .key(key(1))
        .open(&directory)
        .await
        .unwrap();
    assert!(matches!(
        group.define_structure("KEPT", definition.clone()).await,
        Err(AdminError::NotEmpty(_))
    ));
    group.clear("P").await.unwrap();
    group.define_structure("KEPT", definition).await.unwrap();
    put_all(&group, "MQ01", "P", [persistent("secret")]).await;
    assert!(!is_on_disk(directory.path(), "secret"));
}

#[tokio::test]
async fn a_group_that_is_in_the_clear_is_refused_when_encryption_is_asked_for() {
    let directory = tempfile::tempdir().unwrap();
    GroupOptions::new(layout())
        .open(&directory)
        .await
        .unwrap()
        .close()
        .await
        .unwrap();
    let error = encrypted().key(key(1)).open(&directory).await.unwrap_err();
    assert!(
        matches!(error, OpenError::NotAsStated { .. })
            && error.to_string().contains("KEPT is not encrypted")
    );
}

#[test]
fn a_key_file_may_be_saved_any_way_and_is_never_shown() {
    let directory = tempfile::tempdir().unwrap();
    let read = |bytes: &[u8]| {
        std::fs::write(directory.path().join("key"), bytes).unwrap();
        Key::from_file(directory.path().join("key"))
            .map(drop)
            .map_err(|error| error.to_string())
    };
    let digits = "aB".repeat(32);
    let wide: Vec<_> = format!("\u{feff}{digits}\r\n")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(
        [read(format!("\n {digits}\n").as_bytes()), read(&wide)],
        [Ok(()), Ok(())]
    );
    let error = read(&digits.as_bytes()[1..]).unwrap_err();
    assert!(
        error.contains("64 hexadecimal digits") && !error.contains("aBaB"),
        "{error}"
    );
}
