//! MQSC on a group that has applications and messages.

use plexq::{
    Access, Group, Syncpoint,
    admin::{Mqsc, Outcome},
};

use crate::support::*;

/// Runs each command and checks how it ends, and that it says each of the texts between `|`, or not after `!`.
async fn rehearse(group: &Group, steps: &[(&str, Outcome, &str)]) {
    let mut mqsc = Mqsc::new(group);
    for &(command, outcome, texts) in steps {
        let reply = mqsc.feed(command).await.remove(0);
        let said = reply
            .to_string()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        assert_eq!(reply.outcome(), outcome, "{command}: {said}");
        for text in texts.split('|') {
            assert_eq!(
                said.contains(text.trim_start_matches('!')),
                !text.starts_with('!'),
                "{command}: {text} in {said}"
            );
        }
    }
}

#[test]
fn a_recovery_runbook() {
    use Outcome::{Done, Failed, SyntaxError};
    simulate(with_structure(|kept| kept.recauto = false), async |group| {
        put_all(
            &group,
            "MQ02",
            "P",
            [persistent("a"), persistent("b"), transient("np")],
        )
        .await;
        let steps = [
            (
                "DISPLAY CFSTATUS(KEPT) TYPE(BACKUP)",
                Done,
                "STATUS(NONE)|LOGS(MQ02)",
            ),
            ("BACKUP CFSTRUCT(KEPT) EXCLINT(5)", SyntaxError, "30 to 600"),
            ("BACKUP CFSTRUCT(LOST)", Failed, "not recoverable|CSQ9023E"),
            ("BACKUP CFSTRUCT(K*) CMDSCOPE(MQ03)", Done, "CSQE121I"),
            (
                "DISPLAY CFSTATUS(*) TYPE(BACKUP) WHERE(LOGS CT MQ03) QMNAME",
                Done,
                "CFSTATUS(KEPT)|QMNAME(MQ03)|!OTHER",
            ),
            (
                "DISPLAY CFSTATUS(*) ENTSUSED",
                Done,
                "CFSTATUS(CSQ_ADMIN)|CFSTATUS(KEPT) TYPE(SUMMARY) ENTSUSED(3)",
            ),
            (
                "DISPLAY CFSTATUS(KEPT) TYPE(CONNECT)",
                Done,
                "QMNAME(MQ01) STATUS(NONE)|QMNAME(MQ02) STATUS(ACTIVE)",
            ),
            ("RECOVER CFSTRUCT(KEPT)", Failed, "CSQE102E"),
            ("RESET CFSTRUCT(KEPT) ACTION(FAIL)", Done, "CSQE035E"),
            (
                "DISPLAY CFSTATUS(*) WHERE(STATUS EQ FAILED)",
                Done,
                "CFSTATUS(KEPT)|FAILDATE(1970-01-01)|!LOST",
            ),
            ("STOP QMGR CMDSCOPE(MQ02)", Done, "MQ02 has ended"),
            (
                "RECOVER CFSTRUCT(KEPT) CMDSCOPE(MQ02)",
                Failed,
                "not active",
            ),
            (
                "RECOVER CFSTRUCT(KEPT) CMDSCOPE(MQ03)",
                Done,
                "MQ03 is recovering|CSQE131I",
            ),
            (
                "DISPLAY GROUP",
                Done,
                "QMNAME(MQ02) NUMBER(2) CPF(+MQ02) STATUS(INACTIVE)",
            ),
            ("+MQ02 START QMGR", Done, "MQ02 has started"),
            (
                "DISPLAY QLOCAL(*) WHERE(CURDEPTH GT 0)",
                Done,
                "QUEUE(P) TYPE(QLOCAL) QSGDISP(SHARED) CURDEPTH(2)|!QUEUE(Q)",
            ),
            ("RESET CFSTRUCT(KEPT) ACTION(FAIL)", Done, "CSQE035E"),
            ("RECOVER CFSTRUCT(KEPT) TYPE(PURGE)", Done, "purged of 2"),
            ("DISPLAY QSTATUS(*) WHERE(CURDEPTH NE 0)", Done, "CSQM297I"),
        ];
        rehearse(&group, &steps).await;
        fail(&group, "smds:KEPT:MQ03").await;
        rehearse(
            &group,
            &[
                (
                    "DIS CFSTATUS(KEPT) TYPE(SMDS) SMDS(MQ03)",
                    Done,
                    "STATUS(FAILED)|!SMDS(MQ01)",
                ),
                ("REC CFSTRUCT(*)", Done, "CSQE131I"),
            ],
        )
        .await;
    });
}

