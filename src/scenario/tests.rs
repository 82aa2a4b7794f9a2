use std::time::Duration;

use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

use super::curve::Curve;
use super::{plan::*, *};
use crate::{
    formats::diagnostic::Diagnostic,
    model::{target::Target, units::GIB},
};

const GOOD: &str = r#"[group]
members = ["MQA", "MQB"]
other_log = { MQB = "2MB/s" }

[run]
duration = "20s"
backup_every = "15s"

[flows.payments]
queue = "PAY.IN"
persistent = true
rate = 2000
size = { mix = [["1KiB", 9], ["60KiB", 1]] }
service = { exponential = "10ms" }
next = "audit"

[flows.audit]
queue = "AUDIT"
rate = 0.5
syncpoint = true

[layouts.today]
structures.APP1 = { recover = true, size = "2GiB" }
queues."PAY.IN" = { cfstruct = "APP1" }
queues."AUDIT.LOG" = { cfstruct = "APP1" }
queues.AUDIT = { target = "AUDIT.LOG" }

[layouts.proposed]
extends = "today"
structures.FAST = {}
queues."AUDIT.*" = { cfstruct = "FAST" }
set = { "run.backup_every" = "5s", flows.payments.servers = 3 }

[layouts.joined]
extends = "proposed"
route = { audit = "PAY.IN" }

[[events]]
at = "worst"
fail = "structure-of:audit"

[[events]]
at = "1s"
set = { "flows.*.rate" = 7 }
for = "2s"
"#;

fn read(overrides: &[&str]) -> Vec<Plan> {
    Scenario::from_text("good.toml", GOOD, overrides)
        .unwrap_or_else(|error| panic!("{error}"))
        .plans
}

fn faults(text: &str, overrides: &[&str]) -> Vec<Diagnostic> {
    match Scenario::from_text("bad.toml", text, overrides) {
        Err(InputError::Invalid(faults)) => faults,
        other => panic!("{overrides:?} gave {:?}", other.map(drop)),
    }
}

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

#[test]
fn a_scenario_resolves_to_one_plan_a_layout_in_file_order() {
    let [today, proposed, joined] = &read(&[])[..] else {
        panic!("not three plans")
    };
    assert_eq!(
        [&today.name, &proposed.name, &joined.name],
        ["today", "proposed", "joined"]
    );
    assert_eq!(today.group.other_log, [0.0, 2e6].map(Curve::constant));
    let [payments, audit] = &today.flows[..] else {
        panic!("not two flows")
    };
    assert_eq!(payments.size, SizeMix(vec![(1024, 0.9), (61_440, 0.1)]));
    assert_eq!(
        (
            payments.size.pick(0.89),
            payments.size.pick(0.91),
            payments.size.pick(1.0)
        ),
        (1024, 61_440, 61_440)
    );
    assert_eq!(
        (payments.next, payments.service),
        (Some(1), Service::Exponential(Duration::from_millis(10)))
    );
    assert_eq!(
        (payments.syncpoint, audit.syncpoint, audit.rate.highest()),
        (None, Some(true), 0.5)
    );

    let failure = |name: &str| {
        (
            When::Worst,
            Action::Fail(Target::Structure(name.parse().unwrap())),
        )
    };
    assert_eq!(
        [today, proposed, joined].map(|plan| (plan.events[0].at, plan.events[0].action.clone())),
        [failure("APP1"), failure("FAST"), failure("APP1")]
    );
    let changes = vec![
        Change::Rate { flow: 0, rate: 7.0 },
        Change::Rate { flow: 1, rate: 7.0 },
    ];
    assert_eq!(
        today.events[1].action,
        Action::Set {
            changes,
            lasting: Some(secs(2))
        }
    );

    assert_eq!(
        (today.run.backup_every, joined.run.backup_every),
        (Some(secs(15)), Some(secs(5)))
    );
    assert_eq!(
        (
            payments.servers.highest(),
            joined.flows[0].servers.highest()
        ),
        (0, 3)
    );
    assert!(today.set.is_empty());
    assert_eq!(Vec::from_iter(joined.set.values()), ["3", "5s"]);
}

