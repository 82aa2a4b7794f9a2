//! What real files can suffer. Each fault gets its stated behaviour, and destroys nothing.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, time::Duration};

use plexq::{
    BackupRequest, EventKind, Group, GroupOptions, OpenError, StorageError, StructureState,
    Syncpoint,
};
use tempfile::TempDir;

use crate::support::*;

const SEGMENT: &str = "MQ01-00000001.log";
const BODIES: [&str; 3] = ["the first body", "the second body", "the third body"];

async fn open(directory: &TempDir) -> Result<Group, OpenError> {
    GroupOptions::new(with_structure(|kept| kept.recauto = false))
        .members(2)
        .segment_bytes(4096)
        .open(directory)
        .await
}

async fn loaded() -> (TempDir, Group) {
    let directory = tempfile::tempdir().unwrap();
    let group = open(&directory).await.unwrap();
    put_all(&group, "MQ01", "P", BODIES.map(persistent)).await;
    (directory, group)
}

/// Flips a bit of the first `text` in a file, which a second call undoes. Returns where it is.
fn flip(file: &Path, text: &str) -> usize {
    let mut bytes = fs::read(file).unwrap();
    let at = bytes
        .windows(text.len() - 1)
        .position(|window| window == &text.as_bytes()[..text.len() - 1])
        .unwrap();
    bytes[at + text.len() - 1] ^= 1;
    fs::write(file, bytes).unwrap();
    at
}

async fn refusal(directory: &TempDir) -> StorageError {
    let before = snapshot(directory.path());
    let Err(OpenError::Storage(error)) = open(directory).await else {
        panic!("the directory was not refused")
    };
    assert!(
        before == snapshot(directory.path()),
        "a refusal changed the files: {error}"
    );
    error
}

#[tokio::test]
async fn a_torn_tail_is_trimmed_and_reported() {
    let (directory, group) = loaded().await;
    drop(group);
    flip(&directory.path().join(SEGMENT), BODIES[2]);
    assert!(
        matches!(refusal(&directory).await, StorageError::Damaged { .. }),
        "that write was acknowledged"
    );
    // A write that is torn was never forced, so nothing says that it was.
    fs::remove_file(directory.path().join("MQ01.forced")).unwrap();
    let group = open(&directory).await.unwrap();
    assert_eq!(contents(&group, "P").await, BODIES[..2]);
    assert!(
        events(&group, EventKind::LogTrimmed)[0]
            .text
            .contains("MQ01")
    );
    put_all(&group, "MQ01", "P", [persistent("next")]).await;
    drop(group);
    assert_eq!(
        contents(&open(&directory).await.unwrap(), "P").await,
        [BODIES[0], BODIES[1], "next"]
    );
}

#[tokio::test]
async fn damage_before_the_last_write_of_a_crashed_log_is_refused_with_file_and_offset() {
    let (directory, group) = loaded().await;
    drop(group);
    let body_at = flip(&directory.path().join(SEGMENT), BODIES[1]) as u64;
    let error = refusal(&directory).await;
    assert!(
        matches!(&error, StorageError::Damaged { path, offset, .. } if path.ends_with(SEGMENT) && (body_at - 80..body_at).contains(offset)),
        "{error}"
    );
    flip(&directory.path().join(SEGMENT), BODIES[1]);
    assert_eq!(
        contents(&open(&directory).await.unwrap(), "P").await,
        BODIES
    );
}

#[tokio::test]
async fn after_a_clean_close_any_flipped_byte_of_a_segment_is_refused() {
    let (directory, group) = loaded().await;
    group.close().await.unwrap();
    let path = directory.path().join(SEGMENT);
    let bytes = fs::read(&path).unwrap();
    for at in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[at] ^= 0x10;
        fs::write(&path, damaged).unwrap();
        let error = refusal(&directory).await.to_string();
        assert!(
            error.contains(SEGMENT) && error.contains("plexq salvage"),
            "byte {at}: {error}"
        );
    }
    fs::write(&path, bytes).unwrap();
    assert_eq!(
        contents(&open(&directory).await.unwrap(), "P").await,
        BODIES
    );
}

