use std::{io::Read, net::TcpListener};

use crate::support::{Served, desk};

#[test]
fn messages_go_in_and_out_unchanged() {
    let server = Served::new("");
    server.desk.write("binary", b"\xff\0\n");
    let id = server
        .run("put REPLY --file binary --persistent --correl-id c1 --property k=a=b")
        .shows(0, &[])
        .out;
    server
        .pipe("put REPLY --priority 3", "line\n\x1b[2Jend")
        .shows(0, &[]);
    server
        .run("browse REPLY")
        .shows(0, &["NP 12 B line [2Jend", id.trim(), "3 B (binary)"]);
    let described = server
        .run(&format!("browse REPLY --format json --id {id}"))
        .json();
    assert_eq!(
        [&described["correl_id"], &described["properties"]["k"]],
        ["c1", "a=b"]
    );

    let output = server
        .desk
        .command(&format!("get REPLY --correl-id c1 --url {}", server.http))
        .output()
        .unwrap();
    assert_eq!(output.stdout, b"\xff\0\n");
    assert_eq!(server.run("get REPLY --count 5").out, "line\n\x1b[2Jend\n");
    server.run("get REPLY --wait 1ms").shows(1, &["2033"]);
    server.run("put QUOTE x --persistent").shows(1, &["2048"]);
    server
        .run("put QUOTE x --property k=1 --property k=2")
        .shows(2, &["given twice"]);
}

#[test]
fn a_lost_answer_leaves_the_outcome_unknown() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let put = format!("put PAY x --url {}", listener.local_addr().unwrap());
    let server =
        std::thread::spawn(move || listener.accept().unwrap().0.read_exact(&mut [0]).unwrap());
    desk()
        .run(&put)
        .shows(1, &["it is unknown whether the request was carried out"]);
    server.join().unwrap();
}

#[test]
fn browsing_pages_and_purging_works_beside_a_consumer() {
    let server = Served::new("");
    let mut client = server.connect("");
    (0..1201)
        .for_each(|number| _ = client.send("SEND|destination:/queue/QUOTE", number.to_string()));
    client
        .send(
            "SUBSCRIBE|destination:/queue/QUOTE|id:s|ack:client-individual",
            "",
        )
        .expect("MESSAGE");
    let listed = server.run("browse QUOTE --limit 1100").out;
    assert!(
        listed
            .lines()
            .map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap())
            .eq(1..=1100)
    );
    server.run("purge QUOTE").shows(0, &["1200 purged"]);
    client.ask("DISCONNECT", "");
    server.run("purge QUOTE").shows(0, &["1 purged"]);
    server.run("purge NONE").shows(1, &["2085"]);
}

#[test]
fn a_runbook_runs_against_a_server() {
    let server = Served::new("");
    server.run("put PAY kept").shows(0, &[]);
    server.run("fail structure:KEPT").shows(0, &[]);
    server.run("get PAY").shows(1, &["2373"]);
    let runbook = "DISPLAY CFSTATUS(KEPT) +\n STATUS\nRECOVER CFSTRUCT(KEPT)\nDELETE QLOCAL(NONE)";
    server.pipe("mqsc", runbook).shows(
        10,
        &[
            "STATUS(FAILED)",
            "3 : RECOVER",
            "CSQE131I",
            "3 MQSC commands read.",
        ],
    );
    assert_eq!(server.run("get PAY").out, "kept");
    server.run("fail member:MQ02").shows(0, &[]);
    server.run("put PAY x --member MQ02").shows(1, &["2059"]);
    server.run("restart member:MQ02").shows(0, &[]);
    server.run("put PAY x --member MQ02").shows(0, &[]);
    server
        .run("fail member:MQ09")
        .shows(2, &["there is no member"]);
    server
        .run("mqsc --member MQ09")
        .shows(20, &["there is no member"]);
    server.desk.run("mqsc --user ops").shows(2, &["--url"]);
    server
        .run("mqsc --dir other")
        .shows(2, &["cannot be used with"]);
}

#[test]
fn a_server_that_cannot_start_says_why() {
    let (server, ports) = (Served::new(""), "--http 127.0.0.1:0 --stomp 127.0.0.1:0");
    server
        .desk
        .run(&format!("serve {ports} --dir group"))
        .shows(1, &["in use"]);
    server
        .desk
        .run(&format!("serve {ports} --layout other"))
        .shows(2, &["it has mixed, segregated"]);
    server
        .desk
        .run(&format!(
            "serve --http {} --stomp 127.0.0.1:0 --dir new",
            server.http
        ))
        .shows(1, &["cannot listen"]);
    assert!(!server.desk.0.path().join("new").exists());
}
