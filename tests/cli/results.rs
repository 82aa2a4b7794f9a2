//! Results at the size of a site, and what must not be left out of them.

use serde_json::Value;

use crate::support::Desk;

const ORDERED: &str = r#"
run = { duration = "60s", since_backup = "20m", operator_delay = "3s", backup_every = "30m" }
flows.pay = { queue = "PAY.IN", persistent = true, rate = 50 }
flows.batch = { queue = "BATCH.IN", persistent = true, size = "60KiB", backlog = 9000, servers = 0 }
layouts.today.structures = { PAYMENTS = { recover = true, recauto = false }, BATCH = { recover = true, recauto = false } }
layouts.today.queues = { "PAY.IN" = { cfstruct = "PAYMENTS" }, "BATCH.IN" = { cfstruct = "BATCH" } }
"#;

fn many_flows() -> String {
    let mut text = "run = { duration = '4s', since_backup = '10m' }\nevents = [{ at = '1s', fail = 'structures' }]\n\
                    layouts.today.structures = { KEPT = { recover = true }, LOST = {} }\n"
        .to_owned();
    for number in 0..120 {
        let (queue, structure) = match number {
            0..110 => (format!("APP{}.Q{number}", number % 20), "LOST"),
            _ => (format!("PAY.Q{number}"), "KEPT"),
        };
        let persistent = structure == "KEPT";
        text += &format!(
            "flows.f{number} = {{ queue = '{queue}', rate = 5, persistent = {persistent} }}\n"
        );
        text += &format!("layouts.today.queues.'{queue}'.cfstruct = '{structure}'\n");
    }
    text
}

fn first_run(desk: &Desk, line: &str) -> Value {
    desk.run(&format!("compare {line} --profile z16 --format json"))
        .json()["layouts"][0]["runs"][0]
        .take()
}

#[test]
fn many_flows_fit_a_screen_with_the_worst_application_first() {
    let desk = Desk::with(&[("x.toml", &many_flows())]);
    let text = desk
        .run("compare x.toml --profile z16")
        .shows(0, &["Today, PAY is out for", "5 more are in the JSON"])
        .out;
    assert!(
        text.lines().count() <= 60 && text.find("\n  PAY ") < text.find("\n  APP"),
        "{text}"
    );
    for line in [
        "size x.toml --outage 10s",
        "advise x.toml --target 10s",
        "check x.toml",
    ] {
        let text = desk.run(line).out;
        assert!(text.lines().count() <= 60, "{text}");
    }
    let chosen = desk
        .run("compare x.toml --profile z16 --only PAY,f3")
        .shows(0, &["f119 (P)", "f3 (NP)"])
        .out;
    assert!(!chosen.contains("f4 "));
    assert_eq!(
        first_run(&desk, "x.toml --only KEP*")["flows"]
            .as_array()
            .unwrap()
            .len(),
        10
    );
    desk.run("compare x.toml --profile z16 --only PAYS")
        .shows(2, &["Applications, worst first", "did you mean `PAY`"]);
}

#[test]
fn recover_events_bring_the_payments_back_before_the_batch() {
    let outages = |events: &str, detail: &str| {
        let desk = Desk::with(&[("x.toml", &format!("{ORDERED}events = [{events}]"))]);
        let run = first_run(&desk, &format!("x.toml --detail {detail}"));
        let forecast = |name: &str| {
            let times = run["exposure"]["outage_s"][name].as_array().unwrap().iter();
            times.filter_map(Value::as_f64).fold(0.0, f64::max)
        };
        let simulated = [0, 1].map(|flow| run["flows"][flow]["outage_s"].as_f64().unwrap());
        (simulated, [forecast("PAY"), forecast("BATCH")])
    };
    let ([pay, batch], _) = outages("{ at = '5s', fail = 'structures' }", "full");
    assert_eq!(pay, batch);
    let in_order = "{ at = '5s', fail = 'structures' }, { at = '8s', recover = ['PAYMENTS'] }, { at = '8s', recover = ['BATCH'] }";
    for detail in ["full", "windows"] {
        let ([first, second], _) = outages(in_order, detail);
        assert!(
            first < pay - 3.0 && second > batch,
            "{detail}: {first} and {second}, against {pay}"
        );
    }
    let (simulated, forecast) = outages(
        &in_order
            .replace("'5s'", "'worst'")
            .replace("'8s'", "'worst'"),
        "windows",
    );
    for (simulated, forecast) in simulated.into_iter().zip(forecast) {
        assert!(
            simulated > 3.0 && (simulated / forecast - 1.0).abs() < 0.05,
            "{simulated} against {forecast}"
        );
    }
    let desk = Desk::with(&[(
        "x.toml",
        &format!("{ORDERED}events = [{{ at = '8s', recover = ['PAYMENT'] }}]"),
    )]);
    desk.run("compare x.toml --profile z16")
        .shows(2, &["did you mean `PAYMENTS`"]);
}

