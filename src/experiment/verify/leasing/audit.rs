//! Where each leased message ended, and the rules about that.

use std::time::Duration;

use super::{SECRET, parcel_of};
use crate::{
    client::{Access, CallError, Syncpoint},
    delivery::{Broker, Lease, has_room_for_move, is_notice, is_poisoned, waiting_queues},
    experiment::verify::{
        case::{Case, NOTICES},
        check::{BrokenRule, Rule},
        client::Scene,
        history::History,
    },
    faults::repair,
    model::{
        definition::QueueDefinition, message::Received, name::QueueName, reason::Reason,
        retry::RetryPolicy,
    },
    platform::{disk::Disk, sim::Simulation},
};

/// Far longer than a broker takes to find what is waiting.
const SETTLING: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in super::super) enum Fate {
    Done,
    Unknown,
    NotDone,
}

/// A message, from its applications' side. Each call is entered as unknown before it is made.
pub(in super::super) struct Parcel {
    queue: usize,
    persistent: bool,
    expires: bool,
    not_before: Duration,
    pub sent: Fate,
    pub acknowledgements: Vec<Fate>,
    was_seen: bool,
    /// At the end: on its own queue, on a poison queue, and as a notice to its sender.
    queued: usize,
    poisoned: usize,
    notices: usize,
}

impl Parcel {
    pub(super) fn new(queue: usize, persistent: bool, expires: bool, not_before: Duration) -> Self {
        let sent = Fate::Unknown;
        let acknowledgements = Vec::new();
        Self {
            queue,
            persistent,
            expires,
            not_before,
            sent,
            acknowledgements,
            was_seen: false,
            queued: 0,
            poisoned: 0,
            notices: 0,
        }
    }

    pub(super) fn begin_acknowledgement(&mut self) -> usize {
        self.acknowledgements.push(Fate::Unknown);
        self.acknowledgements.len() - 1
    }

    fn acknowledged(&self, fate: Fate) -> usize {
        self.acknowledgements
            .iter()
            .filter(|&&own| own == fate)
            .count()
    }
}

fn broken_rule(rule: Rule, parcel: usize, text: &str) -> BrokenRule {
    BrokenRule {
        rule,
        text: format!("m{parcel} {text}"),
        messages: vec![parcel],
    }
}

fn retry_of(case: &Case, queue: usize) -> Option<&RetryPolicy> {
    case.layout.queues[&case.queues[queue]].retry.as_ref()
}

pub(super) fn check_delivery(
    history: &mut History,
    case: &Case,
    queue: usize,
    lease: &Lease,
    now: Duration,
) {
    let number = parcel_of(lease.message.id());
    // With BOTHRESH alone, a message that nobody returns is delivered however often it was backed out.
    let attempts = retry_of(case, queue).map_or(u32::MAX, |policy| policy.attempts);
    let (rule, text) = match history
        .parcels
        .get_mut(number)
        .filter(|parcel| parcel.queue == queue)
    {
        None => (
            Rule::Invented,
            "was never sent to the queue that delivered it",
        ),
        Some(parcel) if parcel.acknowledged(Fate::Done) > 0 => {
            (Rule::Duplicated, "was delivered after its acknowledgement")
        }
        Some(parcel) if now < parcel.not_before => {
            (Rule::Policy, "was delivered before its delay had passed")
        }
        Some(_) if lease.deliveries > attempts => {
            (Rule::Policy, "was delivered after its last attempt")
        }
        Some(parcel) => return parcel.was_seen = true,
    };
    history
        .first_broken_rule
        .get_or_insert(broken_rule(rule, number, text));
}

/// With the faults over and room on every queue, a new broker must release all that waits. Then everything is counted.
pub(in super::super) async fn audit(
    scene: &Scene,
    simulation: &Simulation,
) -> Result<(), BrokenRule> {
    let group = &scene.group;
    let stuck = |error: &dyn std::fmt::Display| BrokenRule::of(Rule::Stuck, error);
    repair::mend_everything(group)
        .await
        .map_err(|error| stuck(&error))?;
    for (name, queue) in group
        .layout()
        .queues
        .into_iter()
        .filter(|(_, queue)| queue.structure().is_some())
    {
        let roomy = QueueDefinition {
            maxdepth: 999_999,
            put: true,
            get: true,
            ..queue
        };
        group
            .define_queue(&name, roomy)
            .await
            .map_err(|error| stuck(&error))?;
    }
    let broker = Broker::new(group);
    let layout = group.layout();
    let shared = layout
        .queues
        .keys()
        .filter(|name| layout.structure_of(name).is_some());
    let (waiting, others): (Vec<_>, Vec<_>) =
        shared.partition(|name| waiting_queues(&layout).any(|one| one == *name));
    // A move needs room in its structure, which only taking other messages can make.
    loop {
        group.sleep(SETTLING).await;
        let any_waits = waiting
            .iter()
            .any(|name| group.queue(name).is_ok_and(|status| status.depth > 0));
        if !any_waits
            || group.structures().iter().all(has_room_for_move)
            || count(scene, &others, false).await? == 0
        {
            break;
        }
    }
    broker.stop().await;
    count(scene, &others, false).await?;
    count(scene, &waiting, true).await?;
    if let Some(left) = group
        .structures()
        .into_iter()
        .find(|structure| structure.entries_used > 0)
    {
        return Err(BrokenRule::of(
            Rule::Locked,
            format!("{} entries are left in {}", left.entries_used, left.name),
        ));
    }
    check_files(simulation.disk()).map_err(|error| stuck(&error))??;
    check_endings(&scene.history.lock(), &scene.case)
}

