use std::{
    fs::File,
    io::{Read, Write},
    sync::mpsc,
    time::Duration,
};

use rustix::{
    fs::{Mode, OFlags},
    pty::{self, OpenptFlags},
};

use crate::support::Desk;

const DEFINITIONS: &str = "DEFINE CFSTRUCT(APP1) CFLEVEL(5) RECOVER(YES) RECAUTO(NO)
DEFINE QLOCAL(PAY.IN) QSGDISP(SHARED) +
       CFSTRUCT(APP1)
";

#[test]
fn the_summary_and_the_exit_status_are_runmqscs() {
    let desk = Desk::with(&[("file", "")]);
    let clean = [
        "2 MQSC commands read.",
        "No commands have a syntax error.",
        "All valid MQSC commands were processed.",
    ];
    desk.pipe("mqsc", &format!("{DEFINITIONS}END\nNONSENSE"))
        .shows(0, &clean);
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
    desk.pipe("mqsc --member MQ09", "")
        .shows(20, &["there is no member"]);
}

#[test]
fn a_lost_log_names_salvage_and_a_cold_start_keeps_the_definitions() {
    let desk = Desk::with(&[]);
    desk.pipe("mqsc --dir group --members 2", DEFINITIONS)
        .shows(0, &[]);
    let files = std::fs::read_dir(desk.0.path().join("group"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    files
        .filter(|path| path.to_string_lossy().contains("MQ02"))
        .for_each(|path| std::fs::remove_file(path).unwrap());
    desk.pipe("mqsc --dir group", "")
        .shows(20, &["MQ02", "plexq salvage"]);
    let started = desk
        .pipe("mqsc --dir group --cold-start", "DIS QL(PAY*)")
        .shows(0, &["QUEUE(PAY.IN)", "discarded"]);
    assert!(
        !started.err.contains("abandoned"),
        "no segment was left to keep"
    );
    desk.pipe("mqsc --dir typo --cold-start", "")
        .shows(20, &["catalogue is missing"]);
    desk.pipe("mqsc --dir group", "DIS QL(PAY*)")
        .shows(0, &["QUEUE(PAY.IN)"]);
}

#[test]
fn a_directory_keeps_its_definitions() {
    let desk = Desk::with(&[]);
    desk.pipe(
        "mqsc --dir group --group PROD --members MQA,MQB",
        DEFINITIONS,
    )
    .shows(0, &[]);
    desk.pipe(
        "mqsc --dir group",
        "DIS QL(PAY*) CFSTRUCT\nDIS QMGR QSGNAME",
    )
    .shows(
        0,
        &["+MQA QUEUE(PAY.IN)", "CFSTRUCT(APP1)", "QSGNAME(PROD)"],
    );
    desk.pipe(
        "mqsc --dir group --no-recovery",
        "DIS CFSTATUS(APP1) STATUS\nRECOVER CFSTRUCT(*)",
    )
    .shows(0, &["STATUS(FAILED)", "CSQE131I"]);
}

#[test]
fn lines_typed_ahead_on_a_terminal_are_all_run() {
    let terminal = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    pty::grantpt(&terminal)
        .and_then(|()| pty::unlockpt(&terminal))
        .unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let far_end = rustix::fs::open(
        pty::ptsname(&terminal, Vec::new()).unwrap(),
        flags,
        Mode::empty(),
    )
    .unwrap();
    let (desk, input) = (Desk::with(&[]), far_end.try_clone().unwrap());
    let mut child = desk
        .command("mqsc")
        .env("TERM", "xterm")
        .stdin(input)
        .stdout(far_end)
        .spawn()
        .unwrap();

    let (mut terminal, (sender, receiver)) = (File::from(terminal), mpsc::channel());
    std::thread::spawn(move || {
        let (mut shown, mut buffer, mut keys) = (
            String::new(),
            [0; 4096],
            Some("DEF QL(A)\rDEF QL(B)\rDEF QL(C)\rEND\r"),
        );
        while let Ok(length @ 1..) = terminal.read(&mut buffer) {
            shown += &String::from_utf8_lossy(&buffer[..length]);
            if let Some(keys) = keys.take_if(|_| shown.contains("mqsc> ")) {
                terminal.write_all(keys.as_bytes()).unwrap();
            }
        }
        sender.send(shown)
    });
    let shown = receiver.recv_timeout(Duration::from_secs(60));
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(
        shown
            .as_ref()
            .is_ok_and(|shown| shown.contains("3 MQSC commands read.")),
        "{shown:?}"
    );
}
