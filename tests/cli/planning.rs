use serde_json::json;

use crate::support::Desk;

const SITE: &str = r#"
run.detail = "windows"
group.other_log = "1MB/s"
flows.payments = { queue = "PAY.IN", persistent = true, rate = 100, servers = 2, outage_target = "5m" }
flows.enquiries = { queue = "PAY.IN", rate = 100, servers = 2, outage_target = "5s" }
flows.quotes = { queue = "QUOTE.IN", rate = 200, servers = 2, outage_target = "5s" }
layouts.today.mqsc = "today.mqsc"
"#;
const TODAY: &str = "\
DEFINE CFSTRUCT(APP1) CFLEVEL(5) RECOVER(YES) RECAUTO(YES) +
  CFCONLOS(TOLERATE) DSGROUP('MQ.*.APP1')
DEFINE QLOCAL(PAY.IN) QSGDISP(SHARED) CFSTRUCT(APP1) SHARE DEFPSIST(YES)
DEFINE QLOCAL(QUOTE.IN) QSGDISP(SHARED) CFSTRUCT(APP1) SHARE +
  MAXDEPTH(5000) DESCR('prices')
";
const TWO_FACILITIES: &str = r#"
run.duration = "2s"
events = [{ at = "1s", fail = "facility:CF1" }]
flows.p = { queue = "P", persistent = true, rate = 300, servers = 4, outage_target = "1m" }
flows.n = { queue = "N", rate = 1000, servers = 4, outage_target = "6s" }
[layouts.today]
facilities = { CF1.memory = "2GiB", CF2.memory = "2GiB" }
structures.A.recover = true
queues = { P.cfstruct = "A", N.cfstruct = "A" }
"#;

fn site() -> Desk {
    Desk::with(&[("site.toml", SITE), ("today.mqsc", TODAY)])
}

#[test]
fn size_answers_each_question_and_refuses_a_muddle_of_them() {
    let desk = site();
    let needed = desk
        .run("size --message-size 2KiB --messages 100000 --format json")
        .json();
    let held = desk.run(&format!(
        "size --message-size 2KiB --structure-size {}B --format json",
        needed["structure_bytes"]
    ));
    assert_eq!(held.json(), needed);
    assert!((100_000..100_400).contains(&needed["messages"].as_u64().unwrap()));
    desk.run("size --admin --members MQA,MQB,MQC,MQD --cfcc 24")
        .shows(0, &["SIZE(16M)"]);
    desk.run("size --admin --members 4 --cfcc 24")
        .shows(0, &["SIZE(16M)"]);
    desk.run("size site.toml --outage 2h --growth 2").shows(
        0,
        &[
            "does NOT ride it out: after 12.5 s QUOTE.IN reaches its MAXDEPTH",
            "which also stops QUOTE.IN",
            "Raise its MAXDEPTH from 5,000",
            "QSG1APP1 -SIZE(1024M) +SIZE(",
        ],
    );
    let duplexed =
        "--set layouts.today.structures.A.duplex=true --set flows.p.rate=900 --set events=[]";
    desk.write("two.toml", TWO_FACILITIES);
    desk.run(&format!(
        "size two.toml --outage 1h --stop P --detail windows {duplexed}"
    ))
    .shows(
        0,
        &[
            "the servers of P stopped",
            "second copies included",
            "no room for",
        ],
    );
    desk.run("size site.toml --outage 30d --growth 3 --set flows.*.servers=0 --set run.backup_every=never")
        .shows(1, &["over 1 TiB"]);
    desk.run("size --admin --members A,A").shows(2, &["twice"]);
    desk.run("size --admin --members 1")
        .shows(0, &["for 1 queue manager at"]);
    desk.run("size --admin --members 33").shows(2, &["1 to 32"]);
    desk.run("size --message-size 1KiB --structure-size 1M")
        .shows(2, &["control storage"]);
    desk.run("size site.toml --message-size 1KiB --messages 1")
        .shows(2, &["cannot be used with"]);
}