/// Takes the queues' messages, enters each under its parcel, and says how many there were.
async fn count(
    scene: &Scene,
    queues: &[&QueueName],
    are_for_waiting: bool,
) -> Result<usize, BrokenRule> {
    let mut taken = 0;
    for &name in queues {
        for message in take_all(scene, name)
            .await
            .map_err(|error| BrokenRule::of(Rule::Stuck, error))?
        {
            let number = parcel_of(if **name == *NOTICES {
                message.correl_id()
            } else {
                message.id()
            });
            let mut history = scene.history.lock();
            let parcel = history
                .parcels
                .get_mut(number)
                .ok_or_else(|| broken_rule(Rule::Invented, number, "was never sent"))?;
            match () {
                () if **name == *NOTICES && is_notice(&message) => parcel.notices += 1,
                () if **name == *NOTICES => {
                    return Err(broken_rule(Rule::Policy, number, "has an unmarked notice"));
                }
                () if *name == scene.case.queues[parcel.queue] => parcel.queued += 1,
                () if is_poisoned(&message) && !are_for_waiting => parcel.poisoned += 1,
                () => {
                    return Err(broken_rule(
                        Rule::Stuck,
                        number,
                        &format!("is still waiting on {name}"),
                    ));
                }
            }
            taken += 1;
        }
    }
    Ok(taken)
}

async fn take_all(scene: &Scene, name: &str) -> Result<Vec<Received>, CallError> {
    let mut connection = scene.group.connect()?;
    let mut messages = Vec::new();
    let queue = connection.open(name, Access::INPUT).await?;
    loop {
        match connection.get(&queue, Syncpoint::No).await {
            Err(error) if error.reason() == Reason::NoMessageAvailable => return Ok(messages),
            got => messages.push(got?),
        }
    }
}

fn check_files(disk: &dyn Disk) -> std::io::Result<Result<(), BrokenRule>> {
    for name in disk.list()? {
        let file = disk.open_to_read(&name)?;
        let mut bytes = vec![0; file.length()? as usize];
        file.read_exact_at(&mut bytes, 0)?;
        if memchr::memmem::find(&bytes, SECRET.as_bytes()).is_some() {
            return Ok(Err(BrokenRule::of(
                Rule::Plaintext,
                format!("{name} holds an encrypted structure's message in the clear"),
            )));
        }
    }
    Ok(Ok(()))
}

fn check_endings(history: &History, case: &Case) -> Result<(), BrokenRule> {
    history.first_broken_rule.clone().map_or(Ok(()), Err)?;
    let caps_expiry = case
        .layout
        .queues
        .values()
        .any(|queue| queue.capexpry.is_some());
    for (number, parcel) in history.parcels.iter().enumerate() {
        let endings = parcel.acknowledged(Fate::Done) + parcel.queued + parcel.poisoned;
        let may_be_gone = parcel.expires || caps_expiry || parcel.acknowledged(Fate::Unknown) > 0;
        let is_missing =
            endings == 0 && !may_be_gone && (parcel.sent == Fate::Done || parcel.was_seen);
        let has_retry = retry_of(case, parcel.queue).is_some();
        let counts_notices = has_retry
            && case.layout.queues.contains_key(NOTICES)
            && !history.poison_was_sent_back
            && parcel.persistent
            && !parcel.expires;
        let (rule, text) = match () {
            () if endings > 1 => (
                Rule::Duplicated,
                "was consumed, queued or poisoned more than once",
            ),
            () if parcel.sent == Fate::NotDone && (endings > 0 || parcel.was_seen) => {
                (Rule::Invented, "was seen, though it was refused")
            }
            () if is_missing && parcel.persistent => (
                Rule::Lost,
                "is persistent, and was neither consumed nor poisoned",
            ),
            () if is_missing && !history.structures_were_at_risk => (
                Rule::NonPersistentLost,
                "is gone, though no structure failed",
            ),
            () if !has_retry && parcel.notices > 0 => (
                Rule::Policy,
                "was reported, though its queue has no `retry`",
            ),
            () if counts_notices && parcel.notices != parcel.poisoned => {
                (Rule::Atomicity, "was not both poisoned and reported, once")
            }
            () => continue,
        };
        return Err(broken_rule(rule, number, text));
    }
    Ok(())
}
