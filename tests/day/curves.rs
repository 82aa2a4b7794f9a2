//! What a scenario can say about the time of day and about its hardware.

use crate::support::{assert_near, compare, outage, refusal, run};

const CURVES: &str = "
group = { members = 2, other_log = { MQ01 = { every = '10s', values = ['0B/s', '1MB/s'] } } }
run = { duration = '50s', sample_every = '10s' }
layouts.today = { structures.APP1.recover = true, queues = { 'PAY.IN'.cfstruct = 'APP1' } }
[flows.pay]
queue = 'PAY.IN'
arrivals = 'steady'
rate = { every = '10s', values = [10, 0, 30] }
";

#[test]
fn a_curve_steps_and_repeats_at_either_detail() {
    for detail in ["run.detail=full", "run.detail=windows"] {
        let stopped = run(CURVES, &[detail]);
        assert_near(stopped.flows[0].put as f64, 500.0, 0.01);
        assert_near(stopped.log_bytes_written as f64, 20e6, 0.01);
        let served = run(
            CURVES,
            &[
                detail,
                "flows.pay.servers={ every = '25s', values = [0, 1] }",
            ],
        );
        assert_near(served.flows[0].peak_depth as f64, 250.0, 0.02);
        assert_eq!(served.flows[0].remaining, 0);
    }
}

#[test]
fn an_event_overrides_a_curve_and_the_curve_then_resumes() {
    let event = "events=[{ at = '5s', for = '10s', set = { 'flows.pay.rate' = 100 } }]";
    for detail in ["run.detail=full", "run.detail=windows"] {
        assert_near(
            run(CURVES, &[detail, event]).flows[0].put as f64,
            1450.0,
            0.01,
        );
    }
}

#[test]
fn an_application_is_the_queues_first_qualifier_unless_it_is_named() {
    assert_eq!(run(CURVES, &[]).flows[0].application, "PAY");
    assert_eq!(
        run(CURVES, &["flows.pay.application=payments"]).flows[0].application,
        "payments"
    );
}

#[test]
fn a_curve_or_a_time_that_means_nothing_is_refused_by_name() {
    for (setting, cause) in [
        ("flows.pay.rate={ every = '0s', values = [1] }", "every"),
        ("flows.pay.rate={ every = '1s', values = [] }", "values"),
        ("flows.pay.servers={ values = [1] }", "every"),
        ("flows.pay.rate={ every = '1s', values = [1, -1] }", "rate"),
        (
            "flows.pay.servers={ every = '1s', values = [1.5] }",
            "servers",
        ),
        ("run.starts=noon", "starts"),
        ("run.detail=some", "detail"),
        ("profile.log_reed_rate=1MB/s", "log_reed_rate"),
    ] {
        let message = refusal(CURVES, &[setting]);
        assert!(message.contains(cause), "{setting}: {message}");
    }
}

#[test]
fn a_layout_can_have_hardware_of_its_own() {
    let text = format!(
        "events = [{{ at = '45s', fail = 'structures' }}]\nlayouts.faster = {{ extends = 'today', \
         set = {{ 'profile.log_read_rate' = '4MB/s' }} }}\n{CURVES}"
    );
    let comparison = compare(&text, &["profile.log_read_rate=2MB/s"]);
    let read = |layout: &str| {
        let layout = comparison
            .layouts
            .iter()
            .find(|one| one.name == layout)
            .unwrap();
        layout.runs[0].recoveries[0].phases.read_s
    };
    assert_near(read("today"), 10.0, 0.02);
    assert_near(read("faster"), 5.0, 0.02);
    assert!(outage(&text, &["layouts.faster.set={}"]) < 2.0);
}
