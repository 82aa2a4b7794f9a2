//! `check`, and the way from a site's files to a comparison.

use serde_json::Value;

use crate::support::Desk;

const MQSC: &str = include_str!("../site/prod.mqsc");
const POLICY: &str = include_str!("../site/cfrm.jcl");
const SCENARIO: &str = include_str!("../site/scenario.toml");

fn findings(review: &Value) -> Vec<String> {
    let findings = review["findings"].as_array().unwrap().iter();
    findings
        .map(|finding| {
            format!(
                "{}:{} {}",
                finding["file"].as_str().unwrap(),
                finding["line"],
                finding["code"].as_str().unwrap()
            )
        })
        .collect()
}

#[test]
fn a_sound_site_has_no_findings_and_its_definitions_are_as_finally_given() {
    let desk = Desk::with(&[("prod.mqsc", MQSC), ("cfrm.jcl", POLICY)]);
    desk.run("check cfrm.jcl prod.mqsc").shows(
        0,
        &[
            "2 structures, 4 shared queues",
            "1 DEFINE CHANNEL",
            "0 errors, 0 warnings",
        ],
    );
    let review = desk.run("check prod.mqsc cfrm.jcl --format json").json();
    assert_eq!(
        (
            &review["structures"][0]["name"],
            &review["structures"][0]["size"]
        ),
        (&"FAST".into(), &(100 << 20).into())
    );
    assert_eq!(
        (
            &review["queues"][0]["name"],
            &review["queues"][0]["maxdepth"]
        ),
        (&"DEAD".into(), &5000.into())
    );
}

#[test]
fn each_fault_of_a_site_has_its_code_its_line_and_its_exit_status() {
    let in_mqsc = [
        (
            "ALTER QLOCAL(QUOTE.IN) QSGDISP(SHARED) DEFPSIST(YES)",
            "9 persistent-default",
            1,
        ),
        (
            "DEFINE QALIAS(Q) TARGET(QUOTE.IN) DEFPSIST(YES)",
            "9 persistent-default",
            1,
        ),
        (
            "DELETE QLOCAL(PAY.BO) QSGDISP(SHARED)\nDEFINE QLOCAL(PAY.BO) QSGDISP(SHARED) CFSTRUCT(FAST) MAXDEPTH(5000)",
            "4 backout-queue",
            1,
        ),
        (
            "DELETE QLOCAL(DEAD) QSGDISP(SHARED)\nDEFINE QLOCAL(DEAD) QSGDISP(SHARED) CFSTRUCT(FAST) MAXDEPTH(5000)",
            "1 dead-letter-queue",
            1,
        ),
        (
            "DELETE QLOCAL(QUOTE.IN) QSGDISP(SHARED)\nDEFINE QLOCAL(QUOTE.IN) QSGDISP(SHARED) CFSTRUCT(TYPO) MAXDEPTH(5000)",
            "10 undefined-structure",
            1,
        ),
        (
            "DEFINE CFSTRUCT(NEW) CFLEVEL(5) OFFLOAD(DB2)",
            "9 not-in-policy",
            1,
        ),
        ("DEFINE QLOCAL(X) QSGDISP(SHARED)", "9 bad-definition", 1),
        (
            "DELETE QLOCAL(QUOTE.IN) QSGDISP(SHARED)\nDEFINE QLOCAL(QUOTE.IN) QSGDISP(SHARED) CFSTRUCT(KEPT) MAXDEPTH(5000)",
            "10 waits-for-recovery",
            0,
        ),
        (
            "DEFINE QALIAS(Q) TARGET(DEAD) DEFPSIST(YES)",
            "6 mixed-persistence",
            0,
        ),
        (
            "ALTER QLOCAL(QUOTE.IN) QSGDISP(SHARED) MAXDEPTH(40000)",
            "9 maxdepth-too-high",
            0,
        ),
        (
            "ALTER CFSTRUCT(KEPT) RECAUTO(NO)",
            "9 no-automatic-recovery",
            0,
        ),
        (
            "ALTER CFSTRUCT(KEPT) CFCONLOS(TERMINATE)",
            "9 ends-on-connectivity-loss",
            0,
        ),
        (
            "ALTER QLOCAL(QUOTE.IN) QSGDISP(SHARED) BOQNAME(ELSEWHERE)",
            "9 undefined-queue",
            0,
        ),
        (
            "ALTER QLOCAL(DEAD) QSGDISP(SHARED) MAXDEPTH(LOTS)",
            "9 syntax",
            2,
        ),
        (
            "ALTER QLOCAL(DEAD) QSGDISP(SHARED) CFSTRUCT(FAST)",
            "9 syntax",
            2,
        ),
        (
            "DEFINE QLOCAL(DEAD) QSGDISP(SHARED) CFSTRUCT(FAST) REPLACE",
            "9 syntax",
            2,
        ),
    ];
    let in_policy = [
        ("SIZE(50M)", "SIZE(20000)", "3 admin-too-small", 1),
        ("CFB,CFA", "CFB", "5 single-facility", 0),
    ];
    let in_mqsc = in_mqsc.map(|(line, finding, status)| {
        (
            format!("{MQSC}{line}"),
            POLICY.to_owned(),
            format!("prod.mqsc:{finding}"),
            status,
        )
    });
    let in_policy = in_policy.map(|(old, new, finding, status)| {
        (
            MQSC.to_owned(),
            POLICY.replace(old, new),
            format!("cfrm.jcl:{finding}"),
            status,
        )
    });
    for (mqsc, policy, expected, status) in in_mqsc.into_iter().chain(in_policy) {
        let desk = Desk::with(&[("prod.mqsc", &mqsc), ("cfrm.jcl", &policy)]);
        assert_eq!(
            findings(
                &desk
                    .run("check prod.mqsc cfrm.jcl --format json")
                    .shows(status, &[])
                    .json()
            ),
            [expected]
        );
    }
    let low = Desk::with(&[(
        "low.mqsc",
        "DEF CFSTRUCT(A) CFLEVEL(2) RECOVER(YES)\nDEF QL(Q) QSGDISP(SHARED) CFSTRUCT(A) DEFPSIST(YES)",
    )]);
    low.run("check low.mqsc").shows(
        1,
        &[
            "low.mqsc:1: error[level-too-low]",
            "a message over 63 KiB gets 2366",
        ],
    );
}

