//! The trials of a campaign, from the calls of its clean run.

use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::record::Tallies;
use crate::{
    client::CallKind,
    faults::{Fault, Moment, Part, Strike},
    model::{layout::Layout, name::QueueName, space::MAX_IN_FACILITY_BYTES, target::Target},
};

/// Of more calls than this of one kind on one queue, the later are left out, all but the last.
const MOST_OF_A_KIND: u32 = 10;

/// Each fault at each call, in the order in which a violation's example is preferred.
pub(super) fn single_faults(tallies: &Tallies, layout: &Layout, body_bytes: usize) -> Vec<Fault> {
    let mut faults = Vec::new();
    // A get is where a request's story starts, so it makes the plainest example.
    let mut calls: Vec<_> = tallies.iter().collect();
    calls.sort_by_key(|((call, _), _)| *call != CallKind::Get);
    for (moment, strike) in strikes(body_bytes) {
        for &((call, queue), tally) in &calls {
            // A queue that is not defined was made by the program, and may have another name next time.
            let queue = queue
                .as_deref()
                .and_then(|name| name.parse::<QueueName>().ok());
            if queue
                .as_ref()
                .is_some_and(|name| layout.kind_of(name).is_none() && layout.model(name).is_none())
            {
                continue;
            }
            if !can_strike(&strike, moment, *call, queue.as_ref(), layout) {
                continue;
            }
            // The first call that found nothing stands for all of those.
            let count = match moment {
                Moment::Before => tally.made.min(tally.effective + 1),
                Moment::After => tally.effective,
            };
            for nth in (1..count.min(MOST_OF_A_KIND)).chain((count > 0).then_some(count)) {
                faults.push(Fault::at(strike.clone(), moment, *call, nth, queue.clone()));
            }
        }
    }
    faults
}

/// Two or three of `faults`. Some come a call later, where the retry after an earlier one is.
pub(super) fn seeded_faults(faults: &[Fault], seed: u64) -> Vec<Fault> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let count = random.random_range(2..=3);
    let mut chosen: Vec<_> = faults.sample(&mut random, count).cloned().collect();
    for fault in chosen.iter_mut().skip(1) {
        fault.nth += random.random_range(0..=1);
    }
    chosen
}

/// What leaves a call's answer alone strikes only before calls, since after one is before the next.
fn strikes(body_bytes: usize) -> Vec<(Moment, Strike)> {
    let after = [
        Strike::Own(Part::Member),
        Strike::LostAnswer,
        Strike::Kill,
        Strike::Named(Target::Power),
    ];
    let mut before = vec![
        Strike::Own(Part::Member),
        Strike::Own(Part::Structure),
        Strike::Disconnect,
        Strike::Kill,
        Strike::QueueFull(None),
        Strike::StructureFull(None),
        Strike::Quiesce(None),
        Strike::Own(Part::Link),
        Strike::Own(Part::Facility),
        Strike::Named(Target::Admin),
        Strike::Named(Target::Power),
    ];
    // A shorter message is not in a data set unless its structure is nearly full.
    if body_bytes > MAX_IN_FACILITY_BYTES as usize {
        before.push(Strike::Own(Part::DataSet));
    }
    let after = after.into_iter().map(|strike| (Moment::After, strike));
    after
        .chain(before.into_iter().map(|strike| (Moment::Before, strike)))
        .collect()
}

fn can_strike(
    strike: &Strike,
    moment: Moment,
    call: CallKind,
    queue: Option<&QueueName>,
    layout: &Layout,
) -> bool {
    let is_before_connect = call == CallKind::Connect && moment == Moment::Before;
    let ends_a_unit = matches!(
        call,
        CallKind::Commit | CallKind::BackOut | CallKind::Disconnect
    );
    let is_shared = queue.is_some_and(|name| layout.structure_of(name).is_some());
    match strike {
        Strike::QueueFull(_) => {
            call == CallKind::Put && queue.is_some_and(|name| layout.resolve(name).is_some())
        }
        Strike::StructureFull(_) => call == CallKind::Put && is_shared,
        Strike::Own(Part::Structure | Part::Facility | Part::DataSet)
        | Strike::Named(Target::Admin) => is_shared || ends_a_unit,
        Strike::Own(Part::Member | Part::Link) | Strike::Quiesce(_) => !is_before_connect,
        Strike::Named(_) | Strike::Disconnect | Strike::LostAnswer | Strike::Kill => true,
    }
}
