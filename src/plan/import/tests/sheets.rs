//! Small sheets of SMF data, as mq-smf-csv writes them.

pub(super) const COMMON: &str = "Date,Time,LPAR,QMgr,QSG,MQ_Version";
pub(super) const MQSC: &str = "DEFINE CFSTRUCT(APP1) CFLEVEL(5) RECOVER(YES)\n\
                    DEFINE QLOCAL(PAY.IN) QSGDISP(SHARED) CFSTRUCT(APP1) SHARE DESCR('It''s \"ours\"')\n";

/// Rows of the time, member and group, then the columns.
pub(super) fn sheet(columns: &str, rows: &[(&str, &str, &str, String)]) -> String {
    let row = |(time, member, group, rest): &(&str, &str, &str, String)| {
        format!("\"2026/05/21\",\"{time},000000\",\"LP1\",\"{member}\",{group},=\"940\",{rest},\n")
    };
    format!(
        "{COMMON},{columns},\n{}",
        rows.iter().map(row).collect::<String>()
    )
}

/// Each row is the time, member, group, queue, and the non-persistent and persistent puts of 1,000 bytes in 1,800 s.
pub(super) fn queue_statistics(rows: &[(&str, &str, &str, &str, u64, u64)]) -> String {
    let columns = "Interval_Duration,Queue,Queue_Disp,Structure,Record,Queue_Depth_High_Water,Put_NP,Put1_NP,Put_P,Put1_P,\
                   Put_Bytes_NP,Put1_Bytes_NP,Put_Bytes_P,Put1_Bytes_P,Get_P,Get_NP";
    let rest = |queue: &str, transient: u64, kept: u64| {
        format!(
            "1800,\"{queue:<48}\",\"SHARED\",\"APP1        \",\"FULL\",40,{transient},0,0,{kept},{},0,0,{},{},0",
            transient * 1000,
            kept * 1000,
            transient + kept
        )
    };
    sheet(
        columns,
        &rows
            .iter()
            .map(|&(time, member, group, queue, transient, kept)| {
                (time, member, group, rest(queue, transient, kept))
            })
            .collect::<Vec<_>>(),
    )
}

pub(super) fn two_members() -> String {
    queue_statistics(&[
        ("10:00:00", "MQ01", "QSGA", "PAY.IN", 0, 18_000),
        ("10:00:00", "MQ02", "QSGA", "PAY.IN", 0, 18_000),
        ("10:30:00", "MQ01", "QSGA", "PAY.IN", 54_000, 90_000),
        ("10:30:00", "MQ02", "QSGA", "PAY.IN", 0, 72_000),
    ])
}

/// Each row is the time, the task, its seconds, the queue's scope, and its puts and persistent puts of 500 bytes.
pub(super) fn accounting(rows: &[(&str, &str, u32, &str, u64, u64)]) -> [String; 2] {
    let tasks = rows.iter().map(|&(time, task, seconds, ..)| {
        (
            time,
            "MQ01",
            "\"....\"",
            format!(
                "=\"{task}\",2026/05/21,03:00:00,2026/05/21,03:{:02}:{:02}",
                seconds / 60,
                seconds % 60
            ),
        )
    });
    let queues = rows.iter().map(|&(time, task, _, scope, puts, kept)| {
        (
            time,
            "MQ01",
            "\"....\"",
            format!(
                "=\"{task}\",AN.ALIAS,PAY.IN,Local,{scope},APP1,{},{puts},{kept},0,{puts},-1",
                puts * 500
            ),
        )
    });
    let times = "WTAS_Interval_Start (DATE),WTAS_Interval_Start (TIME),WTAS_Interval_End (DATE),WTAS_Interval_End (TIME)";
    let columns = "Correlation,Open_Name,Base_Name,Queue,Scope,CF_Structure,Total_Bytes_Put,Total_Valid_Puts,\
                   Put_Persistent_Count,Put1_Persistent_Count,Total_Valid_Gets,Max_Depth";
    [
        sheet(columns, &queues.collect::<Vec<_>>()),
        sheet(&format!("Correl,{times}"), &tasks.collect::<Vec<_>>()),
    ]
}

/// WQ and WTAS for half an hour of one task's persistent puts.
pub(super) fn task(time: &str, member: &str, queue: &str, puts: u64) -> [String; 2] {
    accounting(&[(time, "A1", 1800, "Shared", puts, puts)]).map(|text| {
        text.replace("\"....\"", "QSGA")
            .replace("MQ01", member)
            .replace("PAY.IN", queue)
    })
}
