use std::io::Read;

use crate::support::{Served, Stomp, eventually};

const TAKE_PAY: &str = "SUBSCRIBE|destination:/queue/PAY|id:s|ack:client-individual";

#[test]
fn headers_and_bytes_come_back_as_sent() {
    let server = Served::new("");
    let mut client = server.connect("localhost");
    let headers = "priority:6|priority:1|correlation-id:c-1|reply-to:/queue/REPLY|a\\cb:x\\ny|expires:99999999999999";
    client.ask(
        &format!("SEND|destination:/queue/PAY|{headers}|backout-count:9"),
        b"\0\xff",
    );
    let message = client.send(TAKE_PAY, "").expect("MESSAGE");
    let names = [
        "subscription",
        "persistent",
        "priority",
        "correlation-id",
        "reply-to",
        "a\\cb",
        "backout-count",
    ];
    assert_eq!(
        names.map(|name| &message[name]),
        ["s", "true", "6", "c-1", "/queue/REPLY", "x\\ny", "0"]
    );
    assert_eq!(message.body, b"\0\xff");
    client
        .ask(&format!("ACK|id:{}", &message["ack"]), "")
        .ask("DISCONNECT", "");
    assert!(server.messages("PAY").is_empty());
}

#[test]
fn jms_names_the_correlation_id_too_and_a_property_may_have_a_headers_name() {
    let server = Served::new("");
    let mut client = server.connect("");
    client.ask(
        "SEND|destination:/queue/REPLY|JMSCorrelationID:c-2",
        "selected",
    );
    let message = client
        .send(
            "SUBSCRIBE|destination:/queue/REPLY|id:r|correlation-id:c-2",
            "",
        )
        .expect("MESSAGE");
    assert_eq!((message.text(), &message["ack"]), ("selected", ""));

    let put = "PUT /api/v1/organizations/o/environments/e/destinations/PAY/messages/a";
    server
        .bare(put, r#"{"body": "", "properties": {"priority": "gold"}}"#)
        .is(201);
    let message = client.send(TAKE_PAY, "").expect("MESSAGE");
    assert_eq!(&message["property.priority"], "gold");
    assert_ne!(&message["priority"], "gold");
}

#[test]
fn a_header_that_cannot_be_honoured_is_refused_and_changes_nothing() {
    let server = Served::new("");
    server
        .connect("")
        .ask("SEND|destination:/queue/REPLY|correlation-id:c", "kept");
    let subscribe = "SUBSCRIBE|destination:/queue/REPLY|id:s";
    let send = "SEND|destination:/queue/REPLY";
    for (frame, headers, cause) in [
        (subscribe, "browser:true", "browser:true is not valid"),
        (subscribe, "activemq.exclusive:true", "leave it out"),
        (subscribe, "transaction:t", "leave it out"),
        (subscribe, "activemq.prefetchSize:1001", "use 1 to 1000"),
        (
            subscribe,
            "activemq.prefetchSize:2|prefetch-count:3",
            "says otherwise",
        ),
        (subscribe, "correlation-id:", "every message"),
        (
            subscribe,
            "correlation-id:d|selector:JMSCorrelationID = 'c'",
            "not both",
        ),
        (send, "AMQ_SCHEDULED_DELAY:5000", "delivers at once"),
        (send, "x-delay:5000", "delivers at once"),
        (send, "reply-to:/topic/NEWS", "use /queue/NAME"),
        (
            send,
            "correlation-id:c|JMSCorrelationID:d",
            "says otherwise",
        ),
        ("NACK|id:1", "requeue:false", "ACK it"),
    ] {
        server
            .connect("")
            .send(&format!("{frame}|{headers}"), "")
            .ends_with(cause);
    }
    assert_eq!(server.bodies("REPLY"), ["kept"]);
}

#[test]
fn automatic_acknowledgement_stops_at_a_persistent_message_and_leaves_it_untouched() {
    let server = Served::new("");
    let mut sender = server.connect("");
    for (body, persistent) in [
        ("quote", false),
        ("first", true),
        ("tick", false),
        ("second", true),
    ] {
        sender.ask(
            &format!("SEND|destination:/queue/PAY|persistent:{persistent}"),
            body,
        );
    }
    let subscribe = "SUBSCRIBE|destination:/queue/PAY|id:s|prefetch-count:50";
    let mut client = server.connect("");
    assert_eq!(client.send(subscribe, "").expect("MESSAGE").text(), "quote");
    client.ends_with("ack:client-individual");
    let refusal = server
        .connect("")
        .send(&format!("{subscribe}|ack:auto|receipt:7"), "")
        .ends_with("is persistent");
    assert_eq!(&refusal["receipt-id"], "7");
    assert_eq!(server.bodies("PAY"), ["first", "tick", "second"]);
    assert_eq!(server.back_outs("PAY"), [0, 0, 0]);
}

#[test]
fn a_persistent_message_that_wakes_an_automatic_subscriber_goes_to_the_next_in_line() {
    let server = Served::new("");
    let mut automatic = server.connect("");
    let mut careful = server.connect("");
    automatic.ask("SUBSCRIBE|destination:/queue/PAY|id:s", "");
    eventually("it is first in line", || {
        server.queue("PAY")["waiting"] == 1
    });
    careful.ask(TAKE_PAY, "");
    eventually("both wait", || server.queue("PAY")["waiting"] == 2);
    server.run("put PAY wages").shows(0, &[]);
    let message = careful.expect("MESSAGE");
    assert_eq!((message.text(), &message["backout-count"]), ("wages", "0"));
    automatic.ends_with("ack:client-individual");
}

#[test]
fn the_window_suits_the_kind_of_acknowledgement_unless_it_is_stated() {
    let server = Served::new("");
    let mut client = server.connect("");
    for number in 0..75 {
        client.ask("SEND|destination:/queue/QUOTE", number.to_string());
    }
    for (headers, window) in [
        ("ack:client-individual", 1),
        ("ack:client-individual|activemq.prefetchSize:4", 4),
        ("ack:client|prefetch-count:3", 3),
    ] {
        let mut holder = server.connect("");
        holder.send(
            &format!("SUBSCRIBE|destination:/queue/QUOTE|id:s|{headers}"),
            "",
        );
        for _ in 0..window {
            holder.expect("MESSAGE");
        }
        assert_eq!(
            server.queue("QUOTE")["uncommitted_gets"],
            window,
            "{headers}"
        );
        holder.ask("DISCONNECT", "");
    }
    client.send("SUBSCRIBE|destination:/queue/QUOTE|id:s|ack:client", "");
    for number in 0..75 {
        let message = client.expect("MESSAGE");
        assert_eq!(message.text(), number.to_string());
        if number % 25 == 24 {
            client.send(&format!("ACK|id:{}", &message["ack"]), "");
        }
    }
    client.ask("DISCONNECT", "");
    assert_eq!(server.queue("QUOTE")["depth"], 0);
}

#[test]
fn a_host_that_looks_like_a_member_and_is_none_gives_2058() {
    let server = Served::new("");
    let connect = |host: &str| {
        let mut client = Stomp::open(&server.stomp);
        client.send(&format!("CONNECT|accept-version:1.2|host:{host}"), "");
        client
    };
    for host in ["MQ07", "CSQ1", "QM1", "mq07", "MQ002"] {
        assert_eq!(
            &connect(host).ends_with("MQ01, MQ02, MQ03")["reason-code"],
            "2058",
            "{host}"
        );
    }
    for (host, member) in [
        ("mq02", "MQ02"),
        ("mq", "MQ01"),
        ("/", "MQ01"),
        ("127.0.0.1", "MQ01"),
    ] {
        assert_eq!(
            &connect(host).expect("CONNECTED")["member"],
            member,
            "{host}"
        );
    }
}

#[test]
fn transactions_are_separate_units_of_work() {
    let server = Served::new("");
    let mut client = server.connect("MQ01");
    for name in ["kept", "aborted", "abandoned"] {
        client.send(&format!("BEGIN|transaction:{name}"), "").ask(
            &format!("SEND|destination:/queue/PAY|transaction:{name}"),
            name,
        );
    }
    assert!(server.messages("PAY").is_empty());
    client
        .ask("COMMIT|transaction:kept", "")
        .ask("ABORT|transaction:aborted", "")
        .ask("DISCONNECT", "");
    assert_eq!(
        (server.bodies("PAY"), &server.queue("PAY")["depth"]),
        (vec!["kept".to_owned()], &1.into())
    );
}

#[test]
fn nack_abort_and_a_lost_connection_back_a_delivery_out() {
    let server = Served::new("");
    server.run("put PAY first second").shows(0, &[]);
    let mut client = server.connect("MQ01");
    let message = client.send(TAKE_PAY, "").expect("MESSAGE");
    let message = client
        .send(&format!("NACK|id:{}", &message["ack"]), "")
        .expect("MESSAGE");
    assert_eq!((message.text(), &message["backout-count"]), ("first", "1"));

    client
        .send("BEGIN|transaction:t", "")
        .send("SEND|destination:/queue/REPLY|transaction:t", "reply");
    assert_eq!(
        client
            .send(&format!("ACK|id:{}|transaction:t", &message["ack"]), "")
            .expect("MESSAGE")
            .text(),
        "second"
    );
    client.ask("ABORT|transaction:t", "");
    drop(client);
    eventually("both are back", || {
        server.bodies("PAY") == ["first", "second"]
    });
    assert_eq!(server.back_outs("PAY"), [2, 1]);
    assert!(server.messages("REPLY").is_empty());
}

#[test]
fn an_acknowledgement_in_client_mode_covers_the_earlier_ones_in_version_1_1_too() {
    let server = Served::new("");
    server.run("put PAY a b c").shows(0, &[]);
    let mut client = Stomp::open(&server.stomp);
    assert_eq!(
        &client
            .send("STOMP|accept-version:1.0,1.1", "")
            .expect("CONNECTED")["version"],
        "1.1"
    );
    client.send(
        "SUBSCRIBE|destination:/queue/PAY|id:s|ack:client|prefetch-count:5",
        "",
    );
    let [_, second, _] = [(); 3].map(|()| client.expect("MESSAGE"));
    client
        .ask(
            &format!("ACK|subscription:s|message-id:{}", &second["message-id"]),
            "",
        )
        .ask("DISCONNECT", "");
    assert_eq!(server.bodies("PAY"), ["c"]);
}

#[test]
fn a_selector_takes_only_its_correlation_id_and_needs_the_index() {
    let server = Served::new("");
    let (mut waiter, mut sender) = (server.connect("MQ01"), server.connect("MQ02"));
    let id = "550e8400-e29b-41d4-a716-44665544000";
    waiter.ask(
        &format!("SUBSCRIBE|destination:/queue/REPLY|id:s|selector:JMSCorrelationID = '{id}1'"),
        "",
    );
    (0..2).for_each(|last| {
        _ = sender.ask(
            &format!("SEND|destination:/queue/REPLY|correlation-id:{id}{last}"),
            last.to_string(),
        )
    });
    assert_eq!(
        (waiter.expect("MESSAGE").text(), server.bodies("REPLY")),
        ("1", vec!["0".to_owned()])
    );
    let error = sender
        .send(
            &format!("{TAKE_PAY}|selector:JMSCorrelationID='x'|receipt:9"),
            "",
        )
        .ends_with("INDXTYPE(CORRELID)");
    assert_eq!([&error["reason-code"], &error["receipt-id"]], ["2207", "9"]);
    waiter
        .send(
            "SUBSCRIBE|destination:/queue/REPLY|id:t|selector:colour = 'red'",
            "",
        )
        .ends_with("the only one is JMSCorrelationID");
}

#[test]
fn a_failed_member_drops_its_clients_and_a_peer_redelivers() {
    let server = Served::new("");
    let (mut doomed, mut idle, mut peer) = (
        server.connect("MQ02"),
        server.connect("MQ02"),
        server.connect("MQ03"),
    );
    doomed
        .ask("SEND|destination:/queue/PAY|persistent:false", "work")
        .send(TAKE_PAY, "")
        .expect("MESSAGE");
    doomed
        .send("BEGIN|transaction:t", "")
        .ask("SEND|destination:/queue/REPLY|transaction:t", "half done");
    peer.ask(TAKE_PAY, "");
    server.order("fail", "member:MQ02");
    assert_eq!(
        [
            &doomed.ends_with("ended")["reason-code"],
            &idle.ends_with("ended")["reason-code"]
        ],
        ["2009"; 2]
    );
    let message = peer.expect("MESSAGE");
    assert_eq!(
        (
            message.text(),
            &message["backout-count"],
            &server.queue("REPLY")["depth"]
        ),
        ("work", "1", &0.into())
    );
    Stomp::open(&server.stomp)
        .send("CONNECT|accept-version:1.2|host:MQ02", "")
        .ends_with("2059");
    server.order("restart", "member:MQ02");
    server
        .connect("MQ02")
        .ask("SEND|destination:/queue/PAY", "again");
}

#[test]
fn a_structure_failure_backs_out_a_whole_transaction() {
    let server = Served::new("");
    let (mut client, mut waiter) = (server.connect("MQ01"), server.connect("MQ01"));
    client
        .send("BEGIN|transaction:t", "")
        .send("SEND|destination:/queue/PAY|transaction:t", "");
    client.ask("SEND|destination:/queue/QUOTE|transaction:t", "");
    waiter.ask("SUBSCRIBE|destination:/queue/QUOTE|id:s", "");
    server.order("fail", "structure:FAST");
    assert_eq!(&waiter.ends_with("failed")["reason-code"], "2373");
    assert_eq!(
        &client
            .send("COMMIT|transaction:t", "")
            .ends_with("backed out")["reason-code"],
        "2003"
    );
    assert_eq!(server.queue("PAY")["depth"], 0);
}

#[test]
fn a_slow_reader_leaves_messages_queued_and_then_gets_them_all_in_order() {
    const COUNT: usize = 200;
    let server = Served::new("");
    let (mut reader, mut sender) = (server.connect("MQ01"), server.connect("MQ02"));
    reader.ask("SUBSCRIBE|destination:/queue/QUOTE|id:s", "");
    (0..COUNT).for_each(|number| {
        _ = sender.ask("SEND|destination:/queue/QUOTE", vec![number as u8; 1 << 19])
    });
    assert!(
        server.queue("QUOTE")["depth"].as_u64() > Some(COUNT as u64 / 2),
        "socket buffers hold far less than half"
    );
    (0..COUNT).for_each(|number| assert_eq!(reader.expect("MESSAGE").body[0], number as u8));
}

#[test]
fn a_put_wakes_one_of_many_and_unsubscribing_closes_the_queue() {
    let server = Served::new("");
    let mut client = server.connect("MQ01");
    (0..20).for_each(|id| {
        _ = client.ask(
            &format!("SUBSCRIBE|destination:/queue/PAY|id:{id}|ack:client-individual"),
            "",
        )
    });
    eventually("all wait", || server.queue("PAY")["waiting"] == 20);
    let message = client
        .send("SEND|destination:/queue/PAY", "")
        .expect("MESSAGE");
    assert_eq!(server.queue("PAY")["waiting"], 19);
    (0..20).for_each(|id| _ = client.ask(&format!("UNSUBSCRIBE|id:{id}"), ""));
    client.ask(&format!("ACK|id:{}", &message["ack"]), "");
    assert_eq!(
        ["input_handles", "uncommitted_gets", "depth"].map(|key| server.queue("PAY")[key].clone()),
        [0; 3]
    );
}

#[test]
fn heart_beats_go_both_ways() {
    let server = Served::new("");
    let mut listener = Stomp::open(&server.stomp);
    assert_eq!(
        &listener
            .send("CONNECT|accept-version:1.2|heart-beat:0,1", "")
            .expect("CONNECTED")["heart-beat"],
        "100,0"
    );
    let mut beats = [0; 3];
    listener.0.read_exact(&mut beats).unwrap();
    assert_eq!(&beats, b"\n\n\n");
    let mut silent = Stomp::open(&server.stomp);
    silent
        .send("CONNECT|accept-version:1.2|heart-beat:100,0", "")
        .expect("CONNECTED");
    silent.ends_with("no heart-beat");
}

#[test]
fn a_frozen_consumer_loses_its_messages_though_its_socket_is_full() {
    let server = Served::new("");
    let (mut sender, mut frozen) = (server.connect(""), Stomp::open(&server.stomp));
    (0..3).for_each(|_| {
        _ = sender.ask(
            "SEND|destination:/queue/PAY|persistent:false",
            vec![0; 10 << 20],
        )
    });
    frozen
        .send("CONNECT|accept-version:1.2|heart-beat:500,0", "")
        .send(&format!("{TAKE_PAY}|prefetch-count:3"), "");
    eventually("it holds them", || server.queue("PAY")["depth"] == 0);
    eventually("they are back", || server.queue("PAY")["depth"] == 3);
    let counts = server
        .ask("GET /plexq/v1/queues/PAY/messages?preview=0", "")
        .json()["messages"]
        .clone();
    assert_eq!(
        [0, 2].map(|place| counts[place]["backout_count"].clone()),
        [1, 0],
        "the last was never sent"
    );
}

#[test]
fn a_nack_that_a_failure_has_undone_backs_out_its_transaction() {
    let server = Served::new("");
    let mut client = server.connect("");
    let message = client
        .ask("SEND|destination:/queue/QUOTE", "")
        .send(&TAKE_PAY.replace("PAY", "QUOTE"), "")
        .expect("MESSAGE");
    client
        .send("BEGIN|transaction:t", "")
        .send(&format!("NACK|id:{}|transaction:t", &message["ack"]), "");
    client
        .send("SEND|destination:/queue/PAY|transaction:t", "")
        .ask("UNSUBSCRIBE|id:s", "");
    server.order("fail", "structure:FAST");
    client.send("COMMIT|transaction:t", "").ends_with("2003");
    assert_eq!(server.queue("PAY")["depth"], 0);
}

#[test]
fn clients_share_a_member_that_has_its_links_unless_they_name_the_group() {
    let server = Served::new("");
    let members = |host: &str| {
        [(); 2].map(|()| {
            let mut client = Stomp::open(&server.stomp);
            client
                .send(&format!("CONNECT|accept-version:1.2|host:{host}"), "")
                .expect("CONNECTED")["member"]
                .to_owned()
        })
    };
    let [one, another] = members("QSG1");
    assert_ne!(one, another);
    assert_eq!(members("localhost"), ["MQ01"; 2]);
    server.order("fail", "link:MQ01");
    assert_eq!(members("localhost"), ["MQ02"; 2]);
}

#[test]
fn a_client_that_stops_reading_is_still_obeyed_and_holds_a_bounded_amount() {
    let server = Served::new("");
    let mut sender = server.connect("");
    for _ in 0..20 {
        sender.ask("SEND|destination:/queue/QUOTE", vec![b'x'; 4 << 20]);
    }
    let mut worker = server.connect("");
    let first = worker
        .send("SUBSCRIBE|destination:/queue/QUOTE|id:s|ack:client", "")
        .expect("MESSAGE");
    eventually("it has got ahead", || {
        server.queue("QUOTE")["depth"].as_u64() < Some(12)
    });
    worker.send(
        "SEND|destination:/queue/PAY|persistent:false",
        vec![b'y'; 8 << 20],
    );
    worker.send(&format!("ACK|id:{}", &first["ack"]), "");
    eventually("its reply is put", || server.queue("PAY")["depth"] == 1);
    assert!(server.queue("QUOTE")["depth"].as_u64() > Some(4));
}
