//! Anypoint MQ's broker API, and the retry policy on each surface.

use serde_json::{Value, json};

use crate::support::{Answer, Served, eventually};

/// `request` is the method, the queue and the rest of the path.
fn call(server: &Served, request: &str, body: Value) -> Answer {
    let (method, rest) = request.split_once(' ').unwrap();
    let path = format!("/api/v1/organizations/any/environments/any/destinations/{rest}");
    server.bare(
        &format!("{method} {path}"),
        if body.is_null() {
            String::new()
        } else {
            body.to_string()
        },
    )
}

fn receive(server: &Served, request: &str) -> Vec<Value> {
    call(server, &format!("GET {request}"), Value::Null)
        .is(200)
        .json()
        .as_array()
        .unwrap()
        .clone()
}

fn lock_of(message: &Value) -> Value {
    json!({"messageId": message["headers"]["messageId"], "lockId": message["headers"]["lockId"]})
}

fn statuses(answer: Answer) -> Value {
    answer
        .is(200)
        .json()
        .as_array()
        .unwrap()
        .iter()
        .map(|result| result["status"].clone())
        .collect()
}

#[test]
fn one_message_is_put_leased_extended_returned_and_acknowledged() {
    let (server, id) = (Served::new(""), "550e8400-e29b-41d4-a716-446655440000");
    let sent = json!({"headers": {"messageGroupId": "g"}, "properties": {"n": 7, "s": "<b>"}, "body": "héllo"});
    assert_eq!(
        call(&server, &format!("PUT PAY/messages/{id}"), sent)
            .is(201)
            .json()["status"],
        "successful"
    );
    assert_eq!(server.messages("PAY")[0]["persistent"], true);

    let first = receive(&server, "PAY/messages").remove(0);
    let headers =
        ["messageId", "deliveryCount", "messageGroupId"].map(|name| &first["headers"][name]);
    assert_eq!(
        json!([headers, first["properties"], first["body"]]),
        json!([[id, "1", "g"], {"n": 7, "s": "<b>"}, "héllo"])
    );
    call(&server, "GET PAY/messages?pollingTime=0", Value::Null).is(204);
    let lock = format!(
        "PAY/messages/{id}/locks/{}",
        first["headers"]["lockId"].as_str().unwrap()
    );
    call(&server, &format!("PATCH {lock}"), json!({"ttl": 60_000})).is(200);
    call(
        &server,
        &format!("DELETE {}", lock.replace(id, "other")),
        Value::Null,
    )
    .is(400);
    call(&server, &format!("DELETE {lock}"), Value::Null).is(200);
    assert_eq!(
        call(
            &server,
            &format!("DELETE PAY/messages/{id}"),
            lock_of(&first)
        )
        .is(400)
        .json()["status"],
        "failure"
    );

    assert_eq!(
        receive(&server, "PAY/messages?lockTtl=1&payloadVisibility=none")[0]["body"],
        ""
    );
    let third = receive(&server, "PAY/messages").remove(0);
    assert_eq!(third["headers"]["deliveryCount"], "3");
    call(
        &server,
        &format!("DELETE PAY/messages/{id}"),
        lock_of(&third),
    )
    .is(200);
    assert_eq!(server.queue("PAY")["uncommitted_gets"], 0);
}

#[test]
fn batches_report_each_message_and_one_can_be_fetched_by_its_id() {
    let server = Served::new("");
    let message = |id: &str, delay: u64| json!({"headers": {"messageId": id, "deliveryDelay": delay}, "body": id});
    let batch = json!([
        message("a", 0),
        message("", 0),
        message("b", 0),
        message("c", 0),
        message("late", 600_000)
    ]);
    let done = "successful";
    assert_eq!(
        statuses(call(&server, "PUT REPLY/messages", batch)),
        json!([done, "failure", done, done, done])
    );
    assert_eq!(receive(&server, "REPLY/messages/b")[0]["body"], "b");
    call(&server, "GET REPLY/messages/b", Value::Null).is(404);

    let mut locks: Vec<_> = receive(&server, "REPLY/messages?batchSize=10")
        .iter()
        .map(lock_of)
        .collect();
    locks
        .iter_mut()
        .for_each(|lock| lock["ttl"] = json!(60_000));
    assert_eq!(
        statuses(call(&server, "PATCH REPLY/messages/locks", json!(locks))),
        json!([done, done])
    );
    assert_eq!(
        statuses(call(
            &server,
            "DELETE REPLY/messages/locks",
            json!(locks[..1])
        )),
        json!([done])
    );
    assert_eq!(
        statuses(call(&server, "DELETE REPLY/messages", json!(locks))),
        json!(["failure", done])
    );
    assert_eq!(
        (server.bodies("REPLY"), server.bodies("PLEXQ.DELAYED.KEPT")),
        (vec!["a".into()], vec!["late".into()])
    );
}