#[test]
fn messages_are_followed_to_where_they_land_and_every_members_settings_count() {
    let channel = "DEFINE QLOCAL(TO.B) QSGDISP(SHARED) CFSTRUCT(FAST) USAGE(XMITQ)";
    let cases: [(&str, &[&str]); 11] = [
        (
            "ALTER QMGR DEADQ(QUOTE.IN) CMDSCOPE(MQ01)\nALTER QMGR DEADQ(DEAD) CMDSCOPE(MQ02)",
            &["10 dead-letter-queue"],
        ),
        (
            "ALTER QMGR DEADQ(QUOTE.IN)\nALTER QMGR DEADQ(DEAD)",
            &["10 dead-letter-queue"],
        ),
        (
            "ALTER QMGR DEADQ(QUOTE.IN) CMDSCOPE(MQ01)\nALTER QMGR DEADQ(DEAD) CMDSCOPE(MQ01)",
            &[],
        ),
        (
            "ALTER QMGR CFCONLOS(TERMINATE)\nALTER QMGR CFCONLOS(TOLERATE)",
            &[
                "2 ends-on-connectivity-loss",
                "3 ends-on-connectivity-loss",
                "10 ends-on-connectivity-loss",
            ],
        ),
        (
            "ALTER QMGR CFCONLOS(TERMINATE)\nALTER QMGR CFCONLOS(TOLERATE) CMDSCOPE(*)",
            &[],
        ),
        (
            "DEFINE QALIAS(NEWS) TARGET(QUOTE.IN) TARGTYPE(TOPIC) DEFPSIST(YES)",
            &[],
        ),
        (
            "DELETE QLOCAL(TO.B) QSGDISP(SHARED)\nDEFINE QLOCAL(TO.B) QSGDISP(SHARED) CFSTRUCT(KEPT) USAGE(XMITQ)",
            &[],
        ),
        (
            "DEFINE QREMOTE(R) RNAME(X) RQMNAME(B) XMITQ(TO.B) DEFPSIST(YES)",
            &["10 persistent-default"],
        ),
        (
            "DEFINE QREMOTE(R) RNAME(X) RQMNAME(TO.B)\nALTER QREMOTE(R) DEFPSIST(YES)",
            &["11 persistent-default"],
        ),
        (
            "DEFINE QREMOTE(R) XMITQ(TO.B)\nDEFINE QALIAS(A) TARGET(R) DEFPSIST(YES)",
            &["11 persistent-default"],
        ),
        (
            "DEFINE QREMOTE(R) XMITQ(TO.B)\nALTER QLOCAL(PAY.BO) QSGDISP(SHARED) BOQNAME(R)",
            &["11 backout-queue"],
        ),
    ];
    for (lines, expected) in cases {
        let desk = Desk::with(&[("prod.mqsc", &format!("{MQSC}{channel}\n{lines}"))]);
        let expected: Vec<_> = expected
            .iter()
            .map(|finding| format!("prod.mqsc:{finding}"))
            .collect();
        assert_eq!(
            findings(&desk.run("check prod.mqsc --format json").json()),
            expected,
            "{lines}"
        );
    }
}

