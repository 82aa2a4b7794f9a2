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
    Compare::new(scenario)
        .model(&Profile::load(profile).unwrap())
        .unwrap()
}

fn run(profile: &str, more: &str, overrides: &[&str]) -> RunResult {
    run_with_notes(profile, more, overrides).0
}

fn run_with_notes(profile: &str, more: &str, overrides: &[&str]) -> (RunResult, String) {
    let scenario = Scenario::from_text("test", &format!("{ONE_FLOW}{more}"), overrides).unwrap();
    let mut comparison = model(profile, &scenario);
    (
        comparison.layouts.remove(0).runs.remove(0),
        comparison.notes.join("\n"),
    )
}

fn failures(at: &str, targets: &[&str]) -> String {
    targets
        .iter()
        .map(|target| format!("[[events]]\nat = '{at}'\nfail = '{target}'\n"))
        .collect()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!(
        (found / expected - 1.0).abs() <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}

#[test]
fn the_ideal_profile_agrees_with_queueing_theory() {
    let latency = |service: &str, servers: u32| {
        let settings = [
            format!("flows.work.service={service}"),
            format!("flows.work.servers={servers}"),
        ];
        run(
            "ideal",
            "",
            &["run.duration=1000s", &settings[0], &settings[1]],
        )
        .flows[0]
            .latency_s
    };
    // M/M/1 at half load: the time in the system is exponential, with a mean of 1 / (200 - 100).
    let single = latency("{ exponential = '5ms' }", 1);
    assert_near(single.mean, 0.010, 0.03);
    assert_near(single.p99, 0.010 * 100_f64.ln(), 0.05);
    // M/D/1 at half load, by Pollaczek and Khinchine.
    assert_near(latency("5ms", 1).mean, 0.0075, 0.03);
    // M/M/3 with an offered load of 2: Erlang's C is 4/9.
    assert_near(
        latency("{ exponential = '20ms' }", 3).mean,
        0.020 + 4.0 / 9.0 / (150.0 - 100.0),
        0.03,
    );
}

#[test]
fn a_hundred_persistent_kilobyte_messages_a_second_log_about_800_mb_an_hour() {
    let settings = [
        "run.duration=1m",
        "flows.work.persistent=true",
        "flows.work.size=1KB",
        "flows.work.arrivals=steady",
    ];
    assert_near(
        run("z16", "", &settings).log_bytes_written as f64 * 60.0,
        800e6,
        0.05,
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn both_platforms_keep_the_same_ledger() {
    let more =
        "[flows.kept]\nqueue = 'WORK'\npersistent = true\nrate = 150\nbacklog = 20\nhistory = 30\n";
    let overrides = ["run.duration=500ms", "flows.*.arrivals=steady"];
    let scenario = Scenario::from_text("test", &format!("{ONE_FLOW}{more}"), &overrides).unwrap();
    let measured = Compare::new(&scenario)
        .runs(1.try_into().unwrap())
        .measure(std::env::temp_dir())
        .await
        .unwrap();
    for comparison in [measured, model("z14", &scenario)] {
        let flows = comparison.layouts[0].runs[0].flows.iter();
        let ledger: Vec<_> = flows
            .map(|flow| {
                [
                    flow.put,
                    flow.consumed + flow.remaining,
                    flow.lost,
                    flow.duplicated,
                ]
            })
            .collect();
        assert_eq!(ledger, [[50, 50, 0, 0], [125, 125, 0, 0]]);
    }
}

#[test]
fn the_worst_moment_is_just_before_the_next_backup_counts() {
    let read_at = |at: &str| {
        let settings = [
            "run.duration=2m",
            "run.backup_every=1m",
            "run.exclint=0s",
            "flows.work.persistent=true",
        ];
        let event = format!("[[events]]\nat = '{at}'\nfail = 'structures'\n");
        run("z16", &event, &settings).recoveries[0].log_bytes_read as f64
    };
    assert_near(read_at("worst"), 60.0 * 100.0 * 2354.0, 0.03);
    assert_near(read_at("70s"), 10.0 * 100.0 * 2354.0, 0.1);
}

#[test]
fn a_recovery_reads_through_other_work_and_gives_a_range() {
    let settings = [
        "group.other_log=10MB/s",
        "run.since_backup=106s",
        "flows.work.persistent=true",
        "flows.work.rate=1",
    ];
    let result = run(
        "z16",
        "[[events]]\nat = '0s'\nfail = 'structures'\n",
        &settings,
    );
    let [in_parallel, in_turn] = result.flows[0].outage_range_s.unwrap();
    assert_near(in_parallel, 1.0 + 10.0, 0.01);
    assert_near(in_turn, 1.0 + 30.0, 0.01);
}

#[test]
fn stopped_servers_build_a_backlog_and_catch_up() {
    let event = "[[events]]\nat = '2s'\nset = { 'flows.work.servers' = 0 }\nfor = '3s'\n";
    let result = run(
        "ideal",
        event,
        &["flows.work.arrivals=steady", "flows.work.service=5ms"],
    );
    assert_near(result.flows[0].peak_depth as f64, 300.0, 0.01);
    assert_near(result.flows[0].caught_up_s.unwrap(), 8.0, 0.01);
    assert_near(
        *result.series.depth["WORK"].iter().max().unwrap() as f64,
        300.0,
        0.01,
    );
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
    let events = (1..).zip(failures).map(|(place, target)| {
        format!("[[events]]\nat = '{}ms'\nfail = '{target}'\n", place * 100)
    });
    let text = format!(
        "{ONE_FLOW}{}[[events]]\nat = '350ms'\nrestart = 'member:MQ02'\n",
        events.collect::<String>()
    );
    let scenario = Scenario::from_text(
        "test",
        &text,
        &[
            "run.duration=1s",
            "flows.work.persistent=true",
            "flows.work.backlog=50",
        ],
    )
    .unwrap();
    let measured = Compare::new(&scenario)
        .runs(1.try_into().unwrap())
        .measure(std::env::temp_dir())
        .await
        .unwrap();
    for comparison in [measured, model("ideal", &scenario), model("z16", &scenario)] {
        assert_eq!(comparison.findings(), []);
        let timeline = &comparison.layouts[0].runs[0].timeline;
        assert!(
            timeline
                .iter()
                .any(|entry| entry.text.contains("the power has failed"))
        );
    }
}

#[test]
fn segregation_frees_the_non_persistent_flow_and_barely_changes_the_replay() {
    let scenario = Scenario::built_in(
        "default",
        &[
            "flows.payments.history=20000",
            "flows.statements.backlog=100",
        ],
    )
    .unwrap();
    let free_reallocation =
        Profile::from_text("test", "extends = 'z16'\nreallocation = '1ms'").unwrap();
    let layouts = Compare::new(&scenario)
        .model(&free_reallocation)
        .unwrap()
        .layouts;
    let outage = |layout: usize, flow: usize| layouts[layout].runs[0].flows[flow].outage_s.unwrap();
    assert_near(outage(1, 0), outage(0, 0), 0.01);
    assert!(outage(0, 1) == outage(0, 0) && outage(1, 1) == 0.001);
    assert!(
        layouts
            .iter()
            .all(|layout| layout.runs[0].flows[1].lost > 0)
    );
}

#[test]
fn a_shared_reply_queue_on_a_non_recoverable_structure_is_a_trap() {
    let scenario = Scenario::built_in(
        "shared-reply",
        &["run.since_backup=0s", "run.duration=4s", "events.0.at=0s"],
    )
    .unwrap();
    let comparison = model("z16", &scenario);
    let note = "In trap, the persistent puts of payment-replies to non-recoverable structure NONPERSIST were refused \
                (2048), so no chain of payments completed.";
    assert_eq!(comparison.notes, [note]);
    let trap = &comparison.layouts[2].runs[0].flows;
    assert!(trap[0].consumed == 0 && trap[0].redelivered > 0 && trap[2].rejected[&2048] > 0);
}

#[test]
fn the_worst_moment_includes_exclint_or_a_note_says_that_it_could_not() {
    let cases: [(&[&str], f64, bool); 5] = [
        (&["run.duration=25s"], 15.0, false),
        (&["run.duration=45s", "run.exclint=15s"], 25.0, false),
        (&["run.duration=15s"], 10.0, true),
        (&["run.duration=15s", "run.since_backup=5s"], 15.0, false),
        (
            &["run.duration=25s", "flows.work.history=2000"],
            30.0,
            false,
        ),
    ];
    for (more, seconds_read, is_noted) in cases {
        let usual = [
            "run.backup_every=10s",
            "run.exclint=5s",
            "flows.work.persistent=true",
            "flows.work.arrivals=steady",
        ];
        let (result, notes) = run_with_notes(
            "z16",
            &failures("worst", &["structures"]),
            &[&usual, more].concat(),
        );
        assert_near(
            result.recoveries[0].log_bytes_read as f64,
            seconds_read * 100.0 * 2354.0,
            0.03,
        );
        assert_eq!(
            notes.contains("only the worst of this run"),
            is_noted,
            "{more:?}: {notes}"
        );
    }
}

#[test]
fn both_ends_of_an_outage_include_the_admin_rebuild() {
    let settings = [
        "group.other_log=10MB/s",
        "run.since_backup=21200ms",
        "run.duration=15s",
    ];
    let (result, notes) = run_with_notes("z16", &failures("0s", &["facility:CF1"]), &settings);
    let [in_parallel, in_turn] = result.flows[0].outage_range_s.unwrap();
    assert_near(in_parallel, 5.0 + 1.0 + 2.0, 0.1);
    assert_near(in_turn, 5.0 + 1.0 + 6.0, 0.15);
    assert!(
        notes.starts_with("In only, 5s of every outage is the rebuild of the admin structure"),
        "{notes}"
    );
}

#[test]
fn a_pause_that_covers_a_recovery_leaves_no_range() {
    // The copy takes 2 s, from the start of a recovery that takes 1.6 s.
    let more = failures("0s", &["structures"]) + &failures("1ms", &["link:MQ03:CF1"]);
    let settings = [
        "group.other_log=10MB/s",
        "run.since_backup=2s",
        "layouts.only.admin.preflist=['CF2']",
    ];
    let result = run("z16", &more, &settings);
    let ([fastest, slowest], [low, high]) = (
        result.recoveries[0].range_s.unwrap(),
        result.flows[0].outage_range_s.unwrap(),
    );
    assert!(fastest < slowest && low == high, "{low} to {high}");
}

#[test]
fn expiry_counts_as_overload_but_an_inhibit_does_not() {
    let (result, notes) = run_with_notes(
        "ideal",
        "",
        &["flows.work.service=50ms", "flows.work.expiry=500ms"],
    );
    assert!(
        result.flows[0].expired > 700 && notes.contains("WORK is overloaded"),
        "{notes}"
    );
    let (result, notes) = run_with_notes("ideal", "", &["layouts.only.queues.WORK.get=false"]);
    assert_eq!(
        notes,
        "In only, the gets of work were refused (2016), since gets are disabled on WORK."
    );
    assert_eq!(result.flows[0].blocked_by, Some(2016));
    let shut = "queues.OUT = { cfstruct = 'APP1', put = false }\n[flows.out]\nqueue = 'OUT'\n";
    let (_, notes) = run_with_notes(
        "ideal",
        shut,
        &["flows.work.next=out", "flows.work.persistent=true"],
    );
    assert!(
        notes.ends_with("disabled on OUT, so no chain of work completed.") && !notes.contains('\n'),
        "{notes}"
    );
}

#[test]
fn an_outage_that_outlasts_the_load_is_noted() {
    for (at, outlasts) in [("8s", false), ("9500ms", true)] {
        let (result, notes) = run_with_notes("z16", &failures(at, &["structures"]), &[]);
        assert_eq!(
            [
                result.flows[0].outage_outlasted_load,
                notes.contains("outlasted the load")
            ],
            [outlasts; 2]
        );
    }
}

#[test]
fn servers_have_not_caught_up_while_a_repair_a_producer_or_an_earlier_step_is_behind() {
    let caught_up = |more: &str, settings: &[&str]| {
        run("z16", more, settings)
            .flows
            .last()
            .unwrap()
            .caught_up_s
            .unwrap()
    };
    assert_near(
        caught_up(
            &failures("1s", &["smds:APP1:MQ01"]),
            &["run.operator_delay=3s"],
        ),
        5.0,
        0.02,
    );
    // Two seconds' work builds up in the pause, and the server gains 0.6 s on it each second.
    assert_near(
        caught_up(&failures("0s", &["admin"]), &["flows.work.service=4ms"]),
        5.0 + 2.0 / 0.6,
        0.05,
    );
    let step = "structures.FAST = {}\nqueues.OUT = { cfstruct = 'FAST' }\n[flows.out]\nqueue = 'OUT'\nservers = 1\n";
    let settings = [
        "flows.work.next=out",
        "run.operator_delay=3s",
        "layouts.only.structures.APP1.recauto=false",
    ];
    assert_near(
        caught_up(
            &(step.to_owned() + &failures("1s", &["structures"])),
            &settings,
        ),
        5.0,
        0.02,
    );
}

#[test]
fn the_read_backs_own_recovery_restores_nothing() {
    let settings = [
        "flows.work.persistent=true",
        "flows.work.arrivals=steady",
        "flows.work.servers=0",
        "flows.work.backlog=40",
        "layouts.only.structures.APP1.cfconlos=TERMINATE",
    ];
    for (earlier, restored) in [(&[][..], 0), (&["structures"], 40 + 101)] {
        let result = run(
            "z16",
            &(failures("1005ms", earlier) + &failures("5s", &["facility:CF1"])),
            &settings,
        );
        let flow = &result.flows[0];
        assert_eq!(
            (flow.outage_s, flow.restored, flow.lost),
            (None, restored, 0)
        );
        assert!(flow.remaining > 400);
    }
}

#[test]
fn links_cut_together_are_a_total_loss_even_if_copying_takes_no_time() {
    let cuts = failures("1s", &["link:MQ01:CF1", "link:MQ02:CF1", "link:MQ03:CF1"]);
    for profile in ["ideal", "z16"] {
        let result = run(
            profile,
            &cuts,
            &[
                "flows.work.servers=0",
                "flows.work.rate=0",
                "flows.work.backlog=7",
            ],
        );
        assert_eq!((result.flows[0].lost, result.recoveries.len()), (7, 1));
        assert!(
            result
                .timeline
                .iter()
                .any(|entry| entry.id.as_deref() == Some("CSQE142I"))
        );
    }
}

#[test]
fn a_structure_with_nowhere_to_go_and_one_that_rode_through_are_both_told() {
    let settings = [
        "layouts.only.facilities.CF1.memory=4GiB",
        "layouts.only.facilities.CF2.memory=500MiB",
    ];
    let (_, notes) = run_with_notes("ideal", &failures("1s", &["facility:CF1"]), &settings);
    assert!(
        notes
            .contains("no facility can take structure APP1, of 1.0 GiB: CF1 is down, CF2 has only"),
        "{notes}"
    );
    let duplexed = run(
        "ideal",
        &failures("1s", &["structures"]),
        &["layouts.only.structures.APP1.duplex=true"],
    );
    assert_eq!(duplexed.rode_through, ["APP1"]);
}

#[test]
fn a_loss_through_a_get_outside_syncpoint_is_explained() {
    // With a backlog the one server is nearly always waiting for the force of a get.
    let settings = [
        "flows.work.persistent=true",
        "flows.work.syncpoint=false",
        "flows.work.backlog=2000",
    ];
    let runs = (100..106).map(|ms| {
        run_with_notes(
            "z16",
            &failures(&format!("{ms}ms"), &["member:MQ01"]),
            &settings,
        )
    });
    let outcomes: Vec<_> = runs
        .map(|(run, notes)| (run.flows[0].lost > 0, notes.contains("outside syncpoint")))
        .collect();
    assert!(
        outcomes.contains(&(true, true)) && outcomes.iter().all(|(lost, told)| lost == told),
        "{outcomes:?}"
    );
}

const RETRIES: &str = r#"
queues.WAIT = { cfstruct = "APP1" }
queues.POISON = { cfstruct = "APP1" }
[run]
duration = "100s"
"#;
const POLICY: &str = "layouts.only.queues.WORK.retry={ attempts = 3, delay = '1s', error_queue = 'WAIT', poison_queue = 'POISON' }";

#[test]
fn the_share_poisoned_is_the_poison_and_those_that_fail_every_attempt() {
    for more in [
        ["flows.work.persistent=true", "flows.work.batch=1"],
        ["flows.work.persistent=false", "flows.work.batch=5"],
    ] {
        let settings = [
            POLICY,
            "flows.work.fails=0.5",
            "flows.work.poison=0.1",
            more[0],
            more[1],
        ];
        let flow = &run("z16", RETRIES, &settings).flows[0];
        assert_eq!(
            (flow.lost, flow.duplicated, flow.put),
            (0, 0, flow.consumed + flow.poisoned + flow.remaining)
        );
        assert_near(
            flow.poisoned as f64 / flow.put as f64,
            0.1 + 0.9 * 0.125,
            0.07,
        );
        // Those that wait are the last second's first and second failures.
        assert_near(flow.remaining as f64, 100.0 * (0.55 + 0.325), 0.3);
    }
}

#[test]
fn poison_with_no_policy_holds_up_its_queue_and_with_one_does_not() {
    let consumed = |more: &[&str]| {
        let (result, notes) = run_with_notes(
            "ideal",
            RETRIES,
            &[&["flows.work.poison=0.01"], more].concat(),
        );
        (
            result.flows[0].consumed as f64 / result.flows[0].put as f64,
            notes.contains("has no retry policy"),
        )
    };
    let [(clogged, is_noted), (by_policy, _), (by_threshold, _)] = [
        &[][..],
        &[POLICY],
        &[
            "layouts.only.queues.WORK.bothresh=2",
            "layouts.only.queues.WORK.boqname=POISON",
        ],
    ]
    .map(consumed);
    assert!(
        clogged < 0.1 && is_noted && by_policy > 0.98 && by_threshold > 0.98,
        "{clogged} {by_policy} {by_threshold}"
    );
}

#[test]
fn retries_ride_out_a_spell_of_failures_a_power_cut_and_a_crash() {
    let spell = "[[events]]\nat = '10s'\nset = { 'flows.work.fails' = 1 }\nfor = '1500ms'\n";
    let events = format!(
        "{RETRIES}{spell}{}{}",
        failures("11s", &["servers:work"]),
        failures("11400ms", &["power"])
    );
    let flow = &run(
        "z16",
        &events,
        &[
            POLICY,
            "flows.work.persistent=true",
            "layouts.only.structures.APP1.encrypt=true",
        ],
    )
    .flows[0];
    assert_eq!((flow.lost, flow.duplicated, flow.poisoned), (0, 0, 0));
    assert!(flow.redelivered > 100 && flow.remaining < 5, "{flow:?}");
}
