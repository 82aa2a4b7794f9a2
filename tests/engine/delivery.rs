//! Leases, delays, retries and retention.

use std::time::Duration;

use plexq::{
    Browse, EventKind, Group, Id, Layout, Property, QueueDefinition, RetryPolicy,
    StructureDefinition, Syncpoint,
    delivery::{Broker, Lease, LeaseError},
};

use crate::support::{
    App, MILLISECOND, SECOND, code, contents, events, fail, fail_and_settle, layout, persistent,
    put_all, restart, simulate, transient, with_queue, with_structure,
};

const NOW: Duration = Duration::ZERO;
const MINUTE: Duration = Duration::from_secs(60);

/// `P` waits ten seconds on `Q`, and ends on `poison_queue` after three attempts.
fn retrying(poison_queue: &str) -> Layout {
    let mut policy = RetryPolicy::default();
    (policy.delay, policy.error_queue, policy.poison_queue) =
        (10 * SECOND, "Q".parse().ok(), poison_queue.parse().ok());
    with_queue(|queue| queue.retry = Some(policy))
}

async fn alter(group: &Group, name: &str, change: impl FnOnce(&mut QueueDefinition)) {
    let mut definition = group.layout().queues[name].clone();
    change(&mut definition);
    group.define_queue(name, definition).await.unwrap();
}

async fn reject_next(broker: &Broker) -> Lease {
    let lease = broker.lease("P", MINUTE, MINUTE).await.unwrap();
    broker.reject(lease.id, "it is\nbad").await.unwrap();
    lease
}

#[test]
fn a_lease_hides_its_message_until_it_lapses() {
    simulate(layout(), async |group| {
        let broker = Broker::new(&group);
        put_all(&group, "MQ01", "P", ["a", "b"].map(persistent)).await;
        let first = broker.lease("P", SECOND, NOW).await.unwrap();
        assert_eq!(contents(&group, "P").await, ["b"]);
        broker.extend(first.id, 5 * SECOND).unwrap();
        group.sleep(4 * SECOND).await;
        assert_eq!(contents(&group, "P").await, ["b"]);
        group.sleep(2 * SECOND).await;
        assert_eq!(broker.acknowledge(first.id).await, Err(LeaseError::Lapsed));

        let again = broker
            .lease_id("P", first.message.id(), SECOND)
            .await
            .unwrap();
        assert_eq!((first.deliveries, again.deliveries), (1, 2));
        broker.acknowledge(again.id).await.unwrap();
        assert_eq!(code(broker.lease_id("P", Id::NONE, SECOND).await), 2033);
        broker.lease("P", MINUTE, NOW).await.unwrap();
        drop(broker);
        assert_eq!(contents(&group, "P").await, ["b"]);
    });
}

#[test]
fn a_lease_ends_with_its_structure() {
    simulate(layout(), async |group| {
        let broker = Broker::new(&group);
        broker.send("P", persistent("a"), NOW).await.unwrap();
        let lease = broker.lease("P", 60 * MINUTE, NOW).await.unwrap();
        fail_and_settle(&group, "structure:KEPT").await;
        assert!(
            matches!(broker.acknowledge(lease.id).await, Err(LeaseError::Broken(error)) if error.reason().code() == 2003)
        );
        assert_eq!(contents(&group, "P").await, ["a"]);
    });
}

#[test]
fn delayed_messages_arrive_in_order_of_their_times_with_their_queues_defaults() {
    simulate(
        with_queue(|queue| (queue.defpsist, queue.defprty) = (true, 6)),
        async |group| {
            let broker = Broker::new(&group);
            broker
                .send("P", plexq::Message::new("late"), 60 * MINUTE)
                .await
                .unwrap();
            let (sent, id) = (
                group.now(),
                broker
                    .send("P", plexq::Message::new("soon"), MINUTE)
                    .await
                    .unwrap(),
            );
            assert_eq!(
                code(broker.send("N", persistent("refused"), MINUTE).await),
                2048
            );
            let Lease { message, .. } = broker.lease("P", 600 * MINUTE, 2 * MINUTE).await.unwrap();
            assert!((MINUTE..MINUTE + SECOND).contains(&(group.now() - sent)));
            assert_eq!(
                (
                    message.id(),
                    message.is_persistent(),
                    message.priority(),
                    message.properties().count()
                ),
                (id, true, 6, 0)
            );
            assert_eq!(contents(&group, "PLEXQ.DELAYED.KEPT").await, ["late"]);
        },
    );
}

