//! Hardware profiles: what modelled work costs, and the evidence for each figure.

use std::time::Duration;

use super::{
    cost::{Costs, Transfer},
    log_buffer::LogLimits,
    space::ControlStorage,
    units::MIB,
};

/// The hardware that a simulation models.
///
/// ```
/// let profile = plexq::Profile::load("z16+metro-mirror")?;
/// let simulation = plexq::Simulation::of(&profile, 7);
/// # Ok::<(), plexq::InputError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    pub(crate) name: String,
    pub(crate) mirroring: Mirroring,
    /// One for each of [`Parameter::ALL`].
    pub(crate) figures: Vec<Figure>,
}

/// How the log's disk is mirrored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mirroring {
    None,
    MetroMirror,
    ZHyperWrite,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Figure {
    /// In seconds, bytes or bytes a second.
    pub amount: f64,
    pub written: String,
    pub basis: Basis,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Basis {
    Source(String),
    Assumed(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Time,
    Size,
    Rate,
}

/// Work that has a price. A result rests only on the figures of the work that its run did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum WorkKind {
    Recovery,
    Reallocation,
    PeerRecovery,
    MemberRestart,
    AdminRebuild,
    Rebuild,
    Request,
    Duplexing,
    Scan,
    Logging,
    DataSet,
    Db2,
    Space,
}

macro_rules! parameters {
    ($($parameter:ident = $key:literal, $unit:ident, $work:ident;)*) => {
        /// A figure that a profile gives.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Parameter { $($parameter,)* }

        impl Parameter {
            /// Those that matter most to a recovery come first.
            pub const ALL: &[Self] = &[$(Self::$parameter,)*];

            pub fn key(self) -> &'static str {
                match self { $(Self::$parameter => $key,)* }
            }

            pub fn unit(self) -> Unit {
                match self { $(Self::$parameter => Unit::$unit,)* }
            }

            fn work(self) -> WorkKind {
                match self { $(Self::$parameter => WorkKind::$work,)* }
            }
        }
    };
}

parameters! {
    LogReadRate = "log_read_rate", Rate, Recovery;
    RestoreRate = "restore_rate", Rate, Recovery;
    Reallocation = "reallocation", Time, Reallocation;
    PeerRecovery = "peer_recovery", Time, PeerRecovery;
    MemberRestart = "member_restart", Time, MemberRestart;
    AdminRebuild = "admin_rebuild", Time, AdminRebuild;
    Rebuild = "rebuild", Time, Rebuild;
    RebuildRate = "rebuild_rate", Rate, Rebuild;
    Request = "request", Time, Request;
    DuplexedRequest = "duplexed_request", Time, Duplexing;
    ScannedEntry = "scanned_entry", Time, Scan;
    CopyRate = "copy_rate", Rate, Request;
    FacilityRate = "facility_rate", Rate, Request;
    LoggedCommit = "logged_commit", Time, Logging;
    LogWrite = "log_write", Time, Logging;
    LogRamp = "log_ramp", Time, Logging;
    LogRampSize = "log_ramp_size", Size, Logging;
    LogWriteRate = "log_write_rate", Rate, Logging;
    LogWriteSize = "log_write_size", Size, Logging;
    LogWriteThreshold = "log_write_threshold", Size, Logging;
    LogBuffers = "log_buffers", Size, Logging;
    MetroMirror = "metro_mirror", Time, Logging;
    MetroMirrorPerMib = "metro_mirror_per_mib", Time, Logging;
    ZHyperWrite = "zhyperwrite", Time, Logging;
    ZHyperWritePerMib = "zhyperwrite_per_mib", Time, Logging;
    DataSet = "smds", Time, DataSet;
    DataSetRate = "smds_rate", Rate, DataSet;
    Db2 = "db2", Time, Db2;
    Db2Rate = "db2_rate", Rate, Db2;
    ControlStorage = "control_storage", Size, Space;
}

impl Figure {
    /// For a parameter that a profile may leave out, which then costs nothing.
    pub fn if_unstated(parameter: Parameter) -> Option<Self> {
        let (amount, written) = match parameter {
            Parameter::LogRamp => (0.0, "0s"),
            Parameter::LogRampSize
            | Parameter::CopyRate
            | Parameter::FacilityRate
            | Parameter::LogWriteThreshold
            | Parameter::LogBuffers => (f64::INFINITY, "unlimited"),
            _ => return None,
        };
        let basis = Basis::Assumed("the profile does not state it".to_owned());
        Some(Self {
            amount,
            written: written.to_owned(),
            basis,
        })
    }
}

impl Mirroring {
    pub const WORDS: [(&str, Self); 3] = [
        ("none", Self::None),
        ("metro-mirror", Self::MetroMirror),
        ("zhyperwrite", Self::ZHyperWrite),
    ];

