use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use crate::{
    formats::definitions::Definitions,
    model::{
        attribute::Attributes,
        definition::{
            AliasDefinition, ConnectivityLoss, Disposition, IndexType, Offload, QueueDefinition,
            StructureDefinition,
        },
        layout::Layout,
    },
};

fn read(text: &str) -> Definitions {
    let mut definitions = Definitions::for_mqsc();
    definitions.read_mqsc("test.mqsc", text);
    definitions
}

fn findings(text: &str) -> Vec<(usize, String)> {
    read(text)
        .findings
        .into_iter()
        .map(|finding| (finding.line, finding.code))
        .collect()
}

#[test]
fn every_way_of_writing_a_command_means_the_same() {
    let clean = "DEFINE QLOCAL(PAY.IN) QSGDISP(SHARED) CFSTRUCT(APP1) DESCR('It''s; two  words') MAXDEPTH(5000) SHARE";
    let card = |number: usize, line: &str| format!("{line:<72}{number:04}0000\n");
    let variants = [
        "def ql(pay.in) qsgdisp(shared) cfstruct(app1) descr('It''s; two  words') maxdepth(5000) share; why not".to_owned(),
        "DEFINE,QLOCAL ( 'PAY.IN   ' ),QSGDISP=SHARED CFSTRUCT('APP1')DESCR='It''s; two  words',MAXDEPTH(   5000)\tSHARE".to_owned(),
        "DEFINE QLOCAL('PAY.IN') +  \r\n*  ALTDATE(2026-01-01) +\r\n\r\n   QSGDISP(SHA+\r\n   RED) CFSTRUCT(APP1) DESCR('It''s; two-\r\n  words') +\r\n  * why\r\n  MAXDEPTH(5000) SHARE\r\n\u{1a}".to_owned(),
        format!("* DEFINE QLOCAL(OLD) +\r{clean}\rEND\r* That is all"),
        format!("//J JOB\n/*JOBPARM S=*\n//A EXEC PGM=IEBGENER\n//IN DD *\nStart of job\n/* EOF\n//B EXEC PGM=CSQUTIL\n//IN DD DATA,\n// DLM=@@\n{clean}\n@@\n//"),
        format!("//A EXEC PGM=IEBGENER\n//IN DD *\n{clean}\n//SYSIN DD *\n GENERATE MAXFLDS=1\n//B EXEC PGM=CSQUTIL"),
        [
            "//DEFS JOB (1),'MQ',",
            "//     CLASS=A",
            "//VSAM EXEC PGM=IDCAMS",
            " DEFINE CLUSTER (NAME(A.B) LINEAR)",
            "//MQSC EXEC PGM=CSQUTIL,PARM='MQ01'",
            " COMMAND DDNAME(CMDINP)",
            "/*",
            "//CMDINP DD *",
            "DEFINE QLOCAL(PAY.IN) QSGDISP(SHARED) CFSTRUCT(APP1)                   +",
            "  DESCR('It''s; two  words') MAXDEPTH(5000) SHARE",
            "/*",
        ]
        .into_iter()
        .enumerate()
        .map(|(number, line)| card(number, line))
        .collect(),
    ];
    let expected = read(clean).layout;
    assert_eq!(
        (
            &*expected.queues["PAY.IN"].descr,
            expected.queues["PAY.IN"].maxdepth
        ),
        ("It's; two  words", 5000)
    );
    for variant in variants {
        let definitions = read(&variant);
        assert_eq!(
            (definitions.findings, definitions.layout),
            (vec![], expected.clone()),
            "{variant}"
        );
    }
}

#[test]
fn omitted_attributes_come_from_like_or_the_default_queue_as_it_then_was() {
    let queues = read(
        "DEFINE QLOCAL(EARLY)\nALTER QLOCAL(SYSTEM.DEFAULT.LOCAL.QUEUE) DEFPSIST(YES)\n\
         DEFINE QLOCAL(LATE) QSGDISP(SHARED) CFSTRUCT(APP1) MAXDEPTH(7) CUSTOM('CAPEXPRY(600)')\n\
         DEFINE QLOCAL('copy') LIKE(LATE) DEFPRTY(3)\nALTER QLOCAL(LATE) QSGDISP(SHARED) BOTHRESH(2)\n\
         DEFINE QLOCAL(EARLY2) MAXDEPTH(1)\nDEFINE QLOCAL(EARLY2) REPLACE",
    )
    .layout
    .queues;
    assert_eq!(
        ["EARLY", "LATE", "copy"].map(|name| queues[name].defpsist),
        [false, true, true]
    );
    let late = &queues["LATE"];
    let copy = &queues["copy"];
    assert_eq!(
        (late.maxdepth, late.bothresh, late.capexpry, late.share),
        (7, 2, Some(600), false)
    );
    assert_eq!(
        (
            copy.maxdepth,
            copy.defprty,
            copy.qsgdisp,
            queues["EARLY2"].maxdepth
        ),
        (7, 3, Disposition::Private, 999_999_999)
    );
}