#[tokio::test]
async fn damage_anywhere_in_a_message_longer_than_one_read_is_refused_at_its_record() {
    let directory = tempfile::tempdir().unwrap();
    let group = GroupOptions::new(with_structure(|kept| kept.recauto = false))
        .members(2)
        .open(&directory)
        .await
        .unwrap();
    let long = "a long body ".repeat(50_000);
    let bodies = [BODIES[0], &long, BODIES[2]];
    put_all(&group, "MQ01", "P", bodies.map(persistent)).await;
    group.close().await.unwrap();
    let path = directory.path().join(SEGMENT);
    let bytes = fs::read(&path).unwrap();
    let body_at = memchr::memmem::find(&bytes, long.as_bytes()).unwrap();
    let body_end = body_at + long.len();
    let in_body = (body_at..body_end).step_by(100_000);
    for at in in_body.chain([body_at - 1, body_end - 1]) {
        let mut damaged = bytes.clone();
        damaged[at] ^= 0x10;
        fs::write(&path, damaged).unwrap();
        let error = refusal(&directory).await;
        let StorageError::Damaged { offset, .. } = error else {
            panic!("byte {at}: {error}")
        };
        assert!(
            (body_at - 80..body_at).contains(&(offset as usize)),
            "byte {at}: {error}"
        );
    }
    fs::write(&path, bytes).unwrap();
    let group = open(&directory).await.unwrap();
    assert!(contents(&group, "P").await == bodies);
}

#[tokio::test]
async fn a_missing_or_shortened_segment_is_never_taken_for_an_empty_one() {
    for is_closed in [true, false] {
        let (directory, group) = loaded().await;
        if is_closed {
            group.close().await.unwrap();
        }
        drop(group);
        let path = directory.path().join(SEGMENT);
        let bytes = fs::read(&path).unwrap();
        fs::remove_file(&path).unwrap();
        assert!(
            matches!(refusal(&directory).await, StorageError::Missing { path: named, .. } if named == path)
        );
        fs::write(&path, &bytes[..bytes.len() / 2]).unwrap();
        assert!(
            matches!(refusal(&directory).await, StorageError::Damaged { path: named, .. } if named == path)
        );
        fs::write(&path, bytes).unwrap();
        assert_eq!(
            contents(&open(&directory).await.unwrap(), "P").await,
            BODIES
        );
    }
}

#[tokio::test]
async fn a_lost_copy_of_the_catalogue_or_a_manifest_is_made_again() {
    let (directory, group) = loaded().await;
    group.close().await.unwrap();
    for name in [
        "catalogue",
        "catalogue.copy",
        "MQ01.manifest",
        "MQ01.manifest.copy",
    ] {
        fs::remove_file(directory.path().join(name)).unwrap();
        let group = open(&directory).await.unwrap();
        assert_eq!(contents(&group, "P").await, BODIES);
        assert!(
            events(&group, EventKind::FileRestored)[0]
                .text
                .starts_with(name)
        );
        assert!(directory.path().join(name).exists());
    }
}

#[tokio::test]
async fn an_older_catalogue_is_refused_so_no_id_is_given_twice() {
    let (directory, group) = loaded().await;
    group.close().await.unwrap();
    let older = snapshot(directory.path());
    let group = open(&directory).await.unwrap();
    put_all(&group, "MQ01", "P", [persistent("later")]).await;
    group.close().await.unwrap();
    for name in ["catalogue", "catalogue.copy"] {
        fs::write(directory.path().join(name), &older[name]).unwrap();
    }
    assert!(
        matches!(refusal(&directory).await, StorageError::DifferentAges { older, .. } if older.ends_with("catalogue"))
    );
}