#[test]
fn an_empty_file_is_refused() {
    let desk = Desk::with(&[("prod.mqsc", MQSC), ("lost.mqsc", "")]);
    for command in ["check", "import"] {
        desk.run(&format!("{command} prod.mqsc lost.mqsc"))
            .shows(2, &["lost.mqsc:1", "this file is empty"]);
    }
}

#[test]
fn a_scenario_takes_its_layouts_from_files_beside_it() {
    let desk = Desk::with(&[]);
    std::fs::create_dir(desk.0.path().join("site")).unwrap();
    [
        ("site/prod.mqsc", MQSC),
        ("site/cfrm.jcl", POLICY),
        ("site/s.toml", SCENARIO),
    ]
    .iter()
    .for_each(|(name, text)| desk.write(name, text));
    let result = desk
        .run("compare site/s.toml --profile z16 --format json")
        .shows(0, &[])
        .json();
    assert_eq!(
        [0, 1].map(|layout| result["layouts"][layout]["runs"][0]["flows"][1]["structure"].clone()),
        ["FAST", "KEPT"]
    );
    assert_eq!(
        findings(&desk.run("check site/s.toml --format json").json()),
        ["site/prod.mqsc:4 mixed-persistence"]
    );
    desk.write(
        "site/s.toml",
        format!("{SCENARIO}queues.'PAY.IN'.mixed_reason = 'one bridge'"),
    );
    desk.run("check site/s.toml").shows(0, &["0 warnings"]);
    desk.write(
        "site/prod.mqsc",
        MQSC.replace("(QUOTE.IN) QSGDISP(SHARED)", "(QUOTE.IN)"),
    );
    desk.run("compare site/s.toml")
        .shows(2, &["a flow needs a shared queue"]);
    desk.write("site/prod.mqsc", MQSC.replace("(5000)", "(++DEPTH++)"));
    desk.run("compare site/s.toml").shows(
        2,
        &["site/prod.mqsc:4", "site/prod.mqsc:7", "is a placeholder"],
    );
}

#[test]
fn an_encoding_is_named_by_a_byte_order_mark_or_an_option() {
    let (desk, text) = (Desk::with(&[]), "DEFINE QLOCAL(Q) DESCR('Zürich')");
    desk.write(
        "wide.mqsc",
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_be_bytes)
            .collect::<Vec<_>>(),
    );
    desk.write(
        "narrow.mqsc",
        text.chars().map(|c| c as u8).collect::<Vec<_>>(),
    );
    for arguments in ["wide.mqsc", "narrow.mqsc --encoding windows-1252"] {
        assert_eq!(
            desk.run(&format!("check {arguments} --format json")).json()["queues"][0]["descr"],
            "Zürich"
        );
    }
    desk.run("check narrow.mqsc")
        .shows(0, &["narrow.mqsc:1: warning[encoding]", "--encoding"]);
    desk.run("check absent.mqsc")
        .shows(2, &["cannot read absent.mqsc"]);
}
