//! What is wrong with an input, where it was written, and what to do about it.

use std::{
    cell::RefCell,
    fmt, io,
    ops::Range,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// Past this many, a file is not what it was taken for.
pub(crate) const MAX_FAULTS: usize = 1000;
const MAX_SENTENCE_CHARS: usize = 400;
const MAX_LISTED_NAMES: usize = 24;
const MAX_COMPARED_NAMES: usize = 5000;
const MAX_SUGGESTED_BYTES: usize = 128;

/// A scenario, profile or other input that cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InputError {
    /// Neither a file nor anything built in has the name.
    #[error("there is no {kind} {name:?}: {remedy}")]
    #[non_exhaustive]
    NotFound {
        /// What was looked for, such as `scenario`.
        kind: &'static str,
        /// The name or path as given.
        name: String,
        /// What to do.
        remedy: String,
    },
    /// The file could not be read.
    #[error("cannot read {}: {cause}", path.display())]
    #[non_exhaustive]
    Unreadable {
        /// The path as given.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
    /// The text or an override is wrong. There is at least one fault, and reading stops at 1,000.
    #[error("{}", .0.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n\nerror: "))]
    Invalid(Vec<Diagnostic>),
}

/// One mistake. It displays as an excerpt with the place underlined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    file: String,
    line: usize,
    excerpt: String,
    underlined: Range<usize>,
    problem: String,
    remedy: String,
}

impl Diagnostic {
    /// The file's path, a built-in name, or `--set` for an override.
    pub fn file(&self) -> &str {
        &self.0.file
    }

    /// The line, counted from 1.
    pub fn line(&self) -> usize {
        self.0.line
    }

    /// What is wrong.
    pub fn problem(&self) -> &str {
        &self.0.problem
    }

    /// What to do.
    pub fn remedy(&self) -> &str {
        &self.0.remedy
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details {
            file,
            line,
            excerpt,
            underlined,
            problem,
            remedy,
        } = &*self.0;
        if excerpt.is_empty() {
            return write!(f, "{problem}\n --> {file}:{line}\n  = help: {remedy}");
        }
        let mark = AnnotationKind::Primary.span(underlined.clone());
        let snippet = Snippet::source(excerpt)
            .path(file)
            .line_start(*line)
            .annotation(mark);
        let report = Level::ERROR
            .no_name()
            .primary_title(problem)
            .element(snippet)
            .element(Level::HELP.message(remedy));
        f.write_str(&Renderer::plain().render(&[report]))
    }
}

impl InputError {
    pub(crate) fn not_found<'a>(
        kind: &'static str,
        name: &str,
        built_in: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let remedy = format!(
            "give a file's path or a built-in name; {}",
            suggest(name, built_in)
        );
        Self::NotFound {
            kind,
            name: name.to_owned(),
            remedy,
        }
    }

    /// `instead`, if the trouble is that there is no such file.
    pub(crate) fn if_missing(self, instead: impl FnOnce() -> Self) -> Self {
        match &self {
            Self::Unreadable { cause, .. } if cause.kind() == io::ErrorKind::NotFound => instead(),
            _ => self,
        }
    }
}

impl From<Diagnostic> for InputError {
    fn from(fault: Diagnostic) -> Self {
        Self::Invalid(vec![fault])
    }
}

/// A file, or one override.
#[derive(Debug)]
pub(crate) struct Source {
    pub name: String,
    pub text: String,
    /// 0 for a file, then 1, 2 and so on for the overrides: the higher wins.
    pub rank: usize,
    newlines: OnceLock<Vec<usize>>,
}

/// Where something was written.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub source: Arc<Source>,
    pub span: Range<usize>,
    /// Set where the file is too large to keep, and only a line's number is known.
    line: Option<u32>,
}

impl Origin {
    pub fn whole(name: &str, text: &str, rank: usize) -> Self {
        let source = Source {
            name: name.to_owned(),
            text: text.to_owned(),
            rank,
            newlines: OnceLock::new(),
        };
        Self {
            span: 0..text.len(),
            source: Arc::new(source),
            line: None,
        }
    }

    /// A file whose text is not kept.
    pub fn file(name: &str) -> Self {
        Self::whole(name, "", 0)
    }

