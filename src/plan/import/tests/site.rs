//! An invented group, and the records that its days would leave.

use std::fmt::Write;

pub(super) const MEMBERS: [&str; 3] = ["QM1", "QM2", "QM3"];
/// 2026-03-02, in seconds.
pub(super) const MONDAY: i64 = 1_772_409_600;
pub(super) const LENGTH: f64 = 800.0;
pub(super) const OTHER_LOG: f64 = 50_000.0;

/// By the hours since Monday began, a rate a second.
pub(super) type Rate = Box<dyn Fn(f64) -> f64>;

pub(super) struct Queue {
    pub name: String,
    pub persistent_share: f64,
    pub backlog: f64,
    pub puts: Rate,
    pub capacity: Rate,
}

pub(super) struct Site {
    pub queues: Vec<Queue>,
    pub interval_s: i64,
    pub intervals: i64,
    /// The member that takes the backups, and the minutes between them.
    pub backups: Option<(usize, i64)>,
    /// How many members have applications, from the first.
    pub working: usize,
    /// Records are written up to this many milliseconds late.
    pub jitter_ms: i64,
}

/// QQST, QJST, and each queue's depth at the end of each interval.
pub(super) struct Data {
    pub files: [String; 2],
    pub depths: Vec<Vec<f64>>,
}

impl Queue {
    pub fn new(
        name: &str,
        puts: impl Fn(f64) -> f64 + 'static,
        capacity: impl Fn(f64) -> f64 + 'static,
    ) -> Self {
        Self {
            name: name.to_owned(),
            persistent_share: 1.0,
            backlog: 0.0,
            puts: Box::new(puts),
            capacity: Box::new(capacity),
        }
    }
}

pub(super) fn during(hours: std::ops::Range<f64>, rate: f64) -> impl Fn(f64) -> f64 {
    move |hour| {
        if hours.contains(&(hour % 24.0)) {
            rate
        } else {
            0.0
        }
    }
}

/// Orders that peak at midday, invoices that pile up from 01:00 and drain from 05:00, and parked messages.
pub(super) fn ordinary_day() -> Site {
    let orders =
        |hour: f64| 30.0 + 270.0 * (1.0 - (hour.floor() % 24.0 - 12.0).abs() / 6.0).max(0.0);
    let queues = vec![
        Queue {
            persistent_share: 0.2,
            ..Queue::new("ORDER.IN", orders, |_| 1e9)
        },
        Queue::new(
            "INVOICE.OUT",
            during(1.0..3.5, 150.0),
            during(5.0..24.0, 210.0),
        ),
        Queue {
            backlog: 75.0,
            ..Queue::new("ORDER.PARKED", |_| 0.0, |_| 0.0)
        },
    ];
    Site {
        queues,
        interval_s: 900,
        intervals: 96,
        backups: Some((1, 60)),
        working: 3,
        jitter_ms: 0,
    }
}

pub(super) fn with_queue(queue: Queue) -> Site {
    Site {
        queues: vec![queue],
        backups: None,
        ..ordinary_day()
    }
}

impl Site {
    pub fn data(&self) -> Data {
        let common = "Date,Time,QMgr,QSG,Interval_Duration";
        let mut statistics = format!(
            "{common},Queue,Queue_Disp,Structure,Current_Depth,Queue_Depth_High_Water,Put_NP,Put_P,Put_Bytes,Get\n"
        );
        let mut log = format!("{common},Active_Log_CI\n");
        let mut depths: Vec<_> = self
            .queues
            .iter()
            .map(|queue| vec![queue.backlog])
            .collect();
        let seconds = self.interval_s as f64;
        let working = self.working as f64;
        for interval in 0..self.intervals {
            let start = interval * self.interval_s;
            let hour = start as f64 / 3600.0;
            let late_ms = interval * 7919 % (self.jitter_ms + 1);
            let end = jiff::Timestamp::from_millisecond(
                (MONDAY + start + self.interval_s) * 1000 + late_ms,
            )
            .unwrap();
            let written = end.strftime("%Y/%m/%d,%H:%M:%S%.3f");
            let mut logged = 0.0;
            let mut held = [0.0; 2];
            for (number, (queue, depths)) in self.queues.iter().zip(&mut depths).enumerate() {
                let before = depths[interval as usize];
                let puts = ((queue.puts)(hour) * seconds / working).round();
                let gets = ((queue.capacity)(hour) * seconds / working)
                    .min(before / working + puts)
                    .floor();
                let after = before + (puts - gets) * working;
                depths.push(after);
                let persistent = (puts * queue.persistent_share).round();
                logged += persistent * (LENGTH + 860.0) + gets * queue.persistent_share * 470.0;
                held[0] += before * queue.persistent_share * (LENGTH + 500.0);
                held[1] += after * queue.persistent_share * (LENGTH + 500.0);
                let subject = format!("{},SHARED,APP{}", queue.name, number / 500);
                let counts = format!(
                    "{},{persistent},{},{gets}",
                    puts - persistent,
                    puts * LENGTH
                );
                let high = before.max(after);
                for member in &MEMBERS[..self.working] {
                    writeln!(
                        statistics,
                        "{written},{member},QSGT,{seconds},{subject},{after},{high},{counts}"
                    )
                    .unwrap();
                }
            }
            for (place, member) in MEMBERS.iter().enumerate() {
                let mut bytes =
                    OTHER_LOG * seconds + if place < self.working { logged } else { 0.0 };
                if let Some((_, every)) = self.backups.filter(|&(taker, _)| taker == place) {
                    // Each is two minutes past its hour.
                    for second in
                        (0..self.interval_s).filter(|second| (start + second) % (every * 60) == 120)
                    {
                        bytes += held[0] + (held[1] - held[0]) * second as f64 / seconds;
                    }
                }
                writeln!(
                    log,
                    "{written},{member},QSGT,{seconds},{}",
                    (bytes / 4096.0).round()
                )
                .unwrap();
            }
        }
        Data {
            files: [statistics, log],
            depths,
        }
    }
}
