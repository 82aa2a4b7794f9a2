//! The simulator's speed and memory.
#![expect(
    clippy::disallowed_methods,
    reason = "benchmarks measure the real world"
)]

mod support;

use std::{num::NonZeroUsize, time::Instant};

use plexq::experiment::Verify;
use support::{Outcome, Target, median, memory, model, note, report};

fn main() -> Outcome {
    let mut rates = Vec::new();
    for size in ["1KiB", "100B", "60KiB"] {
        let (seconds, messages) = model(&[&format!("flows.*.size={size}")])?;
        report(
            &format!("an hour at 2,000 a second of {size}, s"),
            seconds,
            Target::AtMost(15.0),
        );
        rates.push(messages / seconds / 1e3);
    }
    report(
        "the peak memory of those hours, MiB",
        memory("VmHWM")? / f64::from(1 << 20),
        Target::AtMost(150.0),
    );
    report(
        "half persistent, thousands of messages a second",
        median(rates),
        Target::AtLeast(600.0),
    );
    let (seconds, messages) = model(&["flows.*.persistent=false", "run.duration=30m"])?;
    note(
        "none persistent, thousands of messages a second",
        messages / seconds / 1e3,
    );

    let began = Instant::now();
    let campaign = Verify::new(1..5001)
        .threads(NonZeroUsize::try_from(2)?)
        .run();
    note(
        "verify: calls a seed",
        campaign.operations as f64 / campaign.seeds as f64,
    );
    report(
        "verify: seeds a second on two cores",
        5000.0 / began.elapsed().as_secs_f64(),
        Target::AtLeast(400.0),
    );
    Ok(())
}
