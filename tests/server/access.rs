use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{
    desk::Desk,
    support::{Served, Stomp, desk},
};

/// Each user is named after its role, and has the password `pw:` and its name.
fn desk_with_users() -> Arc<Desk> {
    let desk = desk();
    let entry = |role| {
        desk.pipe(
            &format!("user {role} --role {role}"),
            &format!("pw:{role}\r\n"),
        )
        .shows(0, &[])
        .out
    };
    desk.write(
        "users.toml",
        ["admin", "read-only", "messaging"].map(entry).concat(),
    );
    desk
}

fn basic(user: &str, password: &str) -> String {
    format!(
        "authorization:Basic {}",
        BASE64_STANDARD.encode(format!("{user}:{password}"))
    )
}

#[test]
fn without_users_only_loopback_and_its_own_pages_get_in() {
    let server = Served::new("");
    for (headers, status) in [
        (basic("any", "thing"), 200),
        ("host:localhost:1|origin:http://localhost:1".to_owned(), 200),
        ("host:[::1]".to_owned(), 200),
        ("host:rebound.example".to_owned(), 403),
        ("host:localhost:1|origin:http://localhost:2".to_owned(), 403),
        ("origin:null".to_owned(), 403),
        (
            "sec-fetch-site:cross-site|sec-fetch-dest:image".to_owned(),
            403,
        ),
    ] {
        assert_eq!(
            server.bare(&format!("GET /metrics|{headers}"), "").status,
            status,
            "{headers}"
        );
    }
    server
        .desk
        .run("serve --http 127.0.0.1:0 --stomp 0.0.0.0:0")
        .shows(2, &["not a loopback address", "--users"]);
}

#[test]
fn roles_cover_every_surface() {
    let server = Served::on(&desk_with_users(), "--users users.toml");
    let script = r#"{"text":"DISPLAY QMGR"}"#;
    for (request, body, [admin, read_only, messaging]) in [
        ("GET /healthz", "", [200, 200, 200]),
        ("GET /", "", [200, 200, 200]),
        (
            "GET /api/v1/organizations/o/environments/e/destinations/PAY/messages?pollingTime=0",
            "",
            [204, 403, 204],
        ),
        ("GET /plexq/v1/queues/PAY/locks", "", [200, 403, 200]),
        ("POST /plexq/v1/queues/QUOTE/holds", "", [204, 403, 204]),
        ("DELETE /plexq/v1/holds/1", "", [410, 403, 410]),
        ("POST /plexq/v1/structures/KEPT/backup", "", [200, 403, 403]),
        ("GET /metrics", "", [200, 200, 403]),
        ("GET /plexq/v1/status", "", [200, 200, 403]),
        ("GET /plexq/v1/events", "", [200, 200, 403]),
        ("POST /plexq/v1/mqsc", script, [200, 200, 403]),
        ("GET /ibmmq/rest/v1/admin/qmgr", "", [200, 200, 403]),
        (
            "GET /ibmmq/rest/v1/messaging/qmgr/MQ01/queue/PAY/message",
            "",
            [204, 403, 204],
        ),
        ("GET /plexq/v1/queues/PAY/messages", "", [200, 403, 200]),
        ("POST /plexq/v1/queues/PAY/purge", "", [200, 403, 403]),
        (
            "POST /plexq/v1/restart",
            r#"{"target":"power"}"#,
            [200, 403, 403],
        ),
    ] {
        let status = |user: &str| {
            server
                .ask(
                    &format!("{request}|{}", basic(user, &format!("pw:{user}"))),
                    body,
                )
                .status
        };
        assert_eq!(
            ["admin", "read-only", "messaging"].map(status),
            [admin, read_only, messaging],
            "{request}"
        );
        server.ask(request, body).is(401);
    }
    server
        .bare(
            &format!("GET /healthz|{}", basic("admin", "pw:messaging")),
            "",
        )
        .is(401);
    assert_eq!(server.bare("GET /healthz", "").refusal(), "401 MQWB0104E 0");

    let authorize = |secret| {
        let form =
            format!("grant_type=client_credentials&client_id=messaging&client_secret={secret}");
        server.bare(
            "POST /api/v1/authorize|content-type:application/x-www-form-urlencoded",
            form,
        )
    };
    authorize("wrong").is(401);
    let token = authorize("pw%3Amessaging").json()["access_token"]
        .as_str()
        .unwrap()
        .to_owned();
    server
        .bare(
            &format!("GET /plexq/v1/queues/PAY/messages|authorization:bearer {token}"),
            "",
        )
        .is(200);

    let change =
        r#"{"type":"runCommand","parameters":{"command":"RESET CFSTRUCT(KEPT) ACTION(FAIL)"}}"#;
    let refused = server.ask(
        &format!(
            "POST /ibmmq/rest/v1/admin/action/qmgr/MQ01/mqsc|{}",
            basic("read-only", "pw:read-only")
        ),
        change,
    );
    assert!(
        refused.body.contains("RETURN=00000020") && refused.body.contains("CSQ9016E"),
        "{}",
        refused.body
    );

    let greet = |login: &str| {
        Stomp::open(&server.stomp)
            .send(&format!("CONNECT|accept-version:1.2{login}"), "")
            .try_receive()
            .unwrap()
    };
    assert_eq!(
        greet("|login:messaging|passcode:pw:messaging").command,
        "CONNECTED"
    );
    for login in [
        "",
        "|login:messaging|passcode:wrong",
        "|login:read-only|passcode:pw:read-only",
    ] {
        assert_eq!(&greet(login)["reason-code"], "2035");
    }
}

