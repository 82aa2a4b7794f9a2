use std::{io::BufRead, process::Stdio};

use crate::support::Desk;

const SMALL: &str = "--runs 1 --set flows.payments.history=300 --set flows.statements.backlog=40 \
                     --set flows.payments.rate=100 --set flows.quotes.rate=400";

#[test]
fn a_measured_comparison_balances_and_removes_its_files() {
    let desk = Desk::with(&[]);
    let result = desk
        .run(&format!("compare {SMALL} --dir logs --format json"))
        .shows(0, &[])
        .json();
    assert_eq!(
        (&result["clock"], result["profile"].is_null()),
        (&"measured".into(), true)
    );
    for layout in result["layouts"].as_array().unwrap() {
        let run = &layout["runs"][0];
        assert!(run["recoveries"][0]["messages_restored"].as_u64() >= Some(40));
        for flow in run["flows"].as_array().unwrap() {
            let count = |term: &str| flow[term].as_u64().unwrap();
            assert_eq!(
                count("put"),
                ["consumed", "remaining", "expired", "poisoned", "lost"]
                    .map(count)
                    .iter()
                    .sum::<u64>()
            );
            assert!(
                count("put") >= 40
                    && count("duplicated") == 0
                    && (flow["persistent"] == false || count("lost") == 0)
            );
        }
    }
    assert_eq!(
        std::fs::read_dir(desk.0.path().join("logs"))
            .unwrap()
            .count(),
        0
    );
}

#[test]
fn an_interrupt_removes_the_files() {
    let desk = Desk::with(&[]);
    let mut command = desk.command(&format!("compare {SMALL} --dir logs --set run.duration=1h"));
    let mut child = command
        .env("RUST_LOG", "info")
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut log = std::io::BufReader::new(child.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    assert!(log.any(|line| line.contains("recovered")));
    let files = || {
        std::fs::read_dir(desk.0.path().join("logs"))
            .unwrap()
            .count()
    };
    assert_eq!(files(), 1);
    rustix::process::kill_process(
        rustix::process::Pid::from_child(&child),
        rustix::process::Signal::INT,
    )
    .unwrap();
    assert_eq!(log.last().unwrap(), "error: interrupted");
    assert_eq!((child.wait().unwrap().code(), files()), (Some(130), 0));
}

#[test]
#[cfg(target_os = "linux")]
fn a_memory_backed_directory_is_said_to_be_so() {
    Desk::with(&[])
        .run(&format!("compare {SMALL} --dir /dev/shm"))
        .shows(0, &["/dev/shm is memory-backed", "Answer"]);
}

#[test]
fn bad_input_gets_file_line_and_remedy_before_any_work() {
    let desk = Desk::with(&[
        ("bad.toml", "[flows.a]\nqueue = 'Q'\nrat = 5\n"),
        ("slow.toml", "extends = 'z16'\nrequest = 5\n"),
    ]);
    assert_eq!(
        desk.run("compare bad.toml --dir logs")
            .shows(2, &["bad.toml:3", "did you mean `rate`?"])
            .out,
        ""
    );
    assert!(!desk.0.path().join("logs").exists());
    desk.run("compare brige")
        .shows(2, &["did you mean `bridge`?"]);
    desk.run("compare --profile slow.toml")
        .shows(2, &["slow.toml:2", "needs a unit"]);
    desk.run("compare --profile z61")
        .shows(2, &["there is no profile"]);
    desk.run(
        "compare --dir . --set flows.payments.history=3000000000 --set flows.payments.size=4MiB",
    )
    .shows(2, &["is free"]);
}

#[test]
fn a_modelled_comparison_is_the_same_on_any_number_of_threads_and_lists_its_assumptions() {
    let desk = Desk::with(&[]);
    let line =
        "compare chain --profile z16 --set run.since_backup=2s --set run.duration=8s --runs 2";
    let [one, many] =
        [1, 5].map(|threads| desk.run(&format!("{line} --format json --threads {threads}")));
    assert!(one.out == many.out);
    let result = one
        .shows(0, &["log_read_rate is 106MB/s", "CSQE131I"])
        .json();
    assert!(!result["assumptions"].to_string().contains("admin_rebuild"));
    let unanswered = |layout: usize| {
        result["layouts"][layout]["runs"][0]["flows"][0]["unanswered"]
            .as_u64()
            .unwrap()
    };
    assert!(unanswered(0) > 0 && unanswered(1) > 0 && unanswered(2) == 0);
}

#[test]
fn a_missed_target_exits_1_and_csv_has_a_row_for_each_layout_and_flow() {
    let line = format!("compare {SMALL} --profile z16 --set flows.quotes.outage_target=1ms");
    Desk::with(&[]).run(&line).shows(
        1,
        &[
            "modelled for profile z16",
            "FINDING: In mixed, quotes was out for",
        ],
    );
    let csv = Desk::with(&[]).run(&format!("{line} --format csv")).out;
    assert!(
        csv.starts_with("layout,run,flow,") && csv.lines().count() == 1 + 2 * 3,
        "{csv}"
    );
}

#[test]
fn three_layouts_of_a_chain_fit_a_screen() {
    for scenario in ["chain", "shared-reply"] {
        let line = format!(
            "compare {scenario} --profile z16 --set run.since_backup=20s --set run.duration=8s"
        );
        let text = Desk::with(&[]).run(&line).out;
        assert!(
            text.contains("No real change") && text.lines().count() <= 70,
            "{text}"
        );
    }
}
