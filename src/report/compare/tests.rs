//! The results here are made up, one for each kind of conclusion.

use crate::{
    experiment::results::{
        Clock, Comparison, FlowResult, Latency, LayoutResult, Phases, RecoveryResult, RunResult,
    },
    report::{Format, render},
};

const NEVER: f64 = f64::INFINITY;

/// One run for each of `scales`, which multiplies every outage and count. A flow is persistent if it starts with `p`.
fn layout(name: &str, flows: &[(&str, f64, u64)], scales: &[f64]) -> LayoutResult {
    let flow = |&(name, outage, lost): &(&str, f64, u64), scale: f64| FlowResult {
        name: name.to_owned(),
        persistent: name.starts_with('p'),
        structure: "APP1".to_owned(),
        outage_s: Some(outage * scale).filter(|outage| outage.is_finite()),
        lost: (lost as f64 * scale) as u64,
        ..FlowResult::default()
    };
    let run = |&scale| RunResult {
        flows: flows.iter().map(|one| flow(one, scale)).collect(),
        ..RunResult::default()
    };
    LayoutResult {
        name: name.to_owned(),
        runs: scales.iter().map(run).collect(),
        ..LayoutResult::default()
    }
}

fn comparison(layouts: Vec<LayoutResult>) -> Comparison {
    Comparison {
        scenario: "default".to_owned(),
        seed: 1,
        layouts,
        ..Comparison::default()
    }
}

fn pair(before: &[(&str, f64, u64)], after: &[(&str, f64, u64)], scales: &[f64]) -> Comparison {
    comparison(vec![
        layout("mixed", before, scales),
        layout("segregated", after, scales),
    ])
}

fn each_flow(comparison: &mut Comparison, change: impl Fn(usize, &mut FlowResult)) {
    for (place, layout) in comparison.layouts.iter_mut().enumerate() {
        for flow in layout.runs.iter_mut().flat_map(|run| &mut run.flows) {
            change(place, flow);
        }
    }
}