#[test]
fn a_failed_message_waits_then_is_poisoned_reported_and_sent_back() {
    simulate(retrying("R"), async |group| {
        let (broker, correl_id) = (Broker::new(&group), Id::from(9));
        let bad = persistent("bad")
            .reply_to("N".parse().unwrap())
            .correl_id(correl_id);
        put_all(&group, "MQ01", "P", [bad, persistent("good")]).await;
        let id = reject_next(&broker).await.message.id();
        assert_eq!(
            (contents(&group, "P").await, contents(&group, "Q").await),
            (vec!["good".into()], vec!["bad".into()])
        );
        broker
            .acknowledge(broker.lease("P", MINUTE, NOW).await.unwrap().id)
            .await
            .unwrap();
        assert_eq!(code(broker.lease("P", MINUTE, 9 * SECOND).await), 2033);
        assert_eq!(
            [
                reject_next(&broker).await.deliveries,
                reject_next(&broker).await.deliveries
            ],
            [2, 3]
        );

        let poison = App::on(&group, "MQ01", "R")
            .await
            .browse(Browse::first())
            .await
            .unwrap();
        let said = |name| poison.property(name).map(Property::to_string).unwrap();
        assert_eq!(
            (poison.id(), said("plexq.origin"), said("plexq.reason")),
            (id, "P".into(), "it is bad".into())
        );
        let attempts: Vec<_> = said("plexq.history")
            .lines()
            .map(|line| line.split_once(' ').unwrap().1.to_owned())
            .collect();
        assert_eq!(
            attempts,
            [1, 2, 3].map(|attempt| format!("attempt {attempt}: it is bad"))
        );
        let notice = App::on(&group, "MQ01", "N")
            .await
            .get(Syncpoint::No)
            .await
            .unwrap();
        assert!(
            notice.correl_id() == correl_id
                && String::from_utf8_lossy(notice.body()).contains(&id.to_string())
        );
        assert_eq!(
            notice.property("JMS_IBM_MsgType"),
            Some(&Property::Integer(4))
        );
        assert_eq!(
            events(&group, EventKind::Poisoned)[0].text,
            "1 message of P moved to poison queue R"
        );

        put_all(&group, "MQ01", "R", [persistent("a stranger")]).await;
        let outcome = broker.send_back("R", None).await.unwrap();
        assert_eq!((outcome.sent, outcome.without_origin), (1, 1));
        assert_eq!(broker.lease("P", MINUTE, NOW).await.unwrap().deliveries, 1);
        assert_eq!(contents(&group, "R").await, ["a stranger"]);
    });
}

#[test]
fn immediate_retries_stay_on_the_queue() {
    let mut layout = retrying("R");
    layout
        .queues
        .get_mut("P")
        .unwrap()
        .retry
        .as_mut()
        .unwrap()
        .immediate = 1;
    simulate(layout, async |group| {
        let broker = Broker::new(&group);
        broker.send("P", transient("bad"), NOW).await.unwrap();
        for waits_on in ["P", "Q", "R"] {
            reject_next(&broker).await;
            assert_eq!(contents(&group, waits_on).await, ["bad"]);
        }
    });
}

#[test]
fn retry_counts_back_outs_that_nobody_reported() {
    simulate(retrying("R"), async |group| {
        put_all(
            &group,
            "MQ01",
            "P",
            ["crashes its consumer", "good"].map(persistent),
        )
        .await;
        for _ in 0..3 {
            App::on(&group, "MQ01", "P")
                .await
                .get(Syncpoint::Yes)
                .await
                .unwrap();
        }
        assert_eq!(
            Broker::new(&group)
                .lease("P", MINUTE, NOW)
                .await
                .unwrap()
                .message
                .body(),
            "good"
        );
        assert_eq!(contents(&group, "R").await, ["crashes its consumer"]);
    });
}

