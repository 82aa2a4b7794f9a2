use std::{io::Write, net::TcpStream};

use serde_json::json;

use crate::support::{Served, eventually};

fn at(version: u8, queue: &str) -> String {
    format!("/ibmmq/rest/v{version}/messaging/qmgr/QSG1/queue/{queue}/message")
}

#[test]
fn the_descriptor_and_properties_come_back() {
    let (server, path) = (Served::new(""), at(3, "REPLY"));
    let descriptor = "ibm-mq-md-persistence:persistent|ibm-mq-md-priority:7|ibm-mq-md-expiry:600000\
                      |ibm-mq-md-replyTo:PAY@MQ02|ibm-mq-md-correlationId:order 7|ibm-mq-usr:s;\"a,b\";string|ibm-mq-usr:n;7;long";
    server.ask(&format!("POST {path}"), "other").is(201);
    let put = server
        .ask(&format!("POST {path}|{descriptor}"), "héllo")
        .is(201);
    let id = put.header("ibm-mq-md-messageId");

    let browsed = server.bare(&format!("GET {path}"), "").is(200);
    let names = [
        "messageId",
        "persistence",
        "priority",
        "replyTo",
        "correlationId",
    ];
    assert_eq!(
        names.map(|name| browsed.header(&format!("ibm-mq-md-{name}"))),
        [id, "persistent", "7", "PAY@MQ02", "order 7"]
    );
    assert_eq!(
        (browsed.header("ibm-mq-usr"), &*browsed.body),
        ("n;7;long,s;\"a,b\";string", "héllo")
    );
    assert!((1..=600_000).contains(&browsed.header("ibm-mq-md-expiry").parse::<u32>().unwrap()));
    let listed = server.bare(&format!("GET {path}list?limit=1"), "").json();
    assert_eq!(
        listed,
        json!({"messages": [{"messageId": id, "correlationId": "order 7", "format": "MQSTR"}]})
    );
    assert_eq!(
        server
            .bare(&format!("GET {}", at(1, "REPLY")), "")
            .header("ibm-mq-md-messageId"),
        &id[3..]
    );

    server
        .ask(&format!("DELETE {path}?correlationId=order%208"), "")
        .is(204);
    server
        .ask(&format!("DELETE {path}?correlationId="), "")
        .is(400);
    assert_eq!(
        server
            .ask(&format!("DELETE {path}?correlationId=order%207"), "")
            .body,
        "héllo"
    );
    assert_eq!(server.bodies("REPLY"), ["other"]);
}

#[test]
fn a_put_is_not_persistent_unless_it_says_so_and_old_versions_put_at_4() {
    let server = Served::new("");
    server.ask(&format!("POST {}", at(2, "PAY")), "").is(201);
    let message = &server.messages("PAY")[0];
    assert_eq!(
        (&message["persistent"], &message["priority"]),
        (&json!(false), &json!(4))
    );
}

