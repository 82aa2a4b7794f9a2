//! Stops, kills, and the backups that bound what a start must replay.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use plexq::{Access, Browse, GroupOptions, Layout};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Served, Stomp, desk, eventually};

#[test]
fn sigterm_backs_out_open_work_tells_clients_and_keeps_the_rest() {
    let mut server = Served::new("");
    let mut client = server.connect("");
    client
        .ask("SEND|destination:/queue/PAY", "kept")
        .send("BEGIN|transaction:t", "");
    client.ask("SEND|destination:/queue/PAY|transaction:t", "open");
    server
        .pipe("mqsc", "DEFINE QLOCAL(NEW) QSGDISP(SHARED) CFSTRUCT(KEPT)")
        .shows(0, &[]);
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| server.run("get REPLY --wait 1h"));
        eventually("the get waits", || server.queue("REPLY")["waiting"] == 1);
        kill_process(Pid::from_child(&server.child), Signal::TERM).unwrap();
        waiting.join().unwrap().shows(1, &["2009"]);
    });
    client.ends_with("2009");
    assert_eq!(server.child.wait().unwrap().code(), Some(0));
    let server = Served::on(&server.desk, "");
    assert_eq!(
        (server.bodies("PAY"), server.bodies("NEW")),
        (vec!["kept".to_owned()], vec![])
    );
}

#[test]
fn backups_come_on_schedule_and_early_when_the_logs_grow() {
    let scheduled = Served::new("--set run.backup_every=100ms");
    eventually("an idle structure is backed up", || {
        scheduled
            .metric("plexq_structure_backup_age_seconds", "KEPT")
            .is_some()
    });

    let busy = Served::new("");
    let mut client = busy.connect("");
    client.ask(
        "SUBSCRIBE|destination:/queue/PAY|id:s|ack:client-individual",
        "",
    );
    for _ in 0..70 {
        let message = client
            .send("SEND|destination:/queue/PAY", vec![0; 1 << 20])
            .expect("MESSAGE");
        client.send(&format!("ACK|id:{}", &message["ack"]), "");
    }
    eventually("the logs are cut back", || {
        busy.metric("plexq_structure_replay_bytes", "KEPT") < Some(20e6)
    });
}

/// Sends until the server dies: lone messages, and transactions of one message on each of two queues.
fn send_until_killed(
    mut client: Stomp,
    prefix: &str,
    receipts: &AtomicUsize,
    receipted: &mut Vec<String>,
) -> io::Result<()> {
    for number in 0.. {
        let name = format!(
            "{prefix}-{number}-{}",
            if number % 2 == 0 { "lone" } else { "pair" }
        );
        if name.ends_with("lone") {
            client.try_send("SEND|destination:/queue/PAY|receipt:r", &name)?;
        } else {
            client.try_send("BEGIN|transaction:t", "")?;
            client.try_send("SEND|destination:/queue/PAY|transaction:t", &name)?;
            client.try_send(
                "SEND|destination:/queue/REPLY|transaction:t|persistent:true",
                &name,
            )?;
            client.try_send("COMMIT|transaction:t|receipt:r", "")?;
        }
        assert_eq!(client.try_receive()?.command, "RECEIPT");
        receipted.push(name);
        receipts.fetch_add(1, Relaxed);
    }
    Ok(())
}

