use std::time::Duration;

use super::{Fault, Injector};
use crate::{
    Access, CommitError, Connection, Get, Group, GroupOptions, Layout, Message, Profile, Queue,
    Reason, Simulation, StructureDefinition, Syncpoint,
};

const SECOND: Duration = Duration::from_secs(1);

/// A connection that has got the one request on `IN`, unless a fault came first.
struct Service {
    connection: Connection,
    input: Queue,
    output: Queue,
}

fn under(
    faults: &'static [&'static str],
    test: impl AsyncFnOnce(Group, Injector, Service) + 'static,
) {
    let simulation = Simulation::of(&Profile::load("ideal").unwrap(), 1);
    let own = simulation.clone();
    let running = async move {
        let layout = Layout::default().with_structure(
            "APP1",
            StructureDefinition::recoverable(),
            &["IN", "OUT"],
        );
        let group = GroupOptions::new(layout.unwrap())
            .simulate(&own)
            .await
            .unwrap();
        let request = Message::new("request").persistent(true);
        group
            .connect()
            .unwrap()
            .put_one("IN", request, Syncpoint::No)
            .await
            .unwrap();
        let injector = Injector::new(&group);
        for fault in faults {
            injector.arm(fault.parse().unwrap()).unwrap();
        }
        let mut connection = injector.group().connect_to("MQ02").unwrap();
        let input = connection.open("IN", Access::INPUT).await.unwrap();
        let output = connection.open("OUT", Access::OUTPUT).await.unwrap();
        test(
            group,
            injector,
            Service {
                connection,
                input,
                output,
            },
        )
        .await;
    };
    simulation.run(running).unwrap();
}

impl Service {
    async fn get(&mut self) -> Result<(), Reason> {
        let got = self
            .connection
            .get(&self.input, Get::new(Syncpoint::Yes))
            .await;
        got.map(drop).map_err(|error| error.reason())
    }

    async fn put(&mut self) -> Result<(), Reason> {
        let put = self
            .connection
            .put(
                &self.output,
                Message::new("reply").persistent(true),
                Syncpoint::Yes,
            )
            .await;
        put.map(drop).map_err(|error| error.reason())
    }
}

fn depths(group: &Group) -> [u64; 2] {
    ["IN", "OUT"].map(|name| group.queue(name).unwrap().depth)
}

#[test]
fn every_form_reads_back_and_mqi_verbs_are_calls() {
    for text in [
        "member after get 3 on PAY.IN",
        "structure:APP1 before connect 1 for 3m",
        "link:MQ01:CF1 before commit 2 for ever",
        "queue-full:PAY.OUT before open 1 for 0s",
        "lost-answer after disconnect 1",
        "power before backout 7 for 1s 500ms",
    ] {
        assert_eq!(text.parse::<Fault>().unwrap().to_string(), text);
    }
    let typed: Fault = "  Member AFTER MQCMIT ".parse().unwrap();
    assert_eq!(typed.to_string(), "member after commit 1");
    assert_eq!(
        typed.in_words(),
        "the member fails just after the first commit"
    );
}

#[test]
fn what_could_not_be_honoured_is_refused_with_its_cause() {
    for (text, cause) in [
        ("", "write WHAT"),
        ("member during get", "write WHAT"),
        ("member after get 1 on Q extra", "write WHAT"),
        ("fire after get", "what strikes is"),
        ("member after fetch", "the call is one of"),
        ("member after get 0", "from 1"),
        ("member after get 99999999999", "from 1"),
        ("member after commit on Q", "no queue"),
        ("member before connect", "name one"),
        ("structure after connect", "no queue"),
        ("lost-answer before put", "use disconnect"),
        ("kill after put for 1s", "no `for`"),
        ("admin after put for ever", "give a time"),
        ("member after put for 3", "such as 3s"),
    ] {
        let error = text.parse::<Fault>().unwrap_err().to_string();
        assert!(error.contains(cause), "{text}: {error}");
    }
    under(&[], async |_, injector, _| {
        for text in [
            "member:MQ09 after get",
            "structure-full:NONE before put",
            "facility:CF9 after get",
            "kill after get",
        ] {
            assert!(injector.arm(text.parse().unwrap()).is_err(), "{text}");
        }
    });
}