#[test]
fn everything_but_a_queue_and_a_layout_has_a_default() {
    let text = "flows.a.queue = 'Q'\n[layouts.only]\nstructures.S = {}\nqueues.Q.cfstruct = 'S'";
    let plan = &Scenario::from_text("least", text, &[]).unwrap().plans[0];
    let run = &plan.run;
    let flow = &plan.flows[0];
    let structure = &plan.layout.structures["S"];
    assert_eq!(
        (
            plan.group.members.len(),
            run.duration,
            run.exclint,
            run.seed
        ),
        (3, secs(10), secs(30), 1)
    );
    assert_eq!(
        (
            flow.producers,
            flow.servers.highest(),
            flow.batch,
            flow.size.mean()
        ),
        (4, 0, 1, 1024.0)
    );
    assert_eq!(
        (structure.cflevel, structure.size, structure.recover),
        (5, GIB, false)
    );
    assert!(plan.layout.queues["Q"].share);
}

#[test]
fn overrides_take_stars_dotted_names_and_bare_values() {
    let plans = read(&[
        "flows.*.producers = 9",
        "flows.payments.service=3ms",
        "flows.audit.size.mix=[['2KiB', 1]]",
        "run.backup_every=10s",
        "group.other_log=1MB/s",
        "group.other_log.MQA=3MB/s",
        "layouts.today.queues.PAY.IN.maxdepth=50",
        "layouts.*.queues.*.maxdepth=60",
        "layouts.joined.queues.\"PAY.IN\"={ maxdepth = 70 }",
        "layouts.*.structures.FAST.size=3G",
        "events.0.at=4s",
    ]);
    let today = &plans[0];
    assert!(today.flows.iter().all(|flow| flow.producers == 9));
    assert_eq!(
        today.flows[0].service,
        Service::Fixed(Duration::from_millis(3))
    );
    assert_eq!(today.flows[1].size, SizeMix::fixed(2048));
    assert_eq!(today.group.other_log, [3e6, 1e6].map(Curve::constant));
    assert_eq!(today.events[0].at, When::After(secs(4)));
    assert_eq!(
        (today.run.backup_every, plans[1].run.backup_every),
        (Some(secs(10)), Some(secs(5)))
    );
    assert_eq!(
        Vec::from_iter(
            plans
                .iter()
                .map(|plan| plan.layout.queues["PAY.IN"].maxdepth)
        ),
        [60, 60, 70]
    );
    assert_eq!(
        (
            today.layout.structures.len(),
            plans[2].layout.structures["FAST"].size
        ),
        (1, 3 * GIB)
    );
}

#[test]
fn an_exact_name_wins_over_a_star_wherever_it_stands() {
    let text = "[layouts.a]\nstructures.S = {}\nqueues.Q1 = { defprty = 1 }\nqueues.Q2 = {}\nqueues.R = {}\n\
                queues.'Q*' = { defprty = 2 }\nqueues.'*' = { cfstruct = 'S', defprty = 3 }";
    let scenario = Scenario::from_text("stars", text, &[]).unwrap();
    assert_eq!(
        Vec::from_iter(
            scenario.plans[0]
                .layout
                .queues
                .values()
                .map(|queue| queue.defprty)
        ),
        [1, 2, 3]
    );
}

#[test]
fn since_backup_derives_history_along_chains_unless_it_is_stated() {
    let history =
        |overrides| Vec::from_iter(read(overrides)[0].flows.iter().map(|flow| flow.history));
    assert_eq!(history(&["run.since_backup=10s"]), [20_000, 20_005]);
    assert_eq!(
        history(&["run.since_backup=10s", "flows.payments.history=1"]),
        [1, 20_005]
    );
}

#[test]
fn a_persistent_flow_fed_only_by_next_may_meet_a_non_recoverable_structure() {
    let trap = [
        "flows.audit.persistent=true",
        "flows.audit.rate=0",
        "run.since_backup=1s",
        "events=[]",
    ];
    let plans = read(&trap);
    assert_eq!(
        (plans[0].flows[1].history, plans[1].flows[1].history),
        (2000, 0)
    );
    assert!(
        faults(GOOD, &trap[..3])[0].problem().contains("2048"),
        "an event gives it a rate"
    );
}

