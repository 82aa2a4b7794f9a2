//! The built-in profiles against IBM's published figures. Time here is modelled, so no test depends on the machine.

mod figures;
mod workloads;

use figures::{Z14_LOG, Z14_PROFILES, Z14_PUTS, Z16_LOG};
use plexq::Offload;

const TOLERANCE: f64 = 0.2;
const MANUAL: &str = include_str!("../../docs/profiles.md");

/// Rows of a table in the manual, and the points in them that are too far from IBM's.
#[derive(Default)]
struct Table {
    text: String,
    misses: Vec<String>,
}

impl Table {
    fn add_row(&mut self, label: &str, points: &[(f64, u32)]) {
        self.text += &format!("| {label} |");
        for &(modelled, published) in points {
            self.text += &format!(" {modelled:.0} ({published}) |");
            let ratio = modelled / f64::from(published);
            if (ratio - 1.0).abs() > TOLERANCE {
                self.misses
                    .push(format!("{label}: {ratio:.3} times {published}"));
            }
        }
        self.text += "\n";
    }

    fn check(self) {
        assert!(self.misses.is_empty(), "{:#?}\n{}", self.misses, self.text);
        assert!(
            MANUAL.contains(&self.text),
            "docs/profiles.md should have:\n{}",
            self.text
        );
    }
}

#[test]
fn the_z14s_log() {
    let mut table = Table::default();
    for (size, [writes, commits, rates]) in Z14_LOG {
        let runs = Z14_PROFILES.map(|profile| workloads::saturate_log(profile, &[size; 2]));
        let mut points = Vec::new();
        points.extend(runs.iter().map(|run| run.write_micros).zip(writes));
        points.extend(runs.iter().map(|run| run.commit_micros).zip(commits));
        points.extend(runs.iter().map(|run| run.megabytes_a_second).zip(rates));
        table.add_row(&size.to_string(), &points);
    }
    table.check();
}

#[test]
fn the_z16s_log() {
    let mut table = Table::default();
    for (size, rate) in Z16_LOG {
        let run = workloads::saturate_log("z16", &[1, size, size]);
        table.add_row(&size.to_string(), &[(run.megabytes_a_second, rate)]);
    }
    table.check();
}

#[test]
fn one_putter_on_a_z14() {
    let mut table = Table::default();
    for (offload, size, rate) in Z14_PUTS {
        let place = match offload {
            None => "The facility",
            Some(Offload::Db2) => "Db2",
            Some(_) => "SMDS",
        };
        table.add_row(
            &format!("{place} | {size}"),
            &[(workloads::put_in_batches(offload, size), rate)],
        );
    }
    table.check();
}
