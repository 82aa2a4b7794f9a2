//! Random scenarios with curves, chains, events and a failure.

use std::fmt::Write;

use proptest::{collection::vec, option, prelude::*, sample::select, test_runner::RngSeed};

#[derive(Clone, Debug)]
struct Flow {
    is_persistent: bool,
    /// By step of the curve.
    rates: Vec<u32>,
    servers: Vec<u32>,
    /// How busy its highest rate keeps two servers.
    load: f64,
    size: &'static str,
    backlog: u32,
    others: Vec<&'static str>,
    feeds_the_next: bool,
    /// When an event sets it, and to what.
    event: Option<(u32, &'static str)>,
    structure: &'static str,
    maxdepth: u32,
}

pub fn config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(12),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    }
}

/// Its one layout is `today`. The first flow is persistent and on `R1`. `failures` are the targets to choose from.
pub fn scenarios(failures: &'static [&'static str]) -> impl Strategy<Value = String> {
    let group = (
        1..=4_u32,
        select(
            &[
                "'0B/s'",
                "'40KB/s'",
                "{ every = '50s', values = ['10KB/s', '90KB/s'] }",
            ][..],
        ),
    );
    let run = (
        select(&[25, 45, 200][..]),
        select(&[0, 5][..]),
        select(&[0, 10][..]),
        1..1000_u32,
    );
    let structure = select(
        &[
            "",
            ", recauto = false",
            ", allowautoalt = true, initsize = '40MiB'",
        ][..],
    );
    let failure = (
        select(failures),
        select(&["worst", "worst", "37s", "70s"][..]),
    );
    (group, run, vec(flows(), 1..=3), structure, failure).prop_map(|(group, run, mut flows, structure, failure)| {
        let (members, other_log) = group;
        let (backup_every, exclint, since_backup, seed) = run;
        let (target, at) = failure;
        flows[0].is_persistent = true;
        flows[0].structure = "R1";
        let mut text = format!(
            "group = {{ members = {members}, other_log = {other_log} }}\n\
             profile = {{ log_read_rate = '1MB/s', restore_rate = '2MB/s' }}\n\
             [run]\nduration = '120s'\nseed = {seed}\nbackup_every = '{backup_every}s'\nexclint = '{exclint}s'\n\
             since_backup = '{since_backup}s'\noperator_delay = '3s'\n\
             [layouts.today]\nstructures.R1 = {{ recover = true, size = '64MiB'{structure} }}\n\
             structures.R2 = {{ recover = true, size = '64MiB', preflist = ['CF2', 'CF1'] }}\n\
             structures.N = {{ recover = false, size = '64MiB' }}\n"
        );
        for (place, flow) in flows.iter().enumerate() {
            let structure = if flow.is_persistent && flow.structure == "N" { "R2" } else { flow.structure };
            writeln!(text, "queues.Q{place} = {{ cfstruct = '{structure}', maxdepth = {} }}", flow.maxdepth).unwrap();
        }
        for (place, flow) in flows.iter().enumerate() {
            text += &flow.table(place, place + 1 < flows.len());
        }
        if !target.is_empty() {
            writeln!(text, "[[events]]\nat = '{at}'\nfail = '{target}'").unwrap();
        }
        text
    })
}

fn flows() -> impl Strategy<Value = Flow> {
    let load = (
        vec(select(&[0, 10, 25, 40][..]), 3),
        vec(select(&[0, 2, 2, 2, 4][..]), 3),
        select(&[0.0, 0.3, 0.6, 1.5][..]),
    );
    let messages = (
        any::<bool>(),
        select(
            &[
                "'200B'",
                "'2KiB'",
                "'6KiB'",
                "{ mix = [['1KiB', 0.8], ['5KiB', 0.2]] }",
            ][..],
        ),
        select(&[0, 0, 600][..]),
    );
    let others = [
        "arrivals = 'steady'",
        "when_rejected = 'retry'",
        "expiry = '20s'",
        "batch = 5",
        "fails = 0.1",
    ];
    let others = proptest::sample::subsequence(others.to_vec(), 0..=2);
    let event = option::weighted(
        0.4,
        (5..80_u32, select(&["servers' = 0", "rate' = 60"][..])),
    );
    let queue = (
        select(&["R1", "R2", "N"][..]),
        select(&[999_999, 999_999, 700][..]),
    );
    (
        load,
        messages,
        others,
        prop::bool::weighted(0.3),
        event,
        queue,
    )
        .prop_map(
            |(
                (rates, servers, load),
                (is_persistent, size, backlog),
                others,
                feeds_the_next,
                event,
                queue,
            )| {
                let (structure, maxdepth) = queue;
                Flow {
                    is_persistent,
                    rates,
                    servers,
                    load,
                    size,
                    backlog,
                    others,
                    feeds_the_next,
                    event,
                    structure,
                    maxdepth,
                }
            },
        )
}

impl Flow {
    fn table(&self, place: usize, has_a_next: bool) -> String {
        let Self {
            is_persistent,
            rates,
            servers,
            size,
            backlog,
            ..
        } = self;
        let service = (self.load * 2.0 / 40.0 * 1e6) as u32;
        let mut text = format!(
            "[flows.f{place}]\nqueue = 'Q{place}'\npersistent = {is_persistent}\nsize = {size}\nbacklog = {backlog}\n\
             rate = {{ every = '40s', values = {rates:?} }}\nservers = {{ every = '30s', values = {servers:?} }}\n\
             service = '{service}us'\n{}\n",
            self.others.join("\n")
        );
        if self.feeds_the_next && has_a_next {
            writeln!(text, "next = 'f{}'", place + 1).unwrap();
        }
        if let Some((at, setting)) = self.event {
            writeln!(
                text,
                "[[events]]\nat = '{at}s'\nfor = '15s'\nset = {{ 'flows.f{place}.{setting} }}"
            )
            .unwrap();
        }
        text
    }
}
