//! Opens, puts, gets, browses and units of work.

use std::time::Duration;

use plexq::{
    Access, AliasDefinition, Browse, Delivery, Get, Id, IndexType, Message, Property, Syncpoint,
};

use crate::support::*;

#[test]
fn a_message_comes_back_whole_from_memory_and_from_the_log() {
    simulate(layout(), async |group| {
        let message = persistent("body")
            .priority(7)
            .correl_id(Id::from(5))
            .reply_to("Q".parse().unwrap());
        let id = App::on(&group, "MQ01", "P")
            .await
            .put(message.property("n", 3).property("s", "é"), Syncpoint::No)
            .await;
        for _ in 0..2 {
            let got = App::on(&group, "MQ02", "P")
                .await
                .browse(Browse::first())
                .await
                .unwrap();
            assert_eq!(
                (&got.body()[..], got.priority(), got.correl_id()),
                (&b"body"[..], 7, Id::from(5))
            );
            assert_eq!(
                (got.id(), got.reply_to().map(|name| &**name)),
                (*id.as_ref().unwrap(), Some("Q"))
            );
            assert!(got.properties().eq([
                ("n", &Property::Integer(3)),
                ("s", &Property::Text("é".into()))
            ]));
            fail_and_settle(&group, "structures").await;
        }
    });
}

#[test]
fn order_is_by_priority_then_by_put_and_fifo_ignores_priority() {
    for (delivery, expected) in [
        (Delivery::Priority, ["b", "d", "a", "c"]),
        (Delivery::Fifo, ["a", "b", "c", "d"]),
    ] {
        simulate(
            with_queue(|queue| queue.msgdlvsq = delivery),
            async move |group| {
                let mut late = App::on(&group, "MQ02", "P").await;
                late.put(persistent("a").priority(1), Syncpoint::Yes)
                    .await
                    .unwrap();
                let others = [
                    persistent("b").priority(9),
                    persistent("c").priority(1),
                    persistent("d").priority(9),
                ];
                put_all(&group, "MQ01", "P", others).await;
                late.connection.commit().await.unwrap();
                assert_eq!(contents(&group, "P").await, expected);
                fail_and_settle(&group, "structures").await;
                assert_eq!(contents(&group, "P").await, expected);
            },
        );
    }
}

#[test]
fn uncommitted_work_is_hidden_and_counted_as_mq_counts_it() {
    simulate(layout(), async |group| {
        put_all(&group, "MQ01", "P", [persistent("old")]).await;
        let mut app = App::on(&group, "MQ01", "P").await;
        app.put(persistent("new"), Syncpoint::Yes).await.unwrap();
        assert_eq!(group.queue("P").unwrap().depth, 2);
        app.get(Syncpoint::Yes).await.unwrap();
        assert_eq!(
            (
                group.queue("P").unwrap().depth,
                code(app.get(Syncpoint::Yes).await)
            ),
            (1, 2033)
        );
        app.connection.back_out().await.unwrap();
        assert_eq!(contents(&group, "P").await, ["old"]);
    });
}

#[test]
fn a_disconnect_commits_and_a_drop_backs_out() {
    simulate(layout(), async |group| {
        let (mut kept, mut dropped) = (
            App::on(&group, "MQ01", "P").await,
            App::on(&group, "MQ01", "P").await,
        );
        kept.put(persistent("kept"), Syncpoint::Yes).await.unwrap();
        dropped
            .put(persistent("dropped"), Syncpoint::Yes)
            .await
            .unwrap();
        kept.connection.disconnect().await.unwrap();
        drop(dropped);
        assert_eq!(contents(&group, "P").await, ["kept"]);
    });
}

#[test]
fn syncpoint_if_persistent_holds_only_the_persistent_message() {
    simulate(layout(), async |group| {
        put_all(&group, "MQ01", "P", [transient("np"), persistent("p")]).await;
        let mut app = App::on(&group, "MQ01", "P").await;
        for _ in 0..2 {
            app.get(Syncpoint::IfPersistent).await.unwrap();
        }
        app.connection.back_out().await.unwrap();
        assert_eq!(contents(&group, "P").await, ["p"]);
    });
}

#[test]
fn non_persistent_work_never_meets_the_log() {
    simulate(layout(), async |group| {
        let mut app = App::on(&group, "MQ01", "P").await;
        app.put(transient("np"), Syncpoint::Yes).await.unwrap();
        app.connection.commit().await.unwrap();
        app.put(persistent("never committed"), Syncpoint::Yes)
            .await
            .unwrap();
        assert_eq!(group.log_bytes_written(), 0);
    });
}

