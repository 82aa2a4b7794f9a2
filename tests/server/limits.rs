use std::{
    io::{Read, Write},
    net::TcpStream,
};

use crate::support::{PATIENCE, Served, Stomp, eventually};

fn answer_to(server: &Served, request: &str) -> String {
    let (mut stream, mut answer) = (TcpStream::connect(&server.http).unwrap(), String::new());
    stream
        .set_read_timeout(Some(PATIENCE))
        .and(stream.write_all(request.as_bytes()))
        .unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
fn a_bad_frame_ends_its_own_connection_and_says_why() {
    let server = Served::new("--max-message 1KiB");
    let mut bystander = server.connect("MQ01");
    bystander
        .send("BEGIN|transaction:t", "")
        .ask("SEND|destination:/queue/PAY|transaction:t", [b'x'; 1024]);
    let long = "x".repeat(70_000);
    for (head, body, cause) in [
        (
            "SEND|destination:/queue/PAY",
            &long[..1025],
            "at most 1.0 KiB",
        ),
        (&format!("SEND|a:{long}"), "", "at most 64.0 KiB"),
        ("SEND", "", "needs a destination"),
        ("SEND|destination:/topic/PAY", "", "use /queue/NAME"),
        ("SEND|destination:/queue/PAY|priority:10", "", "2050"),
        (
            "SEND|destination:/queue/PAY|persistent:maybe",
            "",
            "true or false",
        ),
        ("SEND|destination:/queue/QUOTE|persistent:true", "", "2048"),
        (
            "SEND|destination:/queue/PAY|transaction:t",
            "",
            "has not begun",
        ),
        ("SUBSCRIBE|destination:/queue/NONE|id:1", "", "2085"),
        (
            "SUBSCRIBE|destination:/queue/PAY|id:1|prefetch-count:0",
            "",
            "use 1 to 1000",
        ),
        ("ACK|id:1", "", "no delivery"),
        ("PUBLISH", "", "not a STOMP client's command"),
    ] {
        server.connect("MQ01").send(head, body).ends_with(cause);
    }
    Stomp::open(&server.stomp)
        .send("SEND|destination:/queue/PAY", "")
        .ends_with("first frame");
    assert_eq!(
        &Stomp::open(&server.stomp)
            .send("CONNECT", "")
            .ends_with("1.1 or 1.2")["version"],
        "1.1,1.2"
    );
    let mut greedy = server.connect("MQ01");
    (0..64).for_each(|name| _ = greedy.send(&format!("BEGIN|transaction:{name}"), ""));
    greedy
        .ask("SEND|destination:/queue/PAY|transaction:63", "")
        .send("BEGIN|transaction:64", "")
        .ends_with("at most 64");

    bystander.ask("COMMIT|transaction:t", "");
    assert_eq!(server.queue("PAY")["depth"], 1);
}

#[test]
fn a_bad_request_gets_its_status() {
    let server = Served::new("--max-message 1KiB");
    let put = "POST /plexq/v1/queues/PAY/messages HTTP/1.1\r\nhost: localhost\r\nibm-mq-rest-csrf-token:\r\n";
    for (request, status) in [
        ("nonsense\r\n\r\n".to_owned(), "400"),
        (format!("{put}a: {}\r\n\r\n", "x".repeat(400_000)), "431"),
        (
            format!(
                "{put}connection: close\r\na: {}\r\n\r\n",
                "x".repeat(70_000)
            ),
            "431",
        ),
        (format!("{put}content-length: 99999999999\r\n\r\n"), "413"),
        (
            format!(
                "{put}transfer-encoding: chunked\r\n\r\n401\r\n{:1025}\r\n",
                ""
            ),
            "413",
        ),
        (
            format!(
                "{put}connection: close\r\ntransfer-encoding: chunked\r\n\r\n400\r\n{:1024}\r\n0\r\n\r\n",
                ""
            ),
            "201",
        ),
    ] {
        assert_eq!(&answer_to(&server, &request)[9..12], status);
    }
    assert_eq!(server.queue("PAY")["depth"], 1);
}

#[test]
fn stalled_and_idle_clients_are_told_and_dropped_but_a_waiting_consumer_stays() {
    let server = Served::new("--stall-timeout 1s --idle-timeout 2s");
    let (mut consumer, mut idle, mut halting) =
        (server.connect(""), server.connect(""), server.connect(""));
    consumer.ask(
        "SUBSCRIBE|destination:/queue/PAY|id:s|ack:client-individual",
        "",
    );
    idle.send("BEGIN|transaction:t", "")
        .ask("SEND|destination:/queue/REPLY|transaction:t", "");
    halting
        .0
        .get_mut()
        .write_all(b"SEND\ndestination:/queue/PAY\n\nhalf")
        .unwrap();
    let mut mute = Stomp::open(&server.stomp);
    let body =
        "POST /plexq/v1/fail HTTP/1.1\r\nibm-mq-rest-csrf-token:\r\ncontent-length: 9\r\n\r\n{";
    for request in ["GET /healthz HTT", body] {
        assert!(answer_to(&server, request).contains("did not arrive whole within 1s"));
    }
    assert!(
        answer_to(&server, "GET /healthz HTTP/1.1\r\n\r\n").ends_with("ok\n"),
        "an idle connection only closes"
    );
    halting.ends_with("within 1s");
    mute.ends_with("within 1s");
    idle.ends_with("idle for 2s");
    assert_eq!(server.queue("REPLY")["depth"], 0);
    server.run("put PAY late").shows(0, &[]);
    assert_eq!(consumer.expect("MESSAGE").text(), "late");
}

#[test]
fn a_full_port_refuses_and_leaves_the_other_alone() {
    let server = Served::new("--max-connections 2");
    let clients = [server.connect(""), server.connect("")];
    assert_eq!(
        &Stomp::open(&server.stomp).ends_with("limit of 2 connections")["reason-code"],
        "2025"
    );
    server.bare("GET /healthz", "").is(200);
    drop(clients);
    eventually("a place is free", || {
        Stomp::open(&server.stomp)
            .send("CONNECT|accept-version:1.2", "")
            .try_receive()
            .unwrap()
            .command
            == "CONNECTED"
    });
    let _holders = [(); 2].map(|()| TcpStream::connect(&server.http).unwrap());
    assert!(
        answer_to(
            &server,
            "GET /healthz HTTP/1.1\r\nconnection: close\r\n\r\n"
        )
        .starts_with("HTTP/1.1 503")
    );
}

#[test]
fn answers_that_nobody_reads_are_bounded_and_small_ones_still_pass() {
    let server = Served::new("");
    server.connect("").ask(
        "SEND|destination:/queue/PAY|persistent:false",
        vec![b'x'; 16 << 20],
    );
    let browse = || {
        let (mut stream, mut start) = (TcpStream::connect(&server.http).unwrap(), [0; 12]);
        stream
            .write_all(b"GET /ibmmq/rest/v3/messaging/qmgr/QSG1/queue/PAY/message HTTP/1.1\r\n\r\n")
            .unwrap();
        stream.read_exact(&mut start).unwrap();
        start.ends_with(b"200").then_some(stream)
    };
    let stalled: Vec<_> = std::iter::from_fn(browse).take(30).collect();
    assert_eq!(stalled.len(), 16);
    server
        .connect("")
        .ask("SEND|destination:/queue/QUOTE", vec![b'x'; 3 << 20]);
    server
        .bare(
            "GET /api/v1/organizations/o/environments/e/destinations/QUOTE/messages",
            "",
        )
        .is(503);
    server.run("get QUOTE").shows(1, &["try again shortly"]);
    let refused = server
        .ask("GET /plexq/v1/queues/QUOTE/messages?preview=0", "")
        .json();
    assert_eq!(refused["messages"][0]["backout_count"], 0);
    assert_eq!(server.queue("PAY")["depth"], 1);
    drop(stalled);
    eventually("the budget is back", || browse().is_some());

    let script = serde_json::json!({"text": "DISPLAY QLOCAL(*)\n".repeat(3000)}).to_string();
    assert!(
        server
            .ask("POST /plexq/v1/mqsc", script)
            .body
            .contains("displayed as much as one may")
    );
}