#[tokio::test]
async fn fifty_kills_under_load_lose_nothing_receipted_and_split_no_transaction() {
    let (desk, mut receipted) = (desk(), [(); 4].map(|()| Vec::new()));
    for round in 0..50 {
        let (server, receipts) = (
            Served::on(&desk, "--set run.backup_every=10ms"),
            &AtomicUsize::new(0),
        );
        std::thread::scope(|scope| {
            for (number, receipted) in receipted.iter_mut().enumerate() {
                let client = server.connect("QSG1");
                scope.spawn(move || {
                    send_until_killed(client, &format!("{round}-{number}"), receipts, receipted)
                });
            }
            eventually("the load runs", || {
                receipts.load(Relaxed) > 4 + round * 37 % 100
            });
            drop(server);
        });
    }

    let group = GroupOptions::new(Layout::default())
        .open(desk.0.path().join("group"))
        .await
        .unwrap();
    let (mut connection, mut found) = (group.connect().unwrap(), BTreeMap::<_, BTreeSet<_>>::new());
    for name in ["PAY", "REPLY"] {
        let queue = connection.open(name, Access::BROWSE).await.unwrap();
        while let Ok(message) = connection.browse(&queue, Browse::next()).await {
            let text = String::from_utf8(message.body().to_vec()).unwrap();
            assert!(
                found.entry(name).or_default().insert(text),
                "{message:?} is there twice"
            );
        }
    }
    assert_eq!(
        receipted
            .iter()
            .flatten()
            .find(|name| !found["PAY"].contains(*name)),
        None
    );
    assert!(
        found["PAY"]
            .iter()
            .filter(|name| name.ends_with("pair"))
            .eq(&found["REPLY"])
    );
}

#[test]
fn settings_that_an_existing_directory_cannot_take_are_refused() {
    let desk = crate::support::desk();
    drop(Served::on(&desk, ""));
    desk.write("key", "ab".repeat(32));
    let serve = |flags: &str| {
        desk.run(&format!(
            "serve site.toml --dir group --http 127.0.0.1:0 --stomp 127.0.0.1:0 {flags}"
        ))
    };
    serve("--set layouts.only.structures.KEPT.encrypt=true --key-file key")
        .shows(2, &["KEPT is not encrypted"]);
    serve("--set layouts.only.queues.PAY.maxdepth=5").shows(2, &["queue PAY has another maxdepth"]);
    serve("--set group.members=2").shows(2, &["its members are MQ01, MQ02, MQ03"]);
    serve("--set run.operator_delay=1m").shows(2, &["run.operator_delay"]);
    desk.run("mqsc --dir group --members 2")
        .shows(20, &["leave out --group and --members"]);

    // What a command has changed since is no contradiction.
    desk.pipe(
        "mqsc --dir group",
        "ALTER QLOCAL(PAY) QSGDISP(SHARED) MAXDEPTH(7)",
    )
    .shows(0, &[]);
    let server = Served::on(&desk, "");
    server
        .pipe("mqsc", "DISPLAY QLOCAL(PAY) MAXDEPTH")
        .shows(0, &["MAXDEPTH(7)"]);
}

#[test]
fn a_damaged_directory_names_salvage_whose_copy_is_then_served() {
    let desk = crate::support::desk();
    Served::on(&desk, "")
        .run("put PAY first second third --member MQ01")
        .shows(0, &[]);
    let segment = desk.0.path().join("group/MQ01-00000001.log");
    let mut bytes = std::fs::read(&segment).unwrap();
    let at = memchr::memmem::find(&bytes, b"second").unwrap();
    bytes[at] ^= 1;
    std::fs::write(&segment, bytes).unwrap();

    desk.run("mqsc --dir group").shows(
        20,
        &[
            "MQ01-00000001.log is damaged",
            "plexq salvage group --out NEW",
        ],
    );
    desk.run("salvage group --out group/new")
        .shows(2, &["outside the one to salvage"]);
    desk.run("salvage nowhere --out new")
        .shows(2, &["holds no group"]);
    desk.run("salvage group --out new").shows(
        1,
        &[
            "2 messages to new",
            "up to 1 message put through MQ01",
            "on PAY",
        ],
    );
    desk.run("salvage group --out new")
        .shows(2, &["new or empty directory"]);
    desk.run("salvage group --out sheet --format csv")
        .shows(1, &["may_be_missing,MQ01,1,", "copied,PAY,2,"]);
    let whole = desk
        .run("salvage new --out again --format json")
        .shows(0, &[])
        .json();
    assert_eq!(
        (&whole["kind"], &whole["queues"]["PAY"]),
        (&"salvage".into(), &2.into())
    );

    std::fs::remove_dir_all(desk.0.path().join("group")).unwrap();
    std::fs::rename(desk.0.path().join("new"), desk.0.path().join("group")).unwrap();
    assert_eq!(Served::on(&desk, "").bodies("PAY"), ["first", "third"]);
}
