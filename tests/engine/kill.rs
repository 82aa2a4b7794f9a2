//! A real process, killed at random moments. The victim is this test program, started again with a variable set.

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    time::Duration,
};

use plexq::{Access, BackupRequest, Group, GroupOptions, OpenError, StorageError, Syncpoint};
use rand::{RngExt, SeedableRng};

use crate::support::*;

const VARIABLE: &str = "PLEXQ_TEST_VICTIM";
const KILLS: u32 = 20;

fn options() -> GroupOptions {
    GroupOptions::new(layout()).segment_bytes(4096)
}

#[tokio::test(flavor = "multi_thread")]
async fn sigkill_loses_no_acknowledged_commit_and_repeats_none() {
    if let Ok(assignment) = std::env::var(VARIABLE) {
        let (round, directory) = assignment.split_once(' ').unwrap();
        return be_the_victim(round, options().open(directory).await.unwrap()).await;
    }
    let (directory, mut random) = (
        tempfile::tempdir().unwrap(),
        rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1),
    );
    let (mut put, mut moved) = (BTreeSet::new(), BTreeSet::new());
    for round in 0..KILLS {
        let mut victim = Command::new(std::env::current_exe().unwrap())
            .args([
                "--exact",
                "kill::sigkill_loses_no_acknowledged_commit_and_repeats_none",
                "--nocapture",
            ])
            .env(VARIABLE, format!("{round} {}", directory.path().display()))
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(victim.stdout.take().unwrap())
            .lines()
            .map(Result::unwrap);
        let mut acknowledged =
            lines.filter_map(|line| Some(line.split_once("acknowledged ")?.1.to_owned()));
        // Every fourth is killed while it opens the directory.
        let mut said: Vec<_> = acknowledged
            .by_ref()
            .take(if round % 4 == 3 {
                0
            } else {
                random.random_range(1..150)
            })
            .collect();
        if !said.is_empty() {
            assert!(matches!(
                options().open(&directory).await,
                Err(OpenError::Storage(StorageError::InUse { .. }))
            ));
        }
        std::thread::sleep(Duration::from_micros(random.random_range(0..10_000)));
        victim.kill().unwrap();
        assert_eq!(
            victim.wait().unwrap().code(),
            None,
            "the victim ended by itself"
        );
        said.extend(acknowledged);
        for (what, name) in said.iter().filter_map(|line| line.split_once(' ')) {
            assert!(
                if what == "put" { &mut put } else { &mut moved }.insert(name.to_owned()),
                "{what} {name} twice"
            );
        }
    }

    let group = options().open(&directory).await.unwrap();
    let [waiting, done, twins] = [
        contents(&group, "P").await,
        contents(&group, "R").await,
        contents(&group, "Q").await,
    ];
    let found: BTreeSet<_> = waiting.iter().chain(&done).cloned().collect();
    assert_eq!(
        found.len(),
        waiting.len() + done.len(),
        "a message is there twice"
    );
    assert_eq!(
        (twins.len(), twins.into_iter().collect()),
        (found.len(), found.clone()),
        "a unit is half applied"
    );
    assert!(
        put.is_subset(&found) && moved.is_subset(&done.into_iter().collect()),
        "an acknowledged commit is lost"
    );
    assert!(put.len() > 100 && moved.len() > 10);
}

/// Each unit puts a message on `P` and its twin on `Q`, or moves one from `P` to `R`. Backups run all the while.
async fn be_the_victim(round: &str, group: Group) {
    for client in 0..4 {
        let (mut connection, stem) = (group.connect().unwrap(), format!("{round}-{client}"));
        group.spawn(async move {
            let input = connection
                .open("P", Access::OUTPUT | Access::INPUT_SHARED)
                .await
                .unwrap();
            let twins = connection.open("Q", Access::OUTPUT).await.unwrap();
            let done = connection.open("R", Access::OUTPUT).await.unwrap();
            for number in 0_u64.. {
                let name = format!("{stem}-{number}");
                for queue in [&input, &twins] {
                    connection
                        .put(queue, persistent(&name), Syncpoint::Yes)
                        .await
                        .unwrap();
                }
                connection.commit().await.unwrap();
                println!("acknowledged put {name}");
                if let Ok(message) = connection.get(&input, Syncpoint::Yes).await {
                    connection
                        .put(&done, message.to_message(), Syncpoint::Yes)
                        .await
                        .unwrap();
                    connection.commit().await.unwrap();
                    println!(
                        "acknowledged move {}",
                        String::from_utf8_lossy(message.body())
                    );
                }
            }
        });
    }
    loop {
        group.sleep(5 * MILLISECOND).await;
        group
            .backup(BackupRequest::of("*").exclint(Duration::ZERO))
            .await
            .unwrap();
    }
}