#[test]
fn a_fault_in_the_file_has_its_line_and_remedy() {
    let cases = [
        ("rate = 2000", "rat = 2000", 12, "did you mean `rate`?"),
        ("rate = 2000", "rate = nan", 12, "plain number"),
        ("\"20s\"", "20", 6, "\"20s\""),
        ("\"20s\"", "20s", 6, "quotes"),
        ("rate = 2000", "rate\u{a0}= 2000", 12, "U+00A0"),
        ("\"2GiB\"", "2048", 23, "needs a unit"),
        ("recover =", "recovr =", 23, "did you mean `recover`?"),
        (
            "queue = \"PAY.IN\"",
            "queue = \"PAY.INN\"",
            10,
            "did you mean `PAY.IN`?",
        ),
        ("queue = \"AUDIT\"", "", 17, "queue = "),
        (
            "queues.\"PAY.IN\"",
            "queues.PAY.IN",
            24,
            "queues.\"PAY.IN\"",
        ),
        ("\"FAST\" }", "\"SLOW\" }", 31, "define the structure SLOW"),
        ("\"AUDIT.*\"", "\"ODD.*\"", 31, "defined already"),
        (
            "target = \"AUDIT.LOG\"",
            "target = \"AUDIT.LG\"",
            26,
            "did you mean `AUDIT.LOG`?",
        ),
        (
            "extends = \"today\"",
            "extends = \"joined\"",
            29,
            "stand alone",
        ),
        ("syncpoint = true", "next = \"payments\"", 15, "last flow"),
        ("structure-of:audit", "structure:FAST", 40, "every layout"),
        ("\"1s\"", "\"21s\"", 43, "lengthen run.duration"),
        ("{ audit =", "{ adit =", 36, "did you mean `audit`?"),
        (
            "flows.payments.servers",
            "flows.other.servers",
            32,
            "payments",
        ),
    ];
    for (from, to, line, remedy) in cases {
        let fault = &faults(&GOOD.replacen(from, to, 1), &[])[0];
        assert!(
            fault.line() == line && fault.remedy().contains(remedy),
            "{to}:\n{fault}"
        );
        assert!(
            fault.to_string().contains(&format!("bad.toml:{line}:")),
            "{fault}"
        );
    }
}

#[test]
fn a_load_that_cannot_run_is_refused() {
    let cases: &[(&[&str], &str)] = &[
        (&["rate"], "needs a value"),
        (&["flows.paymnts.rate=1"], "did you mean `payments`?"),
        (&["flows.payments.fials=0.1"], "did you mean `fails`?"),
        (&["flows.payments.fails=5"], "a share from 0 to 1"),
        (
            &[
                "flows.payments.poison=0.1",
                "flows.payments.syncpoint=false",
            ],
            "got outside syncpoint",
        ),
        (
            &["layouts.today.queues.PAY.IN.retry={ attempts = 2 }"],
            "give it a poison_queue",
        ),
        (
            &["layouts.today.queues.PAY.IN.retry={ atempts = 2 }"],
            "it has no `atempts`",
        ),
        (
            &["layouts.today.queues.PAY.IN.retry={ delay = 2 }"],
            "a time with a unit",
        ),
        (
            &["layouts.today.queues.PAY.IN.retry={ poison_queue = 'NONE' }"],
            "define NONE as a shared queue",
        ),
        (
            &["layouts.today.queues.PAY.IN.retry={ poison_queue = 'PAY.IN' }"],
            "must all differ",
        ),
        (
            &["layouts.today.structures.APP2.size=1GiB"],
            "did you mean `APP1`?",
        ),
        (&["group.members=33"], "1 to 32"),
        (&["group.members=['MQA', 'MQA']"], "only once"),
        (&["run.backup_member=MQ01"], "no member"),
        (&["run.duration=31d"], "30 days"),
        (&["run.sample_every=1us"], "at least \"200us\""),
        (&["flows.payments.servers=10001"], "0 to 10000"),
        (&["flows.payments.rate=3e8"], "would carry"),
        (&["flows.payments.producers=0"], "no producers"),
        (
            &["flows.audit.batch=2"],
            "in layout `joined`, flows `payments` and `audit` share PAY.IN",
        ),
        (&["flows.*.batch=5001"], "10002 puts and gets"),
        (&["flows.audit.size=5MiB"], "MAXMSGL"),
        (
            &[
                "flows.audit.size=64KiB",
                "layouts.today.structures.APP1.cflevel=3",
            ],
            "63 KiB",
        ),
        (
            &[
                "flows.audit.backlog=11",
                "layouts.today.queues.AUDIT.LOG.maxdepth=10",
            ],
            "MAXDEPTH is 10",
        ),
        (
            &[
                "flows.audit.backlog=1",
                "layouts.today.queues.AUDIT.put=false",
            ],
            "disables",
        ),
        (
            &["flows.audit.backlog=500000"],
            "structure FAST holds about 477578",
        ),
        (
            &["layouts.today.facilities.CF1.memory=2.5GiB"],
            "left for structure FAST",
        ),
        (
            &["layouts.today.facilities.CF1.memory=2GiB"],
            "left for structure APP1",
        ),
        (
            &["layouts.today.qmgr.cfconlos=asqmgr"],
            "TERMINATE or TOLERATE",
        ),
        (&["layouts.today.set.events.0.at=1s"], "cannot set"),
        (&["events.0.fail=member:MQ01"], "no member"),
        (&["events.0.fail=facility:CF3"], "no facility"),
        (&["events.0.fail=everything"], "servers:FLOW"),
        (&["events.0.backup=*"], "both"),
        (&["events.0.for=1s"], "only with `set`"),
        (
            &["events=[{ at = '1s', backup = 'FAST' }]"],
            "no recoverable structure",
        ),
        (
            &["events=[{ at = '1s', restart = 'admin' }]"],
            "link:MEMBER",
        ),
        (&["events.1.set.flows.audit.size=1KiB"], "cannot set"),
    ];
    for (overrides, expected) in cases {
        let shown = faults(GOOD, overrides)[0].to_string();
        assert!(shown.contains(expected), "{overrides:?}:\n{shown}");
    }
}

