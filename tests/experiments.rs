//! Scenarios against theory, against IBM's figures, and on both platforms.

use plexq::{
    Profile,
    experiment::{
        Compare, Scenario,
        results::{Comparison, RunResult},
    },
};

const ONE_FLOW: &str = r#"
[flows.work]
queue = "WORK"
rate = 100
servers = 1

[layouts.only]
structures.APP1 = { recover = true }
queues.WORK = { cfstruct = "APP1" }
"#;

fn model(profile: &str, scenario: &Scenario) -> Comparison {
    Compare::new(scenario).model(&Profile::load(profile).unwrap()).unwrap()
}

fn run(profile: &str, more: &str, overrides: &[&str]) -> RunResult {
    let scenario = Scenario::from_text("test", &format!("{ONE_FLOW}{more}"), overrides).unwrap();
    model(profile, &scenario).layouts.remove(0).runs.remove(0)
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found / expected - 1.0).abs() <= tolerance, "{found} is not within {tolerance} of {expected}");
}

#[test]
fn the_ideal_profile_agrees_with_queueing_theory() {
    let latency = |service: &str, servers: u32| {
        let settings = [format!("flows.work.service={service}"), format!("flows.work.servers={servers}")];
        run("ideal", "", &["run.duration=1000s", &settings[0], &settings[1]]).flows[0].latency_s
    };
    // M/M/1 at half load: the time in the system is exponential, with a mean of 1 / (200 - 100).
    let single = latency("{ exponential = '5ms' }", 1);
    assert_near(single.mean, 0.010, 0.03);
    assert_near(single.p99, 0.010 * 100_f64.ln(), 0.05);
    // M/D/1 at half load, by Pollaczek and Khinchine.
    assert_near(latency("5ms", 1).mean, 0.0075, 0.03);
    // M/M/3 with an offered load of 2: Erlang's C is 4/9.
    assert_near(latency("{ exponential = '20ms' }", 3).mean, 0.020 + 4.0 / 9.0 / (150.0 - 100.0), 0.03);
}

#[test]
fn a_hundred_persistent_kilobyte_messages_a_second_log_about_800_mb_an_hour() {
    let settings =
        ["run.duration=1m", "flows.work.persistent=true", "flows.work.size=1KB", "flows.work.arrivals=steady"];
    assert_near(run("z16", "", &settings).log_bytes_written as f64 * 60.0, 800e6, 0.05);
}

#[tokio::test(flavor = "multi_thread")]
async fn both_platforms_keep_the_same_ledger() {
    let more = "[flows.kept]\nqueue = 'WORK'\npersistent = true\nrate = 150\nbacklog = 20\nhistory = 30\n";
    let overrides = ["run.duration=500ms", "flows.*.arrivals=steady"];
    let scenario = Scenario::from_text("test", &format!("{ONE_FLOW}{more}"), &overrides).unwrap();
    let measured = Compare::new(&scenario).runs(1.try_into().unwrap()).measure(std::env::temp_dir()).await.unwrap();
    for comparison in [measured, model("z14", &scenario)] {
        let flows = comparison.layouts[0].runs[0].flows.iter();
        let ledger: Vec<_> =
            flows.map(|flow| [flow.put, flow.consumed + flow.remaining, flow.lost, flow.duplicated]).collect();
        assert_eq!(ledger, [[50, 50, 0, 0], [125, 125, 0, 0]]);
    }
}

#[test]
fn the_worst_moment_is_just_before_the_next_backup_counts() {
    let read_at = |at: &str| {
        let settings = ["run.duration=2m", "run.backup_every=1m", "run.exclint=0s", "flows.work.persistent=true"];
        let event = format!("[[events]]\nat = '{at}'\nfail = 'structures'\n");
        run("z16", &event, &settings).recoveries[0].log_bytes_read as f64
    };
    assert_near(read_at("worst"), 60.0 * 100.0 * 2354.0, 0.03);
    assert_near(read_at("70s"), 10.0 * 100.0 * 2354.0, 0.1);
}

