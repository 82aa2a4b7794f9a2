//! IBM's workloads, on the simulated engine.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use plexq::{
    Access, Group, GroupOptions, Layout, Message, Offload, Profile, Simulation,
    StructureDefinition, Syncpoint,
};

const KIB: usize = 1024;
/// By all tasks together.
const COMMITS: u32 = 160;
const PUTS_A_COMMIT: u32 = 200;

pub struct Saturated {
    pub write_micros: f64,
    pub commit_micros: f64,
    pub megabytes_a_second: f64,
}

/// A task for each size, all on one member, puts, commits, gets and commits.
pub fn saturate_log(profile: &str, sizes_kib: &[usize]) -> Saturated {
    // IBM measured the log, on queues that are not said to be shared, so the facility's share is left out.
    let text = format!(
        "extends = '{profile}'\nsmds = '0s'\nsmds_rate = 'unlimited'\nfacility_rate = 'unlimited'"
    );
    let profile = Profile::from_text("log", &text).unwrap();
    let sizes_kib = sizes_kib.to_vec();
    on_one_member(
        &profile,
        StructureDefinition::recoverable(),
        |group| async move {
            let began = group.now();
            let made = Arc::new(AtomicU32::new(0));
            let mut tasks = Vec::new();
            for (number, size) in sizes_kib.into_iter().enumerate() {
                tasks.push(group.spawn(put_and_get(
                    group.clone(),
                    number,
                    size,
                    Arc::clone(&made),
                )));
            }
            let mut commits = Vec::new();
            for task in tasks {
                commits.extend(task.await.unwrap());
            }
            let writes = group.members()[0].log_writes.unwrap();
            let seconds = (group.now() - began).as_secs_f64();
            Saturated {
                write_micros: writes.time.as_secs_f64() * 1e6 / writes.count as f64,
                commit_micros: commits.iter().sum::<Duration>().as_secs_f64() * 1e6
                    / commits.len() as f64,
                megabytes_a_second: writes.bytes as f64 / seconds / 1e6,
            }
        },
    )
}

/// The persistent messages a second of one task on a z14.
pub fn put_in_batches(offload: Option<Offload>, size_kib: usize) -> f64 {
    let mut structure = StructureDefinition::recoverable();
    if let Some(medium) = offload {
        structure.offload = medium;
        structure.offld1th = 0;
        structure.offld1sz = Some(0);
    }
    on_one_member(
        &Profile::load("z14").unwrap(),
        structure,
        move |group| async move {
            let mut connection = group.connect().unwrap();
            let queue = connection.open("Q0", Access::OUTPUT).await.unwrap();
            let message = Message::new(vec![7; size_kib * KIB]).persistent(true);
            let began = group.now();
            for _ in 0..PUTS_A_COMMIT {
                connection
                    .put(&queue, message.clone(), Syncpoint::Yes)
                    .await
                    .unwrap();
            }
            connection.commit().await.unwrap();
            f64::from(PUTS_A_COMMIT) / (group.now() - began).as_secs_f64()
        },
    )
}

fn on_one_member<T: 'static, F: Future<Output = T> + 'static>(
    profile: &Profile,
    mut structure: StructureDefinition,
    work: impl FnOnce(Group) -> F + 'static,
) -> T {
    structure.size = 8 << 30;
    let layout = Layout::default()
        .with_structure("APP1", structure, &["Q0", "Q1", "Q2"])
        .unwrap();
    let simulation = Simulation::of(profile, 1);
    let own = simulation.clone();
    let run = async move {
        let group = GroupOptions::new(layout)
            .members(1)
            .simulate(&own)
            .await
            .unwrap();
        work(group).await
    };
    simulation.run(run).unwrap()
}

/// Gives the time of each commit. `made` counts all tasks' commits.
async fn put_and_get(
    group: Group,
    number: usize,
    size_kib: usize,
    made: Arc<AtomicU32>,
) -> Vec<Duration> {
    let mut connection = group.connect().unwrap();
    let queue = connection
        .open(&format!("Q{number}"), Access::OUTPUT | Access::INPUT)
        .await
        .unwrap();
    let message = Message::new(vec![7; size_kib * KIB]).persistent(true);
    let mut commits = Vec::new();
    while made.fetch_add(1, Relaxed) < COMMITS {
        if commits.len() % 2 == 0 {
            connection
                .put(&queue, message.clone(), Syncpoint::Yes)
                .await
                .unwrap();
        } else {
            connection.get(&queue, Syncpoint::Yes).await.unwrap();
        }
        let began = group.now();
        connection.commit().await.unwrap();
        commits.push(group.now() - began);
    }
    commits
}
