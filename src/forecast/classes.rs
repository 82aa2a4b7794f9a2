//! The classes of message that a plan can have on its queues, and which become which.

use std::collections::BTreeMap;

use crate::{
    model::{
        definition::{Delivery, expiry_cap},
        name::QueueName,
        reason::Reason,
    },
    scenario::{
        plan::{Flow, Plan},
        timetable::Timetable,
    },
};

/// What the broker's notes add to a message: while it is off its queue, once it is back, and for each of up to ten
/// lines of history.
const MOVED_NOTES_BYTES: u32 = 185;
const RETURNED_NOTES_BYTES: u32 = 90;
const HISTORY_LINE_BYTES: u32 = 55;

/// How far a message has come in its queue's retry policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Fresh,
    /// On the error queue.
    Waiting {
        deliveries: u32,
        is_poison: bool,
    },
    /// Back on its own queue.
    Returned {
        deliveries: u32,
        is_poison: bool,
    },
    Poisoned,
    /// Poison on a queue with no policy, which goes back to the head for ever.
    Stuck,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ClassKey {
    pub flow: usize,
    /// The flow at the head of its chain.
    pub head: usize,
    pub stage: Stage,
}

/// Messages that are alike in all that the forecast follows.
pub(super) struct Class {
    pub key: ClassKey,
    pub queue: usize,
    pub structure: usize,
    pub level: u8,
    /// In seconds. Infinite if it has none.
    pub lifetime: f64,
    /// What it has beyond its flow's size.
    pub extra_bytes: u32,
    /// How the definitions refuse every put of it, if they do.
    pub refusal: Option<Reason>,
    /// What serving it puts or, for one that waits, what it returns as.
    pub next: Option<usize>,
    /// Where it goes once its deliveries here have failed: if it is sound, and if it is poison.
    pub failed: [Option<usize>; 2],
    /// How many deliveries it gets before that. `None` for no limit.
    pub deliveries: Option<u32>,
    /// The seconds that it waits on an error queue.
    pub delay: f64,
}

pub(crate) struct Queue {
    pub name: QueueName,
    pub structure: usize,
    pub maxdepth: f64,
    /// The flows whose servers get from it.
    pub flows: Vec<usize>,
    pub classes: Vec<usize>,
    /// The classes that its servers take, by priority, highest first.
    pub levels: Vec<Vec<usize>>,
    /// How many servers can have it open at once.
    pub most_servers: u32,
    /// Queues that pass messages to one another share a component.
    pub component: usize,
}

pub(crate) struct Classes {
    classes: Vec<Class>,
    queues: Vec<Queue>,
    places: BTreeMap<ClassKey, usize>,
    queue_places: BTreeMap<QueueName, usize>,
    /// By flow.
    queue_of: Vec<usize>,
    /// The queues, each before those that it feeds as far as cycles allow.
    order: Vec<usize>,
    has_cycles: bool,
    components: usize,
}

impl Stage {
    pub(super) fn is_served(self) -> bool {
        matches!(self, Self::Fresh | Self::Returned { .. })
    }
}

impl Class {
    pub fn targets(&self) -> impl Iterator<Item = usize> + use<> {
        [self.next, self.failed[0], self.failed[1]]
            .into_iter()
            .flatten()
    }
}

impl Classes {
    pub fn of(plan: &Plan) -> Self {
        let mut classes = Self {
            classes: Vec::new(),
            queues: Vec::new(),
            places: BTreeMap::new(),
            queue_places: BTreeMap::new(),
            queue_of: Vec::new(),
            order: Vec::new(),
            has_cycles: false,
            components: 0,
        };
        for (index, flow) in plan.flows.iter().enumerate() {
            let queue = classes.add_queue(plan, plan.queue_of(flow));
            classes.queue_of.push(queue);
            classes.queues[queue].flows.push(index);
            if plan
                .layout
                .aliases
                .get(&flow.queue)
                .is_some_and(|alias| !alias.get)
            {
                classes.queues[queue].flows.pop();
            }
        }
        // A flow's own messages are the class with its number.
        for flow in 0..plan.flows.len() {
            classes.add_class(
                plan,
                ClassKey {
                    flow,
                    head: flow,
                    stage: Stage::Fresh,
                },
            );
        }
        let has_own = |flow: usize| {
            plan.flows[flow].backlog > 0 || Timetable::of_rate(plan, flow).most() > 0.0
        };
        let may_fail: Vec<_> = (0..plan.flows.len())
            .map(|flow| plan.may_fail(flow))
            .collect();
        let mut place = 0;
        while let Some(class) = classes.classes.get(place) {
            let key = class.key;
            if place >= plan.flows.len() || has_own(key.flow) {
                classes.link(plan, place, may_fail[key.flow]);
            }
            place += 1;
        }
        classes.sort_into_levels();
        classes.order_queues(plan);
        classes
    }