#[test]
fn a_unit_in_doubt_is_found_and_resolved() {
    use Outcome::{Done, Failed};
    simulate(layout(), async |group| {
        let mut app = App::on(&group, "MQ02", "P").await;
        app.put(persistent("put"), Syncpoint::Yes).await.unwrap();
        let steps = [
            (
                "DIS QSTATUS(P) CMDSCOPE(*) IPPROCS UNCOM",
                Done,
                "+MQ01 QSTATUS(P) TYPE(QUEUE) QSGDISP(SHARED) IPPROCS(0) UNCOM(NO)|IPPROCS(1) UNCOM(YES)",
            ),
            (
                "DIS QSTATUS(P) TYPE(HANDLE) CMDSCOPE(MQ02)",
                Done,
                "QSTATUS(P) TYPE(HANDLE) CONN(|INPUT(SHARED)",
            ),
            ("DIS CONN(*) CMDSCOPE(MQ02)", Done, "UOWSTATE(ACTIVE)"),
        ];
        rehearse(&group, &steps).await;
        app.connection.prepare("CICSA.1").await.unwrap();
        fail_and_settle(&group, "member:MQ02").await;
        let steps = [
            ("DISPLAY QSTATUS(P)", Done, "CURDEPTH(1)|UNCOM(YES)"),
            (
                "DISPLAY CONN(*) WHERE(UOWSTATE EQ UNRESOLVED)",
                Done,
                "QMNAME(MQ02)|NID(CICSA.1)",
            ),
            (
                "DELETE QLOCAL(P) QSGDISP(SHARED) PURGE",
                Failed,
                "uncommitted work",
            ),
            (
                "RESOLVE INDOUBT(CICSA) ACTION(COMMIT) NID(CICSA.2)",
                Failed,
                "no unit of work",
            ),
            (
                "RESOLVE INDOUBT(CICSA) ACTION(COMMIT) NID(CICSA.1) QMNAME(MQ02)",
                Done,
                "committed",
            ),
            ("DELETE QLOCAL(P) QSGDISP(SHARED)", Failed, "not empty"),
            ("CLEAR QLOCAL(P)", Failed, "add QSGDISP(SHARED)"),
            ("CLEAR QLOCAL(P) QSGDISP(SHARED)", Done, "1 message removed"),
        ];
        rehearse(&group, &steps).await;
    });
}

