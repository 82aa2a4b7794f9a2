use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::mpsc,
};

use serde_json::Value;

use crate::support::{PATIENCE, Served, eventually};

/// A webhook that gives each call the status that `status` picks by the call's number.
fn webhook(status: fn(usize) -> u16) -> (String, mpsc::Receiver<Value>) {
    let (listener, (sender, calls)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let flag = format!("--webhook http://{}/hook", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (number, stream) in listener.incoming().enumerate() {
            let mut stream = BufReader::new(stream.unwrap());
            let head: Vec<_> = stream
                .by_ref()
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let length = head
                .iter()
                .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let alert = serde_json::from_reader(stream.by_ref().take(length?)).ok()?;
            write!(
                stream.get_mut(),
                "HTTP/1.1 {} -\r\nconnection: close\r\ncontent-length: 0\r\n\r\n",
                status(number)
            )
            .ok()?;
            sender.send(alert).ok()?;
        }
        Some(())
    });
    (flag, calls)
}

#[test]
fn each_alert_is_an_event_a_metric_and_a_call_that_is_tried_again() {
    let (flag, calls) = webhook(|number| if number == 0 { 503 } else { 200 });
    let server = Served::new(&format!(
        "{flag} --set layouts.only.structures.FAST.size=23MiB"
    ));
    let next = || {
        let alert = calls.recv_timeout(PATIENCE).unwrap();
        ["group", "kind", "subject"]
            .map(|key| alert[key].as_str().unwrap().to_owned())
            .join(" ")
    };
    server.order("fail", "structure:FAST");
    assert_eq!([next(), next()], ["QSG1 StructureFailed FAST"; 2]);

    let mut client = server.connect("");
    while server.metric("plexq_structure_used_ratio", "FAST") < Some(0.81) {
        (0..20).for_each(|_| _ = client.ask("SEND|destination:/queue/QUOTE", [0; 1000]));
    }
    assert_eq!(next(), "QSG1 StructureNearlyFull FAST");
    client
        .ask("SEND|destination:/queue/JOBS", "")
        .send("SUBSCRIBE|destination:/queue/JOBS|id:s|ack:client", "");
    for _ in 0..2 {
        let message = client.expect("MESSAGE");
        client.send(&format!("NACK|id:{}", &message["ack"]), "");
    }
    assert_eq!(next(), "QSG1 Poisoned JOBS");
    eventually("it is counted", || {
        server.metric("plexq_alerts_total", "Poisoned") == Some(1.0)
    });
    assert!(
        server
            .ask("GET /plexq/v1/events", "")
            .body
            .contains("1 message of JOBS moved to poison queue POISON")
    );
}

#[test]
fn a_stale_backup_alerts_once_and_a_dead_webhook_gets_five_calls() {
    let (flag, calls) = webhook(|_| 500);
    let server = Served::new(&format!("{flag} --backup-stale-after 1ms"));
    eventually("it gives up", || {
        server.metric("plexq_alerts_undelivered_total", "QSG1") == Some(1.0)
    });
    assert!(
        calls
            .try_iter()
            .map(|alert| alert["kind"].clone())
            .eq(["BackupStale"; 5])
    );
    assert_eq!(
        ["KEPT", "FAST"].map(|name| server.metric("plexq_structure_backup_stale", name)),
        [Some(1.0), Some(0.0)]
    );
    server
        .desk
        .run("serve --http 127.0.0.1:0 --stomp 127.0.0.1:0 --webhook hooks")
        .shows(2, &["http://"]);
}

#[test]
fn an_https_webhook_is_called_over_tls() {
    const TLS_HANDSHAKE: u8 = 22;
    let (listener, (sender, first_bytes)) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let _server = Served::new(&format!(
        "--webhook https://{} --backup-stale-after 1ms",
        listener.local_addr().unwrap()
    ));
    std::thread::spawn(move || {
        let mut first = [0];
        listener.accept().unwrap().0.read_exact(&mut first).unwrap();
        sender.send(first)
    });
    assert_eq!(first_bytes.recv_timeout(PATIENCE), Ok([TLS_HANDSHAKE]));
}

#[test]
fn a_log_that_cannot_be_written_alerts_at_once_and_fails_the_health_check() {
    let (flag, calls) = webhook(|_| 200);
    let server = Served::new(&flag);
    server.ask("GET /healthz", "").is(200);
    // The member's first segment cannot be made.
    std::fs::create_dir(server.desk.0.path().join("group/MQ01-00000001.log")).unwrap();
    server
        .ask("POST /plexq/v1/queues/PAY/messages?member=MQ01", "pay")
        .is(500);
    assert_eq!(calls.recv_timeout(PATIENCE).unwrap()["kind"], "LogFailed");
    assert!(
        server
            .ask("GET /healthz", "")
            .is(503)
            .body
            .contains("cannot write its log")
    );
}
