//! Non-persistent messages on one core: puts and gets, and gets by CorrelId at two depths.

mod support;

use std::hint::black_box;

use plexq::{Access, Get, Group, GroupOptions, Id, IndexType, Message, QueueDefinition, Syncpoint};
use rand::{RngExt, SeedableRng, seq::index};
use rand_xoshiro::Xoshiro256PlusPlus;
use support::{KIB, Outcome, Target, fill, layout, median, note, report, scratch, timed};

const ROUNDS: usize = 9;
/// How many are got at a time, before being put back to keep the depth.
const SAMPLE: usize = 100;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    let directory = scratch()?;
    let mut layout = layout()?;
    for name in ["SHALLOW", "DEEP"] {
        let mut indexed = QueueDefinition::on("LOST".parse()?);
        indexed.indxtype = IndexType::CorrelId;
        layout.queues.insert(name.parse()?, indexed);
    }
    let group = GroupOptions::new(layout).open(&directory).await?;
    let message = Message::new(vec![7; KIB]);

    let mut rates = Vec::new();
    for _ in 0..ROUNDS {
        rates.push(put_and_get(&group, &message).await?);
    }
    report(
        "put plus get, millions of messages a second",
        median(rates) / 1e6,
        Target::AtLeast(1.0),
    );

    fill(&group, "SHALLOW", 1000, &message).await?;
    fill(&group, "DEEP", 1_000_000, &message).await?;
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let shallow = get_at_random(&group, "SHALLOW", &mut random).await?;
        rounds.push((shallow, get_at_random(&group, "DEEP", &mut random).await?));
    }
    note(
        "get by a random CorrelId at depth 1,000, ns",
        median(rounds.iter().map(|round| round.0).collect()),
    );
    note(
        "get by a random CorrelId at depth 1,000,000, ns",
        median(rounds.iter().map(|round| round.1).collect()),
    );
    report(
        "deep against shallow",
        median(rounds.iter().map(|round| round.1 / round.0).collect()),
        Target::AtMost(3.0),
    );
    note(
        "one read that misses the cache, ns",
        cache_miss(&mut random).await?,
    );
    Ok(())
}

/// Nanoseconds a step, along a random cycle through about as much memory as the deep queue takes.
async fn cache_miss(random: &mut Xoshiro256PlusPlus) -> Outcome<f64> {
    const STEPS: usize = 2_000_000;
    let mut next: Vec<u32> = (0..64 << 20).collect();
    for place in (1..next.len()).rev() {
        next.swap(place, random.random_range(0..place));
    }
    let (took, _) =
        timed(async { Ok(black_box((0..STEPS).fold(0, |at, _| next[at] as usize))) }).await?;
    Ok(took.as_secs_f64() * 1e9 / STEPS as f64)
}

/// Messages a second.
async fn put_and_get(group: &Group, message: &Message) -> Outcome<f64> {
    const MESSAGES: usize = 1_000_000;
    let mut connection = group.connect()?;
    let queue = connection.open("N", Access::OUTPUT | Access::INPUT).await?;
    let (took, bytes) = timed(async {
        let mut bytes = 0;
        for _ in 0..MESSAGES {
            connection
                .put(&queue, message.clone(), Syncpoint::No)
                .await?;
            bytes += connection.get(&queue, Syncpoint::No).await?.body().len();
        }
        Ok(bytes)
    })
    .await?;
    assert_eq!(bytes, MESSAGES * KIB);
    Ok(MESSAGES as f64 / took.as_secs_f64())
}

/// Nanoseconds a get.
async fn get_at_random(group: &Group, name: &str, random: &mut Xoshiro256PlusPlus) -> Outcome<f64> {
    const SAMPLES: usize = 2000;
    let mut connection = group.connect()?;
    let depth = group.queue(name)?.depth as usize;
    let mut total = 0.0;
    let queue = connection
        .open(name, Access::OUTPUT | Access::INPUT)
        .await?;
    for _ in 0..SAMPLES {
        let ids: Vec<_> = index::sample(random, depth, SAMPLE)
            .iter()
            .map(|number| Id::from(number as u64 + 1))
            .collect();
        let mut got = Vec::with_capacity(SAMPLE);
        let (took, ()) = timed(async {
            for &id in &ids {
                got.push(
                    connection
                        .get(&queue, Get::new(Syncpoint::No).correl_id(id))
                        .await?,
                );
            }
            Ok(())
        })
        .await?;
        total += took.as_secs_f64();
        for (message, id) in got.into_iter().zip(ids) {
            assert_eq!(message.correl_id(), id);
            connection
                .put(&queue, message.to_message(), Syncpoint::No)
                .await?;
        }
    }
    Ok(total * 1e9 / (SAMPLES * SAMPLE) as f64)
}