#[test]
fn definitions_are_made_shown_changed_and_deleted() {
    use Outcome::{Done, Failed, PassedOver, SyntaxError};
    simulate(layout(), async |group| {
        put_all(
            &group,
            "MQ01",
            "P",
            [persistent("").expiry(SECOND), persistent("")],
        )
        .await;
        group.sleep(2 * SECOND).await;
        let steps = [
            ("REFRESH QMGR TYPE(EXPIRY) NAME(P*)", Done, "1 expired"),
            (
                "DEFINE CFSTRUCT(NEW) CFLEVEL(4) CFCONLOS(TOLERATE)",
                Failed,
                "needs 5",
            ),
            (
                "DEFINE CFSTRUCT(NEW) LIKE(KEPT) OFFLD1SZ(16K)",
                Done,
                "CSQ9022I",
            ),
            (
                "DISPLAY CFSTRUCT(NEW)",
                Done,
                "RECOVER(YES)|OFFLD1SZ(16K) OFFLD2TH(80) OFFLD2SZ(4K)|!SIZE(",
            ),
            ("DISPLAY CFSTRUCT(CSQ_ADMIN)", SyntaxError, "CFSTATUS"),
            ("ALTER CFSTRUCT(KEPT) RECOVER(NO)", Failed, "not empty"),
            (
                "DEFINE QLOCAL(X) QSGDISP(SHARED) CFSTRUCT(ABSENT)",
                Failed,
                "define the structure",
            ),
            (
                "DEFINE QLOCAL('Private') DESCR('mine') TRIGGER",
                Done,
                "!warning",
            ),
            (
                "DISPLAY QUEUE(*) QSGDISP(PRIVATE) ALL",
                Done,
                "QUEUE(Private) TYPE(QLOCAL) QSGDISP(QMGR) DESCR(mine)|NOSHARE|!QUEUE(P)",
            ),
            ("DEFINE QALIAS(A) TARGQ('Private')", Done, "CSQ9022I"),
            (
                "DISPLAY QALIAS(*) WHERE(TARGET LK 'Pri*')",
                Done,
                "QUEUE(A)",
            ),
            ("ALTER QLOCAL(P) MAXDEPTH(9)", Done, "add QSGDISP(SHARED)"),
            (
                "DISPLAY QLOCAL(P) MAXDEPTH CLUSTER",
                Done,
                "MAXDEPTH(9)|does not keep CLUSTER|!DEFPSIST",
            ),
            ("DISPLAY QLOCAL(P) MAXDEPHT", SyntaxError, "MAXDEPTH"),
            (
                "ALTER QMGR MAXUMSGS(50) CHLAUTH(DISABLED)",
                Done,
                "CSQ9022I",
            ),
            (
                "DISPLAY QMGR MAXUMSGS CMDSCOPE(*)",
                Done,
                "QMNAME(MQ03) MAXUMSGS(50)",
            ),
            ("DEFINE CHANNEL(C) CHLTYPE(SDR)", PassedOver, "passed over"),
            ("DISPLAY CHSTATUS(*)", Failed, "not modelled"),
            ("ARCHIVE LOG", Failed, "nothing was done"),
            ("ALTER CFSTRUCT(KEPT) DSBLOCK(3K)", SyntaxError, "use 8K"),
            ("STOP QLOCAL(P)", SyntaxError, "not a command"),
            ("DELETE QLOCAL(P) QSGDISP(SHARED) PURGE", Done, "CSQ9022I"),
            ("DELETE CFSTRUCT(NEW)", Done, "CSQ9022I"),
            ("DISPLAY CFSTRUCT(N*)", Done, "CSQM297I"),
        ];
        rehearse(&group, &steps).await;
        let mut connection = group.connect_to("MQ01").unwrap();
        let through_alias = connection.open("A", Access::OUTPUT).await;
        assert_eq!(through_alias.unwrap().name().as_deref(), Some("Private"));
    });
}

#[test]
fn one_refusal_in_a_run_of_definitions_fails_alone() {
    simulate(layout(), async |group| {
        put_all(&group, "MQ01", "P", [persistent("")]).await;
        let script = "DEF QL(A)\nDEF QL(B) LIKE(A)\nALTER QL(P) QSGDISP(SHARED) CFSTRUCT(OTHER)\nDEF QL(C) LIKE(P)";
        let outcomes: Vec<_> = Mqsc::new(&group)
            .feed(script)
            .await
            .iter()
            .map(|reply| reply.outcome())
            .collect();
        assert_eq!(
            outcomes,
            [Outcome::Done, Outcome::Done, Outcome::Failed, Outcome::Done]
        );
        assert_eq!(group.layout().queues["C"].cfstruct.as_deref(), Some("KEPT"));
    });
}

#[test]
fn replace_never_turns_a_shared_queue_private_or_a_private_one_shared() {
    use Outcome::{Done, Failed};
    simulate(layout(), async |group| {
        let steps = [
            (
                "DEFINE QLOCAL(P) REPLACE",
                Failed,
                "P is shared|add QSGDISP(SHARED)",
            ),
            ("DISPLAY QLOCAL(P)", Done, "QSGDISP(SHARED)"),
            (
                "DEFINE QLOCAL(P) QSGDISP(SHARED) CFSTRUCT(KEPT) REPLACE",
                Done,
                "CSQ9022I",
            ),
            ("DEFINE QLOCAL(OWN)", Done, "CSQ9022I"),
            (
                "DEFINE QLOCAL(OWN) QSGDISP(SHARED) CFSTRUCT(KEPT) REPLACE",
                Failed,
                "OWN is private",
            ),
            (
                "DEFINE QALIAS(NEWS) TARGET(P) TARGTYPE(TOPIC)",
                Done,
                "stands for a topic",
            ),
        ];
        rehearse(&group, &steps).await;
    });
}

