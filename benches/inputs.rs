//! Reading a site's files: a large dump of definitions, SMF accounting, and days of queue statistics.
#![expect(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "benchmarks measure the real world"
)]

mod support;

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::{Path, PathBuf},
    time::Instant,
};

use plexq::plan::{ImportOptions, Sources, check, import};
use support::{Outcome, Target, median, memory, note, report, scratch};

const QUEUES: usize = 50_000;
/// What dmpmqcfg -a writes for a queue beside its name and its structure, one to a line.
const ATTRIBUTES: &str = "ACCTQ(QMGR) BOQNAME('') BOTHRESH(0) CLUSNL('') CLUSTER('') CLCHNAME('') CLWLPRTY(0) CLWLRANK(0) \
    CLWLUSEQ(QMGR) CUSTOM('') DEFBIND(OPEN) DEFPRTY(0) DEFPRESP(SYNC) DEFREADA(NO) DEFSOPT(SHARED) DESCR('Payments') \
    GET(ENABLED) HARDENBO INDXTYPE(NONE) INITQ('') MAXDEPTH(50000) MAXMSGL(4194304) MONQ(QMGR) MSGDLVSQ(PRIORITY) \
    NOTRIGGER NPMCLASS(NORMAL) PROCESS('') PUT(ENABLED) PROPCTL(COMPAT) QDEPTHHI(80) QDEPTHLO(40) QDPHIEV(DISABLED) \
    QDPLOEV(DISABLED) QDPMAXEV(ENABLED) QSVCIEV(NONE) QSVCINT(999999999) RETINTVL(999999999) SHARE STATQ(QMGR) \
    STGCLASS('DEFAULT') TRIGDATA('') TRIGDPTH(1) TRIGMPRI(0) TRIGTYPE(FIRST) USAGE(NORMAL)";

fn main() -> Outcome {
    let directory = scratch()?;
    let mut peaks = Vec::new();
    for tasks in [20_000, 200_000] {
        let sources = Sources::new(write_accounting(directory.path(), tasks)?);
        let bytes: u64 = sources
            .paths
            .iter()
            .filter_map(|path| Some(path.metadata().ok()?.len()))
            .sum();
        let seconds = median_seconds(|| {
            assert!(
                import(&sources, &ImportOptions::default())?
                    .scenario
                    .contains("APP.49-p")
            );
            Ok(())
        })?;
        report(
            &format!("import of {} MB of WQ and WTAS, MB/s", bytes / 1_000_000),
            bytes as f64 / 1e6 / seconds,
            Target::AtLeast(100.0),
        );
        peaks.push(memory("VmHWM")? / 1e6);
    }
    note("peak memory after the smaller, MB", peaks[0]);
    report(
        "peak memory with ten times the rows, against that",
        peaks[1] / peaks[0],
        Target::AtMost(1.25),
    );

    import_statistics(directory.path())?;

    let dump = write_dump(directory.path())?;
    let size = dump.metadata()?.len() / 1_000_000;
    let sources = Sources::new([dump]);
    let seconds = median_seconds(|| {
        assert_eq!(check(&sources, 3)?.queues.len(), QUEUES);
        Ok(())
    })?;
    report(
        &format!("check of 50,000 queues with every attribute, {size} MB, s"),
        seconds,
        Target::AtMost(1.0),
    );
    Ok(())
}

fn import_statistics(directory: &Path) -> Outcome {
    let mut peaks = Vec::new();
    for days in [3, 30] {
        let path = write_statistics(directory, days)?;
        let megabytes = path.metadata()?.len() as f64 / 1e6;
        let sources = Sources::new([path]);
        let seconds = median_seconds(|| {
            assert!(
                import(&sources, &ImportOptions::default())?
                    .scenario
                    .contains("the day that needs most")
            );
            Ok(())
        })?;
        let title = format!("import of {days} days of QQST, {megabytes:.0} MB, MB/s");
        report(&title, megabytes / seconds, Target::AtLeast(100.0));
        peaks.push(memory("VmHWM")? / 1e6);
    }
    note("peak memory after the shorter, MB", peaks[0]);
    report(
        "peak memory with ten times the days, against that",
        peaks[1] / peaks[0],
        Target::AtMost(1.25),
    );
    Ok(())
}

fn median_seconds(work: impl Fn() -> Outcome) -> Outcome<f64> {
    let once = |_| {
        let began = Instant::now();
        work().map(|()| began.elapsed().as_secs_f64())
    };
    Ok(median((0..5).map(once).collect::<Outcome<_>>()?))
}