#[test]
fn bothresh_moves_nothing_and_the_count_stops_at_255_and_survives_a_member() {
    simulate(
        with_queue(|queue| (queue.bothresh, queue.boqname) = (3, "Q".parse().ok())),
        async |group| {
            put_all(&group, "MQ01", "P", [persistent("poison")]).await;
            let mut app = App::on(&group, "MQ01", "P").await;
            for attempt in 0..300 {
                assert_eq!(
                    u32::from(app.get(Syncpoint::Yes).await.unwrap().backout_count()),
                    attempt.min(255)
                );
                app.connection.back_out().await.unwrap();
            }
            fail_and_settle(&group, "member:MQ01").await;
            assert_eq!(
                App::on(&group, "MQ02", "P")
                    .await
                    .get(Syncpoint::No)
                    .await
                    .unwrap()
                    .backout_count(),
                255
            );
            assert_eq!(group.queue("Q").unwrap().depth, 0);
        },
    );
}

#[test]
fn refused_puts_carry_their_reason_codes() {
    let mut layout = with_queue(|queue| (queue.maxdepth, queue.maxmsgl) = (3, 10));
    layout.queues.get_mut("Q").unwrap().put = false;
    layout.qmgr.maxumsgs = 2;
    simulate(layout, async |group| {
        let mut app = App::on(&group, "MQ01", "P").await;
        assert_eq!(
            code(app.put(transient("eleven long"), Syncpoint::No).await),
            2030
        );
        assert_eq!(
            code(app.put(transient("").priority(10), Syncpoint::No).await),
            2050
        );
        assert_eq!(
            code(
                app.put(transient("").expiry(Duration::ZERO), Syncpoint::No)
                    .await
            ),
            2013
        );
        for _ in 0..2 {
            app.put(transient(""), Syncpoint::Yes).await.unwrap();
        }
        assert_eq!(code(app.put(transient(""), Syncpoint::Yes).await), 2024);
        app.connection.commit().await.unwrap();
        app.put(transient(""), Syncpoint::No).await.unwrap();
        assert_eq!(code(app.put(transient(""), Syncpoint::No).await), 2053);
        assert_eq!(
            code(
                App::on(&group, "MQ01", "Q")
                    .await
                    .put(transient(""), Syncpoint::No)
                    .await
            ),
            2051
        );
    });
}

#[test]
fn a_persistent_put_to_a_non_recoverable_structure_gets_2048_however_it_became_persistent() {
    let mut layout = layout();
    layout.queues.get_mut("N").unwrap().defpsist = true;
    layout.aliases.insert(
        "NP.ALIAS".parse().unwrap(),
        AliasDefinition::of("N".parse().unwrap()),
    );
    simulate(layout, async |group| {
        let mut app = App::on(&group, "MQ01", "N").await;
        assert_eq!(code(app.put(persistent(""), Syncpoint::No).await), 2048);
        assert_eq!(code(app.put(Message::new(""), Syncpoint::No).await), 2048);
        App::on(&group, "MQ01", "NP.ALIAS")
            .await
            .put(Message::new(""), Syncpoint::No)
            .await
            .unwrap();
        assert!(!app.get(Syncpoint::No).await.unwrap().is_persistent());
        assert!(matches!(
            group.backup("LOST").await,
            Err(plexq::AdminError::NotRecoverable(_))
        ));
    });
}

#[test]
fn refused_opens_and_connects_carry_their_reason_codes() {
    let mut layout = layout();
    layout.aliases.insert(
        "DANGLING".parse().unwrap(),
        AliasDefinition::of("NOWHERE".parse().unwrap()),
    );
    simulate(layout, async |group| {
        let (mut first, mut second) = (
            group.connect_to("MQ01").unwrap(),
            group.connect_to("MQ02").unwrap(),
        );
        assert_eq!(code(group.connect_to("MQ09")), 2058);
        assert_eq!(code(first.open("NOWHERE", Access::OUTPUT).await), 2085);
        assert_eq!(code(first.open("DANGLING", Access::OUTPUT).await), 2082);
        let exclusive = first.open("P", Access::INPUT_EXCLUSIVE).await.unwrap();
        assert_eq!(code(second.open("P", Access::INPUT_SHARED).await), 2042);
        assert_eq!(
            code(first.put(&exclusive, transient(""), Syncpoint::No).await),
            2039
        );
        assert_eq!(code(first.browse(&exclusive, Browse::first()).await), 2036);
        assert_eq!(code(second.get(&exclusive, Syncpoint::No).await), 2019);
        drop(exclusive);
        second.open("P", Access::INPUT_SHARED).await.unwrap();
    });
}