#[test]
fn refusals_have_anypoints_statuses_and_mqs_reasons() {
    let server = Served::new("");
    let refusal = |request: &str, body: Value| {
        let answer = call(&server, request, body);
        json!([answer.status, answer.json()["reasonCode"]])
    };
    let body = json!({"body": ""});
    assert_eq!(
        refusal("PUT NONE/messages/a", body.clone()),
        json!([404, 2085])
    );
    assert_eq!(refusal("PUT PAY/messages/a", json!({})), json!([400, null]));
    assert_eq!(
        refusal("PUT PAY/messages", json!(vec![&body; 11])),
        json!([400, null])
    );
    assert_eq!(
        refusal("GET PAY/messages?pollingTime=20001", Value::Null),
        json!([400, null])
    );
    assert_eq!(
        refusal("PUT QUOTE/messages/a", json!({"body": "x".repeat(5 << 20)})),
        json!([413, 2030])
    );
    server.order("fail", "structure:KEPT");
    assert_eq!(refusal("GET PAY/messages", Value::Null), json!([503, 2373]));
}

#[test]
fn a_nack_follows_the_retry_policy_and_poison_can_be_sent_back() {
    let server = Served::new("");
    let mut client = server.connect("");
    client.ask(
        "SEND|destination:/queue/JOBS|reply-to:/queue/REPLY|correlation-id:order-1",
        "bad",
    );
    let first = client
        .send("SUBSCRIBE|destination:/queue/JOBS|id:s|ack:client", "")
        .expect("MESSAGE");
    let second = client
        .send(&format!("NACK|id:{}", &first["ack"]), "")
        .expect("MESSAGE");
    assert_eq!(
        [
            &second["delivery-count"],
            &second["redelivered"],
            &second["message-id"]
        ],
        ["2", "true", &first["message-id"]]
    );
    client.send("BEGIN|transaction:t", "").send(
        &format!("NACK|id:{}|transaction:t|reason:no stock", &second["ack"]),
        "",
    );
    client.ask("COMMIT|transaction:t", "");
    assert_eq!(
        server.messages("POISON")[0]["properties"]["plexq.reason"],
        "no stock"
    );
    let notice = server
        .connect("")
        .send("SUBSCRIBE|destination:/queue/REPLY|id:r|ack:client", "")
        .expect("MESSAGE");
    let marks = ["correlation-id", "JMS_IBM_MsgType", "JMS_IBM_Feedback"].map(|name| &notice[name]);
    assert_eq!(marks, ["order-1", "4", "2362"]);
    assert_eq!(
        ["deferred", "poisoned"]
            .map(|name| server.metric(&format!("plexq_queue_{name}_total"), "JOBS")),
        [Some(1.0); 2]
    );

    server
        .run(&format!("send-back POISON --id {}", "ab".repeat(24)))
        .shows(1, &["no poisoned message"]);
    server.run("send-back POISON").shows(0, &["1 sent back"]);
    assert_eq!(&client.expect("MESSAGE")["delivery-count"], "1");
    server.run("put POISON stranger").shows(0, &[]);
    server.run("send-back POISON").shows(1, &["1 left there"]);
    server
        .run("put POISON stranger --member MQ09")
        .shows(2, &["2058"]);
}

#[test]
fn a_waiting_retry_and_a_delay_survive_a_kill() {
    let setting = "--set layouts.only.queues.JOBS.retry.delay=1s";
    let server = Served::new(setting);
    server.run("put JOBS bad").shows(0, &[]);
    server.run("put PAY later --delay 1s").shows(0, &[]);
    assert_eq!(
        statuses(call(
            &server,
            "DELETE JOBS/messages/locks",
            json!([lock_of(&receive(&server, "JOBS/messages")[0])])
        ))[0],
        "successful"
    );
    let desk = server.desk.clone();
    drop(server);
    let server = Served::on(&desk, setting);
    assert_eq!(
        receive(&server, "JOBS/messages?pollingTime=20000")[0]["headers"]["deliveryCount"],
        "2"
    );
    assert_eq!(server.run("get PAY --wait 1m").out, "later");
}

