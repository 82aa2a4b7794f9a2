"""Faults at a chosen call, the trace and the pace, over each protocol."""

import http.client
import json
import socket
import sys

import ibmmq as mq
import pytest
from conftest import HERE, plexq
from ibmmq import CMQC
from test_binding import BOTH, at_once, connect, eventually, gives

MESSAGES = "/ibmmq/rest/v2/messaging/qmgr/QSG1/queue/PAY/message"


def ask(server, method, path, body=None):
    connection = http.client.HTTPConnection(server.addresses["http"], timeout=60)
    connection.request(method, path, body, {"ibm-mq-rest-csrf-token": "", "content-type": "text/plain"})
    response = connection.getresponse()
    return response.status, response.read()


def arm(server, fault):
    return ask(server, "POST", "/plexq/v1/faults", json.dumps({"fault": fault}))[0]


@pytest.mark.parametrize(("fault", "kept"), [("lost-answer after commit", ["pay"]), ("disconnect before commit", [])])
def test_2549_from_a_commit_that_may_or_may_not_have_happened(site, fault, kept):
    manager = connect(options=CMQC.MQCNO_RECONNECT)
    queue = mq.Queue(manager, "PAY", BOTH)
    assert arm(site, fault) == 200
    queue.put(b"pay")
    with gives(2549):
        manager.commit()
    queue.put(b"next", None, at_once())
    assert site.bodies("PAY") == [*kept, "next"]


def test_a_fault_on_a_queue_strikes_through_its_alias_and_lasts_until_an_operator_ends_it(site):
    manager = connect()
    assert arm(site, "structure before put 2 on PAY for ever") == 200
    manager.put1("PAYMENTS", b"kept", mq.MD(Persistence=CMQC.MQPER_PERSISTENT), at_once())
    manager.put1("QUOTE", b"other", None, at_once())
    with gives(2373):
        manager.put1("PAYMENTS", b"refused")
    site.run("restart", "structure:KEPT")
    assert site.bodies("PAY") == ["kept"]
    assert (arm(site, "kill after get"), arm(site, "member")) == (400, 400)


def test_a_lost_answer_closes_a_rest_or_stomp_socket_with_nothing_said(site):
    assert arm(site, "lost-answer after put") == 200
    with pytest.raises(http.client.RemoteDisconnected):
        ask(site, "POST", MESSAGES, "rest")
    assert arm(site, "lost-answer after put") == 200
    host, port = site.addresses["stomp"].split(":")
    with socket.create_connection((host, int(port)), timeout=60) as stomp:
        stomp.sendall(b"CONNECT\naccept-version:1.2\nhost:localhost\n\n\0SEND\ndestination:PAY\nreceipt:1\n\nstomp\0")
        answers = stomp.makefile("rb").read()
    assert answers.startswith(b"CONNECTED") and answers.count(b"\0") == 1
    assert site.bodies("PAY") == ["rest", "stomp"]
    entries = json.loads(ask(site, "GET", "/plexq/v1/trace")[1])["entries"]
    puts = [(entry["protocol"], entry["reason"], entry["answered"]) for entry in entries if entry.get("call") == "put"]
    assert puts == [("rest", 0, False), ("stomp", 0, False)]


def test_run_traces_kills_and_says_when_a_fault_never_struck(tmp_path):
    source = "import ibmmq; manager = ibmmq.connect('QM1'); manager.put1('DEV.QUEUE.1', b'x'); manager.commit()"
    program = ["--", sys.executable, "-c", source]
    plexq("run", "--fault", "kill before commit", "--trace", tmp_path / "trace", *program, status=137)
    lines = [json.loads(line) for line in (tmp_path / "trace").read_text().splitlines()]
    assert [line.get("call", line["type"]) for line in lines[:4]] == ["connect", "put", "fault", "commit"]
    assert (lines[1]["queue"], lines[1]["units"], len(lines[1]["message_id"])) == ("DEV.QUEUE.1", [1], 48)
    plexq("run", "--fault", "member after commit 2", *program, status=1)


def test_under_a_profile_a_recovery_takes_its_modelled_time(serve):
    server = serve("dev", "--profile", "z16", "--set", "profile.reallocation=1h")
    manager = connect("QM1")
    manager.put1("DEV.QUEUE.1", b"pay", mq.MD(Persistence=CMQC.MQPER_PERSISTENT))
    manager.commit()
    server.run("fail", "structures")
    eventually(lambda: b"RecoveryStarted" in ask(server, "GET", "/plexq/v1/events")[1])
    with gives(2373):
        manager.put1("DEV.QUEUE.1", b"refused")
    assert "INRECOVER" in server.mqsc("DISPLAY CFSTATUS(APP1)")
    plexq("run", HERE / "site.mqsc", "--set", "profile.reallocation=1h", "--", "true", status=2)
