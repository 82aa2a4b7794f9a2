//! Every file of a small directory, harmed in every way: it opens whole or is refused, and a salvage keeps the rest.

use std::{collections::BTreeMap, fs, path::Path, time::Duration};

use plexq::{
    BackupRequest, Browse, Group, GroupOptions, Id, OpenError, QueueDefinition, Resolution,
    Salvage, SalvageError, StorageError, Syncpoint,
};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tempfile::TempDir;

use crate::support::*;

const KEY: [u8; 32] = [3; 32];

type Files = BTreeMap<String, Vec<u8>>;
/// By queue, in order: each message's length, which no other has, and its id.
type Contents = BTreeMap<String, Vec<(usize, Id)>>;

/// A directory as it ended, and as it stood at earlier times.
struct Specimen {
    files: Files,
    earlier: Vec<Files>,
    contents: Contents,
}

async fn open(directory: &Path) -> Result<Group, OpenError> {
    let mut layout = layout();
    layout.structures.get_mut("OTHER").unwrap().encrypt = true;
    GroupOptions::new(layout)
        .members(2)
        .segment_bytes(1024)
        .key(KEY.into())
        .open(directory)
        .await
}

async fn put_lengths(group: &Group, member: &str, queue: &str, lengths: std::ops::Range<usize>) {
    put_all(
        group,
        member,
        queue,
        lengths.map(|length| persistent(&"x".repeat(length))),
    )
    .await;
}

async fn consume(group: &Group, member: &str, queue: &str) {
    App::on(group, member, queue)
        .await
        .get(Syncpoint::No)
        .await
        .unwrap();
}

async fn all_contents(group: &Group) -> Contents {
    for unit in group.in_doubt() {
        group.resolve(&unit.xid, Resolution::Commit).await.unwrap();
    }
    let mut contents = Contents::new();
    for queue in group.layout().queues.keys() {
        let mut app = App::on(group, "MQ01", queue).await;
        while let Ok(message) = app.browse(Browse::next()).await {
            contents
                .entry(queue.to_string())
                .or_default()
                .push((message.body().len(), message.id()));
        }
    }
    contents
}

/// It has backups, reclaimed log, later definitions, an encrypted queue, and prepared units decided and not.
async fn specimen(is_closed: bool) -> Specimen {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path();
    let backup = || BackupRequest::of("*").exclint(Duration::ZERO);
    let mut earlier = Vec::new();
    let group = open(path).await.unwrap();
    put_lengths(&group, "MQ01", "P", 100..106).await;
    put_lengths(&group, "MQ02", "R", 110..113).await;
    consume(&group, "MQ02", "P").await;
    group.close().await.unwrap();
    earlier.push(snapshot(path));

    let group = open(path).await.unwrap();
    group
        .define_queue("LATER", QueueDefinition::on("KEPT".parse().unwrap()))
        .await
        .unwrap();
    put_lengths(&group, "MQ02", "LATER", 120..123).await;
    group.backup(backup()).await.unwrap();
    put_lengths(&group, "MQ02", "P", 130..133).await;
    earlier.push(snapshot(path));
    consume(&group, "MQ01", "R").await;
    consume(&group, "MQ02", "P").await;
    for (length, xid) in [(140, "decided"), (141, "undecided")] {
        let mut app = App::on(&group, "MQ01", "Q").await;
        app.put(persistent(&"x".repeat(length)), Syncpoint::Yes)
            .await
            .unwrap();
        app.connection.prepare(xid).await.unwrap();
    }
    group.resolve("decided", Resolution::Commit).await.unwrap();
    earlier.push(snapshot(path));
    put_lengths(&group, "MQ01", "R", 150..152).await;
    put_lengths(&group, "MQ02", "P", 160..162).await;
    if is_closed {
        group.close().await.unwrap();
    }
    drop(group);

    let files = snapshot(path);
    let contents = all_contents(&open(path).await.unwrap()).await;
    assert_eq!(contents.values().map(Vec::len).sum::<usize>(), 18);
    Specimen {
        files,
        earlier,
        contents,
    }
}

/// The length of each message that has a put's record whose bytes are the same in both.
fn untouched(sound: &Files, harmed: &Files) -> Vec<usize> {
    let word = |bytes: &[u8], at: usize| {
        u32::from_le_bytes(bytes[at..at + 4].try_into().unwrap()) as usize
    };
    let mut lengths = Vec::new();
    for (name, bytes) in sound.iter().filter(|(name, _)| name.ends_with(".log")) {
        let mut at = 0;
        while at + 8 <= bytes.len() && word(bytes, at + 4) != 0 {
            let end = at
                + 8
                + if &bytes[at + 4..at + 8] == b"SYNC" {
                    0
                } else {
                    word(bytes, at + 4)
                };
            let is_put = end > at + 8 && bytes[at + 8] & 0x0f == 6;
            if is_put
                && harmed.get(name).and_then(|harmed| harmed.get(at..end)) == Some(&bytes[at..end])
            {
                lengths.push(word(bytes, at + 33));
            }
            at = end;
        }
    }
    lengths
}

