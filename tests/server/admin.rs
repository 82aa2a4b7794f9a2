use serde_json::{Value, json};

use crate::support::Served;

fn mqsc(server: &Served, request: &Value) -> Value {
    server
        .ask(
            "POST /ibmmq/rest/v2/admin/action/qmgr/MQ01/mqsc",
            request.to_string(),
        )
        .is(200)
        .json()
}

fn text(server: &Served, command: &str) -> Value {
    mqsc(
        server,
        &json!({"type": "runCommand", "parameters": {"command": command}}),
    )
}

fn structured(server: &Served, command: &str, name: &str, parameters: Value) -> Value {
    let request = json!({"type": "runCommandJSON", "command": command, "qualifier": "qlocal", "name": name, "parameters": parameters});
    mqsc(server, &request)
}

#[test]
fn the_text_form_answers_as_the_command_server_does() {
    let server = Served::new("");
    let expected = json!([
        "CSQN205I   COUNT=       3, RETURN=00000000, REASON=00000000",
        "CSQM401I +MQ01 QUEUE(PAY) TYPE(QLOCAL) QSGDISP(SHARED) CURDEPTH(0)",
        "CSQ9022I +MQ01 CSQMDRTS ' DISPLAY QLOCAL' NORMAL COMPLETION",
    ]);
    assert_eq!(
        text(&server, "dis ql(pay) curdepth")["commandResponse"][0]["text"],
        expected
    );
    let nothing = text(&server, "DISPLAY QLOCAL(NONE)");
    assert!(
        nothing["overallReasonCode"] == 0 && nothing.to_string().contains("CSQM297I +MQ01"),
        "{nothing}"
    );
    for (command, codes) in [
        ("DELETE QLOCAL(NONE)", "RETURN=0000000C, REASON=00000008"),
        ("", "RETURN=00000008, REASON=FFFFFFFF"),
    ] {
        let failed = text(&server, command);
        let lines = failed["commandResponse"][0]["text"].as_array().unwrap();
        assert!(
            failed["overallReasonCode"] == 3008 && lines[0].as_str().unwrap().ends_with(codes),
            "{failed}"
        );
        assert!(
            lines[1..]
                .iter()
                .all(|line| &line.as_str().unwrap()[8..15] == " +MQ01 "),
            "{failed}"
        );
    }
    let scoped = text(&server, "DISPLAY QMGR QSGNAME CMDSCOPE(*)");
    let sources = scoped["commandResponse"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|item| item["sourceQmgr"].as_str());
    assert!(sources.eq(["MQ01", "MQ02", "MQ03"]), "{scoped}");
}

#[test]
fn the_json_form_has_typed_values_and_2085_for_no_match() {
    let (server, description) = (Served::new(""), "it's\") \\ PUT(DISABLED");
    let attributes = json!({"qsgdisp": "shared", "CFSTRUCT": "KEPT", "maxdepth": 5, "share": "yes", "descr": description});
    assert_eq!(
        structured(&server, "define", "new.q", attributes.clone())["overallCompletionCode"],
        0
    );
    let shown =
        &structured(&server, "DISPLAY", "new.q", json!({}))["commandResponse"][0]["parameters"];
    let values = json!(["queue", "maxdepth", "share", "put", "descr"].map(|key| &shown[key]));
    assert_eq!(values, json!(["new.q", 5, "YES", "ENABLED", description]));
    assert_eq!(
        server.metric(
            "ibmmq_queue_attribute_max_depth",
            "it's\\\") \\\\ PUT(DISABLED"
        ),
        Some(5.0)
    );

    let codes = |reply: Value| {
        json!([
            reply["overallReasonCode"],
            reply["commandResponse"][0]["reasonCode"]
        ])
    };
    assert_eq!(
        codes(structured(&server, "display", "NONE", json!({}))),
        json!([3008, 2085])
    );
    assert_eq!(
        codes(structured(
            &server,
            "display",
            "*",
            json!({"WHERE": "CURDEPTH GT 0"})
        )),
        json!([3008, 2085])
    );
    assert_eq!(
        codes(structured(
            &server,
            "display",
            "*",
            json!({"WHERE": "maxdepth eq 5"})
        )),
        json!([0, 0])
    );
    assert_eq!(
        codes(structured(
            &server,
            "delete",
            "NONE",
            json!({"PURGE": "NO"})
        )),
        json!([3008, 2085])
    );
    assert_eq!(
        codes(structured(&server, "define", "new.q", attributes)),
        json!([3008, 4001])
    );
}

