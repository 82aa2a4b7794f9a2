//! Private, dynamic and remote queues.

use plexq::{
    Access, AdminError, AliasDefinition, BackupRequest, Browse, DefinitionType, Disposition, Get,
    Group, GroupOptions, Id, Layout, QueueDefinition, QueueUsage, RemoteDefinition, Resolution,
    Syncpoint::{No, Yes},
    admin::Mqsc,
};

use crate::support::*;

const MODEL: &str = "SYSTEM.DEFAULT.MODEL.QUEUE";

/// Each member has `EACH`, and only MQ02 has `OWN`.
fn with_private_queues() -> Layout {
    let mut layout = layout();
    let mut queue = QueueDefinition::on("KEPT".parse().unwrap());
    queue.qsgdisp = Disposition::Private;
    layout.queues.insert("EACH".parse().unwrap(), queue.clone());
    queue.member = Some("MQ02".parse().unwrap());
    layout.queues.insert("OWN".parse().unwrap(), queue);
    layout
}

pub async fn on(group: &Group, member: &str, queue: &str) -> Vec<String> {
    let mut app = App::on(group, member, queue).await;
    let mut bodies = Vec::new();
    while let Ok(message) = app.browse(Browse::next()).await {
        bodies.push(String::from_utf8(message.body().to_vec()).unwrap());
    }
    bodies
}

async fn mqsc(group: &Group, script: &str) -> String {
    let replies = Mqsc::new(group).feed(script).await;
    replies.iter().map(ToString::to_string).collect()
}

#[test]
fn a_private_queue_is_its_members_alone_and_outlives_every_structure() {
    simulate(with_private_queues(), async |group| {
        put_all(&group, "MQ01", "EACH", [transient("first's")]).await;
        put_all(&group, "MQ02", "EACH", [persistent("second's")]).await;
        let elsewhere = group
            .connect_to("MQ01")
            .unwrap()
            .open("OWN", Access::OUTPUT)
            .await;
        assert_eq!(code(elsewhere), 2085);
        fail(&group, "structures").await;
        fail(&group, "admin").await;
        assert_eq!(on(&group, "MQ01", "EACH").await, ["first's"]);
        assert_eq!(on(&group, "MQ02", "EACH").await, ["second's"]);
        assert_eq!(group.queue("EACH").unwrap().depth, 2);
    });
}

#[test]
fn a_restart_restores_the_persistent_messages_and_backs_out_what_was_in_flight() {
    simulate(with_private_queues(), async |group| {
        put_all(
            &group,
            "MQ02",
            "OWN",
            [persistent("a"), transient("gone"), persistent("b")],
        )
        .await;
        group.backup("*").await.unwrap();
        put_all(&group, "MQ02", "OWN", [persistent("c")]).await;
        let mut app = App::on(&group, "MQ02", "OWN").await;
        app.get(No).await.unwrap();
        app.put(persistent("uncommitted"), Yes).await.unwrap();
        app.get(Yes).await.unwrap();
        app.get(Yes).await.unwrap();
        fail_and_settle(&group, "member:MQ02").await;
        assert_eq!(group.queue("OWN").unwrap().depth, 0);
        assert!(matches!(
            group.clear("OWN").await,
            Err(AdminError::MemberDown(_))
        ));
        restart(&group, "member:MQ02").await;
        assert_eq!(on(&group, "MQ02", "OWN").await, ["b", "c"]);
    });
}

#[test]
fn a_unit_in_doubt_that_a_peer_resolves_is_applied_at_the_restart() {
    simulate(with_private_queues(), async |group| {
        let mut app = App::on(&group, "MQ02", "OWN").await;
        app.put(persistent("private"), Yes).await.unwrap();
        app.connection
            .put_one("P", persistent("shared"), Yes)
            .await
            .unwrap();
        app.connection.prepare("X").await.unwrap();
        fail_and_settle(&group, "member:MQ02").await;
        group.resolve("X", Resolution::Commit).await.unwrap();
        group.backup("*").await.unwrap();
        restart(&group, "member:MQ02").await;
        assert_eq!(on(&group, "MQ02", "OWN").await, ["private"]);
        assert_eq!(contents(&group, "P").await, ["shared"]);
    });
}

#[test]
fn only_on_a_private_queue_does_a_unit_get_its_own_put_or_select_by_any_id() {
    simulate(with_private_queues(), async |group| {
        let wanted = Get::new(Yes).correl_id(Id::from(7));
        let mut private = App::on(&group, "MQ02", "OWN").await;
        private
            .put(persistent("own").correl_id(Id::from(7)), Yes)
            .await
            .unwrap();
        assert_eq!(
            code(App::on(&group, "MQ02", "OWN").await.get(Yes).await),
            2033
        );
        assert_eq!(private.get(wanted).await.unwrap().body(), "own");
        private.connection.commit().await.unwrap();
        assert_eq!(group.queue("OWN").unwrap().depth, 0);

        let mut shared = App::on(&group, "MQ02", "P").await;
        shared.put(persistent("own"), Yes).await.unwrap();
        assert_eq!(code(shared.get(Yes).await), 2033);
        assert_eq!(code(shared.get(wanted).await), 2207);
    });
}

