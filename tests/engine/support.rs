//! A small group, and short ways to use it.

use std::{fmt::Debug, path::Path, time::Duration};

use plexq::{
    Access, Browse, CallError, Connection, EventKind, Group, GroupOptions, Layout, Message,
    Profile, Queue, QueueDefinition, Simulation, StructureDefinition, Syncpoint,
};

pub const MILLISECOND: Duration = Duration::from_millis(1);
pub const SECOND: Duration = Duration::from_secs(1);

/// `P` and `Q` on the recoverable `KEPT`, `R` on the recoverable `OTHER`, and `N` on the non-recoverable `LOST`.
pub fn layout() -> Layout {
    let layout = Layout::default()
        .with_structure("KEPT", StructureDefinition::recoverable(), &["P", "Q"])
        .unwrap();
    let layout = layout
        .with_structure("OTHER", StructureDefinition::recoverable(), &["R"])
        .unwrap();
    layout
        .with_structure("LOST", StructureDefinition::non_recoverable(), &["N"])
        .unwrap()
}

pub fn with_queue(change: impl FnOnce(&mut QueueDefinition)) -> Layout {
    let mut layout = layout();
    change(layout.queues.get_mut("P").unwrap());
    layout
}

pub fn with_structure(change: impl FnOnce(&mut StructureDefinition)) -> Layout {
    let mut layout = layout();
    change(layout.structures.get_mut("KEPT").unwrap());
    layout
}

/// Runs a test on a z16, where commits and recoveries take long enough to be interrupted.
pub fn simulate<T: 'static>(layout: Layout, test: impl AsyncFnOnce(Group) -> T + 'static) -> T {
    let simulation = Simulation::of(&Profile::load("z16").unwrap(), 1);
    let own = simulation.clone();
    simulation
        .run(async move { test(GroupOptions::new(layout).simulate(&own).await.unwrap()).await })
        .unwrap()
}

pub fn persistent(body: &str) -> Message {
    Message::new(body.to_owned()).persistent(true)
}

pub fn transient(body: &str) -> Message {
    Message::new(body.to_owned()).persistent(false)
}

/// A connection with one queue open for everything.
pub struct App {
    pub connection: Connection,
    pub queue: Queue,
}

impl App {
    pub async fn on(group: &Group, member: &str, queue: &str) -> Self {
        let mut connection = group.connect_to(member).unwrap();
        let queue = connection
            .open(
                queue,
                Access::OUTPUT | Access::INPUT_SHARED | Access::BROWSE,
            )
            .await
            .unwrap();
        Self { connection, queue }
    }

    pub async fn put(
        &mut self,
        message: Message,
        syncpoint: Syncpoint,
    ) -> Result<plexq::Id, CallError> {
        self.connection.put(&self.queue, message, syncpoint).await
    }

    pub async fn get(
        &mut self,
        options: impl Into<plexq::Get>,
    ) -> Result<plexq::Received, CallError> {
        self.connection.get(&self.queue, options).await
    }

    pub async fn browse(&mut self, options: Browse) -> Result<plexq::Received, CallError> {
        self.connection.browse(&self.queue, options).await
    }
}

pub async fn put_all(
    group: &Group,
    member: &str,
    queue: &str,
    messages: impl IntoIterator<Item = Message>,
) {
    let mut app = App::on(group, member, queue).await;
    for message in messages {
        app.put(message, Syncpoint::No).await.unwrap();
    }
}

/// The bodies that a browse finds, in order.
pub async fn contents(group: &Group, queue: &str) -> Vec<String> {
    let (mut app, mut bodies) = (App::on(group, &group.name(), queue).await, Vec::new());
    loop {
        match app.browse(Browse::next()).await {
            Ok(message) => bodies.push(String::from_utf8(message.body().to_vec()).unwrap()),
            Err(error) if error.reason().code() == 2033 => return bodies,
            Err(error) => panic!("{error}"),
        }
    }
}

#[track_caller]
pub fn code<T: Debug>(outcome: Result<T, CallError>) -> u16 {
    outcome.unwrap_err().reason().code()
}

pub async fn fail(group: &Group, target: &str) {
    group.fail(&target.parse().unwrap()).await.unwrap();
}

pub async fn fail_and_settle(group: &Group, target: &str) {
    fail(group, target).await;
    group.recoveries_finished().await;
}

pub async fn restart(group: &Group, target: &str) {
    group.restart(&target.parse().unwrap()).await.unwrap();
    group.recoveries_finished().await;
}

pub fn events(group: &Group, kind: EventKind) -> Vec<plexq::Event> {
    let mut events = group.events();
    std::iter::from_fn(|| events.try_next())
        .filter(|event| event.kind == kind)
        .collect()
}

/// Every file's name and bytes.
pub fn snapshot(directory: &Path) -> std::collections::BTreeMap<String, Vec<u8>> {
    let files = std::fs::read_dir(directory).unwrap().map(Result::unwrap);
    files
        .map(|file| {
            (
                file.file_name().into_string().unwrap(),
                std::fs::read(file.path()).unwrap(),
            )
        })
        .collect()
}