#[test]
fn offloading_lets_a_structure_take_a_backlog_of_large_messages() {
    let large = ["flows.audit.size=40KiB", "flows.audit.backlog=300000"];
    assert_eq!(read(&large)[1].flows[1].backlog, 300_000);
    let kept_in_the_facility = [
        large[0],
        large[1],
        "layouts.proposed.structures.FAST.cflevel=4",
    ];
    assert!(
        faults(GOOD, &kept_in_the_facility)[0]
            .problem()
            .contains("holds about 17688")
    );
}

#[test]
fn several_faults_come_at_once_and_an_override_is_blamed_for_its_own() {
    let found = faults(&GOOD.replace("rate =", "pace ="), &["run.seed=-1"]);
    let places = Vec::from_iter(found.iter().map(|fault| (fault.file(), fault.line())));
    assert_eq!(places, [("--set", 1), ("bad.toml", 12), ("bad.toml", 19)]);
}

#[test]
fn input_past_a_limit_is_refused() {
    let many = |count, line: fn(usize) -> String| (0..count).map(line).collect::<String>() + GOOD;
    assert_eq!(
        faults(&many(4097, |n| format!("[flows.f{n}]\n")), &[])[0].problem(),
        "too many flows"
    );
    assert_eq!(
        faults(&many(65, |n| format!("[layouts.l{n}]\n")), &[])[0].problem(),
        "too many layouts"
    );
    assert_eq!(
        faults(&many(10_000, |_| "[[events]]\n".to_owned()), &[])[0].problem(),
        "too many events"
    );
    assert_eq!(
        faults(&many(1500, |n| format!("key{n} = 1\n")), &[]).len(),
        1000
    );
    assert!(
        faults(&"#".repeat((8 << 20) + 1), &[])[0]
            .problem()
            .contains("too large")
    );
    assert_eq!(
        faults(GOOD, &[&format!("{}=1", "a.".repeat(100_000))])[0].problem(),
        "too much to set"
    );
}

