//! Which of a STOMP client's deliveries a back-out counts against, and when the server moves one.

use crate::support::{Served, Stomp, eventually};

const BODIES: [&str; 4] = ["a", "b", "c", "d"];
const THRESHOLD: &str =
    "--set layouts.only.queues.PAY.bothresh=2 --set layouts.only.queues.PAY.boqname=POISON";

fn fill(server: &Served, queue: &str) {
    server
        .run(&format!("put {queue} {}", BODIES.join(" ")))
        .shows(0, &[]);
}

/// A client of MQ02 that has been sent `count` messages, and their `ack` headers.
fn holding(server: &Served, queue: &str, count: usize) -> (Stomp, Vec<String>) {
    let mut client = server.connect("MQ02");
    client.send(
        &format!(
            "SUBSCRIBE|destination:/queue/{queue}|id:s|ack:client-individual|prefetch-count:{count}"
        ),
        "",
    );
    let acks = (0..count)
        .map(|_| client.expect("MESSAGE")["ack"].to_owned())
        .collect();
    (client, acks)
}

fn wait_until_back(server: &Served, queue: &str) {
    eventually("nothing is held", || {
        let status = server.queue(queue);
        status["uncommitted_gets"] == 0 && status["input_handles"] == 0
    });
}

#[test]
fn a_lost_connection_or_a_failure_counts_only_against_the_message_in_hand() {
    for failure in [None, Some("member:MQ02"), Some("link:MQ02")] {
        let server = Served::new("");
        fill(&server, "PAY");
        let (mut client, acks) = holding(&server, "PAY", 4);
        client.ask(&format!("ACK|id:{}", acks[0]), "");
        if let Some(target) = failure {
            server.order("fail", target);
        }
        drop(client);
        wait_until_back(&server, "PAY");
        assert_eq!(server.bodies("PAY"), BODIES[1..], "{failure:?}");
        assert_eq!(server.back_outs("PAY"), [1, 0, 0], "{failure:?}");
    }
}

#[test]
fn an_orderly_end_counts_against_none() {
    let server = Served::new("");
    fill(&server, "PAY");
    let (mut client, acks) = holding(&server, "PAY", 4);
    client
        .send("BEGIN|transaction:t", "")
        .send(&format!("ACK|id:{}|transaction:t", acks[1]), "");
    client
        .send(&format!("NACK|id:{}|transaction:t", acks[2]), "")
        .ask("DISCONNECT", "");
    assert_eq!(server.back_outs("PAY"), [0; 4]);

    let (mut client, _) = holding(&server, "PAY", 3);
    client.ask("UNSUBSCRIBE|id:s", "");
    drop(client);
    wait_until_back(&server, "PAY");
    assert_eq!(server.bodies("PAY"), BODIES);
    assert_eq!(server.back_outs("PAY"), [0; 4]);
}

#[test]
fn a_client_that_unsubscribes_and_stays_does_not_keep_what_it_was_sent() {
    let server = Served::new("--idle-timeout 2s");
    fill(&server, "PAY");
    let (mut client, _) = holding(&server, "PAY", 3);
    client
        .ask("SUBSCRIBE|destination:/queue/QUOTE|id:stays", "")
        .ask("UNSUBSCRIBE|id:s", "");
    wait_until_back(&server, "PAY");
    assert_eq!(server.bodies("PAY"), BODIES);
    assert_eq!(server.back_outs("PAY"), [0; 4]);
    client.ask("DISCONNECT", "");
}

#[test]
fn the_last_frames_count_though_the_client_closes_with_messages_unread() {
    let server = Served::new("");
    let mut sender = server.connect("");
    for _ in 0..40 {
        sender.ask("SEND|destination:/queue/QUOTE", vec![b'x'; 1 << 19]);
    }
    let mut client = server.connect("");
    let first = client
        .send("SUBSCRIBE|destination:/queue/QUOTE|id:s|ack:client", "")
        .expect("MESSAGE");
    eventually("its socket is full", || server.queue("QUOTE")["depth"] == 0);
    client.send(&format!("ACK|id:{}", &first["ack"]), "");
    client
        .send("SEND|destination:/queue/PAY", "last words")
        .send("DISCONNECT", "");
    drop(client);
    wait_until_back(&server, "QUOTE");
    assert_eq!(server.bodies("PAY"), ["last words"]);
    let next = server
        .connect("")
        .send(
            "SUBSCRIBE|destination:/queue/QUOTE|id:s|ack:client-individual",
            "",
        )
        .expect("MESSAGE");
    assert_ne!(&next["message-id"], &first["message-id"]);
    assert_eq!(&next["backout-count"], "0");
}

#[test]
fn a_message_that_crashes_its_consumer_is_poisoned_and_those_behind_it_are_not() {
    let server = Served::new("");
    fill(&server, "JOBS");
    for _ in 0..2 {
        drop(holding(&server, "JOBS", 4));
        wait_until_back(&server, "JOBS");
    }
    holding(&server, "JOBS", 3).0.ask("DISCONNECT", "");
    assert_eq!(server.bodies("POISON"), BODIES[..1]);
    assert_eq!(server.bodies("JOBS"), BODIES[1..]);
    assert_eq!(server.back_outs("JOBS"), [0; 3]);
}

