//! The kit for users' property tests. Its worked example runs as a doctest.

use std::time::Duration;

use plexq::{
    Access, CommitError, Get, GroupOptions, Id, IndexType, Layout, Reason, Syncpoint,
    testing::{FaultPlan, Ledger, Trial, World, fault_plans, layouts},
};
use proptest::{prelude::*, test_runner::TestRunner};

use crate::support::*;

#[test]
fn a_hang_fails_with_its_seed() {
    let waiting = Trial::new(41, GroupOptions::new(layout())).run(async |world| {
        App::on(&world, "MQ01", "P")
            .await
            .get(Get::new(Syncpoint::No).wait(Duration::MAX))
            .await
            .map(drop)
    });
    assert!(
        waiting
            .unwrap_err()
            .to_string()
            .starts_with("seed 41 hangs")
    );
    let polling = Trial::new(42, GroupOptions::new(layout()))
        .step_limit(1000)
        .run(async |world| {
            while world.queue("P").unwrap().depth == 0 {
                world.sleep(SECOND).await;
            }
        });
    assert!(
        polling
            .unwrap_err()
            .to_string()
            .starts_with("seed 42 hangs")
    );
}

#[test]
fn any_plan_on_any_layout_is_repeatable_and_ends_in_calm() {
    let cases = (
        any::<u64>(),
        layouts(&["P"], &["N"]).unwrap(),
        fault_plans(10 * MILLISECOND),
    );
    let outcome = TestRunner::deterministic().run(&cases, |(seed, layout, faults)| {
        let run = || {
            Trial::new(seed, GroupOptions::new(layout.clone()))
                .faults(faults.clone())
                .run(async |mut world| {
                    world.calm().await.unwrap();
                    put_all(&world, "MQ03", "P", [persistent("p")]).await;
                    let mut events = world.events();
                    let story: Vec<_> = std::iter::from_fn(|| events.try_next())
                        .map(|event| (event.at, event.text))
                        .collect();
                    (world.drain("P").await.unwrap().len(), story)
                })
        };
        let first = run().unwrap();
        prop_assert_eq!((first.0, &first), (1, &run().unwrap()));
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn the_ledger_tells_lost_from_duplicated_from_invented() {
    let ledger = Ledger::default();
    let [once, twice, lost, unknown, undone] = [(); 5].map(|()| ledger.issue());
    [once, twice, lost]
        .into_iter()
        .for_each(|id| ledger.put(id, Ok(())));
    ledger.put(unknown, Err(CommitError::OutcomeUnknown));
    ledger.put(undone, Err(CommitError::BackedOut(Reason::BackedOut)));
    [once, twice, twice, undone, Id([1; 24])]
        .into_iter()
        .for_each(|id| ledger.consumed(id));
    assert_eq!(
        ledger.check().unwrap_err().to_string(),
        "1 lost, 1 duplicated and 2 invented, of 3 put"
    );
}

/// Takes one request outside syncpoint, and posts it.
async fn careless(world: &World, ledger: &Ledger) -> Result<(), Box<dyn std::error::Error>> {
    let id = ledger.issue();
    let mut connection = world.connect_to("MQ02")?;
    connection
        .put_one("P", persistent("p").correl_id(id), Syncpoint::Yes)
        .await?;
    ledger.put(id, connection.commit().await);
    let queue = connection.open("P", Access::INPUT).await?;
    ledger.consumed(connection.get(&queue, Syncpoint::No).await?.correl_id());
    Ok(())
}

#[test]
fn a_loss_names_its_message_and_its_fault_and_says_how_to_run_it_again() {
    let faults = "member after get 2 on P; facility:4 at 1s for 1ms"
        .parse()
        .unwrap();
    let checked = Trial::new(7, GroupOptions::new(layout()))
        .faults(faults)
        .run(async |mut world| {
            let ledger = Ledger::default();
            assert!(careless(&world, &ledger).await.is_ok());
            assert!(careless(&world, &ledger).await.is_err());
            world.calm().await.unwrap();
            ledger.check()
        });
    let text = checked.unwrap().unwrap_err().to_string();
    for part in [
        "1 lost, 0 duplicated and 0 invented, of 2 put. Message 2 is lost:",
        "client 2 on MQ02: get P, message 2, outside syncpoint: done, but never answered",
        "FAULT: the member fails just after the second get from P",
        "FAULT: facility CF2 fails",
        "the seed 7 and the faults \"facility:CF2 at 1s for 1ms; member after get 2 on P\"",
    ] {
        assert!(text.contains(part), "{text}");
    }
    assert!(
        !text.contains("message 1") && text.lines().count() < 20,
        "{text}"
    );
}

#[test]
fn a_hang_names_the_task_and_the_call_that_wait() {
    let hung = Trial::new(1, GroupOptions::new(layout())).run(async |world| {
        let mut app = App::on(&world, "MQ03", "P").await;
        let waiting = async move {
            app.get(Get::new(Syncpoint::No).wait(Duration::MAX))
                .await
                .is_ok()
        };
        world.spawn(waiting).await
    });
    let text = hung.unwrap_err().to_string();
    assert!(
        text.contains("client 1 on MQ03: get P: given up while waiting"),
        "{text}"
    );
    assert!(text.contains(&format!("spawned at {}", file!())), "{text}");
}

#[test]
fn a_case_that_is_printed_reads_back_and_layouts_keep_a_queues_attributes() {
    let layouts = layouts(&["P"], &["REPLY INDXTYPE(CORRELID) MAXDEPTH(7)"]).unwrap();
    let outcome =
        TestRunner::deterministic().run(&(layouts, fault_plans(SECOND)), |(layout, faults)| {
            prop_assert_eq!(
                &format!("{faults:?}").parse::<FaultPlan>().unwrap(),
                &faults
            );
            let printed = format!("{layout:#?}");
            prop_assert!(printed.len() < 500, "{}", printed);
            prop_assert_eq!(&printed.parse::<Layout>().unwrap(), &layout);
            let reply = &layout.queues["REPLY"];
            prop_assert_eq!((reply.indxtype, reply.maxdepth), (IndexType::CorrelId, 7));
            Ok(())
        });
    outcome.unwrap();
    for queue in ["Q INDXTYPE(ANY)", "Q CFSTRUCT(APP1)", "Q MAXDEPHT(1)", "Q!"] {
        assert!(plexq::testing::layouts(&[queue], &[]).is_err(), "{queue}");
    }
    for faults in [
        "member:MQ09 at 1ms for 1ms",
        "failed-sync:9 at 0s for 0s",
        "kill after get",
    ] {
        let trial = Trial::new(1, GroupOptions::new(layout())).faults(faults.parse().unwrap());
        assert!(trial.run(async |_| ()).is_err(), "{faults}");
    }
}