#[test]
fn a_login_cookie_works_until_the_logout() {
    let (server, login) = (
        Served::on(&desk_with_users(), "--users users.toml"),
        "/ibmmq/rest/v2/login",
    );
    server
        .bare(
            &format!("POST {login}"),
            r#"{"username":"admin","password":"wrong"}"#,
        )
        .is(401);
    let granted = server
        .bare(
            &format!("POST {login}"),
            r#"{"username":"read-only","password":"pw:read-only"}"#,
        )
        .is(204);
    let cookie = format!(
        "cookie:{}",
        granted.header("set-cookie").split(';').next().unwrap()
    );
    assert_eq!(
        server.bare(&format!("GET {login}|{cookie}"), "").json()["user"][0]["role"][0],
        "MQWebAdminRO"
    );
    server.ask(&format!("DELETE {login}|{cookie}"), "").is(204);
    server.bare(&format!("GET {login}|{cookie}"), "").is(401);
}

#[test]
fn tls_needs_its_own_key_and_a_client_that_trusts_it() {
    let desk = desk_with_users();
    for name in ["own", "other"] {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        desk.write(&format!("{name}.pem"), made.cert.pem());
        desk.write(&format!("{name}.key"), made.signing_key.serialize_pem());
    }
    let serve = "serve --http 127.0.0.1:0 --stomp 127.0.0.1:0";
    desk.run(&format!("{serve} --tls-cert own.pem --tls-key other.key"))
        .shows(2, &["other.key", "the certificate's own key"]);
    desk.run(&format!("{serve} --tls-cert own.key --tls-key own.pem"))
        .shows(2, &["holds no certificate"]);

    let server = Served::on(
        &desk,
        "--users users.toml --tls-cert own.pem --tls-key own.key",
    );
    let put = |more: &str| {
        let mut command = desk.command(&format!("put PAY x --url https://{} {more}", server.http));
        command
            .env("PLEXQ_PASSWORD", "pw:messaging")
            .output()
            .unwrap()
            .status
            .code()
    };
    let attempts = [
        "--user messaging --ca-file own.pem",
        "--user messaging --ca-file other.pem",
        "--ca-file own.pem",
    ];
    assert_eq!(attempts.map(put), [Some(0), Some(1), Some(1)]);
    assert!(
        Stomp::open(&server.stomp)
            .send("CONNECT|accept-version:1.2", "")
            .try_receive()
            .is_err()
    );
}
