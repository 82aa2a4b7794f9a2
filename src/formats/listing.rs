//! Listings and jobs that are easily mistaken for definitions or a policy.

use super::{
    diagnostic::{Diagnostic, Origin},
    jcl::numbered_lines,
};

/// A listing shows what it is within this many lines.
const LINES_SEARCHED: usize = 400;
const DUMP: &str =
    "make a dump with CSQUTIL's COMMAND MAKEDEF or SDEFS, or with dmpmqcfg, and give that";
const POLICY: &str = "give the IXCMIAPU job that defines the policy, or its listing from DATA TYPE(CFRM) REPORT(YES)";
const CSV: &str =
    "convert the SMF data with mq-smf-csv (mqsmfcsv -i FILE -o DIR), and give its CSV files";

/// What marks a listing, what it is, and what to give instead.
const LISTINGS: [(&[&str], &str, &str); 9] = [
    (
        &["CSQU000I", "CSQN205I"],
        "CSQUTIL's SYSPRINT listing",
        "give the data set that its MAKEDEF or SDEFS wrote",
    ),
    (
        &["CSQM401I", "CSQM201I", "CSQM409I", "AMQ8409"],
        "the output of DISPLAY commands",
        DUMP,
    ),
    (
        &["Starting MQSC for queue manager"],
        "the output of runmqsc",
        DUMP,
    ),
    (
        &[
            "IXC357I", "IXC359I", "IXC360I", "IXC361I", "IXC362I", "IXL150I",
        ],
        "the output of DISPLAY XCF or DISPLAY CF",
        POLICY,
    ),
    (
        &["C O U P L I N G   F A C I L I T Y"],
        "an RMF report",
        POLICY,
    ),
    (
        &["SUMMARY ACTIVITY REPORT", "IFA010I"],
        "IFASMFDP's listing",
        CSV,
    ),
    (
        &["CREATE TABLE", "DROP TABLE"],
        "the table definitions that mq-smf-csv writes for SQL",
        "convert again without -f sql, and give the CSV files",
    ),
    (
        &["\"recordType\""],
        "mq-smf-csv's JSON output",
        "convert again without -f json, and give the CSV files",
    ),
    (
        &["J E S 2  J O B  L O G", "$HASP373"],
        "a job's log",
        "give the data set that the job read or wrote",
    ),
];

/// One fault that names the cause, if the text is a listing or a job that only makes the input.
pub(super) fn mistaken(file: &Origin, text: &str) -> Option<Diagnostic> {
    let mut lines = numbered_lines(text)
        .take(LINES_SEARCHED)
        .filter(|(_, line)| may_be_listed(line));
    let listed = lines.find_map(|(number, line)| {
        let (_, what, remedy) = LISTINGS
            .iter()
            .find(|(marks, ..)| marks.iter().any(|mark| line.contains(mark)))?;
        Some(
            file.on_line(number)
                .fault(format!("this is {what}, which plexq cannot read"), *remedy),
        )
    });
    listed.or_else(|| job_that_writes(file, text))
}

/// A comment or a description can say anything.
fn may_be_listed(line: &str) -> bool {
    let is_comment = line.trim_start().starts_with(['*', '/']) || line.contains("/*");
    !is_comment && !line.contains('\'')
}

fn job_that_writes(file: &Origin, text: &str) -> Option<Diagnostic> {
    if !text.trim_start().starts_with("//") {
        return None;
    }
    let text = text.to_ascii_uppercase();
    let starts = |line: &str, words: &[&str]| {
        line.split_whitespace()
            .next()
            .is_some_and(|first| words.contains(&first))
    };
    if numbered_lines(&text).any(|(_, line)| starts(line, &["DEFINE", "DEF", "ALTER", "ALT"]))
        || text.contains("STRUCTURE")
    {
        return None;
    }
    let (number, line) = numbered_lines(&text).find(|(_, line)| {
        starts(line, &["COMMAND", "SDEFS"]) && line.contains("MAKEDEF(")
            || line.contains("PGM=IXCMIAPU")
            || line.contains("PGM=IFASMFD")
    })?;
    let at = file.on_line(number);
    if line.contains("IXCMIAPU") {
        return Some(at.fault(
            "this is a job that defines no policy",
            "run it with REPORT(YES), and give its SYSPRINT listing",
        ));
    }
    if line.contains("IFASMFD") {
        return Some(at.fault("this is the job that dumps SMF data, and not the data", CSV));
    }
    let (_, rest) = line.split_once("MAKEDEF(")?;
    let dd_name = rest.split(')').next().unwrap_or_default().trim();
    let place =
        data_set_of(&text, dd_name).unwrap_or_else(|| format!("its DD statement {dd_name}"));
    Some(at.fault(
        "this is the job that dumps the definitions, and not the dump",
        format!("its output went to {place}; give that"),
    ))
}

/// From the DD statement, with the lines that continue it.
fn data_set_of(job: &str, dd_name: &str) -> Option<String> {
    let start = format!("//{dd_name} ");
    let mut lines = numbered_lines(job)
        .map(|(_, line)| line)
        .skip_while(|line| !line.starts_with(&start));
    let first = lines.next()?;
    let mut statement = [first]
        .into_iter()
        .chain(lines.take_while(|line| line.starts_with("// ")));
    let (_, rest) =
        statement.find_map(|line| line.split_once("DSN=").or(line.split_once("DSNAME=")))?;
    rest.split([',', ' ']).next().map(str::to_owned)
}
