//! Defining, changing, clearing and deleting.

use plexq::{
    Access, AdminError, GroupOptions, Layout, OpenError, QueueDefinition, Simulation,
    StructureDefinition, Syncpoint,
};

use crate::support::*;

#[test]
fn cleared_and_deleted_messages_do_not_come_back_in_a_recovery() {
    simulate(layout(), async |group| {
        for queue in ["P", "Q"] {
            put_all(&group, "MQ01", queue, [persistent("old")]).await;
        }
        let app = App::on(&group, "MQ02", "P").await;
        assert!(matches!(group.clear("P").await, Err(AdminError::InUse(_))));
        drop(app);
        assert!(matches!(
            group.delete_queue("Q").await,
            Err(AdminError::NotEmpty(_))
        ));
        assert_eq!(
            (
                group.clear("P").await.unwrap(),
                group.clear("Q").await.unwrap()
            ),
            (1, 1)
        );
        group.delete_queue("Q").await.unwrap();
        group
            .define_queue("Q", QueueDefinition::on("KEPT".parse().unwrap()))
            .await
            .unwrap();
        put_all(&group, "MQ01", "P", [persistent("new")]).await;
        fail_and_settle(&group, "structures").await;
        assert_eq!(
            (contents(&group, "P").await, contents(&group, "Q").await),
            (vec!["new".to_owned()], vec![])
        );
    });
}

#[test]
fn a_structure_must_be_empty_to_stop_being_recoverable_or_to_go() {
    simulate(layout(), async |group| {
        put_all(&group, "MQ01", "R", [persistent("a")]).await;
        assert!(
            group
                .define_structure("OTHER", StructureDefinition::non_recoverable())
                .await
                .is_err()
        );
        assert!(group.delete_structure("OTHER").await.is_err());
        group.clear("R").await.unwrap();
        group
            .define_structure("OTHER", StructureDefinition::non_recoverable())
            .await
            .unwrap();
        assert_eq!(
            code(
                App::on(&group, "MQ01", "R")
                    .await
                    .put(persistent("b"), Syncpoint::No)
                    .await
            ),
            2048
        );
        group.delete_structure("OTHER").await.unwrap();
        assert_eq!(
            code(group.connect().unwrap().open("R", Access::OUTPUT).await),
            2349
        );
    });
}

#[test]
fn a_group_takes_32_members_and_63_structures_of_512_queues_and_no_more() {
    let open = |members: usize, structures: usize, queues: usize| {
        let layout = (0..structures).fold(Layout::default(), |layout, structure| {
            let names: Vec<_> = (0..queues)
                .map(|queue| format!("Q{structure}.{queue}"))
                .collect();
            let names: Vec<_> = names.iter().map(String::as_str).collect();
            layout
                .with_structure(
                    &format!("S{structure}"),
                    StructureDefinition::recoverable(),
                    &names,
                )
                .unwrap()
        });
        let simulation = Simulation::new(1);
        let own = simulation.clone();
        let opening = async move {
            let group = GroupOptions::new(layout)
                .members(members)
                .simulate(&own)
                .await?;
            put_all(&group, "MQ32", "Q62.511", [persistent("last")]).await;
            fail_and_settle(&group, "structures").await;
            Ok::<_, OpenError>(contents(&group, "Q62.511").await)
        };
        simulation.run(opening).unwrap()
    };
    assert_eq!(open(32, 63, 512).unwrap(), ["last"]);
    assert!(
        open(33, 1, 1)
            .unwrap_err()
            .to_string()
            .contains("1 to 32 members")
    );
    assert!(
        open(1, 64, 1)
            .unwrap_err()
            .to_string()
            .contains("at most 63")
    );
    assert!(
        open(1, 1, 513)
            .unwrap_err()
            .to_string()
            .contains("at most 512")
    );
}

#[test]
fn a_shared_queue_changes_its_structure_only_by_being_defined_again() {
    simulate(layout(), async |group| {
        let moved = group.layout().queues["R"].clone();
        let refusal = group.define_queue("P", moved.clone()).await.unwrap_err();
        assert!(
            refusal.to_string().contains("cannot be changed from KEPT"),
            "{refusal}"
        );
        group.delete_queue("P").await.unwrap();
        group.define_queue("P", moved.clone()).await.unwrap();
        assert_eq!(group.layout().queues["P"], moved);
    });
}
