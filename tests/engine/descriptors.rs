//! The whole message descriptor, and gets with too little room.

use plexq::{
    Browse, Descriptor, Get, Id, Padded, Property,
    Syncpoint::{No, Yes},
    admin::Mqsc,
};

use crate::support::*;

pub fn full() -> Descriptor {
    let mut descriptor = Descriptor::default();
    descriptor.report = 64;
    descriptor.message_type = 1;
    descriptor.feedback = 65_536;
    descriptor.encoding = 785;
    descriptor.ccsid = 500;
    descriptor.format = Padded::new("PAYMENT");
    descriptor.reply_to_manager = Padded::new("FAR");
    descriptor.user = Padded::new("BATCH");
    descriptor.accounting_token = [7; 32];
    descriptor.identity_data = Padded::new(b"\xc1\xc2");
    descriptor.application_type = 2;
    descriptor.application = Padded::new("PAYJOB");
    descriptor.put_date = Padded::new("20260131");
    descriptor.put_time = Padded::new("23595999");
    descriptor.origin_data = Padded::new("ORIG");
    descriptor.group_id = Id::from(9);
    descriptor.sequence_number = 3;
    descriptor.offset = 40;
    descriptor.flags = 8;
    descriptor.original_length = 77;
    descriptor
}

#[test]
fn every_field_comes_through_the_log_a_backup_and_a_move() {
    for encrypt in [false, true] {
        simulate(
            with_structure(|structure| structure.encrypt = encrypt),
            async |group| {
                let message = persistent("pay")
                    .descriptor(full())
                    .property("empty", Property::Null);
                put_all(&group, "MQ01", "P", [message]).await;
                fail_and_settle(&group, "structures").await;
                group.sleep(SECOND * 60).await;
                group.backup("*").await.unwrap();
                fail_and_settle(&group, "structures").await;
                Mqsc::new(&group)
                    .feed("MOVE QLOCAL(P) TOQLOCAL(Q) QSGDISP(SHARED)\n")
                    .await;
                fail_and_settle(&group, "structures").await;
                let got = App::on(&group, "MQ02", "Q").await.get(No).await.unwrap();
                assert_eq!(*got.descriptor(), full());
                assert_eq!(got.property("empty"), Some(&Property::Null));
            },
        );
    }
}

#[test]
fn a_message_that_is_too_long_stays_and_so_does_the_cursor_whether_or_not_it_lies_in_the_log() {
    for is_recovered in [false, true] {
        simulate(layout(), async move |group| {
            put_all(
                &group,
                "MQ01",
                "P",
                [persistent("a"), persistent("long"), persistent("b")],
            )
            .await;
            if is_recovered {
                fail_and_settle(&group, "structures").await;
            }
            let mut app = App::on(&group, "MQ01", "P").await;
            assert_eq!(
                app.browse(Browse::next().at_most(1)).await.unwrap().body(),
                "a"
            );
            let refused = app.browse(Browse::next().at_most(1)).await.unwrap_err();
            assert_eq!(
                (
                    refused.reason().code(),
                    &refused.message().unwrap().body()[..]
                ),
                (2080, &b"long"[..])
            );
            assert_eq!(
                app.browse(Browse::next().at_most(4)).await.unwrap().body(),
                "long"
            );

            app.get(Get::new(Yes).at_most(1)).await.unwrap();
            assert_eq!(code(app.get(Get::new(No).at_most(3)).await), 2080);
            let whole = app.get(No).await.unwrap();
            assert_eq!(
                (&whole.body()[..], whole.backout_count()),
                (&b"long"[..], 0)
            );
        });
    }
}