fn rendered(comparison: &Comparison, format: Format) -> String {
    let mut out = Vec::new();
    render(comparison, format, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

#[track_caller]
fn assert_says(comparison: &Comparison, phrases: &[&str]) {
    let text = rendered(comparison, Format::Text);
    let unwrapped = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for phrase in phrases {
        assert!(unwrapped.contains(phrase), "no {phrase:?} in:\n{text}");
    }
    assert!(
        text.lines().all(|line| line.chars().count() <= 100),
        "too wide:\n{text}"
    );
}

fn typical() -> Comparison {
    let before = [("payments", 0.312, 0), ("quotes", 0.312, 11_000)];
    let mut typical = pair(
        &before,
        &[("payments", 0.305, 0), ("quotes", 21e-6, 11_200)],
        &[1.0, 0.95, 1.08],
    );
    each_flow(&mut typical, |_, flow| {
        let outage = flow.outage_or_infinity();
        flow.restored = if flow.persistent {
            12_000 + (outage * 100.0) as u64
        } else {
            0
        };
        flow.rejected = [(2373, (outage * 8000.0) as u64)].into();
        flow.latency_s = Latency {
            p99: 0.004,
            count: 1,
            ..Latency::default()
        };
    });
    for run in typical
        .layouts
        .iter_mut()
        .flat_map(|layout| &mut layout.runs)
    {
        let seconds = run.flows[0].outage_or_infinity();
        run.recoveries.push(RecoveryResult {
            structures: vec!["APP1".to_owned()],
            seconds,
            phases: Phases {
                wait_s: 0.001,
                read_s: seconds - 0.021,
                restore_s: 0.02,
            },
            log_bytes_read: 700 << 20,
            backup_bytes_read: 21 << 20,
            ..RecoveryResult::default()
        });
    }
    typical
}

#[test]
fn the_usual_result_fits_a_screen_and_says_what_did_not_improve() {
    let phrases = [
        "measured on this machine: median of 3 runs",
        "not z/OS's",
        "296–337 ms",
        "mixed APP1 312 ms 1.00 ms 291 ms 20.0 ms 700.0 MiB 21.0 MiB",
        "Better: outage of quotes fell from 312 ms to 21.0 µs, 15,000 times shorter rejected puts of quotes fell",
        "No real change: outage of payments (312 ms, then 305 ms); lost messages of quotes (11,000, then 11,200); \
         rejected puts of payments; p99 latency of payments, quotes Worse",
        "Worse: nothing",
        "Recovering payments reads about as much log either way",
        "Layout segregated helps: it cuts the outage of quotes from 312 ms to 21.0 µs; it loses 11,200 non-persistent",
    ];
    assert_says(&typical(), &phrases);
    assert!(rendered(&typical(), Format::Text).lines().count() < 45);
}

#[test]
fn a_layout_that_is_worse_is_called_worse() {
    let mut result = pair(
        &[("payments", 1.0, 0)],
        &[("payments", 3.0, 0)],
        &[1.0, 1.1],
    );
    each_flow(&mut result, |layout, flow| {
        flow.unanswered = Some(layout as u64 * 40)
    });
    let worse = "Worse: outage of payments rose from 1.05 s to 3.15 s, 3.0 times longer broken chains of payments rose from 0 to 40";
    assert_says(
        &result,
        &[
            "Better: nothing",
            worse,
            "first flow layout unanswered",
            "Layout segregated is worse: it lengthens the outage of payments",
        ],
    );
}

#[test]
fn noise_is_no_real_change() {
    let overlapping = pair(
        &[("quotes", 1.0, 0)],
        &[("quotes", 0.5, 0)],
        &[1.0, 0.4, 1.2],
    );
    assert_says(
        &overlapping,
        &[
            "Better: nothing No real change: outage of quotes (1.00 s, then 500 ms, but the runs overlap)",
        ],
    );
    let tiny = pair(
        &[("quotes", 60e-6, 0)],
        &[("quotes", 20e-6, 0)],
        &[1.0, 1.0],
    );
    assert_says(&tiny, &["Better: nothing"]);
    let mut once = pair(&[("quotes", 1.4, 0)], &[("quotes", 1.0, 0)], &[1.0]);
    assert_says(&once, &["Better: nothing", "One run shows no spread"]);
    once.clock = Clock::Modelled;
    assert_says(&once, &["1.4 times shorter"]);
}

#[test]
fn a_measured_recovery_that_is_faster_at_the_same_work_is_doubted() {
    // The second layout's outage is always half the first's.
    let is_doubted = |clock, recovery_s: [f64; 2], backup_mib: [u64; 2]| {
        let mut result = Comparison {
            clock,
            ..pair(&[("pay", 0.4, 0)], &[("pay", 0.2, 0)], &[1.0, 1.05, 1.1])
        };
        for (side, layout) in result.layouts.iter_mut().enumerate() {
            let recovery = RecoveryResult {
                structures: vec!["APP1".to_owned()],
                seconds: recovery_s[side],
                log_bytes_read: 100 << 20,
                backup_bytes_read: backup_mib[side] << 20,
                ..RecoveryResult::default()
            };
            for run in layout.runs.iter_mut() {
                run.recoveries.push(recovery.clone());
            }
        }
        assert_says(&result, &["Better: outage of pay fell"]);
        rendered(&result, Format::Text)
            .contains("Recovering pay reads about as much either way: 120.0 MiB, then")
    };
    assert!(is_doubted(Clock::Measured, [0.4, 0.2], [20, 20]));
    assert!(!is_doubted(Clock::Modelled, [0.4, 0.2], [20, 20]));
    assert!(
        !is_doubted(Clock::Measured, [0.4, 0.2], [20, 0]),
        "it read less"
    );
    assert!(
        !is_doubted(Clock::Measured, [0.2, 0.2], [20, 20]),
        "it waited less for an operator"
    );
}

#[test]
fn a_count_must_move_by_more_than_a_few_unless_it_is_a_persistent_loss_or_none_is_left() {
    let mut result = pair(
        &[("a", 1.0, 6), ("b", 1.0, 3), ("p", 1.0, 1)],
        &[("a", 1.0, 4), ("b", 1.0, 0), ("p", 1.0, 2)],
        &[1.0],
    );
    each_flow(&mut result, |layout, flow| {
        flow.rejected = [(2373, 6 - layout as u64)].into()
    });
    result.clock = Clock::Modelled;
    let phrases = [
        "Better: lost messages of b fell from 3 to 0 No real change: outage of a, b, p (1.00 s);",
        "lost messages of a (6, then 4); rejected puts of a, b, p Worse: lost messages of p rose from 1 to 2",
    ];
    assert_says(&result, &phrases);
}

#[test]
fn expired_messages_are_shown_only_if_there_are_any() {
    let mut result = pair(&[("pay", 0.0, 0)], &[("pay", 0.0, 0)], &[1.0]);
    assert!(!rendered(&result, Format::Text).contains("expired"));
    each_flow(&mut result, |layout, flow| {
        flow.expired = layout as u64 * 4000
    });
    let phrases = [
        "lost expired restored",
        "segregated 0 0 4,000",
        "Worse: expired messages of pay rose from 0 to 4,000",
        "but has 4,000 messages (pay) expire unserved.",
    ];
    assert_says(&result, &phrases);
}

#[test]
fn a_layout_that_refuses_its_work_gets_no_praise() {
    let mut result = pair(
        &[("pay", 9.0, 0), ("post", 9.0, 0)],
        &[("pay", 1.0, 0), ("post", 1.0, 0)],
        &[1.0],
    );
    let timed = |count| Latency {
        p99: 0.004,
        count,
        ..Latency::default()
    };
    each_flow(&mut result, |layout, flow| match &*flow.name {
        "pay" => {
            (flow.put_s, flow.unanswered, flow.end_to_end_s) =
                (timed(1), Some(0), Some(timed(1 - layout as u64)))
        }
        _ => flow.blocked_by = (layout == 1).then_some(2048),
    });
    let phrases = [
        "mixed 0 4.00 ms pay segregated all",
        "Better: nothing that counts, since segregated does not work Worse: post is always refused (2048)",
        "Layout segregated does not work: it always refuses post (2048), and completes no chain of pay.",
    ];
    assert_says(&result, &phrases);
    result.layouts.reverse();
    assert_says(&result, &["Better: post is no longer refused (2048)"]);
}

#[test]
fn refusals_and_times_are_not_judged_when_an_outage_outlasted_the_load() {
    let mut result = typical();
    each_flow(&mut result, |layout, flow| {
        flow.outage_outlasted_load = layout == 0 && !flow.persistent
    });
    assert_says(
        &result,
        &[
            "times shorter No real change",
            "rejected puts of payments; p99 latency of payments Worse",
        ],
    );
}

#[test]
fn riding_through_on_a_second_copy_comes_with_its_caveat() {
    let mut result = pair(&[("pay", 9.0, 0)], &[("pay", 0.0, 0)], &[1.0]);
    result.layouts[1].runs[0].rode_through = vec!["APP1".to_owned()];
    let phrases = [
        "The group loses and drops nothing.",
        "In segregated, APP1 rode through because only one",
    ];
    assert_says(&result, &phrases);
}

#[test]
fn an_outage_that_never_ends_has_no_factor() {
    let before = [
        ("a", NEVER, 0),
        ("b", NEVER, 0),
        ("c", 2.0, 0),
        ("d", 2.0, 0),
    ];
    let result = pair(
        &before,
        &[
            ("a", 2.0, 0),
            ("b", NEVER, 0),
            ("c", NEVER, 0),
            ("d", 0.0, 0),
        ],
        &[1.0, 1.0],
    );
    let phrases = [
        "a (NP) mixed endless",
        "Better: a came back after 2.00 s, where before it never did outage of d fell from 2.00 s to 0 No real",
        "change: b never came back in either Worse: c never came back, where before its outage was 2.00 s",
    ];
    assert_says(&result, &phrases);
}

#[test]
fn one_layout_no_failure_and_no_flow_each_read_sensibly() {
    let alone = comparison(vec![layout(
        "only",
        &[("quotes", 0.5, 1), ("payments", NEVER, 0)],
        &[1.0],
    )]);
    assert_says(
        &alone,
        &[
            "In only, payments never comes back; quotes is out for 500 ms.",
            "1 non-persistent message (",
        ],
    );
    assert_says(
        &pair(&[("quotes", 0.0, 0)], &[("quotes", 0.0, 0)], &[1.0]),
        &["no queue has an outage", "Better: nothing"],
    );
    assert_says(&pair(&[], &[], &[1.0]), &["No flow ran"]);
    assert_says(&Comparison::default(), &["No flow ran"]);
}

#[test]
fn a_modelled_result_shows_its_range_assumptions_and_inequality() {
    let mut result = pair(
        &[("quotes", 90.0, 0), ("payments", 90.0, 0)],
        &[("quotes", 3.0, 0), ("payments", 45.0, 0)],
        &[1.0],
    );
    each_flow(&mut result, |_, flow| {
        flow.outage_range_s = flow.outage_s.map(|slow| [slow.min(30.0), slow])
    });
    (result.clock, result.profile) = (Clock::Modelled, Some("z16".to_owned()));
    result.assumptions = ["A.", "B", "C", "D"].map(String::from).into();
    result.layouts[1]
        .set
        .insert("run.backup_every".to_owned(), "15m".to_owned());
    let phrases = [
        "modelled for profile z16",
        "90.0 s 30.0–90.0 s",
        "30 times shorter (10 times with the logs read in parallel)",
        "2.0 times shorter (but not with the logs read in parallel)",
        "Unequal: segregated sets run.backup_every = 15m.",
        "Assumed: A; B; and 2 more in the JSON.",
    ];
    assert_says(&result, &phrases);
}

#[test]
fn among_many_flows_a_persistent_loss_in_one_run_is_still_shown() {
    let names: Vec<_> = (0..100).map(|number| format!("f{number}")).collect();
    let flows = |outage| {
        names
            .iter()
            .map(|name| (name.as_str(), outage, 0))
            .chain([("pay", 0.0, 0)])
            .collect::<Vec<_>>()
    };
    let mut result = comparison(
        [("a", 9.0), ("b", 1.0), ("c", 9.0)]
            .map(|(name, outage)| layout(name, &flows(outage), &[1.0; 3]))
            .into(),
    );
    result.layouts[2].runs[1].flows[100].lost = 2;
    for run in result
        .layouts
        .iter_mut()
        .flat_map(|layout| &mut layout.runs)
    {
        for flow in &mut run.flows {
            flow.application.clone_from(&flow.name);
        }
    }
    let phrases = [
        "pay a 0 0",
        "96 more are in the JSON",
        "Layout b helps most: it cuts the outage of f0, f1, f10, f11, f12, and 95 more from 9.00 s to 1.00 s",
        "Layout c loses up to 2 PERSISTENT messages (pay).",
        "FINDING: In c, pay lost 2 persistent messages.",
    ];
    assert_says(&result, &phrases);
}

#[test]
fn names_stay_text_in_a_spreadsheet_and_a_terminal() {
    let mut result = comparison(vec![layout(
        "=1+1",
        &[(" @a,\"b\";-c", NEVER, 3), ("\x1b[2J", 0.25, 0)],
        &[1.0, 1.0],
    )]);
    result.notes.push("\x1b[2J".to_owned());
    assert!(!rendered(&result, Format::Text).contains('\x1b'));
    let sheet = rendered(&result, Format::Csv);
    let rows: Vec<std::collections::BTreeMap<String, String>> =
        csv::Reader::from_reader(sheet.as_bytes())
            .deserialize()
            .map(Result::unwrap)
            .collect();
    assert_eq!(rows.len(), 4);
    let cells = ["layout", "run", "flow", "outage_s", "outage_ended", "lost"]
        .map(|column| &rows[2][column]);
    assert_eq!(cells, ["'=1+1", "2", "' @a,\"b\";'-c", "", "false", "3"]);
    assert_eq!(rows[3]["outage_s"], "0.25");
}

#[test]
fn json_reads_back_and_renders_the_same_text() {
    let read_back: Comparison =
        serde_json::from_str(&rendered(&typical(), "JSON".parse().unwrap())).unwrap();
    assert_eq!(
        rendered(&read_back, Format::Text),
        rendered(&typical(), Format::Text)
    );
}

#[test]
fn a_layout_gets_no_credit_for_the_puts_that_it_dropped() {
    let mut result = pair(&[("pay", 9.0, 0)], &[("pay", 9.0, 0)], &[1.0]);
    for (layout, p99) in result.layouts.iter_mut().zip([0.001, 9.0]) {
        layout.runs[0].flows[0].latency_s = Latency {
            p99,
            count: 5000,
            ..Latency::default()
        };
    }
    let dropping = &mut result.layouts[0].runs[0].flows[0];
    dropping.dropped = 4000;
    dropping.rejected = [(2373, 4000)].into();
    assert_says(
        &result,
        &[
            "but has 4,000 puts (pay) refused and dropped",
            "Better: dropped puts of pay fell from 4,000 to 0",
            "Worse: nothing",
        ],
    );
}

#[test]
fn a_report_charts_the_median_run_and_starts_its_events_with_the_longest_outage() {
    let mut result = comparison(vec![layout("only", &[("pay", 1.0, 0)], &[3.0, 1.0, 2.0])]);
    for (number, run) in result.layouts[0].runs.iter_mut().enumerate() {
        let structure = run.flows[0].structure.clone();
        run.outages_s
            .insert(structure, vec![[1.0, 1.1], [500.0, 502.0]]);
        let event = |at_s, text: String| crate::experiment::results::TimelineEntry {
            at_s,
            id: None,
            text,
        };
        run.timeline = (0..100)
            .map(|at| event(f64::from(at), "routine".to_owned()))
            .collect();
        run.timeline
            .push(event(500.0, format!("harm in run {number}")));
    }
    let mut page = Vec::new();
    crate::report::render_html(&result, &mut page).unwrap();
    let page = String::from_utf8(page).unwrap();
    assert!(page.find("harm in run 2").unwrap() < page.find("routine").unwrap());
}
