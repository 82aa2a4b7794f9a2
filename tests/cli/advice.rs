//! Advice is the least change, edits the site's own policy, and has a migration that runs there and back.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::Desk;

const MQSC: &str = "\
DEFINE CFSTRUCT(APP1) CFLEVEL(5) RECOVER(YES) CFCONLOS(TOLERATE) DSGROUP('SITE.MQ.*.APP1')
DEFINE QLOCAL(SYSTEM.DEFAULT.LOCAL.QUEUE) SHARE DEFSOPT(SHARED) REPLACE
DEFINE QLOCAL(PAY.IN) QSGDISP(SHARED) CFSTRUCT(APP1) DEFPSIST(YES)
DEFINE QLOCAL(CARD.IN) QSGDISP(SHARED) CFSTRUCT(APP1) DEFPSIST(YES)
DEFINE QLOCAL(QUOTE.IN) QSGDISP(SHARED) CFSTRUCT(APP1) MAXDEPTH(7000) TRIGGER
DEFINE QLOCAL(OLD.MAIL) QSGDISP(SHARED) CFSTRUCT(APP1) DEFPSIST(YES)
DEFINE QLOCAL(TO.PARIS) QSGDISP(SHARED) CFSTRUCT(APP1) USAGE(XMITQ)
DEFINE QLOCAL(SYSTEM.QSG.TRANSMIT.QUEUE) QSGDISP(SHARED) CFSTRUCT(APP1)
DEFINE QALIAS(PAY.ASK) QSGDISP(GROUP) DEFPSIST(NO) TARGET(PAY.IN)
ALTER QMGR CFCONLOS(TOLERATE)
";
const POLICY: &str = "\
  DATA TYPE(CFRM)
  DEFINE POLICY NAME(POL7) REPLACE(YES)
  STRUCTURE NAME(DB2LOCK) SIZE(1G) PREFLIST(CFA)
  STRUCTURE NAME(PRD1CSQ_ADMIN) SIZE(100M) INITSIZE(60M) MINSIZE(60M)
     PREFLIST(CFA,CFB) DUPLEX(ENABLED,CROSSSITE) ENFORCEORDER(YES)
  STRUCTURE NAME(PRD1APP1) SIZE(8G) INITSIZE(6G) MINSIZE(6G) /* 2019 */
     PREFLIST(CFA,CFB) DUPLEX(ALLOWED,SAMESITE) ENFORCEORDER(YES)
";
const SITE: &str = r#"
run = { duration = "10s", since_backup = "5m" }
flows.pay = { queue = "PAY.IN", persistent = true, rate = 20, backlog = 30 }
flows.ask = { queue = "PAY.IN", rate = 20, backlog = 11 }
flows.cards = { queue = "CARD.IN", persistent = true, rate = 20, backlog = 5 }
flows.limits = { queue = "CARD.IN", rate = 20, backlog = 7 }
flows.quotes = { queue = "QUOTE.IN", rate = 20, backlog = 1200 }
flows.mail = { queue = "OLD.MAIL", persistent = true, size = "60KiB", backlog = 4000, servers = 0 }
flows.paris = { queue = "TO.PARIS", rate = 5 }
flows.own = { queue = "SYSTEM.QSG.TRANSMIT.QUEUE", rate = 5 }
layouts.today = { mqsc = "site.mqsc", policy = "site.cfrm" }
events = [{ at = "2s", fail = "structure:APP1" }]
"#;
const SURVEY: &str = "DISPLAY QLOCAL(*) ALL\nDISPLAY QALIAS(*) ALL\nDISPLAY CFSTRUCT(*) ALL\n";

fn site() -> Desk {
    Desk::with(&[
        ("site.toml", SITE),
        ("site.mqsc", MQSC),
        ("site.cfrm", POLICY),
    ])
}

fn changes(advice: &Value) -> String {
    advice["changes"].to_string()
}

/// Each object's attributes after the script, by its name.
fn state_after(desk: &Desk, files: &str, script: &str) -> BTreeMap<String, String> {
    let ran = desk
        .pipe(&format!("mqsc {files}"), &format!("{script}{SURVEY}"))
        .shows(0, &[]);
    let (_, survey) = ran.out.rsplit_once("DISPLAY QLOCAL(*) ALL").unwrap();
    let mut objects = BTreeMap::new();
    for message in survey
        .replace("\n   ", " ")
        .lines()
        .filter(|line| line.starts_with("CSQM"))
    {
        let words: Vec<_> = message.split_whitespace().skip(2).collect();
        objects.insert(words[0].to_owned(), words[1..].join(" "));
    }
    objects
}