/// Three fifths are shared, and half of those draw a finding.
fn write_dump(directory: &Path) -> Outcome<PathBuf> {
    let path = directory.join("dump.mqsc");
    let mut out = BufWriter::new(File::create(&path)?);
    let attributes = ATTRIBUTES
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" +\n   ")
        .replace("''", "' '");
    for structure in 0..60 {
        writeln!(
            out,
            "DEFINE CFSTRUCT(APP{structure}) CFLEVEL(5) RECOVER(YES) OFFLOAD(DB2) REPLACE"
        )?;
    }
    for queue in 0..QUEUES {
        let home = if queue < 30_000 {
            format!("SHARED) +\n   CFSTRUCT('APP{}'", queue % 60)
        } else {
            "QMGR".to_owned()
        };
        let persistent = ["NO", "YES"][queue / 60 % 2];
        writeln!(
            out,
            "DEFINE QLOCAL('APP.QUEUE.{queue}') +\n*  ALTDATE(2026-01-01) +\n   QSGDISP({home}) +"
        )?;
        writeln!(
            out,
            "   DEFPSIST({persistent}) +\n   {attributes} +\n   REPLACE"
        )?;
    }
    out.flush()?;
    Ok(path)
}

/// An hour of short tasks on 50 queues, with as many columns as the real files have.
fn write_accounting(directory: &Path, tasks: usize) -> Outcome<[PathBuf; 2]> {
    let paths = ["SMF-WQ.csv", "SMF-WTAS.csv"].map(|name| directory.join(name));
    let mut queues = BufWriter::new(File::create(&paths[0])?);
    let mut times = BufWriter::new(File::create(&paths[1])?);
    let other_names = other_columns(495);
    let others = "0,0, 85 ,1,0,".repeat(99);
    let wanted = "Base_Name,Scope,CF_Structure,Total_Valid_Puts,Put_Persistent_Count,Total_Bytes_Put,Total_Valid_Gets";
    let interval = "WTAS_Interval_Start (DATE),WTAS_Interval_Start (TIME),WTAS_Interval_End (DATE),WTAS_Interval_End (TIME)";
    writeln!(
        queues,
        "Date,Time,QMgr,QSG,Correlation,{wanted},{other_names}"
    )?;
    writeln!(times, "Date,Time,QMgr,QSG,Correl,{interval},{other_names}")?;
    for task in 0..tasks {
        let second = task * 3600 / tasks;
        let moment = format!(
            "\"2026/05/21\",\"10:{:02}:{:02},250000\"",
            second / 60,
            second % 60
        );
        let common = format!("{moment},\"MQ0{}\",\"QSG1\",=\"{task:032X}\"", task % 3 + 1);
        writeln!(
            queues,
            "{common},\"APP.{:<44}\",\"Shared\",\"APP1        \",1,1,900,1,{others}",
            task % 50
        )?;
        writeln!(times, "{common},{moment},{moment},{others}")?;
    }
    queues.flush().and(times.flush())?;
    Ok(paths)
}

/// Quarter hours of four members, each with 100 shared queues and 50 private ones, in rows as wide as the real ones.
fn write_statistics(directory: &Path, days: usize) -> Outcome<PathBuf> {
    let path = directory.join("SMF-QQST.csv");
    let mut out = BufWriter::new(File::create(&path)?);
    let wanted = "Interval_Duration,Queue,Queue_Disp,Structure,Current_Depth,Queue_Depth_High_Water,Put_NP,Put_P,\
                  Put_Bytes_NP,Put_Bytes_P,Get_P,Get_NP";
    writeln!(out, "Date,Time,QMgr,QSG,{wanted},{}", other_columns(84))?;
    let others = "0,0,12,".repeat(28);
    for quarter in 0..days * 96 {
        let date = format!("\"2026/05/{:02}\"", quarter / 96 + 1);
        let time = format!(
            "\"{:02}:{:02}:00,000000\"",
            quarter % 96 / 4,
            quarter % 4 * 15
        );
        for member in 1..=4 {
            for queue in 0..150 {
                let disposition = if queue < 100 { "SHARED" } else { "PRIVATE" };
                let subject = format!("\"APP.{queue:<44}\",\"{disposition}\",\"APP1        \"");
                let puts = (queue + 1) * (quarter % 96 + quarter / 96);
                let counts = format!("0,9,{puts},{puts},{0},{0},{puts},{puts}", puts * 900);
                writeln!(
                    out,
                    "{date},{time},\"MQ0{member}\",\"QSG1\",900,{subject},{counts},{others}"
                )?;
            }
        }
    }
    out.flush()?;
    Ok(path)
}

fn other_columns(count: usize) -> String {
    (0..count)
        .map(|column| format!("Other_{column},"))
        .collect()
}
