use std::{num::NonZeroUsize, time::Duration};

use super::{
    Verify,
    case::{Call, Case},
    check::{Rule, check},
    history::{History, Wipe},
    trial,
};
use crate::{
    client::Resolution,
    model::{
        plant::{PLANTED, Plant},
        units::MIB,
    },
};

fn first_catch(plant: Plant) -> Option<u64> {
    PLANTED.set(Some(plant));
    (1..=200).find(|&seed| {
        trial::run(&Case::draw(seed, None), false)
            .broken_rule
            .is_some()
    })
}

#[test]
fn each_planted_fault_is_caught_within_200_seeds() {
    for plant in [
        Plant::AcknowledgeBeforeForce,
        Plant::SkipAMembersLog,
        Plant::ReplayFromTooLate,
        Plant::ForgetARemoval,
        Plant::NoFencing,
        Plant::MoveInTwoUnits,
        Plant::SkipEncryption,
        Plant::RestartWithoutPrivateQueues,
    ] {
        assert!(first_catch(plant).is_some(), "{plant:?} went unnoticed");
    }
}

#[test]
fn a_browse_that_locks_breaks_the_order_and_leaked_space_breaks_the_state() {
    for (plant, rule) in [
        (Plant::BrowseLocksWhileReading, Rule::Order),
        (Plant::KeepSpaceOfAnExpiredMessage, Rule::State),
    ] {
        let seed = first_catch(plant).unwrap_or_else(|| panic!("{plant:?} went unnoticed"));
        assert_eq!(
            trial::run(&Case::draw(seed, None), false)
                .broken_rule
                .unwrap()
                .rule,
            rule
        );
    }
}

#[test]
fn messages_that_wait_in_a_full_structure_move_once_others_are_taken() {
    let mut blocked = 0;
    for seed in (5..=50).step_by(5) {
        let mut case = Case::draw(seed, None);
        assert!(case.leasing);
        for structure in case.layout.structures.values_mut() {
            structure.size = 23 * MIB;
            structure.cflevel = structure.cflevel.min(3);
        }
        for call in case
            .scripts
            .iter_mut()
            .flatten()
            .flat_map(|unit| &mut unit.calls)
        {
            if let Call::Put { stream, .. } = call {
                stream.length = 20_000;
            }
        }
        let outcome = trial::run(&case, false);
        assert!(
            outcome.broken_rule.is_none(),
            "{seed}: {}",
            outcome.broken_rule.unwrap().text
        );
        blocked += outcome
            .rare_paths
            .iter()
            .find(|(name, _)| name.contains("move refused"))
            .unwrap()
            .1;
    }
    assert!(blocked > 0);
}

#[test]
fn a_violation_comes_with_a_short_history_and_its_command() {
    let seed = first_catch(Plant::SkipAMembersLog).unwrap();
    // With one thread the campaign runs on this one, where the fault is planted.
    let campaign = Verify::new(seed..seed + 1).threads(NonZeroUsize::MIN).run();
    let [example] = &campaign.examples[..] else {
        panic!("{campaign:?}")
    };
    assert_eq!(example.replay, format!("plexq verify --seed {seed}"));
    assert!((3..=40).contains(&example.history.len()), "{example:#?}");
    assert!(
        example.history.iter().any(|line| line.contains(": put m")),
        "{example:#?}"
    );
}

/// Falsifies a sound history, of a seed without faults, in which the first messages were got in order.
fn rule_broken_by(falsify: impl Fn(&mut History) -> Option<()>) -> Rule {
    let falsified = |seed| {
        let case = Case {
            planned_faults: Vec::new(),
            crashes: Vec::new(),
            commands: Vec::new(),
            ..Case::draw(seed, None)
        };
        let mut history = trial::run(&case, false).history;
        check(&history).unwrap();
        falsify(&mut history)?;
        // A seed may excuse the falsehood, as an unanswered get excuses a missing message.
        Some(check(&history).err()?.rule)
    };
    (1..100).find_map(falsified).unwrap()
}