#[test]
fn a_structure_altered_up_to_level_5_keeps_its_old_ways() {
    let structures = read(
        "DEF CFSTRUCT(A) RECOVER(YES)\nALTER CFSTRUCT(A) CFLEVEL(5)\nDEF CFSTRUCT(B) CFLEVEL(5)",
    )
    .layout
    .structures;
    let ways = |name: &str| {
        (
            structures[name].offload,
            structures[name].cfconlos,
            structures[name].recauto,
        )
    };
    assert_eq!(
        ways("A"),
        (Offload::Db2, ConnectivityLoss::Terminate, false)
    );
    assert_eq!(
        ways("B"),
        (Offload::Smds, ConnectivityLoss::AsQueueManager, true)
    );
}

#[test]
fn what_does_not_matter_is_counted_whatever_it_holds() {
    let definitions = read(
        "SET AUTHREC PROFILE('**') OBJTYPE(QUEUE)\nSET AUTHREC PROFILE(X) AUTHADD(GET,PUT)\n\
         DEFINE CHL(A.+QMNAME+) CONNAME('host(1414)') {{ more }}\nALTER QMGR CHLAUTH(DISABLED) MAXUMSGS(5)\n\
         DEFINE QLOCAL(A) CLUSTER(C) NPMCLASS(HIGH) TRIGGER\nDELETE QLOCAL(ABSENT)",
    );
    let counts: Vec<_> = definitions
        .passed_over
        .iter()
        .map(|(what, &count)| (what.as_str(), count))
        .collect();
    assert_eq!(
        counts,
        [("DEFINE CHL", 1), ("SET AUTHREC", 2), ("attributes", 3)]
    );
    assert_eq!(
        (definitions.findings, definitions.layout.qmgr.maxumsgs),
        (vec![], 5)
    );
}

#[test]
fn every_mistake_is_reported_on_its_line_in_one_reading() {
    let lines = [
        ("DEFINE QLOCAL(A) MAXDEPHT(5) +", "syntax"),
        ("  DEFPSIST(MAYBE)", "syntax"),
        ("DEFINE QLOCL(B)", "syntax"),
        ("DEFINE QLOCAL(++HLQ++.IN)", "placeholder"),
        ("DEFINE QLOCAL(C) DESCR(X) ++MORE++", "placeholder"),
        ("DEFINE QLOCAL(D) SHARE NOSHARE", "syntax"),
        ("DEFINE QLOCAL(E) DESCR('it's')", "syntax"),
        ("DEFINE QLOCAL(F) DESCR()", "syntax"),
        ("DEFINE QLOCAL(G) MAXDEPTH(5K)", "syntax"),
        ("DEFINE QLOCAL(H) LIKE(NOWHERE)", "syntax"),
        ("DEFINE\u{a0}QLOCAL(I)", "syntax"),
        ("DEFINE QLOCAL(J) FROMTHEFUTURE(YES)", "ignored"),
        ("DEFINE QLOCAL(K); DEFINE QLOCAL(L)", "ignored"),
        (
            "DEFINE QLOCAL(M) QSGDISP(SHARED) CFSTRUCT(APP1) TRIGGER",
            "not-modelled",
        ),
        ("DEFINE QLOCAL(M)", "name-not-unique"),
        (
            "DEFINE CFSTRUCT(APP1) CFLEVEL(4) RECAUTO(YES)",
            "level-too-low",
        ),
        ("DEFINE CFSTRUCT(CSQ_ADMIN)", "syntax"),
        ("DEFINE CHANNEL(N) CHLTYPE(SDR) +", ""),
        ("DEFINE QLOCAL(SWALLOWED)", "syntax"),
        ("DEFINE QLOCAL(O) +", "syntax"),
    ];
    let expected: Vec<_> = (1..)
        .zip(lines)
        .filter(|(_, (_, code))| !code.is_empty())
        .map(|(line, (_, code))| (line, code.to_owned()))
        .collect();
    assert_eq!(findings(&lines.map(|(line, _)| line).join("\n")), expected);
    assert_eq!(
        findings(&format!(
            "DEFINE QLOCAL(A) {}SHARE",
            "DESCR(X) +\n".repeat(9000)
        )),
        [(1, "syntax".to_owned())]
    );
}

#[test]
fn what_is_never_read_is_said_to_be_so() {
    let ended = "DEFINE QLOCAL(A)\nEND\n* More\nDEFINE QLOCAL(B)\nDEFINE QLOCAL(C)";
    assert_eq!(
        (findings(ended), read(ended).layout.queues.len()),
        (vec![(4, "ignored".to_owned())], 1)
    );
    for (text, code) in [
        ("", "bad-input"),
        (" \r\n\u{1a}", "bad-input"),
        ("* Soon", "ignored"),
        ("//J JOB", "ignored"),
    ] {
        assert_eq!(findings(text), [(1, code.to_owned())], "{text:?}");
    }
}