#[test]
fn sampling_alters_nothing_and_hides_no_peak_or_outage() {
    let desk = Desk::with(&[]);
    for detail in ["full", "windows"] {
        let line =
            format!("chain --detail {detail} --set run.since_backup=20s --set run.duration=8s");
        let often = first_run(&desk, &format!("{line} --set run.sample_every=7ms"));
        let seldom = first_run(&desk, &format!("{line} --set run.sample_every=4s"));
        assert_eq!(often["flows"], seldom["flows"], "{detail}");
        for flow in seldom["flows"].as_array().unwrap() {
            let highest = |run: &Value| {
                let samples = &run["series"]["highest_depth"][flow["queue"].as_str().unwrap()];
                samples
                    .as_array()
                    .unwrap()
                    .iter()
                    .filter_map(Value::as_u64)
                    .max()
            };
            assert_eq!(highest(&seldom), highest(&often), "{detail}");
            // A shallow queue can be at its deepest in the moments after the last sample.
            if flow["peak_depth"].as_u64() > Some(100) {
                assert_eq!(highest(&seldom), flow["peak_depth"].as_u64(), "{detail}");
            }
            let span = &seldom["outages_s"][flow["structure"].as_str().unwrap()][0];
            let lasted = span[1].as_f64().unwrap() - span[0].as_f64().unwrap();
            assert!((lasted - flow["outage_s"].as_f64().unwrap()).abs() < 1e-6);
        }
    }
}

#[test]
fn a_sweep_looks_along_every_key_and_shows_an_endless_outage() {
    let events = "events = [{ at = '5s', fail = 'structure:PAYMENTS' }]";
    let desk = Desk::with(&[("x.toml", &format!("{ORDERED}{events}"))]);
    let sweep = "sweep x.toml --profile z16 --set run.duration=10s --set flows.batch.backlog=0";
    desk.run(&format!(
        "{sweep} --out a --vary run.operator_delay=1s,4s --vary flows.pay.priority=1,2,3"
    ))
    .shows(0, &["outage of pay by operator_delay"]);
    desk.write(
        "x.toml",
        format!("{ORDERED}events = [{{ at = '5s', fail = 'facility:CF1' }}]")
            .replace("PAYMENTS = { ", "PAYMENTS = { preflist = ['CF1'], "),
    );
    desk.run(&format!(
        "{sweep} --out b --vary flows.pay.priority=1,2 --report r.html"
    ))
    .shows(0, &["endless at every priority"]);
    assert!(desk.read("r.html").contains("<b>endless</b>"));
}

#[test]
fn check_gives_each_finding_once_and_the_gravest_first() {
    let mut dump = "DEF CFSTRUCT(NP) CFLEVEL(5) CFCONLOS(TOLERATE) REPLACE\n".to_owned();
    for number in 0..30 {
        dump += &format!(
            "DEF QL(Q{number}) QSGDISP(SHARED) CFSTRUCT(NP) SHARE DEFSOPT(SHARED) TRIGGER REPLACE\n"
        );
    }
    dump +=
        "DEF QL(PAY) QSGDISP(SHARED) CFSTRUCT(NP) DEFPSIST(YES) SHARE DEFSOPT(SHARED) REPLACE\n";
    let desk = Desk::with(&[("a.mqsc", &dump), ("b.mqsc", &dump)]);
    let codes = |options: &str| -> Vec<String> {
        let review = desk
            .run(&format!("check a.mqsc b.mqsc --format json {options}"))
            .json();
        let findings = review["findings"].as_array().unwrap().iter();
        findings
            .map(|finding| finding["code"].as_str().unwrap().to_owned())
            .collect()
    };
    let all = codes("");
    assert_eq!(all[0], "persistent-default");
    assert_eq!(
        all.iter().filter(|code| *code == "not-modelled").count(),
        30
    );
    assert_eq!(codes("--silence not-modelled").len(), all.len() - 30);
    desk.run("check a.mqsc b.mqsc")
        .shows(1, &["Likewise: Q1; Q2; Q3; and 26 more"]);
    desk.run("check a.mqsc --silence syntax")
        .shows(2, &["not a code that can be silenced"]);
}

