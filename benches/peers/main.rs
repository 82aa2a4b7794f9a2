//! plexq beside the systems that people would otherwise use. `run`, in this directory, installs them first.
#![expect(
    clippy::disallowed_methods,
    reason = "benchmarks measure the real world"
)]

#[path = "../support/mod.rs"]
mod support;

use std::{
    process::Command,
    time::{Duration, Instant},
};

use support::{
    KIB, Outcome, Target,
    commits::{ROUND, bare_syncs, commits},
    is_chosen, median, memory_of, model, note, read_and_checksum, report, scratch,
    systems::{System, awaited_puts},
};

const ROUNDS: usize = 9;
const CLIENTS: [usize; 3] = [1, 16, 64];
const MILLION: usize = 1_000_000;

/// Each round's figures, in one order. Taking them in turn spreads a machine's drift over all of them.
#[derive(Default)]
struct Rounds(Vec<Vec<f64>>);

impl Rounds {
    fn of(&self, place: usize) -> f64 {
        median(self.0.iter().map(|round| round[place]).collect())
    }

    fn ratio(&self, over: usize, under: usize) -> f64 {
        median(
            self.0
                .iter()
                .map(|round| round[over] / round[under])
                .collect(),
        )
    }
}

fn main() -> Outcome {
    if std::env::var_os("PLEXQ_BENCH_PEERS").is_none() {
        println!("benches/peers/run installs the peers and runs this");
        return Ok(());
    }
    // One thread generates the load, which leaves the other cores to the server.
    let generator = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    if is_chosen("puts") {
        CLIENTS
            .into_iter()
            .try_for_each(|clients| generator.block_on(durable_puts(clients)))?;
    }
    if is_chosen("restart") {
        generator.block_on(restart())?;
    }
    if is_chosen("embedded") {
        CLIENTS.into_iter().try_for_each(embedded)?;
    }
    if is_chosen("simulation") {
        simulation()
    } else {
        Ok(())
    }
}

async fn durable_puts(clients: usize) -> Outcome {
    let mut rounds = Rounds::default();
    for _ in 0..ROUNDS {
        let mut rates = Vec::new();
        for (system, host) in System::ALL
            .map(|system| (system, ""))
            .into_iter()
            .chain([(System::Plexq, "QSG1")])
        {
            let directory = scratch()?;
            let mut server = system.start(directory.path(), true)?;
            server.host = host;
            rates.push(awaited_puts(&server, clients, Duration::from_secs(1)).await?);
        }
        rounds.0.push([rates, vec![bare_syncs(true)?]].concat());
    }
    for (place, system) in System::ALL.iter().enumerate() {
        note(
            &format!("durable puts a second, {clients} clients: {system:?}"),
            rounds.of(place),
        );
    }
    note(
        &format!("durable puts a second, {clients} clients: Plexq, over three members' logs"),
        rounds.of(4),
    );
    note("bare syncs a second", rounds.of(5));
    report(
        &format!("durable puts, {clients} clients: plexq against Redis"),
        rounds.ratio(0, 1),
        Target::AtLeast(1.5),
    );
    Ok(())
}