#[test]
#[expect(clippy::disallowed_methods, reason = "the loader reads real files")]
fn a_file_saved_on_windows_reads_the_same_and_another_encoding_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("saved.toml");
    let load = |bytes: &[u8]| {
        std::fs::write(&path, bytes)
            .map(|()| Scenario::load(&path, &[]))
            .unwrap()
    };
    assert_eq!(
        load(format!("\u{feff}{}", GOOD.replace('\n', "\r\n")).as_bytes())
            .unwrap()
            .plans,
        read(&[])
    );
    let error = load(b"[run]\n# caf\xe9\n").unwrap_err().to_string();
    assert!(
        error.contains("not UTF-8") && error.contains("saved.toml:2:"),
        "{error}"
    );
    assert!(matches!(
        Scenario::load(folder.path(), &[]),
        Err(InputError::Unreadable { .. })
    ));
}

#[test]
fn every_built_in_scenario_loads_and_a_mistyped_one_is_suggested() {
    for name in Scenario::built_in_names() {
        assert_eq!(
            Scenario::load(name, &[])
                .unwrap_or_else(|error| panic!("{error}"))
                .name(),
            name
        );
    }
    assert!(
        Scenario::load("brige", &[])
            .unwrap_err()
            .to_string()
            .contains("did you mean `bridge`?")
    );
}

#[test]
fn the_examples_in_the_reference_load() {
    let blocks = include_str!("../../docs/scenarios.md")
        .split("```toml\n")
        .skip(1);
    let text: String = blocks
        .filter_map(|block| block.split("```").next())
        .collect();
    assert_eq!(
        Scenario::from_text("docs", &text, &[])
            .unwrap_or_else(|error| panic!("{error}"))
            .plans
            .len(),
        3
    );
}

const ODD_VALUES: &[&str] = &[
    "0",
    "-1",
    "1e308",
    "inf",
    "4000000000",
    "99999999999999999999999999999999999999999",
    "true",
    "''",
    "'*'",
    "'**'",
    "[]",
    "[[]]",
    "{}",
    "{ a = {} }",
    "'0s'",
    "'1ns'",
    "'30d'",
    "'99999999999999999999y'",
    "'999999TiB'",
    "'é漢\t'",
    "1979-05-27",
    "'never'",
    "'worst'",
    "'today'",
    "'payments'",
    "'servers:audit'",
    "'smds:APP1:MQA'",
    "\"\\u001b\"",
];

/// Keeps most files valid TOML, so that the reader is reached.
fn mutate(lines: &mut Vec<String>, (kind, line, other, noise): (u8, Index, Index, String)) {
    let at = line.index(lines.len());
    let equals: Vec<_> = lines[at]
        .match_indices('=')
        .map(|(place, _)| place)
        .collect();
    match kind {
        0 => lines[at].clear(),
        1 => lines.insert(at, other.get(lines).clone()),
        2 => {
            let kept = other.index(lines[at].len() + 1);
            lines[at] = lines[at]
                .chars()
                .take(kept)
                .chain(noise.chars())
                .chain(lines[at].chars().skip(kept))
                .collect();
        }
        _ if equals.is_empty() => {}
        _ => {
            let cut = *line.get(&equals);
            let close = "}".repeat(lines[at][..cut].matches('{').count());
            lines[at] = format!("{}= {}{close}", &lines[at][..cut], other.get(ODD_VALUES));
        }
    }
}

fn loads_or_explains(text: &str, overrides: &[&str]) -> bool {
    match Scenario::from_text("mutant", text, overrides) {
        Ok(scenario) => scenario.plans.iter().all(|plan| {
            plan.layout.check().is_ok()
                && plan
                    .flows
                    .iter()
                    .all(|flow| plan.layout.structure_of(&flow.queue).is_some())
        }),
        Err(error) => error.to_string().contains("help: "),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_mutation_of_a_good_file_panics(edits in prop::collection::vec((0..8_u8, any::<Index>(), any::<Index>(), ".{0,200}"), 1..3)) {
        let mut lines: Vec<_> = GOOD.lines().map(String::from).collect();
        for edit in edits {
mutate(&mut lines, edit);
}
        prop_assert!(loads_or_explains(&lines.join("\n"), &[]));
    }

    #[test]
    fn no_override_panics(
        key in "(group|run|flows|events|layouts|layouts\\.today|flows\\.\\*)(\\.(\\*|0|é|size|set|queues|structures|route|PAY|rate|history|duration|)){0,4}",
        value in prop::sample::select(ODD_VALUES),
    ) {
        let argument = format!("{key}={value}");
        prop_assert!(loads_or_explains(GOOD, &[&argument]));
    }
}
