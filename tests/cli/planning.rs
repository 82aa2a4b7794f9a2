use serde_json::json;

use crate::support::Desk;

const SITE: &str = r#"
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

fn site() -> Desk {
    Desk::with(&[("site.toml", SITE), ("today.mqsc", TODAY)])
}

#[test]
fn size_answers_each_question_and_refuses_a_muddle_of_them() {
    let desk = site();
    let needed = desk.run("size --message-size 2KiB --messages 100000 --format json").json();
    let held =
        desk.run(&format!("size --message-size 2KiB --structure-size {}B --format json", needed["structure_bytes"]));
    assert_eq!(held.json(), needed);
    assert!((100_000..100_400).contains(&needed["messages"].as_u64().unwrap()));
    desk.run("size --admin --members 4 --cfcc 24").shows(0, &["SIZE(16M)"]);
    desk.run("size site.toml --outage 2h --growth 2").shows(
        0,
        &[
            "does NOT ride it out: after 12.5 s QUOTE.IN reaches its MAXDEPTH",
            "which also stops QUOTE.IN",
            "STRUCTURE NAME(QSG1APP1)",
        ],
    );
    desk.run("size bank --outage 2h").shows(0, &["the advised sizes do not fit the facilities"]);
    desk.run("size site.toml --outage 30d --growth 100").shows(1, &["over 1 TiB"]);
    desk.run("size --admin --members 33").shows(2, &["1 to 32"]);
    desk.run("size --message-size 1KiB --structure-size 1M").shows(2, &["control storage"]);
    desk.run("size site.toml --message-size 1KiB --messages 1").shows(2, &["cannot be used with"]);
}

#[test]
fn a_backup_plan_meets_its_target_or_says_why_not() {
    let desk = site();
    let layout = &desk.run("backup-plan site.toml --target 1m --simulate --format json").json()["layouts"][0];
    assert!((57.0..=60.0).contains(&layout["simulated_recovery_s"].as_f64().unwrap()), "{layout}");
    desk.run("backup-plan site.toml --target 10s --set run.operator_delay=1m --set layouts.today.structures.APP1.recauto=false")
        .shows(1, &["NO interval meets the target", "RECAUTO(YES)"]);
}

#[test]
fn advice_passes_check_and_its_migration_leads_from_today_to_the_proposal() {
    let desk = site();
    desk.run("advise site.toml --out new")
        .shows(0, &["misses the targets of enquiries, quotes", "Split PAY.IN", "NONPERSIST1"]);
    desk.run("check new/proposed.mqsc new/proposed.cfrm").shows(0, &["0 errors"]);

    desk.pipe("mqsc", &format!("{TODAY}{}", desk.read("new/migration.mqsc"))).shows(0, &[]);
    desk.write("migrated.mqsc", format!("{TODAY}{}", desk.read("new/migration.mqsc")));
    let [migrated, proposed] =
        ["migrated.mqsc", "new/proposed.mqsc"].map(|file| desk.run(&format!("check {file} --format json")).json());
    assert_eq!((&migrated["queues"], &migrated["structures"]), (&proposed["queues"], &proposed["structures"]));

    desk.write("both.toml", format!("{SITE}\n{}", desk.read("new/proposed.toml")));
    desk.run("advise both.toml --layout proposed").shows(0, &["already right"]);
}

#[test]
fn advice_says_when_memory_or_load_is_the_obstacle() {
    let desk = site();
    desk.run("advise site.toml --set flows.payments.outage_target=1s --set layouts.today.facilities.CF1.memory=2GiB")
        .shows(1, &["payments still MISS", "Duplexing needs a second facility"]);
    desk.run("advise site.toml --set flows.quotes.service=1s").shows(0, &["QUOTE.IN is overloaded"]);
}

#[test]
fn a_calibrated_profile_changes_the_plan() {
    let desk = site();
    desk.write("ours.toml", desk.run("calibrate --recovery 101s --log-read 1GB").shows(0, &["10000000B/s"]).out);
    let every = |profile: &str| {
        desk.run(&format!("backup-plan site.toml --target 1m --profile {profile} --format json")).json()["layouts"][0]
            ["backup_every_s"]
            .clone()
    };
    assert!(every("ours.toml").as_f64().unwrap() * 10.0 < every("z16").as_f64().unwrap());
    assert_ne!(every("ours.toml"), json!(null));
    desk.run("calibrate").shows(2, &["nothing usable was observed"]);
}
