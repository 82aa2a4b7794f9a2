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
    client.ask("SEND|destination:/queue/PAY", "kept").send("BEGIN|transaction:t", "");
    client.ask("SEND|destination:/queue/PAY|transaction:t", "open");
    server.pipe("mqsc", "DEFINE QLOCAL(NEW) QSGDISP(SHARED) CFSTRUCT(KEPT)").shows(0, &[]);
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| server.run("get REPLY --wait 1h"));
        eventually("the get waits", || server.queue("REPLY")["waiting"] == 1);
        kill_process(Pid::from_child(&server.child), Signal::TERM).unwrap();
        waiting.join().unwrap().shows(1, &["2009"]);
    });
    client.ends_with("2009");
    assert_eq!(server.child.wait().unwrap().code(), Some(0));
    let server = Served::on(&server.desk, "");
    assert_eq!((server.bodies("PAY"), server.bodies("NEW")), (vec!["kept".to_owned()], vec![]));
}

#[test]
fn backups_come_on_schedule_and_early_when_the_logs_grow() {
    let scheduled = Served::new("--set run.backup_every=100ms");
    eventually("an idle structure is backed up", || {
        scheduled.metric("plexq_structure_backup_age_seconds", "KEPT").is_some()
    });

    let busy = Served::new("");
    let mut client = busy.connect("");
    client.ask("SUBSCRIBE|destination:/queue/PAY|id:s|ack:client-individual", "");
    for _ in 0..70 {
        let message = client.send("SEND|destination:/queue/PAY", vec![0; 1 << 20]).expect("MESSAGE");
        client.send(&format!("ACK|id:{}", &message["ack"]), "");
    }
    eventually("the logs are cut back", || busy.metric("plexq_structure_replay_bytes", "KEPT") < Some(20e6));
}

/// Sends until the server dies: lone messages, and transactions of one message on each of two queues.
fn send_until_killed(
    mut client: Stomp,
    prefix: &str,
    receipts: &AtomicUsize,
    receipted: &mut Vec<String>,
) -> io::Result<()> {
    for number in 0.. {
        let name = format!("{prefix}-{number}-{}", if number % 2 == 0 { "lone" } else { "pair" });
        if name.ends_with("lone") {
            client.try_send("SEND|destination:/queue/PAY|receipt:r", &name)?;
        } else {
            client.try_send("BEGIN|transaction:t", "")?;
            client.try_send("SEND|destination:/queue/PAY|transaction:t", &name)?;
            client.try_send("SEND|destination:/queue/REPLY|transaction:t|persistent:true", &name)?;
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
        let (server, receipts) = (Served::on(&desk, "--set run.backup_every=10ms"), &AtomicUsize::new(0));
        std::thread::scope(|scope| {
            for (number, receipted) in receipted.iter_mut().enumerate() {
                let client = server.connect("QSG1");
                scope.spawn(move || send_until_killed(client, &format!("{round}-{number}"), receipts, receipted));
            }
            eventually("the load runs", || receipts.load(Relaxed) > 4 + round * 37 % 100);
            drop(server);
        });
    }

    let group = GroupOptions::new(Layout::default()).open(desk.0.path().join("group")).await.unwrap();
    let (mut connection, mut found) = (group.connect().unwrap(), BTreeMap::<_, BTreeSet<_>>::new());
    for name in ["PAY", "REPLY"] {
        let queue = connection.open(name, Access::BROWSE).await.unwrap();
        while let Ok(message) = connection.browse(&queue, Browse::next()).await {
            let text = String::from_utf8(message.body().to_vec()).unwrap();
            assert!(found.entry(name).or_default().insert(text), "{message:?} is there twice");
        }
    }
    assert_eq!(receipted.iter().flatten().find(|name| !found["PAY"].contains(*name)), None);
    assert!(found["PAY"].iter().filter(|name| name.ends_with("pair")).eq(&found["REPLY"]));
}
