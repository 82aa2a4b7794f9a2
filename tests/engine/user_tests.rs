//! The kit for users' property tests. Its worked example runs as a doctest.

use std::time::Duration;

use plexq::{
    CommitError, Get, GroupOptions, Id, Reason, Syncpoint,
    testing::{Ledger, Trial, fault_plans, layouts},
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