#[test]
fn a_backup_plan_meets_its_target_or_says_why_not() {
    let desk = site();
    let layout = &desk
        .run("backup-plan site.toml --target 1m --format json")
        .json()["layouts"][0];
    assert!(
        (57.0..=60.0).contains(&layout["simulated_recovery_s"].as_f64().unwrap()),
        "{layout}"
    );
    desk.run("backup-plan site.toml --target 10s --set run.operator_delay=1m --set layouts.today.structures.APP1.recauto=false")
        .shows(1, &["NO interval meets the target", "RECAUTO(YES)"]);
    let reason = |duplex: bool| {
        let deep =
            "--set flows.payments.backlog=450000 --set flows.*.servers=0 --set flows.*.rate=0";
        let layout = format!("--set layouts.today.structures.APP1.duplex={duplex}");
        let plan = desk
            .run(&format!(
                "backup-plan site.toml --target 5s --format json {deep} {layout}"
            ))
            .json();
        plan["layouts"][0]["reason"].as_str().unwrap().to_owned()
    };
    let simplex = reason(false);
    assert!(
        simplex.contains("keep a member for backups") && simplex.contains("duplex"),
        "{simplex}"
    );
    assert!(!reason(true).contains("duplex"));
}

#[test]
fn advice_passes_check_and_its_migration_leads_from_today_to_the_proposal() {
    let desk = site();
    desk.run("advise site.toml --out new --forbid duplex")
        .shows(
            0,
            &[
                "the targets of quotes and enquiries, which are MISSED today",
                "Split PAY.IN",
                "NONPERSIST1",
            ],
        );
    desk.run("check new/proposed.mqsc new/proposed.cfrm")
        .shows(0, &["0 errors"]);

    let migration = [1, 2, 3]
        .map(|part| desk.read(&format!("new/migration-{part}.mqsc")))
        .concat();
    desk.pipe("mqsc", &format!("{TODAY}{migration}"))
        .shows(0, &[]);
    desk.write("migrated.mqsc", format!("{TODAY}{migration}"));
    let [migrated, proposed] = ["migrated.mqsc", "new/proposed.mqsc"]
        .map(|file| desk.run(&format!("check {file} --format json")).json());
    assert_eq!(
        (&migrated["queues"], &migrated["structures"]),
        (&proposed["queues"], &proposed["structures"])
    );

    desk.write(
        "both.toml",
        format!("{SITE}\n{}", desk.read("new/proposed.toml")),
    );
    desk.run("advise both.toml --layout proposed")
        .shows(0, &["already right"]);
}

#[test]
fn advice_says_when_memory_or_load_is_the_obstacle() {
    let desk = site();
    desk.run("advise site.toml --set flows.payments.outage_target=1s --set layouts.today.facilities.CF1.memory=2GiB")
        .shows(1, &["still MISS the targets of payments", "Duplexing needs a second facility"]);
    desk.run("advise site.toml --set flows.quotes.service=1s")
        .shows(0, &["QUOTE.IN is overloaded"]);

    desk.write(
        "tight.toml",
        TWO_FACILITIES
            .replace("outage_target", "expiry")
            .replace("facility:CF1", "structures"),
    );
    let with = |memory: u64| {
        let memories = format!(
            "--set layouts.today.facilities.CF1.memory={memory}MiB --set layouts.today.facilities.CF2.memory=1MiB"
        );
        desk.run(&format!(
            "advise tight.toml {memories} --set flows.p.backlog=20000 --set layouts.today.structures.A.size=128MiB"
        ))
    };
    with(200).shows(
        0,
        &[
            "cannot be improved",
            "Cut to the least, its structures take 279 MiB",
        ],
    );
    with(279).shows(0, &["Move N to the non-recoverable"]);
}

