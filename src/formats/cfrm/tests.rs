use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use crate::{
    formats::definitions::Definitions,
    model::{definition::Duplex, units::MIB},
};

const POLICY: &str = "//POLICY JOB
//STEP1 EXEC PGM=IXCMIAPU
//SYSIN DD *
  DATA TYPE(CFRM) REPORT(YES)
  DEFINE POLICY NAME(POL1) REPLACE(YES)
  CF NAME(CFA) TYPE(003931) MFG(IBM) PLANT(02)
     SEQUENCE(000000012345) PARTITION(0F)
  CF NAME(CFB) TYPE(003931)
  /* Another product's; it
     may use any keyword. */
  STRUCTURE NAME(DSNDB0G_LOCK1) SIZE(64M) NEWFANGLED(YES) PREFLIST(CFA)
  STRUCTURE NAME(QP1@CSQ_ADMIN) SIZE(100M) INITSIZE(51200)
            PREFLIST(CFB, CFA)
  structure name(qp1@app1) size(2G) /* peak */ initsize(1048576)
            preflist(cfa
                     cfb) duplex(enabled,difftsite) allowautoalt(yes)
            minsize(512M) fullthreshold(85)
  STRUCTURE NAME(TESTCSQ_ADMIN) SIZE(30M) PREFLIST(CFA)
/*
";

fn read(policy: &str, group: Option<&str>) -> (Definitions, Option<String>) {
    let mut definitions = Definitions::for_mqsc();
    definitions.read_mqsc("test.mqsc", "DEFINE CFSTRUCT(APP1)");
    let group = definitions.read_policy(
        "test.jcl",
        policy,
        group.map(|name| name.parse().unwrap()).as_ref(),
    );
    (definitions, group.map(|group| group.to_string()))
}

#[test]
fn a_policy_sizes_and_places_its_groups_structures_and_passes_over_the_rest() {
    let numbered: String = POLICY
        .lines()
        .zip(1..)
        .map(|(line, number)| format!("{line:<72}{number:08}\r\n"))
        .collect();
    for policy in [POLICY, &numbered] {
        assert!(super::is_policy(policy));
        let (definitions, group) = read(policy, None);
        let structure = &definitions.layout.structures["APP1"];
        let admin = &definitions.layout.admin;
        assert_eq!(
            (definitions.findings, group.as_deref()),
            (vec![], Some("QP1"))
        );
        assert_eq!(
            (structure.size, structure.initsize, structure.fullthreshold),
            (2048 * MIB, Some(1024 * MIB), 85)
        );
        assert_eq!(
            (
                structure.duplex,
                structure.allowautoalt,
                structure.preflist.len()
            ),
            (Duplex::Enabled, true, 2)
        );
        assert_eq!(
            (
                admin.size,
                &*admin.preflist[0],
                definitions.passed_over.values().sum()
            ),
            (Some(50 * MIB), "CFB", 2_u64)
        );
    }
}

#[test]
fn a_group_is_never_guessed() {
    let both = POLICY.replace("/*\n", "STRUCTURE NAME(TESTAPP1) SIZE(99M) PREFLIST(CFA)\n");
    assert!(
        read(&both, None).0.findings[0]
            .message
            .contains("several groups: QP1, TEST")
    );
    assert_eq!(
        read(&both, Some("TEST")).0.layout.structures["APP1"].size,
        99 * MIB
    );
    assert!(
        read(&both, Some("QSG1")).0.findings[0]
            .message
            .contains("no structures for group QSG1")
    );
}

#[test]
fn every_mistake_is_reported_on_its_line_in_one_reading() {
    let broken = POLICY
        .replace("SIZE(100M)", "SIZE(100,000)")
        .replace("CFB, CFA", "CFB, CFC")
        .replace("size(2G)", "size(2G")
        .replace("minsize", "minsise");
    let mut lines: Vec<_> = read(&broken, None)
        .0
        .findings
        .iter()
        .map(|finding| finding.line)
        .collect();
    lines.sort_unstable();
    assert_eq!(lines, [12, 13, 14, 17]);
}

#[test]
fn the_rest_of_a_job_leaves_its_policy_as_it_is() {
    let before = |anchor: &str, text: &str| POLICY.replace(anchor, &format!("{text}\n{anchor}"));
    let step = |program: &str, input: &str| {
        format!("//STEP2 EXEC PGM={program}\n//SYSIN DD *\n{input}\n/*\n")
    };
    let failures = step(
        "IXCMIAPU",
        " DATA TYPE(SFM)\n DEFINE POLICY NAME(S1)\n SYSTEM NAME(*) PROMPT",
    );
    let logger = step(
        "IXCMIAPU",
        " DATA TYPE(LOGR)\n DEFINE STRUCTURE NAME(QP1@APP1) LOGSNUM(4)\n LIST LOGSTREAM",
    );
    for job in [
        before("//STEP1", "/*JOBPARM SYSAFF=SYSA\n/*ROUTE PRINT LOCAL"),
        POLICY.replace("/*\n", "/* END OF INPUT\n"),
        POLICY
            .replace("DD *\n", "DD *,DLM='$$'\n/* A comment\n   in column 1 */\n")
            .replace("/*\n", "$$\n"),
        before("  DEFINE POLICY", "  DELETE POLICY NAME(OLD)"),
        before("/*\n", "  DELETE POLICY NAME(OLD)"),
        format!("{POLICY}{failures}{logger}"),
        before("//STEP1", &logger),
        format!("{POLICY}{}", step("IEBGENER", "The policy is in place.")),
        POLICY.replace("IXCMIAPU", "IEBGENER"),
    ] {
        let (definitions, _) = read(&job, None);
        assert!(super::is_policy(&job), "{job}");
        assert_eq!(
            (definitions.findings, definitions.layout),
            (vec![], read(POLICY, None).0.layout),
            "{job}"
        );
    }
}