    pub fn on_line(&self, line: u32) -> Self {
        Self {
            line: Some(line),
            ..self.clone()
        }
    }

    pub fn line(&self) -> usize {
        let Source { text, newlines, .. } = &*self.source;
        let newlines =
            || newlines.get_or_init(|| memchr::memchr_iter(b'\n', text.as_bytes()).collect());
        self.line.map_or_else(
            || newlines().partition_point(|&at| at < self.span.start) + 1,
            |line| line as usize,
        )
    }

    /// The part at `span`, counted from this one's start.
    pub fn part(&self, span: Range<usize>) -> Self {
        Self {
            source: self.source.clone(),
            span: self.span.start + span.start..self.span.start + span.end,
            line: self.line,
        }
    }

    pub fn text(&self) -> &str {
        self.source.text.get(self.span.clone()).unwrap_or_default()
    }

    pub fn fault(&self, problem: impl AsRef<str>, remedy: impl AsRef<str>) -> Diagnostic {
        let text = &self.source.text;
        let boundary = |at: usize| {
            (0..=at.min(text.len()))
                .rfind(|&at| text.is_char_boundary(at))
                .unwrap_or(0)
        };
        let start = boundary(self.span.start);
        let end = boundary(self.span.end);
        let line_start = text[..start].rfind('\n').map_or(0, |newline| newline + 1);
        let excerpt = text[line_start..].lines().next().unwrap_or_default();
        let within_line = |at: usize| at.saturating_sub(line_start).min(excerpt.len());
        Diagnostic(Box::new(Details {
            file: self.source.name.clone(),
            line: self.line(),
            excerpt: excerpt.to_owned(),
            underlined: within_line(start)..within_line(end.max(start)),
            problem: printable(problem.as_ref()),
            remedy: printable(remedy.as_ref()),
        }))
    }
}

/// A sentence may quote the input, which can be huge or hold terminal escapes.
pub(crate) fn printable(sentence: &str) -> String {
    sentence
        .chars()
        .take(MAX_SENTENCE_CHARS)
        .map(|c| if c.is_control() { '\u{fffd}' } else { c })
        .collect()
}

/// The faults found so far, so that one reading reports several.
#[derive(Default)]
pub(crate) struct Diagnostics(RefCell<Vec<Diagnostic>>);

impl Diagnostics {
    /// Runs `step` and keeps its fault. Once there are enough faults it runs nothing, which bounds the work.
    pub fn attempt<T>(&self, step: impl FnOnce() -> Result<T, Diagnostic>) -> Option<T> {
        if self.0.borrow().len() >= MAX_FAULTS {
            return None;
        }
        let keep = |fault| {
            let mut faults = self.0.borrow_mut();
            if faults.len() < MAX_FAULTS && !faults.contains(&fault) {
                faults.push(fault);
            }
        };
        step().map_err(keep).ok()
    }

    /// Ends a stage. The next may rely on everything so far having been read.
    pub fn stop_if_any(&self) -> Result<(), InputError> {
        let mut faults = self.0.take();
        faults.sort_by_key(Diagnostic::line);
        if faults.is_empty() {
            Ok(())
        } else {
            Err(InputError::Invalid(faults))
        }
    }
}

/// The remedy for a name that is none of `known`: the nearest, or else the choice.
pub(crate) fn suggest<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().take(MAX_COMPARED_NAMES).collect();
    let lower = written.to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&lower, &name.to_lowercase());
    let scored = known
        .iter()
        .filter(|_| written.len() <= MAX_SUGGESTED_BYTES)
        .map(|name| (likeness(name), name));
    match scored
        .filter(|(score, _)| *score >= 0.8)
        .min_by(|a, b| b.0.total_cmp(&a.0))
    {
        Some((_, nearest)) => format!("did you mean `{nearest}`?"),
        None if known.is_empty() => "there is none to choose from: define it first".to_owned(),
        None if known.len() == 1 => format!("use `{}`", known[0]),
        None if known.len() > MAX_LISTED_NAMES => {
            format!("use one of {}, ...", known[..MAX_LISTED_NAMES].join(", "))
        }
        None => format!("use one of {}", known.join(", ")),
    }
}