#[test]
fn refusals_carry_ibms_body_and_mqs_reason() {
    let server = Served::new("");
    let put = |queue, more: &str| server.ask(&format!("POST {}{more}", at(3, queue)), "x");
    assert_eq!(
        server
            .bare(&format!("POST {}", at(3, "PAY")), "x")
            .refusal(),
        "400 MQWB0100E 0"
    );
    assert_eq!(put("NONE", "").refusal(), "404 MQWB0004E 2085");
    assert_eq!(
        put("QUOTE", "|ibm-mq-md-persistence:persistent").refusal(),
        "500 MQWB0004E 2048"
    );
    assert_eq!(
        put("PAY", "|ibm-mq-usr:n;x;long").refusal(),
        "400 MQWB0302E 0"
    );
    assert_eq!(
        put("PAY", "|ibm-mq-md-correlationId:ID:12").refusal(),
        "400 PLXQ0400E 0"
    );
    assert_eq!(
        put("PAY", "|content-type:text/plain;charset=latin1").refusal(),
        "415 PLXQ0415E 0"
    );
    put("A%2FB%25", "").is(201);
    assert_eq!(put("A%2FB%25", "").refusal(), "500 MQWB0004E 2053");
    assert_eq!(
        server
            .ask(&format!("DELETE {}?wait=soon", at(3, "PAY")), "")
            .refusal(),
        "400 PLXQ0400E 0"
    );
    assert_eq!(
        server.ask(&format!("GET {}", at(4, "PAY")), "").refusal(),
        "404 PLXQ0404E 0"
    );
    assert_eq!(
        server.ask(&format!("PUT {}", at(3, "PAY")), "").refusal(),
        "405 PLXQ0405E 0"
    );

    let on = |member| server.ask(&format!("GET {}", at(3, "PAY").replace("QSG1", member)), "");
    server.order("fail", "member:MQ02");
    assert_eq!(
        [on("MQ02").refusal(), on("MQ09").refusal()],
        ["503 MQWB0004E 2059", "404 MQWB0009E 2058"]
    );
    assert_eq!(on("MQ03").header("ibm-mq-resolved-qmgr"), "MQ03");
    server
        .pipe("mqsc", "ALTER QLOCAL(PAY) PUT(DISABLED) GET(DISABLED)")
        .shows(0, &[]);
    assert_eq!(
        [put("PAY", "").refusal(), on("MQ01").refusal()],
        ["405 MQWB0004E 2051", "405 MQWB0004E 2016"]
    );
    assert_eq!(
        server.ask(&format!("GET {}list", at(3, "PAY")), "").json(),
        json!({"messages": []})
    );
}

#[test]
fn a_failed_structure_gives_2373_until_it_is_recovered_with_only_its_persistent_messages() {
    let server = Served::new("");
    server
        .ask(
            &format!("POST {}|ibm-mq-md-persistence:persistent", at(3, "PAY")),
            "kept",
        )
        .is(201);
    ["PAY", "QUOTE"].iter().for_each(|queue| {
        _ = server
            .ask(&format!("POST {}", at(3, queue)), "lost")
            .is(201)
    });
    std::thread::scope(|scope| {
        let waiting =
            scope.spawn(|| server.ask(&format!("DELETE {}?wait=60000", at(3, "REPLY")), ""));
        eventually("the get waits", || server.queue("REPLY")["waiting"] == 1);
        server.order("fail", "structures");
        assert_eq!(waiting.join().unwrap().refusal(), "500 MQWB0004E 2373");
    });
    server
        .ask(&format!("DELETE {}", at(3, "QUOTE")), "")
        .is(204);
    assert_eq!(server.metric("plexq_structure_state", "KEPT"), Some(1.0));
    server.order("restart", "structure:KEPT");
    assert_eq!(server.bodies("PAY"), ["kept"]);
    eventually("the recovery is counted", || {
        server.metric("plexq_structure_recoveries_total", "KEPT") == Some(1.0)
    });
}

#[test]
fn a_message_that_is_not_text_stays_queued() {
    let server = Served::new("");
    server
        .ask("POST /plexq/v1/queues/PAY/messages", b"\xff\0")
        .is(201);
    assert_eq!(
        server
            .ask(&format!("DELETE {}", at(3, "PAY")), "")
            .refusal(),
        "501 MQWB0309E 0"
    );
    let kept = &server.messages("PAY")[0];
    assert_eq!(
        json!([kept["base64"], kept["backout_count"]]),
        json!(["/wA=", 0])
    );
}