#[tokio::test]
async fn private_queues_come_through_a_reopening_and_a_salvage_and_do_not_keep_the_log() {
    let root = tempfile::tempdir().unwrap();
    let [directory, copy] = ["group", "copy"].map(|name| root.path().join(name));
    let options = || GroupOptions::new(with_private_queues()).segment_bytes(2048);
    let group = options().open(&directory).await.unwrap();
    put_all(
        &group,
        "MQ02",
        "OWN",
        [persistent("old").correl_id(Id::from(7))],
    )
    .await;
    let mut app = App::on(&group, "MQ02", "P").await;
    for _ in 0..100 {
        app.put(persistent(&"x".repeat(500)), No).await.unwrap();
        app.get(No).await.unwrap();
    }
    let files = snapshot(&directory).len();
    group
        .backup(BackupRequest::of("*").exclint(std::time::Duration::ZERO))
        .await
        .unwrap();
    assert!(snapshot(&directory).len() < files - 20);
    put_all(&group, "MQ01", "EACH", [persistent("new")]).await;
    drop((app, group));

    assert_eq!(
        plexq::salvage(&directory, &copy, None).unwrap().queues["OWN"],
        1
    );
    for place in [&directory, &copy] {
        let group = options().open(place).await.unwrap();
        assert_eq!(on(&group, "MQ01", "EACH").await, ["new"]);
        assert_eq!(on(&group, "MQ02", "EACH").await, [""; 0]);
        let mut app = App::on(&group, "MQ02", "OWN").await;
        assert_eq!(
            app.get(Get::new(Yes).correl_id(Id::from(7)))
                .await
                .unwrap()
                .body(),
            "old"
        );
    }
    let cold = options().cold_start().open(&directory).await.unwrap();
    assert_eq!(on(&cold, "MQ02", "OWN").await, [""; 0]);
}

#[tokio::test]
async fn private_queues_do_not_keep_the_log_in_a_group_with_no_structure() {
    let directory = tempfile::tempdir().unwrap();
    let mut layout = with_private_queues();
    layout.structures.clear();
    layout.aliases.clear();
    layout.queues.retain(|name, _| &**name == "OWN");
    let group = GroupOptions::new(layout)
        .segment_bytes(2048)
        .open(&directory)
        .await
        .unwrap();
    let mut app = App::on(&group, "MQ02", "OWN").await;
    for _ in 0..100 {
        app.put(persistent(&"x".repeat(500)), No).await.unwrap();
        app.get(No).await.unwrap();
    }
    let files = snapshot(directory.path()).len();
    let request = BackupRequest::of("*").exclint(std::time::Duration::ZERO);
    assert!(group.backup(request).await.unwrap().is_empty());
    assert!(snapshot(directory.path()).len() < files - 20);
}

#[test]
fn a_temporary_queue_ends_with_its_handle_or_its_member() {
    simulate(layout(), async |group| {
        let mut owner = group.connect_to("MQ01").unwrap();
        assert_eq!(code(owner.open(MODEL, Access::INPUT).await), 2057);
        assert_eq!(
            code(owner.open_dynamic(MODEL, "A*B", Access::INPUT).await),
            2011
        );
        assert_eq!(
            code(owner.open_dynamic(MODEL, "P", Access::INPUT).await),
            2100
        );
        let queue = owner
            .open_dynamic(MODEL, "REPLY.*", Access::INPUT)
            .await
            .unwrap();
        let name = queue.name().unwrap();
        let mut other = App::on(&group, "MQ01", &name).await;
        assert_eq!(code(other.put(persistent("no"), No).await), 2048);
        other.put(transient("yes"), No).await.unwrap();
        assert_eq!(owner.get(&queue, No).await.unwrap().body(), "yes");
        let waiting =
            group.spawn(async move { code(other.get(Get::new(No).wait(SECOND * 60)).await) });
        group.sleep(SECOND).await;
        drop(queue);
        assert_eq!(waiting.await, Some(2052));

        let _queue = owner
            .open_dynamic(MODEL, "FIXED", Access::INPUT)
            .await
            .unwrap();
        fail_and_settle(&group, "member:MQ01").await;
        restart(&group, "member:MQ01").await;
        assert!(group.queue("FIXED").is_err());
    });
}