#[test]
fn the_admin_structure_is_judged_by_what_it_may_grow_to_and_by_its_level() {
    let policy = |clauses: &str| format!("STRUCTURE NAME(QSG1CSQ_ADMIN) PREFLIST(A,B) {clauses}");
    let desk = Desk::with(&[
        (
            "grows",
            &policy("SIZE(90M) INITSIZE(18M) ALLOWAUTOALT(YES)"),
        ),
        ("fixed", &policy("SIZE(90M) INITSIZE(18M)")),
    ]);
    desk.run("check grows").shows(0, &["0 errors"]);
    desk.run("check fixed").shows(1, &["admin-too-small"]);
    desk.run("check fixed --cfcc 24").shows(0, &["0 errors"]);
}

#[test]
fn a_policys_report_is_read_and_other_listings_are_named() {
    let report = "1ADMINISTRATIVE DATA UTILITY:  INPUT    PAGE 1\n+______\n LINE #  CONTROL CARDS\n     1   DATA TYPE(CFRM) REPORT(YES)\n\
                  1ADMINISTRATIVE DATA UTILITY:  REPORT   PAGE 2\n+______\n0 DEFINE POLICY NAME(P9 )\n\
                  \x20 STRUCTURE NAME(QSG1CSQ_ADMIN) SIZE(90M) PREFLIST(A, B)\n STRUCTURE NAME(QSG1APP1) SIZE(3G)\n\
                  1ADMINISTRATIVE DATA UTILITY:  REPORT   PAGE 3\n+______\n     PREFLIST(B, A)\n";
    let desk = Desk::with(&[
        ("report.txt", report),
        ("a.mqsc", "DEF CFSTRUCT(APP1) CFLEVEL(5)"),
    ]);
    let structure = &desk.run("check a.mqsc report.txt --format json").json()["structures"][0];
    assert_eq!(
        (&structure["size"], &structure["preflist"][0]),
        (&(3_u64 << 30).into(), &"B".into())
    );
    let listings = [
        (
            "//S EXEC PGM=CSQUTIL\n//OUT DD DISP=OLD,\n//  DSN=MY.DEFS\n//SYSIN DD *\nCOMMAND MAKEDEF(OUT)\n/*\n",
            "its output went to MY.DEFS",
        ),
        (
            "CSQM401I +MQ01 QUEUE(A) TYPE(QLOCAL)\n MAXDEPTH(5)\n",
            "the output of DISPLAY commands",
        ),
        (
            " IXC360I 10.15.02 DISPLAY XCF 123\n STRNAME: QSG1APP1\n",
            "DISPLAY XCF",
        ),
        (
            "DROP TABLE MQSMF.WQ;\nCREATE TABLE MQSMF.WQ (\n",
            "without -f sql",
        ),
    ];
    for (text, cause) in listings {
        desk.write("listing.txt", text);
        desk.run("check listing.txt").shows(2, &[cause, "1 error,"]);
    }
}

#[test]
fn the_manual_shows_the_figures_that_the_built_in_day_gives() {
    let shown = [
        include_str!("../../README.md"),
        include_str!("../../docs/results.md"),
    ];
    let mut lines = Vec::new();
    for page in shown {
        let (_, rest) = page.split_once("```text\n").unwrap();
        let (block, _) = rest.split_once("```").unwrap();
        lines.extend(block.lines());
    }
    Desk::with(&[])
        .run("compare day --profile z16")
        .shows(0, &lines);
}

#[test]
fn noise_in_a_deep_queues_outage_does_not_decide_which_layout_helps() {
    let scenario = r#"
run = { duration = "4s", since_backup = "10m" }
events = [{ at = "1s", fail = "structures" }]
flows.batch = { queue = "BATCH.IN", persistent = true, backlog = 9000, servers = 0 }
flows.quotes = { queue = "QUOTE.IN", rate = 5 }
layouts.mixed.structures = { KEPT = { recover = true }, LOST = {} }
layouts.mixed.queues = { "BATCH.IN" = { cfstruct = "KEPT" }, "QUOTE.IN" = { cfstruct = "KEPT" } }
layouts.same = { extends = "mixed" }
layouts.apart = { extends = "mixed", queues."QUOTE.IN".cfstruct = "LOST" }
"#;
    let desk = Desk::with(&[("x.toml", scenario)]);
    let mut result = desk
        .run("compare x.toml --profile z16 --format json")
        .json();
    for (layout, noise) in [(1, 0.95), (2, 1.05)] {
        let batch = &mut result["layouts"][layout]["runs"][0]["flows"][0];
        assert_eq!(batch["name"], "batch");
        batch["outage_s"] = (batch["outage_s"].as_f64().unwrap() * noise).into();
    }
    let desk = Desk::with(&[("noisy.json", &result.to_string())]);
    let text = desk.run("report noisy.json --format text").out;
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        text.contains("Layout apart helps most: it cuts the outage of quotes"),
        "{text}"
    );
}