#[test]
fn a_client_that_goes_away_while_waiting_takes_no_message() {
    let server = Served::new("");
    let get = format!(
        "DELETE {}?wait=600000 HTTP/1.1\r\nibm-mq-rest-csrf-token:\r\n\r\n",
        at(3, "PAY")
    );
    for and_then in ["", "\r\n", &get] {
        let mut client = TcpStream::connect(&server.http).unwrap();
        client
            .write_all(format!("{get}{and_then}").as_bytes())
            .unwrap();
        eventually("the get waits", || server.queue("PAY")["waiting"] == 1);
        drop(client);
        eventually("the get has gone", || {
            server.queue("PAY")["input_handles"] == 0
        });
    }
    server
        .ask(&format!("POST {}", at(3, "PAY")), "safe")
        .is(201);
    assert_eq!(server.messages("PAY")[0]["backout_count"], 0);
}

#[test]
fn text_in_any_script_comes_back_whole() {
    let server = Served::new("");
    let headers = "größe:東京|kind:text/plain;charset=utf-8|correlation-id:commande-n°7";
    server
        .connect("")
        .ask(&format!("SEND|destination:/queue/PAY|{headers}"), "");
    let got = server.ask(&format!("DELETE {}", at(3, "PAY")), "").is(200);
    assert_eq!(
        got.header("ibm-mq-usr"),
        "größe;\"東京\";string,kind;\"text/plain;charset=utf-8\";string"
    );
    assert_eq!(got.header("ibm-mq-md-correlationId"), "commande-n°7");
}

#[test]
fn a_message_that_headers_cannot_carry_stays_queued_and_is_not_charged() {
    let server = Served::new("");
    let mut client = server.connect("");
    let cases = [
        ("note:1\\r\\nset-cookie\\c x".to_owned(), "note"),
        ("a,b:1".to_owned(), "a,b"),
        ("correlation-id:c\\nevil\\c 1".to_owned(), "correlationid"),
        ("correlation-id: padded".to_owned(), "correlationid"),
        (format!("note:{}", "n".repeat(7987)), "take 8001 bytes"),
        (
            format!("correlation-id:{}", "c".repeat(9000)),
            "take 9000 bytes",
        ),
    ];
    for (header, cause) in cases {
        client.ask(&format!("SEND|destination:/queue/JOBS|{header}"), "whole");
        for method in ["GET", "DELETE", "DELETE"] {
            let refused = server.ask(&format!("{method} {}", at(3, "JOBS")), "");
            assert_eq!(refused.refusal(), "501 PLXQ0501E 0");
            assert!(refused.body.contains(cause), "{}", refused.body);
        }
        let taken = server.run("get JOBS --format json").json();
        assert_eq!(
            json!([taken["text"], taken["backout_count"]]),
            json!(["whole", 0])
        );
    }
    client.ask(
        &format!("SEND|destination:/queue/JOBS|note:{}", "n".repeat(7986)),
        "",
    );
    assert_eq!(
        server
            .ask(&format!("DELETE {}", at(3, "JOBS")), "")
            .is(200)
            .header("ibm-mq-usr")
            .len(),
        8000
    );
}

#[test]
fn the_queue_manager_for_replies_outlasts_a_restart_and_is_not_taken_for_another_queues() {
    let server = Served::new("");
    let descriptor =
        "ibm-mq-md-persistence:persistent|ibm-mq-md-replyTo:ANSWERS@LONDON.QM|ibm-mq-usr:n;7;short";
    server
        .ask(&format!("POST {}|{descriptor}", at(3, "PAY")), "")
        .is(201);
    let desk = server.desk.clone();
    drop(server);
    let server = Served::on(&desk, "");
    assert_eq!(
        server
            .ask(&format!("GET {}", at(1, "PAY")), "")
            .header("ibm-mq-md-replyTo"),
        "ANSWERS@LONDON.QM"
    );
    let taken = server.run("get PAY --format json").json();
    assert_eq!(
        taken["properties"],
        json!({"n": "7", "plexq.replyTo": "ANSWERS@LONDON.QM"})
    );
    assert_eq!(taken["property_types"], json!({"n": "short"}));

    server
        .run("put PAY copied --reply-to REPLY --property plexq.replyTo=ANSWERS@LONDON.QM")
        .shows(0, &[]);
    assert_eq!(
        server
            .ask(&format!("GET {}", at(3, "PAY")), "")
            .header("ibm-mq-md-replyTo"),
        "REPLY"
    );
}

