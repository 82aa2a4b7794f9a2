"""curl and stomp.py."""

import queue
import subprocess

import pytest
import stomp


def curl(*arguments):
    command = ["curl", "--silent", "--noproxy", "*", "-H", "ibm-mq-rest-csrf-token;", "-w", " %{http_code}"]
    return subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=60, check=False).stdout


def test_curl_puts_and_gets_and_takes_nothing_when_it_gives_up(server):
    url = f"http://{server.http}/ibmmq/rest/v3/messaging/qmgr/QSG1/queue/PAY.IN/message"
    assert curl("-X", "DELETE", "--max-time", "0.5", f"{url}?wait=60000") == " 000"
    text = ["-H", "Content-Type: text/plain", "-H", "ibm-mq-md-persistence: persistent"]
    assert curl(*text, "-d", "héllo", url) == " 201"
    for route in ["fail", "restart"]:
        assert curl("-d", '{"target":"structures"}', f"http://{server.http}/plexq/v1/{route}").endswith(" 200")
    assert [curl("-X", "DELETE", url) for _ in range(2)] == ["héllo 200", " 204"]


def test_curl_needs_the_password_over_tls(secured):
    server, certificate = secured
    request = ["--cacert", certificate, f"https://{server.http}/healthz"]
    assert curl(*request).endswith(" 401")
    assert curl("-u", "ops:secret", *request) == "ok\n 200"


class Inbox(stomp.ConnectionListener):
    def __init__(self, connection):
        self.frames = queue.Queue()
        self.on_message = self.on_error = self.on_receipt = self.frames.put
        connection.set_listener("inbox", self)

    def next(self, command):
        frame = self.frames.get(timeout=60)
        assert frame.cmd == command, frame
        return frame


@pytest.mark.parametrize("version", [stomp.Connection11, stomp.Connection12])
def test_stomp_py_moves_a_message_in_one_unit_of_work(server, version):
    connection = version(server.stomp_address, heartbeats=(2000, 2000))
    inbox = Inbox(connection)
    connection.connect(wait=True)
    connection.send("/queue/PAY.IN", "pay", headers={"persistent": "true", "note": "a:b\nc"})
    connection.subscribe("/queue/PAY.IN", "s", ack="client-individual")
    for backouts, finish in enumerate([connection.abort, connection.commit]):
        message = inbox.next("MESSAGE")
        assert (message.headers["note"], message.headers["backout-count"]) == ("a:b\nc", str(backouts))
        unit = connection.begin()
        named = [message.headers["ack"]] if version is stomp.Connection12 else [message.headers["message-id"], "s"]
        connection.ack(*named, transaction=unit)
        connection.send("/queue/STATEMENT.OUT", message.body, transaction=unit)
        finish(unit, **({"receipt": "done"} if backouts else {}))
    inbox.next("RECEIPT")
    assert (server.bodies("PAY.IN"), server.bodies("STATEMENT.OUT")) == ([], ["pay"])


def test_stomp_py_keeps_persistent_messages_by_default_and_acknowledges_in_batches(server):
    bodies = [str(number) for number in range(30)]
    server.run("put", "PAY.IN", *bodies, "--persistent")

    def subscriber(**options):
        connection = stomp.Connection12(server.stomp_address)
        inbox = Inbox(connection)
        connection.connect(wait=True)
        connection.subscribe("/queue/PAY.IN", "s", **options)
        return connection, inbox

    _, inbox = subscriber()
    assert "ack:client-individual" in inbox.next("ERROR").body

    connection, inbox = subscriber(ack="client-individual", headers={"activemq.prefetchSize": 5})
    assert [inbox.next("MESSAGE").body for _ in range(5)] == bodies[:5]
    connection.disconnect(receipt="gone")
    inbox.next("RECEIPT")

    connection, inbox = subscriber(ack="client")
    for start in [0, 15]:
        batch = [inbox.next("MESSAGE") for _ in range(15)]
        assert [message.body for message in batch] == bodies[start : start + 15]
        assert {message.headers["backout-count"] for message in batch} == {"0"}
        connection.ack(batch[-1].headers["ack"])
    connection.disconnect(receipt="gone")
    inbox.next("RECEIPT")
    assert server.bodies("PAY.IN") == []


def test_stomp_py_logs_in_over_tls(secured):
    server, certificate = secured
    connection = stomp.Connection12(server.stomp_address)
    connection.set_ssl(server.stomp_address, ca_certs=certificate)
    inbox = Inbox(connection)
    connection.connect("ops", "secret", wait=True)
    connection.send("/queue/NONE", "")
    assert inbox.next("ERROR").headers["reason-code"] == "2085"