#[test]
fn status_and_health_follow_the_members() {
    let server = Served::new("");
    let managers = |rest: &str| server.bare(&format!("GET /ibmmq/rest/v3/admin/qmgr{rest}"), "");
    let _client = server.connect("MQ01");
    server.order("fail", "member:MQ02");
    assert_eq!(
        managers("/?state=ended").json(),
        json!({"qmgr": [{"name": "MQ02", "state": "ended"}]})
    );
    assert_eq!(
        managers("/MQ01?status=status.connectionCount").json()["qmgr"][0]["status"],
        json!({"connectionCount": 1})
    );
    assert_eq!(managers("/MQ09").refusal(), "404 MQWB0009E 2058");
    assert_eq!(
        ["MQ01", "MQ02"].map(|member| server.metric("ibmmq_qmgr_status", member)),
        [Some(2.0), Some(0.0)]
    );
    server.bare("GET /healthz", "").is(200);
    server.order("fail", "power");
    server.bare("GET /healthz", "").is(503);
    server.order("restart", "power");
    assert_eq!(
        managers("?state=running").json()["qmgr"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
    server
        .ask("POST /plexq/v1/fail", r#"{"target":"member:MQ09"}"#)
        .is(404);
    server
        .ask("POST /plexq/v1/fail", r#"{"target":"everything"}"#)
        .is(400);
}

#[test]
fn counts_of_calls_start_afresh_at_each_scrape() {
    let server = Served::new("");
    server.run("put PAY a b c").shows(0, &[]);
    assert_eq!(
        [(); 2].map(|()| server.metric("ibmmq_queue_mqput_mqput1_count", "PAY")),
        [Some(3.0), Some(0.0)]
    );
    assert_eq!(server.metric("ibmmq_queue_depth", "PAY"), Some(3.0));
    assert_eq!(
        server.metric("plexq_commit_seconds_count", "QSG1"),
        Some(3.0)
    );
    assert_eq!(
        server.metric("plexq_structure_entries_used", "KEPT"),
        Some(3.0)
    );
    assert!(server.metric("plexq_structure_replay_bytes", "KEPT") > Some(0.0));
    assert_eq!(
        server.metric("plexq_structure_backup_age_seconds", "KEPT"),
        None
    );
}

#[test]
fn version_1_shows_queues_with_the_parts_that_are_asked_for() {
    const QUEUES: &str = "/ibmmq/rest/v1/admin/qmgr/MQ01/queue";
    let server = Served::new("");
    server.run("put JOBS one").shows(0, &[]);
    server
        .pipe(
            "mqsc",
            "ALTER QLOCAL(JOBS) MAXDEPTH(7)\nDEFINE QALIAS(JOB.NAME) TARGET(JOBS)",
        )
        .shows(0, &[]);
    let get = |rest: &str| server.ask(&format!("GET {QUEUES}{rest}"), "");
    assert_eq!(
        get("/JOBS?attributes=storage.maximumDepth&status=status.currentDepth")
            .is(200)
            .json(),
        serde_json::json!({"queue": [{"name": "JOBS", "type": "local", "storage": {"maximumDepth": 7}, "status": {"currentDepth": 1}}]})
    );
    assert_eq!(
        get("?name=JOB*&type=alias&attributes=*").json()["queue"][0]["alias"]["targetName"],
        "JOBS"
    );
    get("/ABSENT").is(404);
    get("?filter=x").is(400);
    server.ask(&format!("DELETE {QUEUES}/JOBS"), "").is(405);
}
