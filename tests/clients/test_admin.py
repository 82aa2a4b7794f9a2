"""The Zowe CLI, pymqrest and promtool."""

import re
import subprocess
from pathlib import Path

import pytest
from pymqrest import BasicAuth, LTPAAuth, MQRESTCommandError, MQRESTSession


def zowe(server, command):
    host, port = server.http.split(":")
    flags = ["--host", host, "--port", port, "--user", "any", "--password", "any", "--protocol", "http"]
    return subprocess.check_output(["zowe", "mq", "run", "mqsc", "MQ01", command, *flags], text=True, timeout=60)


def test_zowe_defines_displays_and_reports_failure(server):
    assert "NORMAL COMPLETION" in zowe(server, "DEFINE QLOCAL(NEW) QSGDISP(SHARED) CFSTRUCT(APP1) DESCR('two words')")
    server.run("put", "NEW", "a", "b")
    shown = [line.strip() for line in zowe(server, "DISPLAY QLOCAL(NEW) CURDEPTH CFSTRUCT").splitlines()]
    assert "CURDEPTH(2)" in shown and "CFSTRUCT(APP1)" in shown
    assert "ABNORMAL COMPLETION" in zowe(server, "DELETE QLOCAL(NEW)")


def session(server, **options):
    return MQRESTSession(f"http://{server.http}/ibmmq/rest/v2", "MQ01", credentials=BasicAuth("a", "b"), **options)


def test_pymqrest_rehearses_a_recovery(server):
    mq = session(server, map_attributes=False)
    mq.define_cfstruct("APP2", request_parameters={"CFLEVEL": 5, "RECOVER": "YES", "RECAUTO": "NO"})
    mq.define_qlocal("ORDERS", request_parameters={"QSGDISP": "shared", "CFSTRUCT": "APP2", "REPLACE": "YES"})
    server.run("put", "ORDERS", "kept", "--persistent")
    mq.backup_cfstruct("APP2")
    mq.reset_cfstruct("APP2", request_parameters={"ACTION": "fail"})
    assert [row["status"] for row in mq.display_cfstatus("APP2")] == ["FAILED"]
    mq.recover_cfstruct("APP2")
    assert [row["queue"] for row in mq.display_queue(where="CURDEPTH GT 0")] == ["ORDERS"]
    with pytest.raises(MQRESTCommandError):
        mq.recover_cfstruct("APP2")


def test_pymqrest_with_its_own_names_for_attributes(server):
    mq = session(server)
    assert mq.display_qmgr()["queue_manager_name"] == "MQ01"
    assert mq.display_queue("PAY.IN")[0]["current_queue_depth"] == 0
    assert len(mq.display_qstatus("PAY.IN")) == 1
    actions = [mq.ensure_qlocal("MINE", {"max_queue_depth": depth}).action.name for depth in [5, 5, 6]]
    assert actions == ["CREATED", "UNCHANGED", "UPDATED"]


def test_pymqrest_logs_in_over_tls(secured, monkeypatch):
    server, certificate = secured
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", certificate)
    mq = MQRESTSession(f"https://{server.http}/ibmmq/rest/v3", "QSG1", credentials=LTPAAuth("ops", "secret"))
    assert len(mq.display_queue("*")) == 3


def test_promtool_accepts_the_metrics(server):
    server.run("mqsc", script="ALTER QLOCAL(PAY.IN) DESCR('\"} 1 \\ é')\nBACKUP CFSTRUCT(*)")
    server.run("put", "PAY.IN", "x", "--persistent")
    server.run("fail", "structures")
    server.run("restart", "structures")
    page = server.get("/metrics")
    assert b"plexq_structure_backup_age_seconds{" in page
    subprocess.run(["promtool", "check", "metrics"], input=page, check=True)


def test_the_manuals_alerting_is_valid_and_names_real_metrics(server, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "monitoring.md").read_text()
    rules, routes = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    for check, text in [("promtool check rules", rules), ("amtool check-config", routes)]:
        (tmp_path / "checked.yml").write_text(text)
        subprocess.run([*check.split(), tmp_path / "checked.yml"], check=True)
    page = server.get("/metrics").decode()
    assert [name for name in re.findall(r"plexq_\w+", rules) if f"\n{name}{{" not in page] == []
