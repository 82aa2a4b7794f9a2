//! What an Anypoint put keeps, and what it refuses.

use serde_json::{Value, json};

use crate::support::{Answer, Served};

const DESTINATIONS: &str = "/api/v1/organizations/any/environments/any/destinations";

fn put(server: &Served, path: &str, message: &Value) -> Answer {
    server.bare(&format!("PUT {DESTINATIONS}/{path}"), message.to_string())
}

#[test]
fn a_put_is_persistent_wherever_the_structure_is_recoverable() {
    let server = Served::new("");
    server
        .pipe("mqsc", "DEFINE QALIAS(ANSWERS) TARGET(REPLY) DEFPSIST(NO)")
        .shows(0, &[]);
    put(&server, "REPLY/messages/a", &json!({"body": "alone"})).is(201);
    put(
        &server,
        "ANSWERS/messages/b",
        &json!({"body": "by an alias"}),
    )
    .is(201);
    put(
        &server,
        "REPLY/messages",
        &json!([{"headers": {"messageId": "c"}, "body": "in a batch"}]),
    )
    .is(200);
    put(
        &server,
        "REPLY/messages/d",
        &json!({"headers": {"deliveryDelay": 600_000}, "body": "delayed"}),
    )
    .is(201);
    put(&server, "QUOTE/messages/e", &json!({"body": "a price"})).is(201);
    assert_eq!(server.messages("QUOTE")[0]["persistent"], false);

    let desk = server.desk.clone();
    drop(server);
    let server = Served::on(&desk, "");
    assert_eq!(
        server.bodies("REPLY"),
        ["alone", "by an alias", "in a batch"]
    );
    assert_eq!(server.bodies("PLEXQ.DELAYED.KEPT"), ["delayed"]);
}

#[test]
fn a_put_is_refused_for_whatever_would_not_be_kept() {
    let server = Served::new("");
    let cases = [
        (json!({"body": "", "propertes": {"n": 1}}), "propertes"),
        (json!({"body": "", "headers": {"priority": 9}}), "priority"),
        (
            json!({"body": "", "headers": {"messageId": "another"}}),
            "differs",
        ),
        (
            json!({"body": "", "headers": {"messageGroupId": ["g"]}}),
            "text or a number",
        ),
        (
            json!({"body": "", "headers": {"replyTo": "REPLY@QM7"}}),
            "REPLY@QM7",
        ),
        (
            json!({"body": "", "headers": {"bodyEncoding": "hex"}}),
            "base64",
        ),
        (
            json!({"body": "", "properties": {"address": {"town": "Bath"}}}),
            "address",
        ),
        (
            json!({"body": "", "properties": {"nothing": null}}),
            "nothing",
        ),
        (
            json!({"body": "", "properties": {"large": u64::MAX}}),
            "large",
        ),
        (
            json!({"body": "", "properties": {"JMSCorrelationID": "c"}}),
            "correlation id",
        ),
    ];
    for (message, cause) in cases {
        let answer = put(&server, "PAY/messages/one", &message).is(400);
        assert!(answer.body.contains(cause), "{}", answer.body);
    }
    assert_eq!(server.queue("PAY")["depth"], 0);
}

#[test]
fn a_message_can_be_passed_on_as_it_came() {
    let server = Served::new("");
    server
        .ask("POST /plexq/v1/queues/PAY/messages?properties=%7B%22gr%C3%B6%C3%9Fe%22:%22a%5Cnb%22%7D", b"\xfe\0")
        .is(201);
    let leased = server
        .bare(&format!("GET {DESTINATIONS}/PAY/messages"), "")
        .is(200)
        .json();
    assert_eq!(
        put(&server, "REPLY/messages", &leased).is(200).json()[0]["status"],
        "successful"
    );
    let passed_on = &server.messages("REPLY")[0];
    assert_eq!(passed_on["base64"], "/gA=");
    assert_eq!(passed_on["properties"]["größe"], "a\nb");
}

#[test]
fn a_request_that_cannot_be_honoured_leases_nothing() {
    let server = Served::new("");
    put(&server, "PAY/messages/one", &json!({"body": ""})).is(201);
    server
        .bare(&format!("HEAD {DESTINATIONS}/PAY/messages"), "")
        .is(405);
    server
        .bare(&format!("HEAD {DESTINATIONS}/PAY/messages/one"), "")
        .is(405);
    server
        .bare(&format!("GET {DESTINATIONS}/PAY/messages?lockTTL=5"), "")
        .is(400);
    server
        .bare(
            &format!("GET {DESTINATIONS}/PAY/messages/one?batchSize=2"),
            "",
        )
        .is(400);
    assert_eq!(server.messages("PAY")[0]["backout_count"], 0);
}

#[test]
fn a_hyphen_stands_for_an_underscore_and_a_connected_app_gets_a_token() {
    let server = Served::new("");
    server
        .pipe("mqsc", "DEFINE QALIAS('new_orders') TARGET(QUOTE)")
        .shows(0, &[]);
    put(&server, "new-orders/messages/a", &json!({"body": "order"})).is(201);
    assert_eq!(server.bodies("QUOTE"), ["order"]);
    for (kind, body) in [
        (
            "json",
            r#"{"client_id":"app","client_secret":"s","grant_type":"client_credentials"}"#,
        ),
        (
            "x-www-form-urlencoded",
            "client_id=app&client_secret=s&grant_type=client_credentials",
        ),
    ] {
        let head = format!("POST /accounts/oauth2/token|content-type:application/{kind}");
        assert!(server.bare(&head, body).is(200).json()["access_token"].is_string());
    }
}

#[test]
fn a_delay_on_a_structure_with_no_room_for_another_queue_says_so() {
    let server = Served::new("");
    let define = |number| format!("DEFINE QLOCAL(Q{number}) QSGDISP(SHARED) CFSTRUCT(CROWD)\n");
    let script = "DEFINE CFSTRUCT(CROWD) CFLEVEL(5)\n".to_owned()
        + &(0..512).map(define).collect::<String>();
    server.pipe("mqsc", &script).shows(0, &[]);
    let answer = put(
        &server,
        "Q1/messages/a",
        &json!({"headers": {"deliveryDelay": 600_000}, "body": "late"}),
    );
    let text = answer.json()["statusMessage"].to_string();
    assert!(
        text.contains("PLEXQ.DELAYED.CROWD") && text.contains("512") && !text.contains("full"),
        "{text}"
    );
}