#[test]
fn selection_follows_the_index_rules() {
    let rules = [
        (IndexType::None, [0, 2207, 2207]),
        (IndexType::MessageId, [0, 2207, 0]),
        (IndexType::CorrelId, [2206, 0, 0]),
    ];
    for (index, expected) in rules {
        simulate(
            with_queue(|queue| queue.indxtype = index),
            async move |group| {
                let message = |number: u64| {
                    persistent(&number.to_string())
                        .id(Id::from(10 + number))
                        .correl_id(Id::from(number))
                };
                put_all(&group, "MQ01", "P", (1..=3).map(message)).await;
                for _ in 0..2 {
                    let (mut app, get) =
                        (App::on(&group, "MQ02", "P").await, Get::new(Syncpoint::Yes));
                    let gets = [
                        get.id(Id::from(12)),
                        get.correl_id(Id::from(2)),
                        get.id(Id::from(12)).correl_id(Id::from(2)),
                    ];
                    for (options, expected) in gets.into_iter().zip(expected) {
                        match app.get(options).await {
                            Ok(got) => assert_eq!((expected, &got.body()[..]), (0, &b"2"[..])),
                            Err(error) => assert_eq!(error.reason().code(), expected),
                        }
                        app.connection.back_out().await.unwrap();
                    }
                    fail_and_settle(&group, "structures").await;
                }
            },
        );
    }
}

#[test]
fn an_indexed_get_costs_the_same_behind_orphans_and_a_scan_does_not() {
    let cost = |index, orphans: u64| {
        simulate(
            with_queue(|queue| queue.indxtype = index),
            async move |group| {
                put_all(
                    &group,
                    "MQ01",
                    "P",
                    (1..=orphans).map(|number| transient("").id(Id::from(number))),
                )
                .await;
                let (mut app, began) = (App::on(&group, "MQ01", "P").await, group.now());
                assert_eq!(
                    code(
                        app.get(Get::new(Syncpoint::No).id(Id::from(0x7777_7777)))
                            .await
                    ),
                    2033
                );
                group.now() - began
            },
        )
    };
    assert_eq!(
        cost(IndexType::MessageId, 10_000),
        cost(IndexType::MessageId, 10)
    );
    assert!(cost(IndexType::None, 10_000) > 100 * cost(IndexType::None, 10));
}

#[test]
fn an_arrival_wakes_one_getter_and_a_selective_one_first() {
    simulate(
        with_queue(|queue| queue.indxtype = IndexType::CorrelId),
        async |group| {
            let mut getters = Vec::new();
            for wanted in [Id::NONE, Id::from(1), Id::from(2)] {
                let mut app = App::on(&group, "MQ02", "P").await;
                let get = async move {
                    app.get(Get::new(Syncpoint::No).correl_id(wanted).wait(SECOND))
                        .await
                };
                getters.push(group.spawn(get));
            }
            group.sleep(MILLISECOND).await;
            put_all(&group, "MQ01", "P", [transient("").correl_id(Id::from(2))]).await;
            let mut codes = Vec::new();
            for getter in getters {
                codes.push(
                    getter
                        .await
                        .unwrap()
                        .err()
                        .map(|error| error.reason().code()),
                );
            }
            assert_eq!(codes, [Some(2033), Some(2033), None]);
        },
    );
}

#[test]
fn an_inhibit_a_structure_failure_and_a_member_failure_each_end_a_wait() {
    for expected in [2016, 2373, 2009] {
        simulate(layout(), async move |group| {
            let mut app = App::on(&group, "MQ01", "P").await;
            let getter = group
                .spawn(async move { app.get(Get::new(Syncpoint::No).wait(Duration::MAX)).await });
            group.sleep(SECOND).await;
            match expected {
                2016 => group
                    .define_queue(
                        "P",
                        with_queue(|queue| queue.get = false).queues["P"].clone(),
                    )
                    .await
                    .unwrap(),
                2373 => fail(&group, "structure:KEPT").await,
                _ => fail(&group, "member:MQ01").await,
            }
            assert_eq!(code(getter.await.unwrap()), expected);
        });
    }
}

#[test]
fn a_browse_misses_arrivals_ahead_of_its_cursor_and_can_get_what_it_locked() {
    simulate(layout(), async |group| {
        put_all(&group, "MQ01", "P", [transient("a"), transient("b")]).await;
        let mut app = App::on(&group, "MQ01", "P").await;
        app.browse(Browse::first()).await.unwrap();
        put_all(&group, "MQ01", "P", [transient("urgent").priority(9)]).await;
        assert_eq!(app.browse(Browse::next().lock()).await.unwrap().body(), "b");
        assert_eq!(contents(&group, "P").await, ["urgent", "a"]);
        assert_eq!(
            app.get(Get::under_cursor(Syncpoint::No))
                .await
                .unwrap()
                .body(),
            "b"
        );
        assert_eq!(code(app.browse(Browse::under_cursor()).await), 2034);
    });
}