#[test]
fn bothresh_alone_moves_only_what_is_returned_and_sends_no_notice() {
    simulate(
        with_queue(|queue| (queue.bothresh, queue.boqname) = (2, "R".parse().ok())),
        async |group| {
            let broker = Broker::new(&group);
            put_all(
                &group,
                "MQ01",
                "P",
                [persistent("request").reply_to("Q".parse().unwrap())],
            )
            .await;
            for _ in 0..4 {
                App::on(&group, "MQ01", "P")
                    .await
                    .get(Syncpoint::Yes)
                    .await
                    .unwrap();
            }
            assert_eq!(reject_next(&broker).await.deliveries, 5);
            assert_eq!(contents(&group, "R").await, ["request"]);
            assert!(contents(&group, "Q").await.is_empty());
        },
    );
}

#[test]
fn a_waiting_retry_outlives_the_power_and_its_broker() {
    simulate(retrying("R"), async |group| {
        let broker = Broker::new(&group);
        broker.send("P", persistent("bad"), NOW).await.unwrap();
        reject_next(&broker).await;
        drop(broker);
        fail(&group, "power").await;
        let broker = Broker::new(&group);
        restart(&group, "power").await;
        assert_eq!(
            broker.lease("P", MINUTE, MINUTE).await.unwrap().deliveries,
            2
        );
    });
}

#[test]
fn a_poison_queue_that_refuses_loses_nothing_and_is_tried_seldom() {
    for (poison_queue, reason) in [("R", "2053"), ("N", "2048")] {
        simulate(retrying(poison_queue), async move |group| {
            let broker = Broker::new(&group);
            alter(&group, "R", |queue| queue.maxdepth = 0).await;
            broker.send("P", persistent("bad"), NOW).await.unwrap();
            for _ in 0..3 {
                reject_next(&broker).await;
            }
            broker.send("P", persistent("good"), NOW).await.unwrap();
            let healthy = broker.lease("P", MINUTE, MILLISECOND).await.unwrap();
            assert_eq!(healthy.message.body(), "good");
            broker.acknowledge(healthy.id).await.unwrap();
            assert_eq!(code(broker.lease("P", MINUTE, 5 * MINUTE).await), 2033);
            assert!(
                events(&group, EventKind::MoveBlocked)[0]
                    .text
                    .contains(reason)
            );

            assert_eq!(
                code(App::on(&group, "MQ01", "P").await.get(Syncpoint::No).await),
                2033
            );
            alter(&group, "R", |queue| queue.maxdepth = 1).await;
            alter(&group, "P", |queue| {
                queue.retry.as_mut().unwrap().poison_queue = "R".parse().ok()
            })
            .await;
            group.sleep(MILLISECOND).await;
            assert!(
                contents(&group, "R").await.is_empty(),
                "it is tried without pause"
            );
            group.sleep(30 * SECOND).await;
            assert_eq!(contents(&group, "R").await, ["bad"]);
        });
    }
}

#[test]
fn a_full_error_queue_or_origin_only_makes_a_retry_wait() {
    simulate(retrying("R"), async |group| {
        let broker = Broker::new(&group);
        alter(&group, "Q", |queue| queue.maxdepth = 0).await;
        broker.send("P", persistent("bad"), NOW).await.unwrap();
        reject_next(&broker).await;
        assert_eq!(code(broker.lease("P", MINUTE, 9 * SECOND).await), 2033);

        alter(&group, "Q", |queue| queue.maxdepth = 1).await;
        assert_eq!(reject_next(&broker).await.deliveries, 2);
        alter(&group, "P", |queue| queue.put = false).await;
        group.sleep(MINUTE).await;
        let waiting = App::on(&group, "MQ01", "Q")
            .await
            .browse(Browse::first())
            .await
            .unwrap();
        assert!(
            waiting.body() == "bad" && waiting.backout_count() == 0,
            "{waiting:?}"
        );
        alter(&group, "P", |queue| queue.put = true).await;
        assert_eq!(
            broker
                .lease("P", MINUTE, 3 * SECOND)
                .await
                .unwrap()
                .deliveries,
            3
        );
    });
}