#[test]
fn advice_holds_under_the_scenarios_own_failure() {
    let desk = Desk::with(&[("x.toml", TWO_FACILITIES)]);
    let advice = desk
        .run("advise x.toml --out new --set flows.n.servers=0 --format json")
        .shows(0, &[])
        .json();
    assert!((900..1100).contains(&advice["proposal"]["flows"][1]["lost"].as_u64().unwrap()));
    desk.write(
        "both.toml",
        format!("{TWO_FACILITIES}\n{}", desk.read("new/proposed.toml")),
    );
    let compared = desk
        .run("compare both.toml --profile z16 --format json")
        .json();
    let outages =
        |flows: &serde_json::Value| [0, 1].map(|flow| flows[flow]["outage_s"].as_f64().unwrap());
    let (promised, found) = (
        outages(&advice["proposal"]["flows"]),
        outages(&compared["layouts"][1]["runs"][0]["flows"]),
    );
    assert!(
        found[0] <= promised[0] && (found[1], promised[1]) == (5.0, 5.0),
        "{found:?} against {promised:?}"
    );

    desk.run("advise x.toml --set layouts.today.facilities.CF2.memory=40MiB")
        .shows(1, &["endless", "has room for A"]);
    desk.run("advise x.toml --set flows.n.outage_target=1s")
        .shows(1, &["Move N", "at least 5s while the admin structure"]);
    desk.run("advise x.toml --set layouts.today.qmgr.cfconlos=TERMINATE")
        .shows(0, &["endless", "Give the members CFCONLOS(TOLERATE)"]);
    let duplexed = desk
        .run("advise x.toml --set flows.p.outage_target=5s --set layouts.today.facilities.*.memory=8GiB --format json")
        .json();
    assert!(
        (70e-6..75e-6).contains(&duplexed["proposal"]["flows"][0]["put_s"].as_f64().unwrap()),
        "{duplexed}"
    );
    desk.write(
        "power.toml",
        TWO_FACILITIES.replace("facility:CF1", "power"),
    );
    let power = desk
        .run("advise power.toml --set flows.p.outage_target=2s")
        .shows(1, &["at least 30s while the members restart"]);
    assert!(!power.out.contains("Duplex"), "{}", power.out);
}

#[test]
fn a_migration_that_fails_half_way_keeps_every_definition() {
    let desk = site();
    desk.run("advise site.toml --out new --forbid duplex")
        .shows(0, &[]);
    let [prepare, change_over] =
        [1, 2].map(|part| desk.read(&format!("new/migration-{part}.mqsc")));
    let mut commands = prepare.lines().filter(|line| !line.starts_with('*'));
    assert!(commands.all(|line| !line.contains("DELETE") && !line.contains("REPLACE")));
    let broken = change_over.replace("NONPERSIST1", "NOWHERE");
    let ran = desk
        .pipe(
            "mqsc",
            &format!("{TODAY}{prepare}{broken}DISPLAY QLOCAL('PLEXQ.COPY*') MAXDEPTH\n"),
        )
        .shows(10, &[]);
    assert_eq!(
        ran.out
            .rsplit("PLEXQ.COPY*")
            .next()
            .unwrap()
            .matches("MAXDEPTH(5000)")
            .count(),
        1,
        "{}",
        ran.out
    );
    let whole = desk.read("new/proposed.mqsc");
    assert!(whole.contains("DO NOT RUN") && !whole.contains(" REPLACE"));
}

#[test]
fn a_load_that_the_log_or_offloading_cannot_carry_is_named() {
    let desk = site();
    let large =
        "--set flows.payments.size=4MiB --set flows.payments.rate=250 --set group.members=1";
    desk.run(&format!("backup-plan site.toml --target 1h {large}"))
        .shows(0, &["the producers of payments"]);
    desk.run("size site.toml --outage 2s --set flows.quotes.size=1MiB --set flows.quotes.rate=600")
        .shows(0, &["QUOTE.IN is overloaded"]);
}

#[test]
fn a_calibrated_profile_changes_the_plan() {
    let desk = site();
    desk.write(
        "ours.toml",
        desk.run("calibrate --recovery 101s --log-read 1GB")
            .shows(0, &["10000000B/s"])
            .out,
    );
    let every = |profile: &str| {
        desk.run(&format!(
            "backup-plan site.toml --target 1m --profile {profile} --format json"
        ))
        .json()["layouts"][0]["backup_every_s"]
            .clone()
    };
    assert!(every("ours.toml").as_f64().unwrap() * 10.0 < every("z16").as_f64().unwrap());
    assert_ne!(every("ours.toml"), json!(null));
    desk.write(
        "roomy.toml",
        desk.run("calibrate --structure-size 1GiB --entries 464000")
            .shows(0, &[])
            .out,
    );
    desk.run("size --message-size 1KiB --messages 1000 --profile roomy.toml")
        .shows(0, &["SIZE(53M)", "with profile roomy.toml"]);
    desk.run("calibrate")
        .shows(2, &["nothing usable was observed"]);
}