#[test]
fn where_compares_as_the_attributes_type_does() {
    use Outcome::{Done, SyntaxError};
    simulate(layout(), async |group| {
        let steps = [
            (
                "DEFINE CFSTRUCT(NEW) CFLEVEL(5) OFFLD1SZ(4K) DSBLOCK(1M)",
                Done,
                "CSQ9022I",
            ),
            (
                "DIS CFSTRUCT(*) WHERE(OFFLD1SZ GT 4K)",
                Done,
                "CFSTRUCT(KEPT)|!CFSTRUCT(NEW)",
            ),
            (
                "DIS CFSTRUCT(*) WHERE(DSBLOCK EQ 1024K)",
                Done,
                "CFSTRUCT(NEW)|!CFSTRUCT(KEPT)",
            ),
            (
                "DIS CFSTRUCT(*) WHERE(OFFLD1SZ GT BIG)",
                SyntaxError,
                "with a size",
            ),
            ("DEFINE QLOCAL(OWN) NOSHARE CAPEXPRY(600)", Done, "CSQ9022I"),
            (
                "DIS QLOCAL(*) WHERE(SHARE EQ NO)",
                Done,
                "QUEUE(OWN)|!QUEUE(P)",
            ),
            (
                "DIS QLOCAL(*) WHERE(CAPEXPRY LT NOLIMIT)",
                Done,
                "QUEUE(OWN)|!QUEUE(P)",
            ),
            (
                "DIS QLOCAL(*) WHERE(DEFPSIST EQ MAYBE)",
                SyntaxError,
                "YES, NO",
            ),
            ("DIS QLOCAL(*) DEFPSIST(MAYBE)", SyntaxError, "YES, NO"),
            ("DIS QLOCAL(*) WHERE(DEFPSIST GT NO)", SyntaxError, "EQ, NE"),
            (
                "DIS QLOCAL(*) WHERE(USAGE EQ XMIT)",
                SyntaxError,
                "NORMAL, XMITQ",
            ),
            (
                "DIS QLOCAL(*) WHERE(CURDEPTH GT DEEP)",
                SyntaxError,
                "whole number",
            ),
            (
                "DIS CFSTATUS(*) WHERE(STATUS EQ FAILD)",
                SyntaxError,
                "FAILED",
            ),
        ];
        rehearse(&group, &steps).await;
    });
}

#[test]
fn a_data_set_is_failed_by_command_and_mended_by_recovery() {
    use Outcome::{Done, Failed, SyntaxError};
    simulate(with_structure(|kept| kept.recauto = false), async |group| {
        let failed = "DIS CFSTATUS(KEPT) TYPE(SMDS) WHERE(STATUS EQ FAILED)";
        let steps = [
            ("BACKUP CFSTRUCT(KEPT)", Done, "CSQE121I"),
            (
                "RESET SMDS(MQ02) CFSTRUCT(KEPT) STATUS(FAILED)",
                Done,
                "MQ02's shared message data set",
            ),
            (failed, Done, "SMDS(MQ02)|!SMDS(MQ01)"),
            (
                "RESET SMDS(*) CFSTRUCT(KEPT) STATUS(FAILED)",
                Done,
                "MQ01's|MQ03's",
            ),
            (
                "RESET SMDS(*) CFSTRUCT(KEPT) STATUS(RECOVERED)",
                Failed,
                "not modelled",
            ),
            ("RECOVER CFSTRUCT(KEPT)", Done, "CSQE131I"),
            (
                "RESET SMDS(*) CFSTRUCT(KEPT) ACCESS(ENABLED)",
                Done,
                "CSQ9022I",
            ),
            (failed, Done, "CSQM297I"),
            (
                "RESET SMDS(MQ01) CFSTRUCT(KEPT) ACCESS(DISABLED)",
                Failed,
                "not modelled",
            ),
            ("STOP SMDSCONN(MQ01) CFSTRUCT(KEPT)", Failed, "not modelled"),
            (
                "ALTER SMDS(MQ01) CFSTRUCT(KEPT) DSEXPAND(NO)",
                Failed,
                "not modelled",
            ),
            (
                "ALTER SMDS(MQ01) CFSTRUCT(KEPT) DSBUFS(200)",
                Failed,
                "not modelled",
            ),
            (
                "RESET SMDS(MQ09) CFSTRUCT(KEPT) STATUS(FAILED)",
                Failed,
                "no member",
            ),
            (
                "RESET SMDS(MQ01) CFSTRUCT(KEPT)",
                SyntaxError,
                "needs STATUS",
            ),
            ("DEFINE CFSTRUCT(OLD) CFLEVEL(4)", Done, "CSQ9022I"),
            (
                "RESET SMDS(MQ01) CFSTRUCT(OLD) STATUS(FAILED)",
                Failed,
                "OFFLOAD(SMDS)",
            ),
        ];
        rehearse(&group, &steps).await;
    });
}
