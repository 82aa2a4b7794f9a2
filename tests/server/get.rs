//! `plexq get` removes a message only once it is written.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    process::{Child, Command, Stdio},
};

use rustix::{
    fs::{Mode, OFlags},
    pty::{self, OpenptFlags},
};

use crate::support::{Served, eventually};

fn get(server: &Served, arguments: &str, out: impl Into<Stdio>) -> Child {
    let line = format!("get {arguments} --url {}", server.http);
    server
        .desk
        .command(&line)
        .stdout(out)
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn in_a_shell(server: &Served, arguments: &str) -> Child {
    let line = format!("\"$0\" {arguments} --url {}", server.http);
    Command::new("sh")
        .args(["-c", &line, env!("CARGO_BIN_EXE_plexq")])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

#[track_caller]
fn ends(child: Child, code: i32, text: &str) {
    let output = child.wait_with_output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(code), "{said}");
    assert!(said.contains(text), "{said}");
}

#[track_caller]
fn holds_untouched(server: &Served, bodies: &[&str]) {
    assert_eq!(server.bodies("JOBS"), bodies);
    for message in server.messages("JOBS") {
        assert_eq!(message["backout_count"], 0);
    }
}

/// More than a pipe holds, so that its get waits for the reader.
fn put_a_long_message(server: &Served) -> String {
    let body = "long ".repeat(100_000);
    server.pipe("put JOBS", &body).shows(0, &[]);
    body
}

#[test]
fn a_message_that_cannot_be_written_keeps_its_place_and_its_attempts() {
    let server = Served::new("");
    server.run("put JOBS one two").shows(0, &[]);
    for form in ["", "--count 2", "--format json"] {
        let arguments = format!("JOBS {form}");
        if cfg!(target_os = "linux") {
            let full_disk = File::options().write(true).open("/dev/full").unwrap();
            ends(
                get(&server, &arguments, full_disk),
                1,
                "stays queued: No space left",
            );
        }
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        ends(get(&server, &arguments, writer), 1, "stays queued");
        ends(
            in_a_shell(&server, &format!("get {arguments} >&-")),
            1,
            "it is closed",
        );
        ends(
            in_a_shell(&server, &format!("get {arguments} 1</dev/zero")),
            1,
            "stays queued",
        );
        holds_untouched(&server, &["one", "two"]);
    }
    ends(in_a_shell(&server, "get JOBS >/dev/null"), 0, "");
    ends(
        get(
            &server,
            "JOBS",
            File::create(server.desk.0.path().join("out")).unwrap(),
        ),
        0,
        "",
    );
    assert_eq!(server.desk.read("out"), "two");
    holds_untouched(&server, &[]);
}

#[test]
fn a_reader_that_stops_early_leaves_the_rest_queued() {
    let server = Served::new("");
    server.run("put JOBS one two three").shows(0, &[]);
    let mut child = get(&server, "JOBS --count 3", Stdio::piped());
    let mut reader = child.stdout.take().unwrap();
    reader.read_exact(&mut [0; "one\n".len()]).unwrap();
    eventually("the second is in the pipe", || {
        rustix::io::ioctl_fionread(&reader).unwrap() > 0
    });
    drop(reader);
    ends(child, 1, "stays queued");
    holds_untouched(&server, &["two", "three"]);
}

#[test]
fn a_reader_that_waits_for_the_exit_gets_every_message() {
    let server = Served::new("");
    server.run("put JOBS one two three").shows(0, &[]);
    let mut child = get(&server, "JOBS --count 3", Stdio::piped());
    assert!(child.wait().unwrap().success());
    assert_eq!(
        child.wait_with_output().unwrap().stdout,
        b"one\ntwo\nthree\n"
    );
    holds_untouched(&server, &[]);
}

#[test]
fn a_get_that_is_killed_gives_its_message_back() {
    let server = Served::new("");
    let long = put_a_long_message(&server);
    server.run("put JOBS next").shows(0, &[]);
    let mut child = get(&server, "JOBS", Stdio::piped());
    eventually("it is held", || {
        server.queue("JOBS")["uncommitted_gets"] == 1
    });
    child.kill().unwrap();
    child.wait().unwrap();
    eventually("it is back", || {
        server.queue("JOBS")["uncommitted_gets"] == 0
    });
    holds_untouched(&server, &[&long, "next"]);
}

#[test]
fn a_message_that_was_written_but_not_removed_is_reported() {
    let server = Served::new("");
    let long = put_a_long_message(&server);
    let mut child = get(&server, "JOBS --member MQ02", Stdio::piped());
    eventually("it is held", || {
        server.queue("JOBS")["uncommitted_gets"] == 1
    });
    server.order("fail", "member:MQ02");
    assert_eq!(
        std::io::read_to_string(child.stdout.take().unwrap()).unwrap(),
        long
    );
    ends(child, 1, "was written, but may still be queued");
    eventually("it is back", || server.messages("JOBS").len() == 1);
    holds_untouched(&server, &[&long]);
}

#[test]
fn a_terminal_takes_only_what_it_can_show_whole() {
    let server = Served::new("");
    let terminal = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    pty::grantpt(&terminal).unwrap();
    pty::unlockpt(&terminal).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let screen = rustix::fs::open(
        pty::ptsname(&terminal, Vec::new()).unwrap(),
        flags,
        Mode::empty(),
    )
    .unwrap();
    let mut lines = BufReader::new(File::from(terminal)).lines();

    server
        .run("put JOBS 'a\tb' 'ring\u{7}\u{9b}'")
        .shows(0, &[]);
    ends(
        get(&server, "JOBS --count 2", screen.try_clone().unwrap()),
        1,
        "a terminal cannot show",
    );
    assert_eq!(lines.next().unwrap().unwrap(), "a\tb");
    holds_untouched(&server, &["ring\u{7}\u{9b}"]);
    ends(
        get(&server, "JOBS --format json", screen.try_clone().unwrap()),
        0,
        "",
    );
    assert!(
        lines
            .next()
            .unwrap()
            .unwrap()
            .contains(r#""ring\u0007\u009b""#)
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_put_from_a_closed_input_is_no_empty_message() {
    let server = Served::new("");
    ends(
        in_a_shell(&server, "put JOBS <&-"),
        2,
        "cannot read standard input",
    );
    ends(
        in_a_shell(&server, "put JOBS one two >/dev/full"),
        1,
        "was put, and none after it",
    );
    holds_untouched(&server, &["one"]);
}