#[test]
fn an_input_that_would_be_ignored_is_refused() {
    let server = Served::new("");
    let new = at(3, "PAY");
    let old = at(2, "PAY");
    let own = "/plexq/v1/queues/PAY";
    server.ask(&format!("POST {new}"), "only").is(201);
    let place = server.messages("PAY")[0]["place"]
        .as_str()
        .unwrap()
        .to_owned();
    let requests = [
        format!("POST {old}|ibm-mq-md-priority:9"),
        format!("POST {old}|ibm-mq-usr:n;7;long"),
        format!("POST {new}|ibm-mq-md-persistent:true"),
        format!("POST {new}|ibm-mq-md-messageId:ID:{}", "ab".repeat(24)),
        format!("POST {new}|ibm-mq-md-priority:1|ibm-mq-md-priority:2"),
        format!("POST {new}|ibm-mq-usr:n;1;long,n;2;long"),
        format!("POST {new}|ibm-mq-usr:JMSCorrelationID;c;string"),
        format!("POST {new}|ibm-mq-md-replyTo:PAY@two words"),
        format!("POST {new}?priority=9"),
        format!("GET {new}?wait=1000"),
        format!("GET {new}list?wait=1000"),
        format!("DELETE {new}?limit=5"),
        format!("DELETE {new}|ibm-mq-md-correlationId:another"),
        format!("POST {own}/messages?member=MQ02&delay_ms=5"),
        format!("GET {own}/messages?wait_ms=1000"),
        format!("DELETE {own}/messages?limit=5"),
        format!("DELETE {own}/messages?place={place}&id=another"),
        format!("POST {own}/locks?place={place}&id=another"),
        format!("POST {own}/send-back?place={place}&id=another"),
        format!("POST {own}/purge?id=another"),
    ];
    for request in requests {
        assert_eq!(server.ask(&request, "").status, 400, "{request}");
    }
    assert_eq!(server.bodies("PAY"), ["only"]);
}

#[test]
fn a_request_with_an_id_is_carried_out_once() {
    let server = Served::new("");
    let put = |id| {
        server
            .ask(
                &format!("POST /plexq/v1/queues/PAY/messages|plexq-request-id:{id}"),
                id,
            )
            .status
    };
    assert_eq!(["a", "a", "b"].map(put), [201, 412, 201]);
    assert_eq!(server.bodies("PAY"), ["a", "b"]);
}

#[test]
fn a_refused_request_may_be_repeated_and_one_of_unknown_outcome_is_not_called_done() {
    let server = Served::new("");
    let put = "POST /plexq/v1/queues/PAY/messages|plexq-request-id:put";
    let alter = |puts: &str| {
        let script = json!({"text": format!("ALTER QLOCAL(PAY) PUT({puts})")});
        server
            .ask("POST /plexq/v1/mqsc", script.to_string())
            .is(200);
    };
    alter("DISABLED");
    server.ask(put, "a").is(405);
    alter("ENABLED");
    server.ask(put, "a").is(201);
    server.ask(put, "a").is(412);
    assert_eq!(server.bodies("PAY"), ["a"]);

    let get =
        "DELETE /plexq/v1/queues/REPLY/messages?member=MQ02&wait_ms=60000|plexq-request-id:get";
    let reason = || server.ask(get, "").is(500).json()["error"][0]["reasonCode"].clone();
    std::thread::scope(|scope| {
        let first = scope.spawn(reason);
        eventually("the get waits", || server.queue("REPLY")["waiting"] == 1);
        assert_eq!(reason(), 2009);
        server.order("fail", "member:MQ02");
        assert_eq!(first.join().unwrap(), 2009);
    });
    assert_eq!(reason(), 2009);
}