#[test]
fn a_browse_lock_goes_with_its_connection() {
    simulate(layout(), async |group| {
        put_all(&group, "MQ01", "P", [persistent("a")]).await;
        let App {
            mut connection,
            queue,
        } = App::on(&group, "MQ01", "P").await;
        connection
            .browse(&queue, Browse::first().lock())
            .await
            .unwrap();
        let mut other = App::on(&group, "MQ02", "P").await;
        assert_eq!(code(other.get(Syncpoint::No).await), 2033);
        drop(connection);
        assert_eq!(other.get(Syncpoint::No).await.unwrap().body(), "a");
    });
}

#[test]
fn expired_messages_hold_space_until_discarded_and_the_lowest_cap_wins() {
    simulate(
        with_queue(|queue| queue.capexpry = Some(50)),
        async |group| {
            put_all(
                &group,
                "MQ01",
                "P",
                [
                    persistent("short").expiry(SECOND),
                    persistent("capped").expiry(60 * SECOND),
                ],
            )
            .await;
            group.sleep(6 * SECOND).await;
            let logged = group.log_bytes_written();
            assert_eq!(group.structure("KEPT").unwrap().entries_used, 2);
            assert_eq!(group.discard_expired("*").await.unwrap(), 2);
            group.sleep(SECOND).await;
            assert!(
                group.structure("KEPT").unwrap().entries_used == 0
                    && group.log_bytes_written() > logged
            );

            put_all(&group, "MQ01", "P", [persistent("stale")]).await;
            group.sleep(6 * SECOND).await;
            assert_eq!(
                code(App::on(&group, "MQ01", "P").await.get(Syncpoint::No).await),
                2033
            );
        },
    );
}

#[test]
fn a_commit_whose_caller_has_gone_is_all_or_nothing_and_leaves_no_lock() {
    let outcomes: Vec<_> = (0..40)
        .map(|step| {
            simulate(layout(), async move |group| {
                put_all(&group, "MQ01", "P", [persistent("moved")]).await;
                let mut app = App::on(&group, "MQ01", "P").await;
                let target = app.connection.open("R", Access::OUTPUT).await.unwrap();
                let message = app.get(Syncpoint::Yes).await.unwrap().to_message();
                app.connection
                    .put(&target, message, Syncpoint::Yes)
                    .await
                    .unwrap();
                let committing = async {
                    group.sleep(Duration::from_micros(15)).await;
                    app.connection.commit().await
                };
                group
                    .timeout(Duration::from_micros(10 * step), committing)
                    .await;
                drop(app);
                group.sleep(SECOND).await;
                (
                    contents(&group, "P").await.len(),
                    contents(&group, "R").await.len(),
                )
            })
        })
        .collect();
    assert!(
        outcomes.iter().all(|&(left, moved)| left + moved == 1),
        "{outcomes:?}"
    );
    assert_eq!((outcomes[0], outcomes[39]), ((1, 0), (0, 1)));
}

#[test]
fn a_get_that_passes_many_expired_messages_lets_others_work_meanwhile() {
    simulate(layout(), async |group| {
        put_all(
            &group,
            "MQ01",
            "N",
            (0..20_000).map(|_| transient("old").expiry(10 * SECOND)),
        )
        .await;
        put_all(&group, "MQ01", "N", [transient("last")]).await;
        group.sleep(11 * SECOND).await;
        let mut app = App::on(&group, "MQ01", "N").await;
        let getting = group.spawn(async move { app.get(Syncpoint::No).await.unwrap() });
        while group.queue("N").unwrap().depth == 20_001 {
            group.sleep(MILLISECOND / 1000).await;
        }
        assert!(group.queue("N").unwrap().depth > 15_000);
        assert_eq!(&getting.await.unwrap().body()[..], b"last");
    });
}

#[test]
fn a_commit_is_one_request_for_all_its_puts_and_one_for_all_its_gets() {
    simulate(layout(), async |group| {
        put_all(&group, "MQ01", "P", [transient("a"), transient("b")]).await;
        let mut app = App::on(&group, "MQ01", "P").await;
        let before = group.structure("KEPT").unwrap().requests;
        for _ in 0..2 {
            app.get(Syncpoint::Yes).await.unwrap();
            app.put(persistent("c"), Syncpoint::Yes).await.unwrap();
        }
        app.connection.commit().await.unwrap();
        let after = group.structure("KEPT").unwrap().requests;
        assert_eq!(after.single_entry - before.single_entry, 4);
        assert_eq!(after.multiple_entry - before.multiple_entry, 2);
    });
}