#[test]
fn a_description_in_mqsc_is_no_policy() {
    for words in [
        "structure APP1 for payments",
        "data type 3",
        "STRUCTURE NAME(A)",
        "define policy first",
    ] {
        assert!(
            !super::is_policy(&format!(
                "DEFINE QLOCAL(A) DESCR('See the +\n* why\n  {words}')"
            )),
            "{words}"
        );
    }
    assert!(!super::is_policy(
        "DEFINE QLOCAL(A) DESCR('It lacks a sign after\n  structure APP1')"
    ));
    assert!(super::is_policy("STRUCTURE\n  NAME(QP1@APP1)"));
}

#[test]
fn sizes_must_be_in_order() {
    for (old, new, expected) in [
        (
            "minsize(512M)",
            "minsize(1025M)",
            "MINSIZE is above INITSIZE",
        ),
        ("INITSIZE(51200)", "MINSIZE(101M)", "MINSIZE is above SIZE"),
        (
            "INITSIZE(51200)",
            "INITSIZE(101M)",
            "INITSIZE is above SIZE",
        ),
        (
            "minsize(512M)",
            "minsize(half)",
            "MINSIZE(HALF) is not valid",
        ),
    ] {
        let findings = read(&POLICY.replace(old, new), None).0.findings;
        assert_eq!(
            findings
                .iter()
                .map(|finding| &*finding.message)
                .collect::<Vec<_>>(),
            [expected]
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_policy_is_faulted_or_gives_a_layout_that_stands(
        edits in vec((0..POLICY.len(), 0..6_usize, select(&["", "(", ")", "/*", "*/", "\n", "é", "9999999", " STRUCTURE "][..])), 1..5)
    ) {
        let mut policy = POLICY.as_bytes().to_vec();
        for (at, length, text) in edits {
            policy.splice(at.min(policy.len())..(at + length).min(policy.len()), text.bytes());
        }
        let (definitions, _) = read(&String::from_utf8_lossy(&policy), None);
        prop_assert!(definitions.check_readable().is_err() || definitions.layout.check().is_ok());
    }
}

/// Each clause of the text with its statement's name.
fn clauses_of(text: &str) -> std::collections::BTreeSet<(String, String, String)> {
    let (statements, faults) =
        super::syntax::parse(&crate::formats::diagnostic::Origin::file("x"), text);
    assert!(faults.is_empty(), "{faults:?} in {text}");
    let clauses = statements.iter().flat_map(|statement| {
        let described = |clause: &super::syntax::Clause| {
            (
                statement.name().to_owned(),
                clause.keyword.clone(),
                clause.values.join(","),
            )
        };
        statement.clauses.iter().map(described)
    });
    clauses.collect()
}

/// The old text, from the new one and the diff alone.
fn undo(diff: &str, new: &str) -> String {
    let new: Vec<_> = new.split_inclusive('\n').collect();
    let mut old = String::new();
    let mut next = 0;
    for line in diff.split_inclusive('\n').skip(2) {
        match line.split_at(1) {
            ("@", header) => {
                let start = header
                    .split_once('+')
                    .unwrap()
                    .1
                    .split([',', ' '])
                    .next()
                    .unwrap();
                let start = start.parse::<usize>().unwrap() - 1;
                old += &new[next..start].concat();
                next = start;
            }
            ("-", removed) => old += removed,
            ("+", _) => next += 1,
            _ => {
                old += new[next];
                next += 1;
            }
        }
    }
    old + &new[next..].concat()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn whatever_the_diff_does_not_show_is_as_the_user_wrote_it(
        optional in proptest::sample::subsequence(vec![
            "INITSIZE(1048576)", "minsize(900M)", "DUPLEX(ALLOWED,CROSSSITE)", "ENFORCEORDER(YES)", "/* SIZE(1) été */", "RECPRTY(2)",
        ], 0..=6).prop_shuffle(),
        breaks in vec(0..4_u8, 24),
        is_numbered in any::<bool>(),
        ending in select(vec!["\n", "\r\n"]),
        size_mib in select(vec![None, Some(100_u64), Some(950), Some(123_456)]),
        duplexes in any::<bool>(),
        reorders in any::<bool>(),
        adds in any::<bool>(),
    ) {
        let mut words = vec!["STRUCTURE", "NAME(QP1@CSQ_ADMIN)", "SIZE(100M)", "INITSIZE(60M)", "PREFLIST(CFA,CFB)"];
        words.extend(["STRUCTURE", "NAME(QP1@APP1)", "size(2G)", "PREFLIST(CFA,", "CFB)"]);
        words.extend(optional);
        words.extend(["STRUCTURE", "NAME(DB2LOCK)", "SIZE(2G)", "PREFLIST(CFA)"]);
        let mut lines = vec!["//S EXEC PGM=IXCMIAPU".to_owned(), "//SYSIN DD *".to_owned(), " DATA TYPE(CFRM)".to_owned()];
        for (word, &choice) in words.iter().zip(&breaks) {
            let last = lines.last_mut().unwrap();
            if choice == 0 || last.chars().count() + word.chars().count() >= 72 {
                lines.push(format!("   {word}"));
            } else {
                *last += &format!(" {word}");
            }
        }
        lines.push("/*".to_owned());
        let card = |(number, line): (usize, &String)| match is_numbered {
            true => format!("{line:72}{number:08}{ending}"),
            false => format!("{line}{ending}"),
        };
        let text: String = lines.iter().enumerate().map(card).collect();
        let (definitions, _) = read(&text, None);
        prop_assert!(definitions.check_readable().is_ok());
        let before = definitions.layout.clone();
        let mut after = before.clone();
        let structure = after.structures.get_mut("APP1").unwrap();
        if let Some(mib) = size_mib {
            structure.size = mib * MIB;
            structure.initsize = None;
        }
        if duplexes {
            structure.duplex = Duplex::Enabled;
        }
        if reorders {
            structure.preflist.reverse();
        }
        if adds {
            let new = structure.clone();
            after.structures.insert("APP2".parse().unwrap(), new);
        }
        let edited = definitions.written_policy.unwrap().edited((&before, 3), (&after, 3), &Default::default());

        prop_assert_eq!(undo(&edited.diff, &edited.text), &*text);
        let mut expected = clauses_of(&text);
        for change in &edited.changes {
            expected.retain(|(name, keyword, _)| (name, keyword) != (&change.structure, &change.keyword));
            expected.insert((change.structure.clone(), change.keyword.clone(), change.to.clone()));
            expected.insert((change.structure.clone(), "NAME".to_owned(), change.structure.clone()));
        }
        prop_assert_eq!(clauses_of(&edited.text), expected);
        prop_assert_eq!(edited.text.matches("été").count(), text.matches("été").count());
        let is_within_columns = |line: &str| crate::formats::jcl::without_sequence_number(line).chars().count() <= 72;
        prop_assert!(edited.text.lines().all(is_within_columns), "{}", edited.text);
        let (reread, _) = read(&edited.text, None);
        prop_assert!(reread.check_readable().is_ok(), "{}", edited.text);
        let held = |layout: &crate::model::layout::Layout| {
            let one = &layout.structures["APP1"];
            (one.size, one.starting_size(), one.duplex, one.preflist.clone(), layout.admin.clone())
        };
        prop_assert_eq!(held(&reread.layout), held(&after));
    }
}