#[test]
fn one_2003_counts_one_back_out() {
    let server = Served::new("");
    server.run("put PAY order").shows(0, &[]);
    let (mut client, acks) = holding(&server, "PAY", 1);
    client
        .send("BEGIN|transaction:t", "")
        .send(&format!("ACK|id:{}|transaction:t", acks[0]), "");
    client.ask("SEND|destination:/queue/QUOTE|transaction:t", "");
    server.order("fail", "structure:FAST");
    assert_eq!(&client.expect("MESSAGE")["backout-count"], "1");
    client.send("COMMIT|transaction:t", "").ends_with("2003");
    assert_eq!(server.back_outs("PAY"), [1]);
}

#[test]
fn what_is_sent_while_a_transaction_holds_a_delivery_is_not_yet_in_hand() {
    let server = Served::new("");
    fill(&server, "PAY");
    let (mut client, acks) = holding(&server, "PAY", 1);
    client
        .send("BEGIN|transaction:t", "")
        .send(&format!("ACK|id:{}|transaction:t", acks[0]), "")
        .expect("MESSAGE");
    client
        .send("SEND|destination:/queue/NONE|transaction:t", "")
        .ends_with("2085");
    assert_eq!(server.back_outs("PAY"), [1, 0, 0, 0]);
}

#[test]
fn bothresh_alone_moves_a_message_on_a_nack_and_never_on_abort_or_a_lost_connection() {
    let server = Served::new(THRESHOLD);
    server.connect("").ask(
        "SEND|destination:/queue/PAY|reply-to:/queue/REPLY|correlation-id:c",
        "request",
    );
    for _ in 0..3 {
        let (mut client, acks) = holding(&server, "PAY", 1);
        client
            .send("BEGIN|transaction:t", "")
            .send(&format!("ACK|id:{}|transaction:t", acks[0]), "");
        client.send("ABORT|transaction:t", "").expect("MESSAGE");
        drop(client);
        wait_until_back(&server, "PAY");
    }
    assert_eq!(server.back_outs("PAY"), [6]);
    let (mut client, acks) = holding(&server, "PAY", 1);
    client.ask(&format!("NACK|id:{}", acks[0]), "");
    assert_eq!(server.bodies("POISON"), ["request"]);
    assert!(server.bodies("REPLY").is_empty());
}

#[test]
fn a_nacks_move_stands_or_falls_with_its_transaction() {
    let server = Served::new(&THRESHOLD.replace("=2", "=1"));
    server.run("put PAY bad").shows(0, &[]);
    let refuse = |answer_to: &str| {
        let (mut client, acks) = holding(&server, "PAY", 1);
        client
            .send("BEGIN|transaction:t", "")
            .send(&format!("NACK|id:{}|transaction:t", acks[0]), "");
        client.ask(
            &format!("SEND|destination:/queue/{answer_to}|transaction:t"),
            "sorry",
        );
        client
    };
    let mut client = refuse("QUOTE");
    server.order("fail", "structure:FAST");
    client.send("COMMIT|transaction:t", "").ends_with("2003");
    assert_eq!(server.back_outs("PAY"), [1]);
    assert_eq!(server.queue("POISON")["depth"], 0);

    refuse("REPLY").ask("COMMIT|transaction:t", "");
    assert_eq!(
        [server.bodies("POISON"), server.bodies("REPLY")],
        [["bad"], ["sorry"]]
    );
    assert_eq!(server.queue("PAY")["depth"], 0);
}

#[test]
fn a_waiting_consumer_gets_what_another_held_in_order() {
    let server = Served::new("");
    let mut client = server.connect("");
    for number in 0..300 {
        client.ask("SEND|destination:/queue/QUOTE", format!("{number:<60000}"));
    }
    client.send("SUBSCRIBE|destination:/queue/QUOTE|id:s|ack:client", "");
    eventually("it holds them, written or not", || {
        server.queue("QUOTE")["depth"] == 0
    });
    let mut next = server.connect("");
    next.ask(
        "SUBSCRIBE|destination:/queue/QUOTE|id:s|prefetch-count:300",
        "",
    );
    drop(client);
    for number in 0..300 {
        assert_eq!(next.expect("MESSAGE").text().trim_end(), number.to_string());
    }
}

#[test]
fn subscribing_again_delivers_what_the_closed_subscription_held_first() {
    let server = Served::new("");
    fill(&server, "PAY");
    let (mut client, _) = holding(&server, "PAY", 3);
    client.ask("UNSUBSCRIBE|id:s", "");
    client.send("SUBSCRIBE|destination:/queue/PAY|id:t|ack:client", "");
    assert_eq!(
        BODIES.map(|_| client.expect("MESSAGE").text().to_owned()),
        BODIES
    );
}

#[test]
fn a_closed_subscription_soon_keeps_only_the_message_in_hand() {
    let server = Served::new("");
    fill(&server, "PAY");
    let (mut client, acks) = holding(&server, "PAY", 4);
    client.ask("UNSUBSCRIBE|id:s", "");
    eventually("the rest are back", || server.queue("PAY")["depth"] == 3);
    client.ask(&format!("ACK|id:{}", acks[0]), "");
    assert_eq!(server.bodies("PAY"), BODIES[1..]);
}