#[test]
fn an_operators_lock_counts_as_no_delivery() {
    let server = Served::new("");
    let id = server.run("put JOBS looked-at").out;
    let lock = || {
        let locked = server
            .ask(
                &format!("POST /plexq/v1/queues/JOBS/locks?id={}", id.trim()),
                "",
            )
            .is(200)
            .json();
        format!(
            "DELETE /plexq/v1/queues/JOBS/locks/{}",
            locked["lock"].as_str().unwrap()
        )
    };
    for _ in 0..3 {
        let unlock = lock();
        server.run("get JOBS").shows(1, &["2033"]);
        server.ask(&unlock, "").is(204);
    }
    assert_eq!(server.messages("JOBS")[0]["backout_count"], 0);
    let (remove, mut consumer) = (format!("{}?remove=true", lock()), server.connect(""));
    assert_eq!(server.queue("JOBS")["input_handles"], 0);
    consumer.ask(
        "SUBSCRIBE|destination:/queue/JOBS|id:s|ack:client-individual",
        "",
    );
    server.ask(&remove, "").is(204);
    assert_eq!(
        consumer
            .send("SEND|destination:/queue/JOBS", "next")
            .expect("MESSAGE")
            .text(),
        "next"
    );
}

#[test]
fn retention_ends_messages_that_nobody_gets() {
    let server = Served::new("--set layouts.only.queues.PAY.capexpry=1");
    server.run("put PAY brief").shows(0, &[]);
    eventually("the scan finds it", || server.queue("PAY")["depth"] == 0);
}

#[test]
fn an_encrypted_directory_opens_only_with_its_key() {
    let desk = crate::support::desk();
    [("right", "1"), ("wrong", "2")]
        .iter()
        .for_each(|(name, digit)| desk.write(name, digit.repeat(64)));
    let encrypted = "--set layouts.only.structures.KEPT.encrypt=true --key-file right";
    Served::on(&desk, encrypted)
        .run("put PAY secret")
        .shows(0, &[]);
    let serve = "serve --dir group --http 127.0.0.1:0 --stomp 127.0.0.1:0";
    desk.run(serve)
        .shows(2, &["no key was given", "--key-file"]);
    desk.run(&format!("{serve} --key-file wrong"))
        .shows(2, &["another key"]);
    desk.pipe(
        "mqsc --dir group --key-file right",
        "DEFINE CFSTRUCT(KEPT) CFLEVEL(5) RECOVER(YES) REPLACE",
    )
    .shows(0, &[]);
    desk.run("mqsc --dir group")
        .shows(20, &["no key was given"]);
    assert_eq!(Served::on(&desk, encrypted).bodies("PAY"), ["secret"]);
}

#[test]
fn a_place_selects_one_of_the_messages_that_share_an_id() {
    let server = Served::new("");
    for body in ["a", "b", "c", "d"] {
        call(&server, "PUT PAY/messages/same", json!({"body": body})).is(201);
    }
    let places: Vec<_> = server
        .messages("PAY")
        .iter()
        .map(|one| one["place"].as_str().unwrap().to_owned())
        .collect();
    let ask = |method: &str, rest: &str| {
        server
            .ask(&format!("{method} /plexq/v1/queues/PAY/{rest}"), "")
            .is(200)
            .json()
    };
    assert_eq!(
        ask("GET", &format!("messages?after={}", places[2]))["messages"][0]["text"],
        "d"
    );
    assert_eq!(
        ask("DELETE", &format!("messages?place={}", places[2]))["messages"][0]["text"],
        "c"
    );
    assert_eq!(
        ask("DELETE", &format!("messages?place={}", places[2]))["messages"],
        json!([])
    );
    assert_eq!(
        ask("POST", &format!("locks?place={}", places[1]))["text"],
        "b"
    );
    assert_eq!(server.bodies("PAY"), ["a", "d"]);

    server.run("fail structure:KEPT").shows(0, &[]);
    assert_eq!(ask("GET", "locks")["messages"], json!([]));
}

#[test]
fn a_sender_knows_its_poison_notice_by_its_own_id() {
    let (server, id) = (
        Served::new("--set layouts.only.queues.JOBS.retry.attempts=1"),
        "an id of more than 24 bytes",
    );
    let sent = json!([{"headers": {"messageId": id, "replyTo": "REPLY"}, "body": "bad"}]);
    call(&server, "PUT JOBS/messages", sent).is(200);
    call(
        &server,
        "DELETE JOBS/messages/locks",
        json!([lock_of(&receive(&server, "JOBS/messages")[0])]),
    )
    .is(200);
    assert_eq!(
        receive(&server, "REPLY/messages")[0]["headers"]["correlationId"],
        id
    );
}

#[test]
fn the_routers_own_refusals_have_anypoints_shape() {
    let server = Served::new("");
    for (request, status) in [
        ("GET PAY/messages?pollingTime=x", 400),
        ("PUT PAY/messages/locks", 405),
    ] {
        assert_eq!(
            call(&server, request, Value::Null).is(status).json()["status"],
            "failure"
        );
    }
}