    pub(super) fn all(&self) -> &[Class] {
        &self.classes
    }

    pub fn queues(&self) -> &[Queue] {
        &self.queues
    }

    pub fn queue_of(&self, flow: usize) -> usize {
        self.queue_of[flow]
    }

    pub fn component_of(&self, flow: usize) -> usize {
        self.queues[self.queue_of[flow]].component
    }

    pub fn components(&self) -> usize {
        self.components
    }

    pub(super) fn find(&self, key: ClassKey) -> Option<usize> {
        self.places.get(&key).copied()
    }

    pub(super) fn upstream_first(&self) -> &[usize] {
        &self.order
    }

    pub(super) fn has_cycles(&self) -> bool {
        self.has_cycles
    }

    fn add_queue(&mut self, plan: &Plan, name: &QueueName) -> usize {
        if let Some(&place) = self.queue_places.get(name) {
            return place;
        }
        let definition = &plan.layout.queues[name];
        self.queues.push(Queue {
            name: name.clone(),
            structure: plan.structure_of(name).unwrap_or(0),
            maxdepth: definition.maxdepth.into(),
            flows: Vec::new(),
            classes: Vec::new(),
            levels: Vec::new(),
            most_servers: match (definition.get, definition.share) {
                (false, _) => 0,
                (true, false) => 1,
                (true, true) => u32::MAX,
            },
            component: 0,
        });
        self.queue_places
            .insert(name.clone(), self.queues.len() - 1);
        self.queues.len() - 1
    }

    fn add_class(&mut self, plan: &Plan, key: ClassKey) -> usize {
        if let Some(place) = self.find(key) {
            return place;
        }
        let flow = &plan.flows[key.flow];
        let policy = plan.layout.queues[plan.queue_of(flow)].retry_policy();
        let (opened_as, deliveries) = match (key.stage, &policy) {
            (Stage::Waiting { deliveries, .. }, Some(policy)) => {
                (policy.error_queue.as_ref(), deliveries)
            }
            (Stage::Poisoned, Some(policy)) => (policy.poison_queue.as_ref(), policy.attempts),
            (Stage::Returned { deliveries, .. }, _) => (None, deliveries),
            _ => (None, 0),
        };
        let notes_bytes = match key.stage {
            Stage::Fresh | Stage::Stuck => 0,
            Stage::Returned { .. } => RETURNED_NOTES_BYTES,
            Stage::Waiting { .. } | Stage::Poisoned => MOVED_NOTES_BYTES,
        };
        let opened_as = opened_as.unwrap_or(&flow.queue);
        let name = plan
            .layout
            .resolve(opened_as)
            .map_or(plan.queue_of(flow), |(name, _)| name);
        let queue = self.add_queue(plan, name);
        self.classes.push(Class {
            key,
            queue,
            structure: self.queues[queue].structure,
            level: level_of(plan, flow),
            lifetime: lifetime_of(plan, flow),
            extra_bytes: notes_bytes + HISTORY_LINE_BYTES * deliveries.min(10),
            refusal: refusal_of(plan, flow, opened_as),
            next: None,
            failed: [None; 2],
            deliveries: None,
            delay: policy.map_or(0.0, |policy| policy.delay.as_secs_f64()),
        });
        self.queues[queue].classes.push(self.classes.len() - 1);
        self.places.insert(key, self.classes.len() - 1);
        self.classes.len() - 1
    }

    /// Adds the classes that this one leads to.
    fn link(&mut self, plan: &Plan, place: usize, may_fail: bool) {
        let key = self.classes[place].key;
        let flow = &plan.flows[key.flow];
        let (earlier, kinds) = match key.stage {
            Stage::Fresh => (0, [true, flow.poison > 0.0]),
            Stage::Returned {
                deliveries,
                is_poison,
            } => (deliveries, [!is_poison, is_poison]),
            Stage::Waiting {
                deliveries,
                is_poison,
            } => {
                let stage = Stage::Returned {
                    deliveries,
                    is_poison,
                };
                self.classes[place].next = Some(self.add_class(plan, ClassKey { stage, ..key }));
                return;
            }
            Stage::Poisoned | Stage::Stuck => return,
        };
        if let Some(next) = flow.next {
            let next = ClassKey {
                flow: next,
                head: key.head,
                stage: Stage::Fresh,
            };
            self.classes[place].next = Some(self.add_class(plan, next));
        }
        if !may_fail {
            return;
        }
        let policy = plan.layout.queues[plan.queue_of(flow)].retry_policy();
        let is_shared = |name: &QueueName| plan.layout.structure_of(name).is_some();
        let Some(policy) = policy.filter(|policy| policy.targets().all(is_shared)) else {
            if kinds[1] {
                self.classes[place].failed[1] = Some(self.add_class(
                    plan,
                    ClassKey {
                        stage: Stage::Stuck,
                        ..key
                    },
                ));
            }
            return;
        };
        let last = match policy.error_queue {
            Some(_) => policy.attempts.min(earlier.max(policy.immediate) + 1),
            None => policy.attempts,
        };
        self.classes[place].deliveries = Some(last - earlier);
        for is_poison in [false, true]
            .into_iter()
            .filter(|&is_poison| kinds[usize::from(is_poison)])
        {
            let stage = if last < policy.attempts {
                Stage::Waiting {
                    deliveries: last,
                    is_poison,
                }
            } else {
                Stage::Poisoned
            };
            self.classes[place].failed[usize::from(is_poison)] =
                Some(self.add_class(plan, ClassKey { stage, ..key }));
        }
    }