/// Each with its description.
fn harms(specimen: &Specimen, random: &mut Xoshiro256PlusPlus) -> Vec<(String, Files)> {
    let mut harms = Vec::new();
    let mut add = |what: String, change: &dyn Fn(&mut Files)| {
        let mut files = specimen.files.clone();
        change(&mut files);
        if files != specimen.files {
            harms.push((what, files));
        }
    };
    for (name, bytes) in &specimen.files {
        let written = bytes.iter().rposition(|&byte| byte != 0).unwrap_or(0);
        for _ in 0..if name.ends_with(".log") { 6 } else { 1 } {
            let at = random.random_range(0..=written);
            let bit = 1 << random.random_range(0..8);
            add(format!("flip byte {at} of {name}"), &|files| {
                files.get_mut(name).unwrap()[at] ^= bit
            });
        }
        let length = random.random_range(0..=written);
        add(format!("cut {name} to {length}"), &|files| {
            files.get_mut(name).unwrap().truncate(length)
        });
        let twins = [name.clone(), format!("{name}.copy")];
        for count in 1..=1 + usize::from(specimen.files.contains_key(&twins[1])) {
            let names = &twins[..count];
            add(format!("remove {names:?}"), &|files| {
                files.retain(|name, _| !names.contains(name))
            });
            for (age, earlier) in specimen.earlier.iter().enumerate() {
                let older = || {
                    names
                        .iter()
                        .filter_map(|name| Some((name.clone(), earlier.get(name)?.clone())))
                };
                add(format!("put back {names:?} of age {age}"), &|files| {
                    files.extend(older())
                });
            }
        }
    }
    for member in ["MQ01", "MQ02"] {
        let own = || {
            specimen
                .files
                .keys()
                .filter(|name| name.starts_with(member))
        };
        let last = own().rfind(|name| name.ends_with(".log")).unwrap();
        add(format!("remove {last} and its manifests"), &|files| {
            files.retain(|name, _| name != last && !name.starts_with(&format!("{member}.")))
        });
        for (age, earlier) in specimen.earlier.iter().enumerate() {
            // MQ02 did the last work, so without it the files are as the group once had them.
            if member == "MQ02" && age == 2 {
                continue;
            }
            let what = format!("put back {member}*.log and its other files of age {age}");
            add(what, &|files| {
                files.retain(|name, _| !name.starts_with(member));
                let older = earlier.iter().filter(|(name, _)| name.starts_with(member));
                files.extend(older.map(|(name, bytes)| (name.clone(), bytes.clone())));
            });
        }
        add(
            format!("remove {member}*.log and its other files"),
            &|files| files.retain(|name, _| !name.starts_with(member)),
        );
    }
    harms
}

fn directory_of(files: &Files) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        fs::write(directory.path().join(name), bytes).unwrap();
    }
    directory
}

async fn salvaged(directory: &Path) -> (Salvage, Contents) {
    let out = tempfile::tempdir().unwrap();
    let before = snapshot(directory);
    let salvage = plexq::salvage(directory, &out, Some(&KEY.into())).unwrap();
    assert!(
        snapshot(directory) == before,
        "a salvage changed its source"
    );
    let group = GroupOptions::new(plexq::Layout::default())
        .key(KEY.into())
        .open(&out)
        .await
        .unwrap();
    (salvage, all_contents(&group).await)
}

async fn harm_every_file(is_closed: bool, seed: u64) {
    let specimen = specimen(is_closed).await;
    let expected: Vec<_> = specimen
        .contents
        .values()
        .flatten()
        .map(|message| message.0)
        .collect();
    let mut refused = 0;
    for (what, files) in harms(&specimen, &mut Xoshiro256PlusPlus::seed_from_u64(seed)) {
        let directory = directory_of(&files);
        match open(directory.path()).await {
            Ok(group) => {
                assert_eq!(all_contents(&group).await, specimen.contents, "{what}");
                group.close().await.unwrap();
            }
            Err(error) => {
                let is_one_copy = !what.contains(".log") && !what.contains("\", \"");
                assert!(
                    error.to_string().contains("plexq salvage") && !is_one_copy,
                    "{what}: {error}"
                );
                refused += 1;
            }
        }
        let (salvage, contents) = salvaged(directory.path()).await;
        let found: BTreeMap<_, _> = contents.values().flatten().copied().collect();
        assert_eq!(
            found.len(),
            contents.values().map(Vec::len).sum::<usize>(),
            "{what}: a message is there twice"
        );
        let intact = untouched(&specimen.files, &files);
        for length in expected.iter().filter(|length| !found.contains_key(length)) {
            assert!(
                !intact.contains(length),
                "{what}: message {length} is intact and missing: {salvage:#?}"
            );
            assert!(
                !salvage.may_be_missing.is_empty(),
                "{what}: message {length} is missing unreported"
            );
        }
        for (length, id) in found
            .iter()
            .filter(|(length, _)| !expected.contains(length))
        {
            let is_reported = salvage
                .may_have_come_back
                .iter()
                .any(|message| message.id == id.to_string());
            assert!(
                is_reported,
                "{what}: message {length} came back unreported: {salvage:#?}"
            );
        }
        assert!(
            contents
                .values()
                .all(|queue| queue.is_sorted_by_key(|message| message.0)),
            "{what}: {contents:?}"
        );
        if salvage.is_whole() {
            assert_eq!(contents, specimen.contents, "{what}");
        }
    }
    assert!(refused > 20, "only {refused} were refused");
}