/// From the start of the process until it has given its depth and one message. Each was last killed under load.
async fn restart() -> Outcome {
    let mut directories = Vec::new();
    for system in System::ALL {
        let directory = scratch()?;
        let server = system.start(directory.path(), false)?;
        server.connect().await?.fill(MILLION + 1000).await?;
        directories.push(directory);
    }
    let mut rounds = Rounds::default();
    let mut memories = Rounds::default();
    // The first round only warms the page cache and leaves each killed under load.
    for _ in 0..=ROUNDS {
        let mut seconds = Vec::new();
        let mut bytes = Vec::new();
        for (system, directory) in System::ALL.into_iter().zip(&directories) {
            rustix::fs::sync();
            let began = Instant::now();
            let server = system.start(directory.path(), true)?;
            let mut client = server.connect().await?;
            assert!(
                server.depth(&mut client).await? >= MILLION as u64,
                "{system:?} has lost messages"
            );
            client.receive().await?;
            seconds.push(began.elapsed().as_secs_f64());
            bytes.push(memory_of(server.child.id(), "VmRSS")?);
            let _ = tokio::time::timeout(
                Duration::from_millis(300),
                awaited_puts(&server, 1, Duration::MAX),
            )
            .await;
        }
        let began = Instant::now();
        read_and_checksum(&directories[0].path().join("data"))?;
        rounds
            .0
            .push([seconds, vec![began.elapsed().as_secs_f64()]].concat());
        memories.0.push(bytes);
    }
    rounds.0.remove(0);
    for (place, system) in System::ALL.iter().enumerate() {
        note(
            &format!("start to first message of 1,000,000, ms: {system:?}"),
            rounds.of(place) * 1e3,
        );
        note(
            &format!("memory then, MiB: {system:?}"),
            memories.of(place) / f64::from(1 << 20),
        );
    }
    note(
        "read and CRC of plexq's files, ms",
        rounds.of(System::ALL.len()) * 1e3,
    );
    report(
        "start to first message: Redis's time against plexq's",
        rounds.ratio(1, 0),
        Target::AtLeast(10.0),
    );
    report(
        "start to first message: NATS's time against plexq's",
        rounds.ratio(2, 0),
        Target::AtLeast(1.0),
    );
    Ok(())
}

fn embedded(clients: usize) -> Outcome {
    let runtime = tokio::runtime::Runtime::new()?;
    let mut rounds = Rounds::default();
    for _ in 0..ROUNDS {
        rounds.0.push(vec![
            runtime.block_on(commits(clients))?,
            okaywal_commits(clients)?,
        ]);
    }
    note(
        &format!("embedded commits a second, {clients} clients: plexq"),
        rounds.of(0),
    );
    note(
        &format!("embedded commits a second, {clients} clients: okaywal"),
        rounds.of(1),
    );
    if clients == 64 {
        report(
            "embedded commits, 64 clients: plexq against okaywal",
            rounds.ratio(0, 1),
            Target::AtLeast(3.0),
        );
    }
    Ok(())
}

/// With its defaults, and a thread for each client.
fn okaywal_commits(clients: usize) -> Outcome<f64> {
    let directory = scratch()?;
    let log = okaywal::WriteAheadLog::recover(directory.path(), okaywal::LogVoid)?;
    let began = Instant::now();
    let commit = || {
        let mut commits = 0_u32;
        while began.elapsed() < ROUND {
            let mut entry = log.begin_entry()?;
            entry.write_chunk(&[7; KIB])?;
            commits += entry.commit().map(|_| 1)?;
        }
        Ok(commits)
    };
    let total = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..clients).map(|_| scope.spawn(commit)).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().expect("no client panics"))
            .sum::<Outcome<u32>>()
    });
    let rate = f64::from(total?) / began.elapsed().as_secs_f64();
    log.shutdown()?;
    Ok(rate)
}

fn simulation() -> Outcome {
    let mut rounds = Rounds::default();
    for _ in 0..ROUNDS {
        let rate = |persistence| {
            model(&["run.duration=10m", "run.backup_every=5m", persistence])
                .map(|(seconds, messages)| messages / seconds)
        };
        let simpy = Command::new("python")
            .args(["-c", include_str!("bare_model.py")])
            .output()?;
        let simpy = String::from_utf8(simpy.stdout)?.trim().parse()?;
        rounds.0.push(vec![
            rate("flows.payments.persistent=true")?,
            rate("flows.payments.persistent=false")?,
            simpy,
        ]);
    }
    for (place, name) in [
        "plexq, half persistent",
        "plexq, none persistent",
        "SimPy's bare model",
    ]
    .iter()
    .enumerate()
    {
        note(
            &format!("simulated messages a second: {name}"),
            rounds.of(place),
        );
    }
    report(
        "simulation, half persistent: plexq against SimPy",
        rounds.ratio(0, 2),
        Target::AtLeast(15.0),
    );
    report(
        "simulation, none persistent: plexq against SimPy",
        rounds.ratio(1, 2),
        Target::AtLeast(15.0),
    );
    Ok(())
}