    fn sort_into_levels(&mut self) {
        for queue in &mut self.queues {
            let mut levels = BTreeMap::<u8, Vec<usize>>::new();
            for &class in queue
                .classes
                .iter()
                .filter(|&&class| self.classes[class].key.stage.is_served())
            {
                levels
                    .entry(self.classes[class].level)
                    .or_default()
                    .push(class);
            }
            queue.levels = levels.into_values().rev().collect();
        }
    }

    /// Also sorts them into components.
    fn order_queues(&mut self, plan: &Plan) {
        let mut feeds = vec![Vec::new(); self.queues.len()];
        for class in &self.classes {
            feeds[class.queue].extend(class.targets().map(|target| self.classes[target].queue));
        }
        for (index, flow) in plan.flows.iter().enumerate() {
            feeds[self.queue_of[index]].extend(flow.next.map(|next| self.queue_of[next]));
        }
        let mut is_seen = vec![false; feeds.len()];
        for root in 0..feeds.len() {
            let mut path = vec![(root, 0)];
            while let Some((queue, visited)) = path.pop() {
                if visited == 0 && std::mem::replace(&mut is_seen[queue], true) {
                    continue;
                }
                match feeds[queue].get(visited) {
                    Some(&fed) => path.extend([(queue, visited + 1), (fed, 0)]),
                    None => self.order.push(queue),
                }
            }
        }
        self.order.reverse();
        let mut rank = vec![0; feeds.len()];
        for (place, &queue) in self.order.iter().enumerate() {
            rank[queue] = place;
        }
        let mut labels: Vec<_> = (0..feeds.len()).collect();
        for (queue, fed) in feeds
            .iter()
            .enumerate()
            .flat_map(|(queue, fed)| fed.iter().map(move |&fed| (queue, fed)))
        {
            self.has_cycles |= rank[fed] <= rank[queue];
            let kept = labels[queue];
            let merged = labels[fed];
            for label in labels
                .iter_mut()
                .filter(|label| kept != merged && **label == merged)
            {
                *label = kept;
            }
        }
        let mut numbers = BTreeMap::new();
        for (queue, label) in self.queues.iter_mut().zip(labels) {
            let next = numbers.len();
            queue.component = *numbers.entry(label).or_insert(next);
        }
        self.components = numbers.len();
    }
}

fn level_of(plan: &Plan, flow: &Flow) -> u8 {
    let queue = &plan.layout.queues[plan.queue_of(flow)];
    let by_default = plan
        .layout
        .aliases
        .get(&flow.queue)
        .map_or(queue.defprty, |alias| alias.defprty);
    if queue.msgdlvsq == Delivery::Fifo {
        queue.defprty
    } else {
        flow.priority.unwrap_or(by_default)
    }
}

fn lifetime_of(plan: &Plan, flow: &Flow) -> f64 {
    let queue_cap = expiry_cap(plan.layout.queues[plan.queue_of(flow)].capexpry);
    let alias_cap = expiry_cap(
        plan.layout
            .aliases
            .get(&flow.queue)
            .and_then(|alias| alias.capexpry),
    );
    let lifetime = [flow.expiry, queue_cap, alias_cap]
        .into_iter()
        .flatten()
        .min();
    lifetime.map_or(f64::INFINITY, |lifetime| lifetime.as_secs_f64())
}

fn refusal_of(plan: &Plan, flow: &Flow, opened_as: &QueueName) -> Option<Reason> {
    let (_, queue) = plan.layout.resolve(opened_as)?;
    let (_, structure) = plan.layout.structure_of(opened_as)?;
    if !queue.put
        || plan
            .layout
            .aliases
            .get(opened_as)
            .is_some_and(|alias| !alias.put)
    {
        return Some(Reason::PutInhibited);
    }
    (flow.persistent && !structure.recover).then_some(Reason::PersistentNotAllowed)
}