#[test]
fn a_message_of_the_greatest_length_still_reaches_the_poison_queue() {
    let mut layout = retrying("R");
    layout
        .queues
        .values_mut()
        .for_each(|queue| queue.maxmsgl = 4);
    simulate(layout, async |group| {
        let broker = Broker::new(&group);
        broker.send("P", persistent("full"), NOW).await.unwrap();
        for _ in 0..3 {
            reject_next(&broker).await;
        }
        assert_eq!(contents(&group, "R").await, ["full"]);
    });
}

#[test]
fn a_sender_whose_queue_refuses_is_told_later() {
    let mut layout = retrying("R");
    layout.queues.insert(
        "REPLY".parse().unwrap(),
        QueueDefinition::on("KEPT".parse().unwrap()),
    );
    simulate(layout, async |group| {
        let broker = Broker::new(&group);
        alter(&group, "REPLY", |queue| queue.put = false).await;
        broker
            .send(
                "P",
                persistent("bad").reply_to("REPLY".parse().unwrap()),
                NOW,
            )
            .await
            .unwrap();
        for _ in 0..3 {
            reject_next(&broker).await;
        }
        assert_eq!(contents(&group, "R").await, ["bad"]);
        alter(&group, "REPLY", |queue| queue.put = true).await;
        assert!(
            broker
                .lease("REPLY", MINUTE, MINUTE)
                .await
                .unwrap()
                .message
                .is_persistent()
        );
    });
}

#[test]
fn the_expiry_scan_frees_what_capexpry_has_ended_and_survives_a_recovery() {
    let mut layout = with_queue(|queue| queue.capexpry = Some(6000));
    layout.qmgr.expryint = Some(5);
    simulate(layout, async |group| {
        put_all(
            &group,
            "MQ01",
            "P",
            [persistent("capped"), persistent("brief").expiry(SECOND)],
        )
        .await;
        put_all(&group, "MQ01", "Q", [persistent("kept for ever")]).await;
        let depths = || ["P", "Q"].map(|queue| group.queue(queue).unwrap().depth);
        group.sleep(7 * SECOND).await;
        assert_eq!(depths(), [1, 1]);
        fail_and_settle(&group, "structures").await;
        group.sleep(10 * MINUTE).await;
        assert_eq!(depths(), [0, 1]);

        group
            .alter_members(plexq::ManagerDefinition::default())
            .await
            .unwrap();
        put_all(&group, "MQ01", "P", [transient("lingers").expiry(SECOND)]).await;
        group.sleep(MINUTE).await;
        assert_eq!(depths(), [1, 1]);
    });
}

#[test]
fn a_structure_full_of_waiting_messages_drains() {
    for length in [10, 20_000] {
        simulate(
            with_structure(|structure| structure.size = 24 << 20),
            async move |group| {
                let (broker, mut sent) = (Broker::new(&group), 0);
                while broker
                    .send("P", persistent(&"x".repeat(length)), MINUTE)
                    .await
                    .is_ok()
                {
                    sent += 1;
                }
                group.sleep(2 * MINUTE).await;
                assert!(
                    sent > 50 && group.queue("P").unwrap().depth == sent,
                    "{sent} were sent"
                );
            },
        );
    }
}

#[test]
fn a_count_of_deliveries_stays_with_its_message_and_queue() {
    let mut layout = retrying("R");
    for (name, boqname) in [("R", "P"), ("N", "R")] {
        let queue = layout.queues.get_mut(name).unwrap();
        (queue.bothresh, queue.boqname) = (1, boqname.parse().ok());
    }
    simulate(layout, async |group| {
        let broker = Broker::new(&group);
        broker.send("P", transient("bad"), NOW).await.unwrap();
        reject_next(&broker).await;
        reject_next(&broker).await;
        let copy = reject_next(&broker).await.message.to_message();
        put_all(&group, "MQ01", "N", [copy.clone()]).await;
        put_all(&group, "MQ01", "P", [copy.id(Id::from(7))]).await;
        for queue in ["R", "N", "P"] {
            assert_eq!(
                broker.lease(queue, MINUTE, NOW).await.unwrap().deliveries,
                1,
                "{queue}"
            );
        }
    });
}