    /// What it adds to each write, and to each MiB.
    fn parameters(self) -> Option<[Parameter; 2]> {
        match self {
            Self::None => None,
            Self::MetroMirror => Some([Parameter::MetroMirror, Parameter::MetroMirrorPerMib]),
            Self::ZHyperWrite => Some([Parameter::ZHyperWrite, Parameter::ZHyperWritePerMib]),
        }
    }
}

impl Profile {
    /// The built-in name, or the file's path as given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its name, and each figure as it was written.
    pub(crate) fn as_given(&self) -> Vec<&str> {
        let mirroring = match self.mirroring {
            Mirroring::None => "none",
            Mirroring::MetroMirror => "metro-mirror",
            Mirroring::ZHyperWrite => "zhyperwrite",
        };
        let figures = self.figures.iter().map(|figure| figure.written.as_str());
        [self.name.as_str(), mirroring]
            .into_iter()
            .chain(figures)
            .collect()
    }

    pub(crate) fn figure(&self, parameter: Parameter) -> &Figure {
        &self.figures[parameter as usize]
    }

    pub(crate) fn set_control_storage(&mut self, ControlStorage(bytes): ControlStorage) {
        self.figures[Parameter::ControlStorage as usize].amount = bytes as f64;
    }

    pub(crate) fn costs(&self) -> Costs {
        use Parameter as P;
        let amount = |parameter| self.figure(parameter).amount;
        let time = |parameter| Duration::from_secs_f64(amount(parameter));
        let transfer = |fixed, rate| Transfer {
            fixed,
            nanos_per_byte: 1e9 / amount(rate),
        };
        let mut log_write = transfer(time(P::LogWrite), P::LogWriteRate);
        if let Some([each_write, each_mib]) = self.mirroring.parameters() {
            log_write.fixed += time(each_write);
            log_write.nanos_per_byte += amount(each_mib) * 1e9 / MIB as f64;
        }
        Costs {
            request: time(P::Request),
            duplexed_request: time(P::DuplexedRequest),
            scanned_entry: time(P::ScannedEntry),
            copy_nanos_per_byte: 1e9 / amount(P::CopyRate),
            facility_nanos_per_byte: 1e9 / amount(P::FacilityRate),
            logged_commit: time(P::LoggedCommit),
            log_write,
            log_ramp: time(P::LogRamp),
            log_ramp_bytes: amount(P::LogRampSize) as u64,
            log_limits: LogLimits {
                rewrites_pages: !log_write.fixed.is_zero(),
                write_bytes: amount(P::LogWriteSize) as u64,
                threshold_bytes: amount(P::LogWriteThreshold) as u64,
                buffer_bytes: amount(P::LogBuffers) as u64,
            },
            log_read: transfer(Duration::ZERO, P::LogReadRate),
            restore: transfer(Duration::ZERO, P::RestoreRate),
            data_set: transfer(time(P::DataSet), P::DataSetRate),
            db2: transfer(time(P::Db2), P::Db2Rate),
            rebuild: transfer(time(P::Rebuild), P::RebuildRate),
            reallocation: time(P::Reallocation),
            admin_rebuild: time(P::AdminRebuild),
            peer_recovery: time(P::PeerRecovery),
            member_restart: time(P::MemberRestart),
            control_storage: ControlStorage(amount(P::ControlStorage).min(1e12) as u64),
        }
    }

    /// What a result rests on that no source confirms, given the work that it involved.
    pub(crate) fn assumptions(&self, involved: impl Fn(WorkKind) -> bool) -> Vec<String> {
        let unused_mirrors = Mirroring::WORDS
            .iter()
            .filter(|(_, other)| *other != self.mirroring);
        let unused: Vec<_> = unused_mirrors
            .filter_map(|(_, other)| other.parameters())
            .flatten()
            .collect();
        let used = Parameter::ALL
            .iter()
            .filter(|parameter| involved(parameter.work()) && !unused.contains(parameter));
        let figures = used.filter_map(|&parameter| match self.figure(parameter) {
            Figure {
                written,
                basis: Basis::Assumed(why),
                ..
            } => Some(format!("{} is {written}: {why}", parameter.key())),
            Figure {
                basis: Basis::Source(_),
                ..
            } => None,
        });
        let formulas = [
            (
                WorkKind::Recovery,
                "A recovery is a reallocation, a log pass and a restore; no published timing confirms this",
            ),
            (
                WorkKind::Logging,
                "Log records have the sizes that IBM gave for version 6, on shared queues too",
            ),
        ];
        let mut assumptions: Vec<_> = figures.collect();
        assumptions.extend(
            formulas
                .into_iter()
                .filter(|&(work, _)| involved(work))
                .map(|(_, text)| text.to_owned()),
        );
        assumptions
    }
}