#[tokio::test]
async fn only_its_owner_can_read_a_directory_even_one_that_was_open_to_all() {
    let parent = tempfile::tempdir().unwrap();
    let directory = parent.path().join("group");
    let paths = || {
        fs::read_dir(&directory)
            .unwrap()
            .map(|file| file.unwrap().path())
            .chain([directory.clone()])
    };
    for _ in 0..2 {
        let group = GroupOptions::new(layout()).open(&directory).await.unwrap();
        put_all(&group, "MQ01", "P", [persistent("private")]).await;
        for path in paths() {
            assert_eq!(
                fs::metadata(&path).unwrap().permissions().mode() & 0o077,
                0,
                "{}",
                path.display()
            );
        }
        drop(group);
        for path in paths() {
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
    }
}

#[tokio::test]
async fn without_a_members_log_recovery_names_it_and_a_purge_is_the_way_out() {
    let (directory, group) = loaded().await;
    fail(&group, "structure:KEPT").await;
    fs::remove_file(directory.path().join(SEGMENT)).unwrap();
    assert!(
        group
            .recover(["KEPT"])
            .await
            .unwrap_err()
            .to_string()
            .contains(SEGMENT)
    );
    assert_eq!(
        group.structure("KEPT").unwrap().state,
        StructureState::Failed
    );
    assert_eq!(group.purge_structure("KEPT").await.unwrap(), Some(3));
    assert!(contents(&group, "P").await.is_empty());
}

#[tokio::test]
async fn a_purge_straight_after_opening_does_not_claim_to_know_what_it_lost() {
    let (directory, group) = loaded().await;
    drop(group);
    let group = GroupOptions::new(plexq::Layout::default())
        .without_recovery()
        .open(&directory)
        .await
        .unwrap();
    assert_eq!(group.purge_structure("KEPT").await.unwrap(), None);
    fail(&group, "structure:KEPT").await;
    assert_eq!(group.purge_structure("KEPT").await.unwrap(), Some(0));
}

#[tokio::test]
async fn a_body_damaged_after_recovery_fails_its_get_and_its_backup_and_stays_queued() {
    let (directory, group) = loaded().await;
    drop(group);
    let group = open(&directory).await.unwrap();
    flip(&directory.path().join(SEGMENT), BODIES[0]);
    let error = App::on(&group, "MQ02", "P")
        .await
        .get(Syncpoint::No)
        .await
        .unwrap_err();
    assert!(
        error.reason().code() == 2561 && error.to_string().contains(SEGMENT),
        "{error}"
    );
    assert!(
        group
            .backup(BackupRequest::of("KEPT").exclint(Duration::ZERO))
            .await
            .is_err()
    );
    flip(&directory.path().join(SEGMENT), BODIES[0]);
    assert_eq!(contents(&group, "P").await, BODIES);
}

#[tokio::test]
async fn a_segment_from_another_directory_does_not_validate() {
    let [(directory, group), (other, other_group)] = [loaded().await, loaded().await];
    for group in [group, other_group] {
        group.close().await.unwrap();
    }
    fs::copy(other.path().join(SEGMENT), directory.path().join(SEGMENT)).unwrap();
    assert!(matches!(
        refusal(&directory).await,
        StorageError::Damaged { offset: 0, .. }
    ));
}

#[tokio::test]
async fn a_second_opening_and_a_newer_format_are_refused() {
    let (directory, group) = loaded().await;
    assert!(matches!(
        refusal(&directory).await,
        StorageError::InUse { .. }
    ));
    drop(group);
    let catalogue = directory.path().join("catalogue");
    fs::write(&catalogue, "plexq 3 0123abcd 9\n{}").unwrap();
    assert!(matches!(
        refusal(&directory).await,
        StorageError::NewerFormat {
            found: 3,
            supported: 2,
            ..
        }
    ));
}

#[tokio::test]
async fn a_cold_start_keeps_the_definitions_and_sets_a_damaged_log_aside() {
    let (directory, group) = loaded().await;
    drop(group);
    flip(&directory.path().join(SEGMENT), BODIES[0]);
    let group = GroupOptions::new(plexq::Layout::default())
        .cold_start()
        .open(&directory)
        .await
        .unwrap();
    assert!(contents(&group, "P").await.is_empty());
    assert!(snapshot(directory.path()).contains_key(&format!("{SEGMENT}.abandoned")));
    assert!(
        events(&group, EventKind::Purged)[0]
            .text
            .contains("cold start")
    );
}

#[tokio::test]
async fn a_spare_segment_never_outlasts_its_group() {
    let (directory, group) = loaded().await;
    let spare = directory.path().join("MQ01.spare");
    while !spare.exists() {
        assert!(group.queue("Q").unwrap().depth < 10_000, "no spare is made");
        put_all(&group, "MQ01", "Q", [persistent("short")]).await;
    }
    group.close().await.unwrap();
    assert!(!spare.exists());

    fs::write(&spare, "what a crash left").unwrap();
    assert_eq!(
        contents(&open(&directory).await.unwrap(), "P").await,
        BODIES
    );
    assert!(!spare.exists());
}