fn messages(state: &BTreeMap<String, String>) -> u64 {
    let depths = state
        .values()
        .filter_map(|attributes| attributes.split_once("CURDEPTH(")?.1.split_once(')'));
    depths.map(|(depth, _)| depth.parse::<u64>().unwrap()).sum()
}

#[test]
fn each_migration_moves_its_messages_and_has_a_way_back() {
    let cases = [
        ("", "Move "),
        ("--forbid split", "Move QUOTE.IN"),
        (
            "--set flows.pay.outage_target=2s --forbid duplex",
            "Move the deep OLD.MAIL",
        ),
        ("--set flows.pay.outage_target=1ms", "Duplex APP1"),
    ];
    for (options, change) in cases {
        let desk = site();
        let advice = desk
            .run(&format!(
                "advise site.toml --out new --format json {options}"
            ))
            .json();
        assert!(
            changes(&advice).contains(change),
            "{options}: {}",
            changes(&advice)
        );
        let script = |stem: &str| {
            [1, 2, 3]
                .map(|part| desk.read(&format!("new/{stem}-{part}.mqsc")))
                .concat()
        };
        let files = "site.toml new/proposed.cfrm";
        let before = state_after(&desk, files, "");
        assert_eq!(messages(&before), 5253);

        let migrated = state_after(&desk, files, &script("migration"));
        assert_eq!(messages(&migrated), 5253, "{options}");
        let proposed = state_after(&desk, "new/proposed.mqsc new/proposed.cfrm", "");
        let without_depths = |state: &BTreeMap<String, String>| -> Vec<_> {
            let attributes = |all: &String| all.split(" CURDEPTH").next().unwrap().to_owned();
            state
                .iter()
                .map(|(name, all)| (name.clone(), attributes(all)))
                .collect()
        };
        assert_eq!(
            without_depths(&migrated),
            without_depths(&proposed),
            "{options}"
        );
        assert!(migrated["QUEUE(QUOTE.IN)"].contains("CURDEPTH(1200)"));

        let restored = state_after(&desk, files, &(script("migration") + &script("way-back")));
        assert_eq!(restored, before, "{options}");
    }
}

#[test]
fn a_queue_with_a_persistent_message_is_not_moved_to_where_it_would_be_refused() {
    let desk = site();
    desk.run("advise site.toml --out new --forbid split")
        .shows(0, &[]);
    desk.write(
        "site.toml",
        format!("{SITE}flows.stray = {{ queue = 'QUOTE.IN', persistent = true, backlog = 1 }}"),
    );
    let script = [1, 2]
        .map(|part| desk.read(&format!("new/migration-{part}.mqsc")))
        .concat();
    let ran = desk.pipe(
        "mqsc site.toml new/proposed.cfrm",
        &format!("{script}DISPLAY QLOCAL(QUOTE.IN) CFSTRUCT CURDEPTH"),
    );
    ran.shows(10, &["2048", "CFSTRUCT(APP1) CURDEPTH(1201)"]);
}

#[test]
fn an_alias_is_preferred_and_mqs_own_queues_are_left_alone() {
    let desk = site();
    let advice = desk.run("advise site.toml --out new --format json").json();
    assert!(changes(&advice).contains("Point the alias PAY.ASK at a new queue, PAY.IN.NP"));
    let guess = "the non-persistent puts to PAY.IN come through PAY.ASK";
    assert!(advice.to_string().contains(guess), "{advice}");
    assert_eq!(
        advice["applications_to_change"],
        serde_json::json!(["CARD"])
    );
    let migration = [1, 2]
        .map(|part| desk.read(&format!("new/migration-{part}.mqsc")))
        .concat();
    let steps = [
        "POLNAME=POL7",
        "RDEFINE MQQUEUE PRD1.CARD.IN.NP FROM(PRD1.CARD.IN)",
        "IXLSTR.PRD1NONPERSIST1",
        "CARD: from CARD.IN to CARD.IN.NP",
        "QUOTE: QUOTE.IN",
        "ALTER QALIAS('PAY.ASK') QSGDISP(GROUP)",
        "SITE.MQ.*.NONPERSI",
    ];
    for step in steps {
        assert!(migration.contains(step), "no {step} in {migration}");
    }
    assert!(!migration.contains("SYSTEM.") && !migration.contains("TO.PARIS"));
    assert!(migration.lines().all(|line| line.len() <= 72));
    let without = desk
        .run("advise site.toml --forbid alias --format json")
        .json();
    assert_eq!(
        without["applications_to_change"],
        serde_json::json!(["CARD", "PAY"])
    );
    desk.run("advise site.toml --forbid aliases")
        .shows(2, &["is not a move"]);
}