/// A message that was seen once, by a unit that committed.
fn consumed(history: &History, persistent: bool) -> impl Iterator<Item = (usize, usize)> {
    let once = |message| {
        history
            .sightings
            .iter()
            .filter(|sighting| sighting.message == message)
            .count()
            == 1
    };
    history
        .sightings
        .iter()
        .enumerate()
        .filter_map(move |(place, sighting)| {
            let sent = &history.messages[sighting.message];
            let committed = history.units[sighting.held_by?].outcome == Some(Resolution::Commit);
            (committed
                && sent.persistent == persistent
                && sent.lifetime.is_none()
                && once(sighting.message))
            .then_some((place, sighting.message))
        })
}

#[test]
fn every_rule_about_messages_can_be_broken() {
    let unseen = |persistent| {
        move |history: &mut History| {
            let (place, _) = consumed(history, persistent).next()?;
            history.sightings.remove(place);
            Some(())
        }
    };
    assert_eq!(rule_broken_by(unseen(true)), Rule::Lost);
    assert_eq!(rule_broken_by(unseen(false)), Rule::NonPersistentLost);

    let with_message = |persistent, falsify: fn(&mut History, usize)| {
        rule_broken_by(|history| {
            let (_, message) = consumed(history, persistent).last()?;
            falsify(history, message);
            Some(())
        })
    };
    assert_eq!(
        with_message(true, |history, message| history.messages[message].unit =
            None),
        Rule::Invented
    );
    assert_eq!(
        with_message(true, |history, message| history.messages[message].unit =
            Some(history.begin_unit())),
        Rule::Uncommitted
    );
    assert_eq!(
        with_message(true, |history, message| history.messages[message]
            .lifetime =
            Some(Duration::ZERO)),
        Rule::Expired
    );
    let failure_after_put = |history: &mut History, message: usize| {
        let sent = &history.messages[message];
        history
            .losses
            .insert(sent.queue, vec![sent.ended.time + Duration::from_nanos(1)]);
    };
    assert_eq!(
        with_message(false, failure_after_put),
        Rule::NonPersistentSurvived
    );
    let cleared_after_put = |history: &mut History, message: usize| {
        let sent = &history.messages[message];
        let tick = sent.ended.tick + 1;
        history.wipes.push(Wipe {
            queue: sent.queue,
            began: tick,
            ended: tick,
            is_certain: true,
        });
    };
    assert_eq!(with_message(true, cleared_after_put), Rule::Cleared);
}

#[test]
fn the_rules_about_pairs_of_messages_can_be_broken() {
    let with_pair = |same_unit: bool, falsify: fn(&mut History, usize, usize)| {
        rule_broken_by(|history| {
            let drained: Vec<_> = consumed(history, true)
                .filter(|&(place, _)| history.sightings[place].ended > history.calm)
                .collect();
            let pair = drained.windows(2).find(|pair| {
                let [first, second] = [0, 1].map(|side| &history.messages[pair[side].1]);
                first.queue == second.queue
                    && first.ended.tick < second.began.tick
                    && (first.unit == second.unit) == same_unit
            })?;
            falsify(history, pair[0].0, pair[1].0);
            Some(())
        })
    };
    let repeat = |history: &mut History, first: usize, second: usize| {
        history.sightings[second].message = history.sightings[first].message
    };
    assert_eq!(with_pair(false, repeat), Rule::Duplicated);
    let swap = |history: &mut History, first: usize, second: usize| {
        let messages = [first, second].map(|place| history.sightings[place].message);
        (
            history.sightings[first].message,
            history.sightings[second].message,
        ) = (messages[1], messages[0]);
    };
    assert_eq!(with_pair(false, swap), Rule::Order);
    let half_done = |history: &mut History, first: usize, _| {
        let message = history.sightings.remove(first).message;
        history.units[history.messages[message].unit.unwrap()].outcome = None;
    };
    assert_eq!(with_pair(true, half_done), Rule::Atomicity);
}
