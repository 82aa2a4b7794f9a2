//! `plexq mqsc` on a site's own sizes and backlog.

use crate::support::Desk;

const SCENARIO: &str = r#"
group = { name = "PRD1", members = ["MQA", "MQB"] }
flows.pay = { queue = "PAY.IN", persistent = true, size = "70KiB", backlog = 12, servers = 0 }
layouts.today.structures.APP1 = { recover = true, size = "300MiB" }
layouts.today.queues."PAY.IN" = { cfstruct = "APP1" }
"#;
const POLICY: &str = "\
STRUCTURE NAME(PRD1CSQ_ADMIN) SIZE(50M) PREFLIST(CFA)
STRUCTURE NAME(PRD1APP2) SIZE(2G) INITSIZE(200M) PREFLIST(CFA)
";

fn desk() -> Desk {
    Desk::with(&[("x.toml", SCENARIO), ("policy.txt", POLICY)])
}

#[test]
fn a_policy_sizes_the_structures_that_are_defined() {
    let script =
        "DEF CFSTRUCT(APP2) CFLEVEL(5)\nDIS CFSTATUS(APP2)\nDEF CFSTRUCT(APP3)\nDIS QMGR QSGNAME";
    desk().pipe("mqsc policy.txt", script).shows(
        10,
        &[
            "SIZEMAX(204800)",
            "the policy has no PRD1APP3",
            "QSGNAME(PRD1)",
        ],
    );
}

#[test]
fn a_scenario_gives_sizes_and_a_backlog_once() {
    let desk = desk();
    for _ in 0..2 {
        let script = "DIS CFSTATUS(APP1)\nDIS QS(PAY.IN) CURDEPTH";
        desk.pipe("mqsc x.toml --dir group", script)
            .shows(0, &["SIZEMAX(307200)", "CURDEPTH(12)", "+MQA"]);
    }
    desk.pipe("mqsc x.toml --members 3", "")
        .shows(20, &["leave out --group and --members"]);
    desk.pipe("mqsc x.toml --layout tomorrow", "")
        .shows(20, &["no layout `tomorrow`"]);
}

#[test]
fn a_runbooks_displays_show_what_the_group_holds() {
    let script = "\
        BACKUP CFSTRUCT(APP1) CMDSCOPE(MQB)\nDIS CFSTATUS(APP1) TYPE(BACKUP) BKUPSRBA BKUPERBA\n+MQB DIS LOG\n\
        +MQB DIS USAGE TYPE(DATASET)\nDIS USAGE TYPE(SMDS)\nDIS SMDS(*) CFSTRUCT(APP1)\nDIS SMDSCONN(MQB) CFSTRUCT(APP1)\n\
        DIS THREAD(*) TYPE(INDOUBT)\nDIS QS(PAY.IN) LPUTTIME LGETTIME MSGAGE\nRESET QSTATS(PAY.IN)\nRESET QSTATS(PAY.*)";
    let shown = [
        "OPENMODE(READONLY)",
        "SMDS(MQB) CFSTRUCT(APP1) DSBUFS(100)",
        "NO THREAD FOUND",
        "LGETTIME()",
        "HIQDEPTH(12) MSGSIN(12) MSGSOUT(0)",
        "HIQDEPTH(12) MSGSIN(0)",
    ];
    let out = desk().pipe("mqsc x.toml", script).shows(0, &shown).out;
    let value = |keyword: &str| {
        out.split_once(&format!("{keyword}("))
            .unwrap()
            .1
            .split_once(')')
            .unwrap()
            .0
    };
    assert!(value("BKUPSRBA") <= value("BKUPERBA") && value("BKUPERBA") == value("LOGRBA"));
    assert_eq!(
        (value("STARTRBA"), value("LPUTTIME").len()),
        (value("BKUPSRBA"), 8)
    );
    assert!(value("USEDBYTES").parse::<u64>().unwrap() >= 6 * 70 * 1024);
    assert!(value("MSGAGE").parse::<u64>().is_ok());
}

#[test]
fn a_move_is_refused_as_on_zos() {
    let define = "DEF QL(TWO) LIKE(PAY.IN) QSGDISP(SHARED)\nDEF QL(XQ) LIKE(PAY.IN) QSGDISP(SHARED) USAGE(XMITQ)\n\
                  DEF QL(FEW) LIKE(PAY.IN) QSGDISP(SHARED) MAXDEPTH(5)\n";
    let cases = [
        (
            "MOVE QL(PAY.IN) TOQLOCAL(TWO) QSGDISP(SHARED)",
            0,
            "12 messages moved",
        ),
        ("MOVE QL(PAY.IN) TOQLOCAL(TWO)", 10, "add QSGDISP(SHARED)"),
        (
            "MOVE QL(TWO) TOQLOCAL(PAY.IN) QSGDISP(SHARED)",
            10,
            "use TYPE(ADD)",
        ),
        (
            "MOVE QL(PAY.IN) TOQLOCAL(XQ) QSGDISP(SHARED)",
            10,
            "the same USAGE",
        ),
        (
            "MOVE QL(PAY.IN) TOQLOCAL(FEW) QSGDISP(SHARED)\nDIS QS(PAY.IN) CURDEPTH",
            10,
            "CURDEPTH(12)",
        ),
    ];
    for (command, code, text) in cases {
        desk()
            .pipe("mqsc x.toml", &format!("{define}{command}"))
            .shows(code, &[text]);
    }
}
