//! IXCMIAPU's printed report, turned back into the input that would define its policies.
//! Its layout is as recalled, and has not been checked against a real report.

use crate::formats::jcl::numbered_lines;

const PAGE_HEADING: &str = "ADMINISTRATIVE DATA UTILITY:";
/// In column 1, these tell a printer how far to move the paper.
const CARRIAGE_CONTROLS: [&str; 3] = ["0 ", "- ", "1 "];

/// `None` if the text is no such report. Each statement stays on its line, so that a fault can name it.
pub(super) fn as_input(text: &str) -> Option<String> {
    let is_heading = |line: &str| {
        line.trim_start_matches(['1', ' ', '\u{c}'])
            .starts_with(PAGE_HEADING)
    };
    if !numbered_lines(text).any(|(_, line)| is_heading(line)) {
        return None;
    }
    let mut input = "  DATA TYPE(CFRM)".to_owned();
    let mut is_in_report = false;
    for (_, line) in numbered_lines(text) {
        let line = line.trim_end();
        if let Some((_, section)) = line.split_once(PAGE_HEADING).filter(|_| is_heading(line)) {
            is_in_report = section.trim_start().starts_with("REPORT");
        } else if is_in_report
            && !line
                .trim_start_matches(['+', ' ', '0', '-'])
                .trim_matches('_')
                .is_empty()
        {
            match CARRIAGE_CONTROLS
                .iter()
                .find_map(|control| line.strip_prefix(control))
            {
                Some(rest) => input += &format!("  {rest}"),
                None => input += line,
            }
            // The policy exists, so it can only be replaced.
            if line.contains("DEFINE POLICY") && !line.contains("REPLACE") && line.ends_with(')') {
                input += " REPLACE(YES)";
            }
        }
        input.push('\n');
    }
    Some(input)
}