#[test]
fn only_a_real_placeholder_draws_a_warning() {
    for (text, expected) in [
        ("DEFINE QLOCAL(A) DESCR('C++ app')", None),
        ("DEFINE QLOCAL(A) DESCR('+++ x +++')", None),
        (
            "DEFINE QLOCAL(A) DESCR('C++ app of ++TEAM++')",
            Some("ignored"),
        ),
        ("DEFINE QLOCAL(A) MAXDEPTH(+DEPTH+)", Some("placeholder")),
        ("DEFINE QLOCAL(A) MAXDEPTH(5++ )", Some("syntax")),
        (
            "DEFINE QMODEL(M) DESCR('not SHAREDYN') DEFTYPE(TEMPDYN)",
            None,
        ),
        ("define qmodel(M) deftype(permdyn)", None),
    ] {
        assert_eq!(
            findings(text),
            Vec::from_iter(expected.map(|code| (1, code.to_owned()))),
            "{text}"
        );
    }
}

#[test]
fn the_offload_that_a_low_level_implies_may_be_stated() {
    for (level, offload, code) in [
        (3, "NONE", "ignored"),
        (4, "DB2", "ignored"),
        (3, "DB2", "level-too-low"),
        (4, "SMDS", "level-too-low"),
        (5, "NONE", "syntax"),
    ] {
        let text = format!("DEFINE CFSTRUCT(A) OFFLOAD({offload}) CFLEVEL({level})");
        assert_eq!(findings(&text), [(1, code.to_owned())], "{text}");
    }
}

fn layouts() -> impl Strategy<Value = Layout> {
    let description = || "([ -~é]{0,63}[!-~])?";
    let structure = (
        1..=5_u8,
        any::<[bool; 2]>(),
        prop::option::of(0..=64_u32),
        description(),
    )
        .prop_map(|(cflevel, [recover, db2], size, descr)| {
            let structure = StructureDefinition {
                cflevel,
                recover,
                descr,
                ..StructureDefinition::ibm_default()
            };
            let offload = if db2 { Offload::Db2 } else { Offload::Smds };
            let level_5 = StructureDefinition {
                offload,
                offld2sz: size.map(|kib| kib << 10),
                dsgroup: "MQ.*.SMDS".into(),
                dsblock: 1 << 20,
                ..structure.clone()
            };
            if cflevel == 5 { level_5 } else { structure }
        });
    let name = || "[A-Za-z0-9./_%]{1,48}";
    let indexes = select(&[IndexType::None, IndexType::CorrelId, IndexType::MessageId][..]);
    let queue = (
        any::<[bool; 4]>(),
        0..1_000_000_000_u32,
        prop::option::of(name()),
        indexes,
        description(),
    )
        .prop_map(
            |([defpsist, share, put, shared], maxdepth, backout, indxtype, descr)| {
                QueueDefinition {
                    qsgdisp: if shared {
                        Disposition::Shared
                    } else {
                        Disposition::Group
                    },
                    boqname: backout.map(|name| name.parse().unwrap()),
                    capexpry: (maxdepth % 2 == 1).then_some(maxdepth),
                    ..QueueDefinition {
                        defpsist,
                        share,
                        put,
                        maxdepth,
                        indxtype,
                        descr,
                        ..QueueDefinition::on("APP1".parse().unwrap())
                    }
                }
            },
        );
    (structure, vec((name(), queue), 0..4), name()).prop_map(|(structure, queues, target)| {
        let mut layout = Layout::default()
            .with_structure("APP1", structure, &[])
            .unwrap();
        layout.queues.extend(
            queues
                .into_iter()
                .map(|(name, queue)| (name.parse().unwrap(), queue)),
        );
        layout.aliases.insert(
            "THE.ALIAS".parse().unwrap(),
            AliasDefinition::of(target.parse().unwrap()),
        );
        layout
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn definitions_written_out_read_back_equal(layout in layouts()) {
        let text = layout.to_mqsc();
        prop_assert!(text.lines().all(|line| line.chars().count() <= 72), "{text}");
        prop_assert_eq!(read(&text).layout, layout, "{}", text);
    }

    #[test]
    fn any_text_is_read_or_faulted_on_a_line_that_it_has(
        pieces in vec(prop_oneof![
            4 => select(&["DEFINE ", "ALTER ", "DELETE ", "QLOCAL", "CFSTRUCT", "QMGR", "QA", "(", ")", "(A)", "'", " ", "+", "-", "\n", "+\n", ";", "=", "*", "//", "LIKE", "DESCR", "++X++"][..]).prop_map(str::to_owned),
            1 => ".{0,3}",
        ], 0..40)
    ) {
        let text = pieces.concat();
        let lines = super::numbered_lines(&text).count();
        prop_assert!(findings(&text).iter().all(|(line, _)| (1..=lines).contains(line)));
    }
}
