use crate::support::Desk;

const DEFINITIONS: &str = "DEFINE CFSTRUCT(APP1) CFLEVEL(5) RECOVER(YES) RECAUTO(NO)
DEFINE QLOCAL(PAY.IN) QSGDISP(SHARED) +
       CFSTRUCT(APP1)
";

#[test]
fn the_summary_and_the_exit_status_are_runmqscs() {
    let desk = Desk::with(&[("file", "")]);
    let clean =
        ["2 MQSC commands read.", "No commands have a syntax error.", "All valid MQSC commands were processed."];
    desk.pipe("mqsc", &format!("{DEFINITIONS}END\nNONSENSE")).shows(0, &clean);
    let faulty = "DEFINE QLOCAL(A) BOGUS(1)\nDEFINE QLOCAL(B)\nDEFINE QLOCAL(B)\nDELETE QLOCAL(C)\nDEFINE CHANNEL(D)\nDISPLAY QLOCAL(B)";
    desk.pipe("mqsc", faulty).shows(
        10,
        &[
            "6 MQSC commands read.",
            "One command has a syntax error.",
            "2 valid MQSC commands could not",
            "One command does not matter",
            "QUEUE(B)",
        ],
    );
    desk.pipe("mqsc --dir file", "").shows(20, &["file"]);
    desk.pipe("mqsc --member MQ09", "").shows(20, &["there is no member"]);
}

#[test]
fn a_directory_keeps_its_definitions() {
    let desk = Desk::with(&[]);
    desk.pipe("mqsc --dir group --group PROD --members MQA,MQB", DEFINITIONS).shows(0, &[]);
    desk.pipe("mqsc --dir group", "DIS QL(PAY*) CFSTRUCT\nDIS QMGR QSGNAME")
        .shows(0, &["+MQA QUEUE(PAY.IN)", "CFSTRUCT(APP1)", "QSGNAME(PROD)"]);
    desk.pipe("mqsc --dir group --no-recovery", "DIS CFSTATUS(APP1) STATUS\nRECOVER CFSTRUCT(*)")
        .shows(0, &["STATUS(FAILED)", "CSQE131I"]);
}