#[test]
fn a_queue_that_is_its_own_poison_queue_keeps_delivering() {
    simulate(
        with_queue(|queue| (queue.bothresh, queue.boqname) = (1, "P".parse().ok())),
        async |group| {
            let broker = Broker::new(&group);
            broker.send("P", persistent("bad"), NOW).await.unwrap();
            assert_eq!(
                [
                    reject_next(&broker).await.deliveries,
                    reject_next(&broker).await.deliveries
                ],
                [1, 2]
            );
        },
    );
}

#[test]
fn neither_a_lease_nor_a_delay_lengthens_a_life() {
    simulate(retrying("R"), async |group| {
        let broker = Broker::new(&group);
        for (lifetime, leased_for) in [(15, 20), (25, 20)] {
            broker
                .send("P", persistent("brief").expiry(lifetime * SECOND), NOW)
                .await
                .unwrap();
            broker.lease("P", leased_for * SECOND, NOW).await.unwrap();
            assert_eq!(code(broker.lease("P", MINUTE, MINUTE).await), 2033);
        }
        alter(&group, "P", |queue| queue.capexpry = Some(50)).await;
        broker
            .send("P", persistent("capped"), 10 * SECOND)
            .await
            .unwrap();
        assert_eq!(code(broker.lease("P", MINUTE, MINUTE).await), 2033);
    });
}

#[test]
fn sending_back_drops_a_history_that_does_not_fit_and_passes_over_a_refusal() {
    let layout = with_queue(|queue| {
        (queue.bothresh, queue.boqname, queue.maxmsgl) = (1, "R".parse().ok(), 8)
    });
    simulate(layout, async |group| {
        let broker = Broker::new(&group);
        put_all(&group, "MQ01", "P", ["too long", "fits"].map(persistent)).await;
        reject_next(&broker).await;
        reject_next(&broker).await;
        alter(&group, "P", |queue| queue.maxmsgl = 4).await;
        let outcome = broker.send_back("R", None).await.unwrap();
        assert!(
            (outcome.sent, outcome.refused) == (1, 1) && outcome.cause.unwrap().contains("2030")
        );
        assert_eq!(
            [contents(&group, "P").await, contents(&group, "R").await],
            [["fits"], ["too long"]]
        );
    });
}

#[test]
fn only_what_came_in_the_clear_leaves_an_encrypted_queue_in_the_clear() {
    let mut secret = StructureDefinition::recoverable();
    secret.encrypt = true;
    let mut layout = layout()
        .with_structure("SECRET", secret, &["S", "POISON"])
        .unwrap();
    for name in ["P", "S"] {
        let queue = layout.queues.get_mut(name).unwrap();
        (queue.bothresh, queue.boqname) = (1, "POISON".parse().ok());
    }
    simulate(layout, async |group| {
        let broker = Broker::new(&group);
        for queue in ["P", "S"] {
            broker.send(queue, persistent(queue), NOW).await.unwrap();
            broker
                .reject(broker.lease(queue, MINUTE, NOW).await.unwrap().id, "bad")
                .await
                .unwrap();
        }
        broker
            .send("S", persistent("delayed"), MINUTE)
            .await
            .unwrap();
        group.delete_queue("S").await.unwrap();
        group
            .define_queue("S", QueueDefinition::on("KEPT".parse().unwrap()))
            .await
            .unwrap();
        let outcome = broker.send_back("POISON", None).await.unwrap();
        group.sleep(2 * MINUTE).await;
        assert_eq!(
            (
                outcome.sent,
                outcome.refused,
                contents(&group, "S").await.len()
            ),
            (1, 1, 0)
        );
        assert_eq!(contents(&group, "PLEXQ.DELAYED.SECRET").await, ["delayed"]);
        assert!(
            events(&group, EventKind::MoveBlocked)[0]
                .text
                .contains("not encrypted")
        );
    });
}
