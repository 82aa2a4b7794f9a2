//! The arguments that strike at a chosen call and write a trace.

use std::path::PathBuf;

use plexq::faults::{Fault, Injector, TraceFile};

use super::{exit::Failure, output::unwritable};

#[derive(clap::Args)]
#[command(next_help_heading = "Faults")]
pub struct InjectionArguments {
    /// Strike once at a chosen call: WHAT before|after CALL [N] [on QUEUE] [for DURATION|for ever], as in
    /// "member after get 3 on PAY.IN". Give it again for more
    ///
    /// WHAT is member, structure, structures, link, smds, facility, admin, power, queue-full, structure-full, quiesce,
    /// disconnect, lost-answer or kill. It is the call's own, unless it is named, as in member:MQ02. CALL is connect,
    /// open, put, get, browse, commit, backout, inquire, set, close or disconnect. What fails is repaired after 250ms,
    /// unless `for` says otherwise.
    #[arg(long = "fault", value_name = "SPEC")]
    pub faults: Vec<Fault>,

    /// Write each client's calls, among the group's events, as lines of JSON
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

impl InjectionArguments {
    pub fn create_trace(&self) -> Result<Option<TraceFile>, Failure> {
        let create = |path: &PathBuf| {
            TraceFile::create(path).map_err(|error| {
                Failure::input(format_args!("cannot write {}: {error}", path.display()))
            })
        };
        self.trace.as_ref().map(create).transpose()
    }

    pub fn apply_to(&self, injector: &Injector) -> Result<Option<TraceFile>, Failure> {
        for fault in &self.faults {
            injector.arm(fault.clone()).map_err(Failure::input)?;
        }
        let trace = self.create_trace()?;
        if let Some(trace) = &trace {
            trace.follow(injector);
        }
        Ok(trace)
    }

    pub fn check_written(&self, trace: Option<TraceFile>) -> Result<(), Failure> {
        match (trace, &self.trace) {
            (Some(trace), Some(path)) => trace.check().map_err(unwritable(path)),
            _ => Ok(()),
        }
    }
}

/// A sentence about the faults that never struck.
pub fn unstruck(injector: &Injector) -> Option<String> {
    let faults: Vec<_> = injector
        .armed()
        .iter()
        .map(|fault| format!("{fault:?}"))
        .collect();
    let faults = Some(faults.join(" and ")).filter(|faults| !faults.is_empty())?;
    Some(format!(
        "{faults} never struck, since no client made that call with such a part in use; --trace shows the calls"
    ))
}
