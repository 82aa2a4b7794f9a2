//! What z/OS puts round a utility's input: JCL, and sequence numbers in columns 73 to 80.

const CARD_COLUMNS: usize = 80;
const SEQUENCE_COLUMNS: usize = 8;
/// The programs whose input may pass for MQSC or a policy and is never anyone else's, by how their names begin.
const KNOWN_PROGRAMS: [&str; 7] = [
    "CSQUTIL", "IXCMIAPU", "IDCAMS", "IXCL1DSU", "CSQJ", "CSQ5", "IKJEFT",
];

/// Follows the steps of a job, to pick out one program's input.
#[derive(Debug)]
pub(super) struct Job {
    program: &'static str,
    /// Whether a line could be the first of the program's input.
    opens_input: fn(&str) -> bool,
    has_begun: bool,
    step: Step,
    /// From DLM.
    delimiter: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Own,
    Another,
    /// Such as IEBGENER, which may be copying the input to where a later step reads it.
    Unknown {
        holds_input: bool,
    },
}

impl Job {
    pub fn for_program(program: &'static str, opens_input: fn(&str) -> bool) -> Self {
        Self {
            program,
            opens_input,
            has_begun: false,
            step: Step::Own,
            delimiter: None,
        }
    }

    /// The line without its sequence number or trailing blanks, or `None` if it is not the program's input.
    #[inline]
    pub fn input<'a>(&mut self, line: &'a str) -> Option<&'a str> {
        let line = without_sequence_number(line.trim_end_matches(is_blank));
        if line.starts_with("//") {
            if !line.starts_with("//*") {
                self.follow(line);
            }
            return None;
        }
        if self
            .delimiter
            .take_if(|delimiter| line.starts_with(&**delimiter))
            .is_some()
            || self.is_card(line)
        {
            return None;
        }
        if let Step::Unknown { holds_input } = &mut self.step {
            *holds_input = *holds_input || (self.opens_input)(line);
        }
        matches!(self.step, Step::Own | Step::Unknown { holds_input: true }).then_some(line)
    }

    /// In a job, `/*` in column 1 ends the data or starts a JES2 statement, unless DLM has replaced it.
    fn is_card(&self, line: &str) -> bool {
        let Some(rest) = line.strip_prefix("/*").filter(|_| self.delimiter.is_none()) else {
            return false;
        };
        rest.is_empty() || rest.starts_with("PRIORITY ") || self.has_begun && !rest.contains("*/")
    }

    fn follow(&mut self, line: &str) {
        let statement = line.to_ascii_uppercase();
        let runs = |program: &str| statement.contains(&format!("PGM={program}"));
        self.has_begun = true;
        match statement.split_whitespace().nth(1) {
            Some("EXEC") if runs(self.program) || !runs("") => self.step = Step::Own,
            Some("EXEC") if KNOWN_PROGRAMS.into_iter().any(runs) => self.step = Step::Another,
            Some("EXEC") => self.step = Step::Unknown { holds_input: false },
            Some("DD") if matches!(self.step, Step::Unknown { .. }) => {
                self.step = Step::Unknown { holds_input: false }
            }
            _ => {}
        }
        if let Some(value) = statement.find("DLM=").map(|at| &line[at + "DLM=".len()..]) {
            let delimiter = match value.strip_prefix('\'') {
                Some(quoted) => quoted.split('\'').next(),
                None => value.split([',', ' ']).next(),
            };
            self.delimiter = delimiter
                .filter(|delimiter| !delimiter.is_empty())
                .map(str::to_owned);
        }
    }
}

/// A file transfer from z/OS may leave Ctrl-Z at the end.
fn is_blank(c: char) -> bool {
    c.is_whitespace() || c == '\u{1a}'
}

/// Workstation files run past column 72, so only a full card that ends in a number is cut.
pub(super) fn without_sequence_number(line: &str) -> &str {
    let numbered = line
        .as_bytes()
        .last_chunk::<SEQUENCE_COLUMNS>()
        .is_some_and(|field| {
            field[3..].iter().all(u8::is_ascii_digit)
                && field.iter().all(u8::is_ascii_alphanumeric)
                && line.chars().count() == CARD_COLUMNS
        });
    if numbered {
        line[..line.len() - SEQUENCE_COLUMNS].trim_end()
    } else {
        line
    }
}

/// The lines of a text, numbered from 1, whether they end in LF, CR LF or CR.
pub(crate) fn numbered_lines(text: &str) -> impl Iterator<Item = (u32, &str)> {
    let ending = if text.contains('\n') { b'\n' } else { b'\r' };
    let mut start = 0;
    let ends = memchr::memchr_iter(ending, text.as_bytes()).chain([text.len()]);
    (1..).zip(ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end]))
}