#[test]
fn a_commit_whose_answer_is_lost_has_happened_and_one_that_is_cut_off_has_not() {
    for (faults, expected) in [
        (&["lost-answer after commit"], [0, 1]),
        (&["member after commit"], [0, 1]),
        (&["power after commit"], [0, 1]),
        (&["disconnect before commit"], [1, 0]),
    ] {
        under(faults, async move |group, _, mut service| {
            assert_eq!((service.get().await, service.put().await), (Ok(()), Ok(())));
            assert_eq!(
                service.connection.commit().await,
                Err(CommitError::OutcomeUnknown)
            );
            assert_eq!(service.get().await, Err(Reason::ConnectionBroken));
            group.sleep(SECOND).await;
            assert_eq!(depths(&group), expected, "{faults:?}");
            assert!(group.members().iter().all(|member| member.active));
        });
    }
}

#[test]
fn a_structure_stays_failed_for_its_time_and_the_unit_is_backed_out() {
    under(
        &["structure before put on OUT for 3m"],
        async |group, injector, mut service| {
            assert_eq!(
                (service.get().await, service.put().await),
                (Ok(()), Err(Reason::StructureFailed))
            );
            assert_eq!(
                service.connection.commit().await,
                Err(CommitError::BackedOut(Reason::BackedOut))
            );
            group.sleep(179 * SECOND).await;
            assert!(!group.structure("APP1").unwrap().available);
            group.sleep(2 * SECOND).await;
            assert_eq!(depths(&group), [1, 0]);
            let lines: Vec<_> = injector
                .trace(3)
                .0
                .iter()
                .map(|entry| entry.in_words(|_| "it".to_owned()))
                .collect();
            assert_eq!(lines[0], "client 1 on MQ02: get IN, it, in unit 1: ok");
            assert_eq!(
                lines[1],
                "FAULT: the structure fails just before the first put to OUT"
            );
            assert!(lines[2].starts_with("CSQE035E"), "{lines:?}");
            assert!(
                lines.contains(&"client 1 on MQ02: commit unit 1: 2003 MQRC_BACKED_OUT".to_owned()),
                "{lines:?}"
            );
        },
    );
}

#[test]
fn what_is_full_is_full_for_everyone_until_its_repair() {
    for (faults, reason) in [
        (&["queue-full before put 2 for ever"], Reason::QueueFull),
        (
            &["structure-full before put 2 for ever"],
            Reason::StorageMediumFull,
        ),
    ] {
        under(faults, async move |group, injector, mut service| {
            assert_eq!(
                (service.put().await, service.put().await),
                (Ok(()), Err(reason))
            );
            let refused = group
                .connect()
                .unwrap()
                .put_one("OUT", Message::new(""), Syncpoint::No)
                .await;
            assert_eq!(refused.unwrap_err().reason(), reason);
            injector.clear();
            group.sleep(SECOND).await;
            assert_eq!(service.put().await, Ok(()));
        });
    }
}

#[test]
fn after_counts_only_the_calls_that_took_effect() {
    under(&["member after get 2"], async |_, injector, mut service| {
        assert_eq!(
            (service.get().await, service.get().await),
            (Ok(()), Err(Reason::NoMessageAvailable))
        );
        assert_eq!(injector.armed().len(), 1);
        service.connection.back_out().await.unwrap();
        assert_eq!(service.get().await, Err(Reason::ConnectionBroken));
        assert!(injector.armed().is_empty());
    });
}

#[test]
fn a_repair_leaves_alone_what_an_operator_has_failed() {
    under(&["member before get"], async |group, _, mut service| {
        group.fail(&"member:MQ03".parse().unwrap()).await.unwrap();
        assert_eq!(service.get().await, Err(Reason::ConnectionBroken));
        group.sleep(SECOND).await;
        let active: Vec<_> = group.members().iter().map(|member| member.active).collect();
        assert_eq!(active, [true, true, false]);
    });
}
