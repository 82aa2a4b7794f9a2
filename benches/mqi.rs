//! Programs on the MQI: starting one, its calls from C, and torturing one. It needs a C compiler, and for the tutorial a
//! Python with `ibmmq`.
#![expect(
    clippy::disallowed_methods,
    reason = "benchmarks measure the real world"
)]

mod support;

use std::{
    fmt::Write,
    fs,
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use plexq::torture::Verdict;
use support::{
    Outcome, Target, is_chosen, median, note, report, scratch, seconds,
    systems::{System, awaited_puts},
};

const PLEXQ: &str = env!("CARGO_BIN_EXE_plexq");
const ROUNDS: usize = 7;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    let directory = scratch()?;
    let directory = directory.path();
    compile(directory)?;
    if is_chosen("calls") {
        start()?;
        calls(directory)?;
        durable_puts(directory).await?;
        temporary_queues(directory)?;
    }
    if is_chosen("torture") {
        tutorial(directory)?;
    }
    Ok(())
}

fn start() -> Outcome {
    let mut times = Vec::new();
    for _ in 0..21 {
        let mut command = Command::new(PLEXQ);
        command.args(["run", "--", "true"]).stderr(Stdio::null());
        let (taken, status) = seconds(|| Ok(command.status()?))?;
        assert_eq!(status.code(), Some(1), "`true` never connects");
        times.push(taken * 1e3);
    }
    report(
        "plexq run -- true, ms",
        median(times),
        Target::AtMost(100.0),
    );
    Ok(())
}

fn compile(directory: &Path) -> Outcome {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/support/calls.c");
    plexq::server::write_sdk(directory)?;
    let mut compiler = Command::new("cc");
    compiler.args(["-O2", "-pthread", "-Iinc", "-Llib64", "-o", "calls"]);
    compiler.args([source, "-lmqm_r"]).current_dir(directory);
    assert!(compiler.status()?.success(), "the client does not compile");
    Ok(())
}

/// What the C client prints, under `plexq run` with those arguments.
fn measure(directory: &Path, group: &[&str], mode: &str, argument: &str) -> Outcome<f64> {
    let mut command = Command::new(PLEXQ);
    command.arg("run").args(group);
    command.args(["--", "./calls", mode, argument]);
    let output = command
        .current_dir(directory)
        .stderr(Stdio::inherit())
        .output()?;
    Ok(String::from_utf8(output.stdout)?.parse()?)
}

/// Reports the medians of two figures taken in turn, and the median of their ratios.
fn report_pairs(names: [&str; 3], pairs: &[(f64, f64)], target: Target) {
    note(names[0], median(pairs.iter().map(|pair| pair.0).collect()));
    note(names[1], median(pairs.iter().map(|pair| pair.1).collect()));
    let ratios = pairs.iter().map(|pair| pair.0 / pair.1);
    report(names[2], median(ratios.collect()), target);
}

fn calls(directory: &Path) -> Outcome {
    for call in ["put", "get"] {
        let mut pairs = Vec::new();
        for _ in 0..ROUNDS {
            let own = measure(directory, &[], call, "DEV.QUEUE.1")?;
            let mut bare = Command::new(directory.join("calls"));
            bare.args(["bare", "-"])
                .env("LD_LIBRARY_PATH", directory.join("lib64"));
            pairs.push((own, String::from_utf8(bare.output()?.stdout)?.parse()?));
        }
        let name = format!("a non-persistent {call}, µs");
        let names = [
            &name,
            "a bare round trip, µs",
            "  the call against the round trip",
        ];
        report_pairs(names, &pairs, Target::AtMost(1.5));
    }
    Ok(())
}

async fn durable_puts(directory: &Path) -> Outcome {
    for clients in [1, 16, 64] {
        let data = scratch()?;
        let server = System::Plexq.start(data.path(), true)?;
        server.connect().await?;
        let mut from_one_thread = Vec::new();
        let url = format!("http://127.0.0.1:{}", server.http_port);
        let mut pairs = Vec::new();
        for _ in 0..ROUNDS {
            let own = measure(directory, &["--url", &url], "durable", &clients.to_string())?;
            let stomp = measure(directory, &["--url", &url], "stomp", &clients.to_string())?;
            pairs.push((own, stomp));
            from_one_thread.push(awaited_puts(&server, clients, Duration::from_secs(1)).await?);
        }
        let name = format!("durable puts a second from {clients} threads");
        let names = [&name, "over STOMP, from as many", "  the MQI against STOMP"];
        report_pairs(names, &pairs, Target::AtLeast(1.0));
        note(
            "over STOMP, with one thread for all the connections",
            median(from_one_thread),
        );
    }
    Ok(())
}

fn temporary_queues(directory: &Path) -> Outcome {
    for (file, queues) in [("few.mqsc", 10), ("many.mqsc", 20_000)] {
        let mut script = "DEFINE QMODEL(MODEL) DEFTYPE(TEMPDYN)\n".to_owned();
        for number in 0..queues {
            writeln!(script, "DEFINE QLOCAL(Q{number})")?;
        }
        fs::write(directory.join(file), script)?;
    }
    let mut pairs = Vec::new();
    for _ in 0..ROUNDS {
        let many = measure(directory, &["many.mqsc"], "temporary", "MODEL")?;
        let few = measure(directory, &["few.mqsc"], "temporary", "MODEL")?;
        pairs.push((many, few));
    }
    let names = [
        "a temporary queue opened and closed, with 20,000 queues defined, µs",
        "with 10, µs",
        "  20,000 against 10",
    ];
    report_pairs(names, &pairs, Target::AtMost(1.1));
    Ok(())
}

/// The service of docs/guides/torture.md, as it is printed and as it is mended.
fn tutorial(directory: &Path) -> Outcome {
    let page = include_str!("../docs/guides/torture.md");
    let wrong = page
        .split("```")
        .find_map(|block| block.strip_prefix("python"))
        .ok_or("no program")?;
    let mended = wrong.replace("MQGMO_NO_SYNCPOINT", "MQGMO_SYNCPOINT");
    let campaign = |source: &str, options: &[&str]| -> Outcome<Verdict> {
        let mut command = Command::new(PLEXQ);
        command.args([
            "torture",
            "--format",
            "json",
            "--in",
            "DEV.QUEUE.1",
            "--out",
            "DEV.QUEUE.2",
        ]);
        command
            .args(options)
            .args(["--", "python", "-c", source])
            .current_dir(directory);
        Ok(serde_json::from_slice(&command.output()?.stdout)?)
    };
    for (name, source, violations) in [("wrong", wrong, 1), ("mended", &mended, 0)] {
        let verdict = campaign(source, &[])?;
        assert!(
            verdict.trials > 1 && verdict.violations.len() == violations,
            "{:?}",
            verdict.violations
        );
        let what = format!("the tutorial's {} trials, {name}, s", verdict.trials);
        report(&what, verdict.seconds, Target::AtMost(30.0));
    }
    // One at a time, or a trial's own time would include its waits for a core.
    let verdict = campaign(&mended, &["--jobs", "1", "--messages", "1"])?;
    let own_times = verdict
        .runs
        .iter()
        .map(|run| run.own_seconds * 1e3)
        .collect();
    report(
        "plexq's own share of a trial, ms",
        median(own_times),
        Target::AtMost(50.0),
    );
    Ok(())
}
