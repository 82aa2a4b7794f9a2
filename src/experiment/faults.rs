//! Faults for a simulated group, planned without knowing its layout, and the small world that they strike in.

use std::{sync::Arc, time::Duration};

use crate::{
    client::{BackupRequest, Group, StructureState},
    faults::repair,
    model::{
        cost::{Costs, Transfer},
        log_buffer::LogLimits,
        target::Target,
        units::KIB,
    },
    platform::sim::{Conditions, Simulation},
};

/// Those that a planned backup picks among.
pub(crate) const EXCLINTS: [Duration; 4] = [
    Duration::ZERO,
    Duration::ZERO,
    Duration::from_millis(1),
    Duration::from_millis(25),
];

/// One fault, and the repair that follows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PlannedFault {
    pub at: Duration,
    pub kind: FaultKind,
    /// Choose the member, structure or facility, counting round those that there are.
    pub picks: [u8; 2],
    /// What failed is restarted after this long, and everything else after as long again.
    pub mend_after: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FaultKind {
    /// Not a fault, but what others must be able to strike during.
    Backup,
    Member,
    Structure,
    Structures,
    Admin,
    Link,
    Facility,
    DataSet,
    Power,
    FailedSync,
    /// The disk takes a few more changes and then the power goes, so that a crash falls between any two of them.
    PowerMidWrite,
}

/// A fault that has happened.
pub(crate) struct InjectedFault {
    pub kind: FaultKind,
    pub target: Option<Target>,
    pub during_backup: bool,
    pub during_recovery: bool,
}

impl FaultKind {
    pub const ALL: [Self; 11] = [
        Self::Backup,
        Self::Member,
        Self::Structure,
        Self::Structures,
        Self::Admin,
        Self::Link,
        Self::Facility,
        Self::DataSet,
        Self::Power,
        Self::FailedSync,
        Self::PowerMidWrite,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Backup => "backup",
            Self::Member => "member",
            Self::Structure | Self::Structures => "structure",
            Self::Admin => "admin",
            Self::Link => "link",
            Self::Facility => "facility",
            Self::DataSet => "smds",
            Self::Power => "power",
            Self::FailedSync => "failed_sync",
            Self::PowerMidWrite => "power_mid_write",
        }
    }

    /// Whether it may cost a structure its non-persistent messages.
    pub fn may_take_a_structure(self) -> bool {
        !matches!(self, Self::Backup | Self::Member | Self::Admin)
    }
}

/// A world whose recoveries last a few calls, so that they overlap with the work and with each other.
pub(crate) fn brisk_world(seed: u64, jitter: Duration, step_limit: u64) -> Simulation {
    let micros = Duration::from_micros;
    let transfer = |fixed, nanos_per_byte| Transfer {
        fixed: micros(fixed),
        nanos_per_byte,
    };
    let costs = Costs {
        request: micros(20),
        duplexed_request: micros(40),
        logged_commit: micros(10),
        log_write: transfer(200, 1.0),
        log_limits: LogLimits {
            rewrites_pages: true,
            write_bytes: 64 * KIB,
            threshold_bytes: 16 * KIB,
            buffer_bytes: 96 * KIB,
        },
        log_read: transfer(300, 2.0),
        restore: transfer(300, 2.0),
        rebuild: transfer(500, 0.0),
        reallocation: micros(300),
        admin_rebuild: micros(1000),
        peer_recovery: micros(700),
        member_restart: micros(1000),
        ..Costs::default()
    };
    Simulation::under(Conditions {
        costs,
        jitter,
        step_limit,
        ..Conditions::ideal(seed)
    })
}

/// Injects every fault at its time from now, and returns once each has been followed by its repair.
pub(crate) async fn inflict(
    group: Group,
    simulation: Simulation,
    planned_faults: Vec<PlannedFault>,
    observer: Arc<dyn Fn(InjectedFault) + Send + Sync>,
) {
    let deal = |planned: PlannedFault| {
        let own = group.clone();
        let simulation = simulation.clone();
        let observer = Arc::clone(&observer);
        group.spawn(async move {
            own.sleep(planned.at).await;
            planned.deal(&own, &simulation, &*observer).await;
        })
    };
    for task in planned_faults.into_iter().map(deal).collect::<Vec<_>>() {
        task.await;
    }
    simulation.disk().fail_next_syncs(0);
}

impl PlannedFault {
    /// Whatever is refused or cut short here is another fault's doing, and the last repair will see to it.
    async fn deal(
        self,
        group: &Group,
        simulation: &Simulation,
        observer: &(dyn Fn(InjectedFault) + Send + Sync),
    ) {
        let target = self.target(group);
        let structures = group.structures();
        observer(InjectedFault {
            kind: self.kind,
            target: target.clone(),
            during_backup: structures.iter().any(|structure| structure.backing_up),
            during_recovery: structures
                .iter()
                .any(|structure| structure.state == StructureState::Recovering),
        });
        match self.kind {
            FaultKind::Backup => {
                let exclint = EXCLINTS[usize::from(self.picks[1] % 4)];
                let members = group.members();
                let member = &members[usize::from(self.picks[0]) % members.len()].name;
                return drop(
                    group
                        .backup(BackupRequest::of("*").exclint(exclint).on(member))
                        .await,
                );
            }
            FaultKind::FailedSync => simulation
                .disk()
                .fail_next_syncs(1 + u32::from(self.picks[0] % 3)),
            FaultKind::PowerMidWrite => {
                simulation
                    .disk()
                    .stop_after(Some((self.picks[0] % 16).into()));
                group.sleep(self.mend_after).await;
            }
            _ => {}
        }
        if let Some(target) = &target {
            let _ = group.fail(target).await;
            group.sleep(self.mend_after).await;
            let _ = group.restart(target).await;
        }
        group.sleep(self.mend_after).await;
        let _ = group.restart(&Target::Power).await;
        let _ = repair::mend(group, &repair::needy_structures(group)).await;
    }

    fn target(self, group: &Group) -> Option<Target> {
        fn pick<'a, T: Clone + 'a>(
            number: u8,
            mut among: impl ExactSizeIterator<Item = &'a T>,
        ) -> Option<T> {
            among
                .nth(usize::from(number).checked_rem(among.len())?)
                .cloned()
        }
        let [first, second] = self.picks;
        let layout = group.layout();
        let members = group.members();
        let member = pick(first, members.iter().map(|member| &member.name))?;
        Some(match self.kind {
            FaultKind::Backup | FaultKind::FailedSync => return None,
            FaultKind::Member => Target::Member(member),
            FaultKind::Structure => Target::Structure(pick(first, layout.structures.keys())?),
            FaultKind::Structures => Target::Structures,
            FaultKind::Admin => Target::Admin,
            FaultKind::Link => Target::Link(
                member,
                pick(second / 3, layout.facilities.keys()).filter(|_| second % 3 > 0),
            ),
            FaultKind::Facility => Target::Facility(pick(first, layout.facilities.keys())?),
            FaultKind::DataSet => Target::DataSet(pick(second, layout.structures.keys())?, member),
            FaultKind::Power | FaultKind::PowerMidWrite => Target::Power,
        })
    }
}