#[test]
fn permanent_dynamic_queues_stay_and_a_shared_one_is_every_members() {
    simulate(layout(), async |group| {
        let script = "DEFINE QMODEL(PERM) DEFTYPE(PERMDYN) SHARE\nDEFINE QMODEL(ALL) DEFTYPE(SHAREDYN) CFSTRUCT(KEPT) SHARE\n";
        mqsc(&group, script).await;
        let mut connection = group.connect_to("MQ03").unwrap();
        for (model, name) in [("PERM", "MADE"), ("ALL", "MADE.SHARED")] {
            let queue = connection
                .open_dynamic(model, name, Access::OUTPUT)
                .await
                .unwrap();
            connection.put(&queue, persistent(name), No).await.unwrap();
        }
        fail(&group, "power").await;
        restart(&group, "power").await;
        assert_eq!(on(&group, "MQ03", "MADE").await, ["MADE"]);
        assert_eq!(on(&group, "MQ01", "MADE.SHARED").await, ["MADE.SHARED"]);
        assert_eq!(
            group.layout().queues["MADE"].deftype,
            DefinitionType::Permanent
        );
    });
}

#[test]
fn a_model_and_an_alias_from_the_library_outlast_a_power_loss() {
    simulate(layout(), async |group| {
        let mut model = QueueDefinition::on("KEPT".parse().unwrap());
        model.qsgdisp = Disposition::Private;
        model.deftype = DefinitionType::Shared;
        model.maxdepth = 7;
        group.define_model("PATTERN", model).await.unwrap();
        let alias = AliasDefinition::of("MADE".parse().unwrap());
        group.define_alias("NICKNAME", alias).await.unwrap();
        fail(&group, "power").await;
        restart(&group, "power").await;

        let mut connection = group.connect().unwrap();
        let made = connection
            .open_dynamic("PATTERN", "MADE", Access::INPUT)
            .await
            .unwrap();
        put_all(&group, "MQ02", "NICKNAME", [persistent("by alias")]).await;
        assert_eq!(connection.get(&made, No).await.unwrap().body(), "by alias");
        assert_eq!(group.layout().queues["MADE"].maxdepth, 7);
    });
}

#[test]
fn a_put_to_a_remote_queue_lands_on_its_transmission_queue_behind_a_header() {
    simulate(
        with_queue(|queue| queue.usage = QueueUsage::Transmission),
        async |group| {
            let mut connection = group.connect().unwrap();
            let mut remote = RemoteDefinition::of("THEIRS".parse().unwrap(), "FAR");
            remote.defpsist = true;
            for (xmitq, refusal) in [(None, 2087), (Some("NONE"), 2196), (Some("Q"), 2092)] {
                remote.xmitq = xmitq.map(|name| name.parse().unwrap());
                group.define_remote("OUT", remote.clone()).await.unwrap();
                assert_eq!(code(connection.open("OUT", Access::OUTPUT).await), refusal);
            }
            remote.xmitq = Some("P".parse().unwrap());
            group.define_remote("OUT", remote).await.unwrap();
            assert_eq!(code(connection.open("OUT", Access::INPUT).await), 2045);
            let id = connection
                .put_one("OUT", plexq::Message::new("pay"), No)
                .await
                .unwrap();

            let held = App::on(&group, "MQ01", "P").await.get(No).await.unwrap();
            assert_eq!(held.descriptor().format.to_string(), "MQXMIT");
            assert_eq!((held.correl_id(), held.is_persistent()), (id, true));
            let (header, data) = held.body().split_at(428);
            assert_eq!(
                (&header[..4], &header[8..15], &header[56..60]),
                (&b"XQH "[..], &b"THEIRS "[..], &b"FAR "[..])
            );
            assert_eq!((&header[152..176], data), (&id.0[..], &b"pay"[..]));

            let reply = connection
                .open_at("P", "REPLIES", Access::OUTPUT)
                .await
                .unwrap();
            assert_eq!(reply.name().as_deref(), Some("P"));
        },
    );
}

#[test]
fn a_command_on_a_private_queue_takes_no_other_members_messages() {
    simulate(layout(), async |group| {
        mqsc(&group, "DEFINE QLOCAL(X) SHARE\n").await;
        assert!(
            mqsc(&group, "DELETE QLOCAL(X) CMDSCOPE(MQ02)\n")
                .await
                .contains("private to MQ01")
        );
        assert!(
            mqsc(&group, "DEFINE QLOCAL(X) SHARE CMDSCOPE(MQ02)\n")
                .await
                .contains("CSQ9022I")
        );
        put_all(&group, "MQ02", "X", [persistent("kept")]).await;
        assert!(
            mqsc(&group, "DISPLAY QLOCAL(X) CURDEPTH\n")
                .await
                .contains("CURDEPTH(0)")
        );
        assert!(mqsc(&group, "CLEAR QLOCAL(X)\n").await.contains("CSQ9023E"));
        mqsc(&group, "MOVE QLOCAL(X) TOQLOCAL(P) CMDSCOPE(MQ02)\n").await;
        assert_eq!(contents(&group, "P").await, ["kept"]);
    });
}