#[test]
fn duplexing_alone_changes_one_keyword_and_says_what_it_costs() {
    let desk = site();
    let shown = [
        "PRD1APP1 -DUPLEX(ALLOWED,SAMESITE) +DUPLEX(ENABLED,SAMESITE)",
        "no change to any application",
        "take longer",
        "memory in use grows",
    ];
    desk.run("advise site.toml --target 100ms --out new")
        .shows(0, &shown);
    assert_eq!(
        desk.read("new/proposed.cfrm"),
        POLICY.replace("ALLOWED", "ENABLED")
    );
    let forbidden = desk
        .run("advise site.toml --target 100ms --forbid duplex")
        .shows(1, &["forbidden: duplex"]);
    assert!(!forbidden.out.contains("Duplex"));
}

#[test]
fn a_smaller_size_is_valid_and_flagged_and_the_policy_travels_with_an_import() {
    let desk = site();
    let imported = desk.run("import site.mqsc site.cfrm").shows(0, &[]).out;
    desk.write(
        "imported.toml",
        format!("{imported}\n[flows.pay]\nqueue = 'PAY.IN'\nrate = 10\n"),
    );
    desk.run("size imported.toml --outage 1m --set run.duration=2m --out new")
        .shows(0, &["PRD1APP1 CUT", "This CUTS PRD1APP1"]);
    let written = desk.read("new/proposed.cfrm");
    let (start, rest) = POLICY.split_once("SIZE(8G)").unwrap();
    let (_, end) = rest.split_once(" /* 2019").unwrap();
    assert!(
        written.starts_with(start) && written.ends_with(end) && !written.contains("6G"),
        "{written}"
    );
    desk.run("check site.mqsc new/proposed.cfrm")
        .shows(0, &["0 errors"]);
}

#[test]
fn a_structure_with_nowhere_to_go_gets_a_longer_preflist() {
    let desk = site();
    desk.write(
        "site.cfrm",
        POLICY.replace(
            "PREFLIST(CFA,CFB) DUPLEX(ALLOWED,SAMESITE)",
            "PREFLIST(CFA)",
        ),
    );
    desk.write("site.toml", SITE.replace("structure:APP1", "facility:CFA"));
    desk.run("advise site.toml --target 1m")
        .shows(0, &["never come back", "-PREFLIST(CFA) +PREFLIST(CFA,CFB)"]);
}

#[test]
fn a_member_for_backups_spares_a_recovery_the_other_structures_backups() {
    let scenario = r#"
        run = { duration = "20m", backup_every = "10m" }
        flows.pay = { queue = "PAY", persistent = true, rate = 5, outage_target = "10s" }
        flows.mail = { queue = "MAIL", persistent = true, size = "32KiB", backlog = 100000, servers = 0 }
        layouts.today.structures = { A = { recover = true }, B = { recover = true, size = "8GiB" } }
        layouts.today.queues = { PAY = { cfstruct = "A" }, MAIL = { cfstruct = "B" } }
        events = [{ at = "worst", fail = "structure:A" }]
    "#;
    let desk = Desk::with(&[("x.toml", scenario)]);
    desk.run("advise x.toml --forbid duplex --detail windows --out new")
        .shows(0, &["Add a member"]);
    desk.write(
        "both.toml",
        format!("{scenario}\n{}", desk.read("new/proposed.toml")),
    );
    desk.run("advise both.toml --layout proposed --detail windows")
        .shows(0, &["already right"]);
}

