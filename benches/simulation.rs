//! The simulator's speed, and how close its log comes to IBM's published timings.
#![expect(clippy::disallowed_methods, reason = "benchmarks measure the real world")]

mod support;

use std::{
    num::NonZeroUsize,
    time::{Duration, Instant},
};

use plexq::{Access, GroupOptions, Message, Profile, Simulation, Syncpoint, experiment::Verify};
use support::{KIB, Outcome, Target, layout, median, memory, model, note, report};

/// Message KB, then the commit in µs and the log's MB/s: unmirrored, with Metro Mirror and with zHyperWrite.
const Z14_PUBLISHED: [(usize, [(f64, f64); 3]); 5] = [
    (2, [(382.0, 31.0), (1028.0, 11.0), (406.0, 28.0)]),
    (16, [(430.0, 57.0), (1147.0, 23.0), (502.0, 48.0)]),
    (64, [(454.0, 147.0), (1171.0, 59.0), (550.0, 125.0)]),
    (256, [(693.0, 340.0), (1458.0, 175.0), (884.0, 275.0)]),
    (4096, [(3514.0, 580.0), (5474.0, 391.0), (4853.0, 445.0)]),
];
/// Message KiB, and the log's MB/s.
const Z16_PUBLISHED: [(usize, f64); 5] = [(1, 21.0), (16, 39.0), (64, 99.0), (512, 293.0), (4096, 387.0)];

fn main() -> Outcome {
    let mut rates = Vec::new();
    for size in ["1KiB", "100B", "60KiB"] {
        let (seconds, messages) = model(&[&format!("flows.*.size={size}")])?;
        report(&format!("an hour at 2,000 a second of {size}, s"), seconds, Target::AtMost(15.0));
        rates.push(messages / seconds / 1e3);
    }
    report("the peak memory of those hours, MiB", memory("VmHWM")? / f64::from(1 << 20), Target::AtMost(1024.0));
    report("half persistent, thousands of messages a second", median(rates), Target::AtLeast(600.0));
    let (seconds, messages) = model(&["flows.*.persistent=false", "run.duration=30m"])?;
    note("none persistent, thousands of messages a second", messages / seconds / 1e3);

    let began = Instant::now();
    let campaign = Verify::new(1..5001).threads(NonZeroUsize::try_from(2)?).run();
    note("verify: calls a seed", campaign.operations as f64 / campaign.seeds as f64);
    report("verify: seeds a second on two cores", 5000.0 / began.elapsed().as_secs_f64(), Target::AtLeast(400.0));
    compare_with_published()
}

fn compare_with_published() -> Outcome {
    println!("\nprofile, message KB: commit µs (IBM's), log MB/s (IBM's)");
    for (column, profile) in ["z14", "z14+metro-mirror", "z14+zhyperwrite"].into_iter().enumerate() {
        for (size, published) in Z14_PUBLISHED {
            let ((commit, rate), (their_commit, their_rate)) = (saturate(profile, [size; 3])?, published[column]);
            println!("{profile}, {size}: {commit:.0} ({their_commit}), {rate:.0} ({their_rate})");
        }
    }
    for (size, published) in Z16_PUBLISHED {
        let (commit, rate) = saturate("z16", [1, size, size])?;
        println!("z16, {size}: {commit:.0}, {rate:.0} ({published})");
    }
    Ok(())
}

/// Three tasks on one member each put, commit, get and commit. Returns the mean commit in µs and the log's MB/s.
fn saturate(profile: &str, sizes: [usize; 3]) -> Outcome<(f64, f64)> {
    const SPAN: Duration = Duration::from_millis(400);
    // IBM measured the log, on queues that are not said to be shared, so offloading is left out.
    let profile = Profile::from_text("log", &format!("extends = '{profile}'\nsmds = '0s'\nsmds_rate = 'unlimited'"))?;
    let (simulation, mut layout) = (Simulation::of(&profile, 1), layout()?);
    for queue in ["Q0", "Q1", "Q2"] {
        layout.queues.insert(queue.parse()?, layout.queues["P"].clone());
    }
    let own = simulation.clone();
    simulation.run(async move {
        let group = GroupOptions::new(layout).members(1).simulate(&own).await?;
        let task = |(number, size): (usize, usize)| {
            let (own, message) = (group.clone(), Message::new(vec![7; size * KIB]).persistent(true));
            group.spawn(async move {
                let (mut connection, mut commits) = (own.connect()?, Vec::new());
                let queue = connection.open(&format!("Q{number}"), Access::OUTPUT | Access::INPUT).await?;
                while own.now() < SPAN {
                    if commits.len() % 2 == 0 {
                        connection.put(&queue, message.clone(), Syncpoint::Yes).await?;
                    } else {
                        connection.get(&queue, Syncpoint::Yes).await?;
                    }
                    let began = own.now();
                    connection.commit().await?;
                    commits.push((own.now() - began).as_secs_f64() * 1e6);
                }
                Outcome::Ok(commits)
            })
        };
        let mut commits = Vec::new();
        for task in sizes.into_iter().enumerate().map(task).collect::<Vec<_>>() {
            commits.extend(task.await.ok_or("a task was dropped")??);
        }
        let mean = commits.iter().sum::<f64>() / commits.len() as f64;
        Ok((mean, group.log_bytes_written() as f64 / group.now().as_secs_f64() / 1e6))
    })?
}
