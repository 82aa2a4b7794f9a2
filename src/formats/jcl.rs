//! What z/OS puts round a utility's input: JCL, and sequence numbers in columns 73 to 80.

const CARD_COLUMNS: usize = 80;
const SEQUENCE_COLUMNS: usize = 8;
/// The programs whose input may share a job with MQSC or a policy, by how their names begin.
const KNOWN_PROGRAMS: [&str; 7] = ["CSQUTIL", "IXCMIAPU", "IDCAMS", "IXCL1DSU", "CSQJ", "CSQ5", "IKJEFT"];

/// Follows the steps of a job, to pick out one program's input.
#[derive(Debug)]
pub(super) struct Job {
    program: &'static str,
    in_another_step: bool,
}

impl Job {
    pub fn for_program(program: &'static str) -> Self {
        Self { program, in_another_step: false }
    }

    /// The line without its sequence number or trailing blanks, or `None` if it is not the program's input.
    #[inline]
    pub fn input<'a>(&mut self, line: &'a str) -> Option<&'a str> {
        let line = without_sequence_number(line.trim_end_matches(is_blank));
        if line.starts_with("//") && !line.starts_with("//*") {
            let statement = line.to_ascii_uppercase();
            if statement.split_whitespace().nth(1) == Some("EXEC") {
                let runs = |program: &str| statement.contains(&format!("PGM={program}"));
                self.in_another_step = !runs(self.program) && KNOWN_PROGRAMS.into_iter().any(runs);
            }
        }
        (!(self.in_another_step || line.starts_with("//") || line == "/*")).then_some(line)
    }
}

/// A file transfer from z/OS may leave Ctrl-Z at the end.
fn is_blank(c: char) -> bool {
    c.is_whitespace() || c == '\u{1a}'
}

/// Workstation files run past column 72, so only a full card that ends in a number is cut.
fn without_sequence_number(line: &str) -> &str {
    let numbered = line.as_bytes().last_chunk::<SEQUENCE_COLUMNS>().is_some_and(|field| {
        field[3..].iter().all(u8::is_ascii_digit)
            && field.iter().all(u8::is_ascii_alphanumeric)
            && line.chars().count() == CARD_COLUMNS
    });
    if numbered { line[..line.len() - SEQUENCE_COLUMNS].trim_end() } else { line }
}

/// The lines of a text, numbered from 1, whether they end in LF, CR LF or CR.
pub(crate) fn numbered_lines(text: &str) -> impl Iterator<Item = (u32, &str)> {
    let ending = if text.contains('\n') { b'\n' } else { b'\r' };
    let mut start = 0;
    let ends = memchr::memchr_iter(ending, text.as_bytes()).chain([text.len()]);
    (1..).zip(ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end]))
}