#[test]
fn a_queue_that_moves_keeps_its_facilities_its_encryption_and_its_offload() {
    let desk = site();
    let policy = POLICY.replace("/* 2019 */", "ENCRYPT(YES)")
        + "  STRUCTURE NAME(X) SIZE(1G) PREFLIST(ATEST)\n";
    desk.write("site.cfrm", policy);
    desk.write(
        "site.mqsc",
        MQSC.replace("CFLEVEL(5)", "CFLEVEL(5) OFFLOAD(DB2)"),
    );
    let advice = desk
        .run("advise site.toml --set layouts.today.structures.APP1.encrypt=true --format json")
        .json();
    let statement = advice["cfrm_changes"].as_str().unwrap();
    for kept in ["PREFLIST(CFA,CFB)", "ENCRYPT(YES)", "ENFORCEORDER(YES)"] {
        assert!(statement.contains(kept), "{statement}");
    }
    let layout: toml::Table = advice["layout_toml"].as_str().unwrap().parse().unwrap();
    let new = &layout["layouts"]["proposed"]["structures"]["NONPERSIST1"];
    assert_eq!(new["encrypt"].as_bool(), Some(true));
    assert_eq!(new["offload"].as_str(), Some("DB2"));
    assert!(advice["obstacles"].to_string().contains("SMF cannot show"));
}

#[test]
fn a_target_out_of_reach_still_gets_the_cheap_moves() {
    let desk = site();
    let manual = "--set layouts.today.structures.APP1.recauto=false --set run.operator_delay=5s";
    for question in [
        "--target 1ms --forbid duplex,segregate",
        "--forbid segregate",
    ] {
        let advice = desk.run(&format!(
            "advise site.toml {manual} {question} --format json"
        ));
        let advice: Value = serde_json::from_str(&advice.out).unwrap();
        assert!(
            changes(&advice).contains("without an operator"),
            "{question}"
        );
    }
}

#[test]
fn sizing_for_one_applications_outage_cuts_nothing_and_raises_maxdepth() {
    let desk = site();
    desk.run("size site.toml --outage 10m --stop QUOTE --out new");
    assert_eq!(desk.read("new/proposed.cfrm"), POLICY);
    let depths = desk.read("new/proposed-depths.mqsc");
    assert!(
        depths.starts_with("ALTER QLOCAL('QUOTE.IN') QSGDISP(SHARED) MAXDEPTH(1"),
        "{depths}"
    );
    desk.pipe("mqsc site.toml", &depths).shows(0, &["NORMAL"]);
}

#[test]
fn counts_under_different_loads_are_not_compared_and_the_peaks_stay() {
    // Backups cannot shorten the restoring of the night's backlog, so the worst moment moves from the day to the night.
    let scenario = r#"
run = { duration = "4h", backup_every = "1h", detail = "windows" }
group.other_log = { every = "2h", values = ["0MB/s", "2MB/s"] }
flows.pay = { queue = "PAY.IN", persistent = true, rate = { every = "2h", values = [0.5, 2] }, servers = 1, outage_target = "1s" }
flows.batch = { queue = "BATCH.IN", persistent = true, size = "60KiB", rate = { every = "1h", values = [30, 0, 0, 0] }, servers = { every = "1h", values = [0, 4, 4, 4] } }
events = [{ at = "worst", fail = "structure:APP1" }]
[layouts.today]
structures.APP1 = { recover = true, size = "20GiB" }
queues = { "PAY.IN" = { cfstruct = "APP1" }, "BATCH.IN" = { cfstruct = "APP1" } }
peaks.APP1 = { entries = 7, elements = 9 }
"#;
    let desk = Desk::with(&[("x.toml", scenario)]);
    let text = desk
        .run("advise x.toml --forbid duplex,isolate,backup-member --out out")
        .shows(1, &["Lost and dropped messages are today's only"])
        .out;
    assert_eq!(text.matches("dropped:").count(), 1, "{text}");
    let proposal = desk.read("out/proposed.toml");
    assert!(proposal.contains("peaks.APP1 = { entries = 7, elements = 9 }"));
    desk.write("both.toml", format!("{scenario}{proposal}"));
    desk.run("compare both.toml --profile z16").shows(
        1,
        &[
            "fail structure:APP1 at the worst moment",
            "under another load",
        ],
    );
}