#[tokio::test]
async fn whatever_befalls_a_file_of_a_closed_directory_costs_only_what_was_damaged() {
    harm_every_file(true, 1).await;
}

#[tokio::test]
async fn whatever_befalls_a_file_of_a_crashed_directory_costs_only_what_was_damaged() {
    harm_every_file(false, 2).await;
}

/// Four messages, of which the first has been got.
async fn four_messages() -> (TempDir, Vec<Id>) {
    let directory = tempfile::tempdir().unwrap();
    let group = open(directory.path()).await.unwrap();
    put_all(
        &group,
        "MQ01",
        "P",
        ["first", "second", "third", "fourth"].map(persistent),
    )
    .await;
    let ids = all_contents(&group).await["P"]
        .iter()
        .map(|message| message.1)
        .collect();
    consume(&group, "MQ02", "P").await;
    group.close().await.unwrap();
    (directory, ids)
}

fn flip_last_byte_of(directory: &TempDir, file: &str, text: &str) {
    let path = directory.path().join(file);
    let mut bytes = fs::read(&path).unwrap();
    let at = memchr::memmem::rfind(&bytes, text.as_bytes()).unwrap() + text.len() - 1;
    bytes[at] ^= 1;
    fs::write(path, bytes).unwrap();
}

#[tokio::test]
async fn a_damaged_record_is_reported_by_what_it_can_have_cost() {
    let (directory, _) = four_messages().await;
    flip_last_byte_of(&directory, "MQ01-00000001.log", "first");
    let (salvage, contents) = salvaged(directory.path()).await;
    assert!(
        salvage.is_whole() && salvage.unreadable.len() == 1 && contents["P"].len() == 3,
        "{salvage:#?}"
    );

    let (directory, ids) = four_messages().await;
    flip_last_byte_of(&directory, "MQ01-00000001.log", "third");
    let (salvage, _) = salvaged(directory.path()).await;
    let [missing] = &salvage.may_be_missing[..] else {
        panic!("{salvage:#?}")
    };
    let neighbours = [&missing.after, &missing.before]
        .map(|message| message.as_ref().unwrap().id.parse().unwrap());
    assert_eq!((missing.at_most, neighbours), (Some(1), [ids[1], ids[3]]));
    assert!(salvage.may_have_come_back.is_empty());

    let (directory, ids) = four_messages().await;
    flip_last_byte_of(&directory, "MQ02-00000001.log", "");
    let (salvage, contents) = salvaged(directory.path()).await;
    assert!(salvage.may_be_missing.is_empty() && contents["P"].len() == 4);
    assert_eq!(salvage.may_have_come_back[0].id, ids[0].to_string());
}

#[tokio::test]
async fn a_salvage_needs_the_key_and_a_directory_that_is_not_in_use() {
    let (directory, _) = four_messages().await;
    let out = tempfile::tempdir().unwrap();
    let refusal = |key: Option<[u8; 32]>| match plexq::salvage(
        &directory,
        &out,
        key.map(Into::into).as_ref(),
    ) {
        Err(SalvageError::Storage(error)) => error,
        other => panic!("{other:?}"),
    };
    assert!(matches!(refusal(None), StorageError::MissingKey { .. }));
    assert!(matches!(
        refusal(Some([4; 32])),
        StorageError::WrongKey { .. }
    ));
    let _group = open(directory.path()).await.unwrap();
    assert!(matches!(refusal(Some(KEY)), StorageError::InUse { .. }));
    assert!(snapshot(out.path()).is_empty());
}

#[tokio::test]
async fn an_old_catalogue_is_refused_though_nothing_was_logged_after_the_change() {
    let (directory, _) = four_messages().await;
    let group = open(directory.path()).await.unwrap();
    let before = snapshot(directory.path());
    group.clear("P").await.unwrap();
    drop(group);
    for name in ["catalogue", "catalogue.copy"] {
        fs::write(directory.path().join(name), &before[name]).unwrap();
    }
    let error = open(directory.path()).await.unwrap_err();
    assert!(
        matches!(
            error,
            OpenError::Storage(StorageError::DifferentAges { .. })
        ),
        "{error}"
    );
}