#[test]
fn a_recovery_reads_through_other_work_and_gives_a_range() {
    let settings =
        ["group.other_log=10MB/s", "run.since_backup=106s", "flows.work.persistent=true", "flows.work.rate=1"];
    let result = run("z16", "[[events]]\nat = '0s'\nfail = 'structures'\n", &settings);
    let [in_parallel, in_turn] = result.flows[0].outage_range_s.unwrap();
    assert_near(in_parallel, 1.0 + 10.0, 0.01);
    assert_near(in_turn, 1.0 + 30.0, 0.01);
}

#[test]
fn stopped_servers_build_a_backlog_and_catch_up() {
    let event = "[[events]]\nat = '2s'\nset = { 'flows.work.servers' = 0 }\nfor = '3s'\n";
    let result = run("ideal", event, &["flows.work.arrivals=steady", "flows.work.service=5ms"]);
    assert_near(result.flows[0].peak_depth as f64, 300.0, 0.01);
    assert_near(result.flows[0].caught_up_s.unwrap(), 8.0, 0.01);
    assert_near(*result.series.depth["WORK"].iter().max().unwrap() as f64, 300.0, 0.01);
}

#[tokio::test(flavor = "multi_thread")]
async fn every_kind_of_event_keeps_the_persistent_messages_on_both_platforms() {
    let failures = [
        "member:MQ02",
        "admin",
        "link:MQ03",
        "smds:APP1:MQ01",
        "servers:work",
        "facility:CF1",
        "structure-of:work",
        "power",
    ];
    let events =
        (1..).zip(failures).map(|(place, target)| format!("[[events]]\nat = '{}ms'\nfail = '{target}'\n", place * 100));
    let text = format!("{ONE_FLOW}{}[[events]]\nat = '350ms'\nrestart = 'member:MQ02'\n", events.collect::<String>());
    let scenario =
        Scenario::from_text("test", &text, &["run.duration=1s", "flows.work.persistent=true", "flows.work.backlog=50"])
            .unwrap();
    let measured = Compare::new(&scenario).runs(1.try_into().unwrap()).measure(std::env::temp_dir()).await.unwrap();
    for comparison in [measured, model("ideal", &scenario), model("z16", &scenario)] {
        assert_eq!(comparison.findings(), []);
        let timeline = &comparison.layouts[0].runs[0].timeline;
        assert!(timeline.iter().any(|entry| entry.text.contains("the power has failed")));
    }
}

#[test]
fn segregation_frees_the_non_persistent_flow_and_barely_changes_the_replay() {
    let scenario =
        Scenario::built_in("default", &["flows.payments.history=20000", "flows.statements.backlog=100"]).unwrap();
    let free_reallocation = Profile::from_text("test", "extends = 'z16'\nreallocation = '1ms'").unwrap();
    let layouts = Compare::new(&scenario).model(&free_reallocation).unwrap().layouts;
    let outage = |layout: usize, flow: usize| layouts[layout].runs[0].flows[flow].outage_s.unwrap();
    assert_near(outage(1, 0), outage(0, 0), 0.01);
    assert!(outage(0, 1) == outage(0, 0) && outage(1, 1) == 0.001);
    assert!(layouts.iter().all(|layout| layout.runs[0].flows[1].lost > 0));
}

#[test]
fn a_shared_reply_queue_on_a_non_recoverable_structure_is_a_trap() {
    let scenario =
        Scenario::built_in("shared-reply", &["run.since_backup=0s", "run.duration=4s", "events.0.at=0s"]).unwrap();
    let comparison = model("z16", &scenario);
    assert!(
        matches!(&comparison.notes[..], [note] if note.starts_with("In trap, PAY.IN is overloaded")),
        "{:?}",
        comparison.notes
    );
    let trap = &comparison.layouts[2].runs[0].flows;
    assert!(trap[0].consumed == 0 && trap[0].redelivered > 0 && trap[2].rejected[&2048] > 0);
}
