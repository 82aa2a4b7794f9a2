//! One thing that a reader must know about a run.

/// Its text is worded to follow "In LAYOUT, ".
pub(crate) struct Note {
    pub kind: NoteKind,
    pub text: String,
}

/// By which a planning command picks the notes that bear on its answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum NoteKind {
    /// Producers or servers cannot carry the load.
    Overload,
    /// A queue has been seen much deeper than in this run.
    DeeperElsewhere,
    Other,
}

impl Note {
    pub fn overload(text: String) -> Self {
        Self {
            kind: NoteKind::Overload,
            text,
        }
    }

    pub fn other(text: String) -> Self {
        Self {
            kind: NoteKind::Other,
            text,
        }
    }
}
