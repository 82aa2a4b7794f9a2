"""`plexq torture`, on services that are wrong in the usual ways and on programs that misbehave."""

import json
import os
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from conftest import HERE, compile_c, plexq

QUEUES = ["--in", "DEV.QUEUE.1", "--out", "DEV.QUEUE.2"]
# CONTRIBUTING.md has the longer run.
CAMPAIGNS = int(os.environ.get("CAMPAIGNS", "1"))


@pytest.fixture(scope="module")
def c_service(tmp_path_factory):
    return compile_c("service.c", tmp_path_factory.mktemp("service"))


@pytest.fixture
def services(c_service):
    python = [sys.executable, HERE / "service.py"]
    return {"c": [c_service], "python": python, "stomp": [sys.executable, HERE / "stomp_service.py"]}


def torture(*arguments, status=1):
    return json.loads(plexq("torture", "--format", "json", *QUEUES, *arguments, status=status))


def kinds(verdict):
    return {violation["kind"] for violation in verdict["violations"]}


@pytest.mark.parametrize(
    ("language", "flaw", "kind", "remedy"),
    [
        ("python", "get-outside", "lost", "MQGMO_SYNCPOINT"),
        ("c", "put-outside", "duplicated", "MQPMO_SYNCPOINT"),
        ("python", "blind-retry", "duplicated", "Do not put again"),
        ("c", "2003-is-success", "lost", "only a warning"),
        ("c", "no-reopening", "stalled", "open it again"),
        ("python", "no-pause", "retry-storm", "Pause"),
        ("stomp", "ack-first", "lost", "one transaction"),
    ],
)
def test_a_wrong_service_is_caught_and_its_replay_says_the_same(services, language, flaw, kind, remedy):
    verdict = torture("--messages", "1", "--patience", "4s", "--", *services[language], flaw)
    assert kinds(verdict) == {kind}
    [violation] = [violation for violation in verdict["violations"] if remedy in violation["remedy"]]
    assert any("FAULT" in line for line in violation["history"])
    for _ in range(CAMPAIGNS):
        again = json.loads(plexq("torture", "--format", "json", *violation["replay"][2:], status=1))
        assert again["trials"] == 1
        assert [(found["kind"], found["message"]) for found in again["violations"]] == [(kind, violation["message"])]


@pytest.mark.parametrize("language", ["c", "python", "stomp"])
def test_a_mended_service_passes(services, language):
    for _ in range(CAMPAIGNS):
        verdict = torture("--messages", "2", "--seeds", "20", "--", *services[language], "none", status=None)
        assert verdict["violations"] == [] and verdict["trials"] > 100


def test_the_tutorial_catches_mends_and_passes(tmp_path):
    text = (HERE.parent.parent / "docs/guides/torture.md").read_text()
    blocks = re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL)
    (tmp_path / "pay.py").write_text(blocks[0][1])
    script = "unset LD_LIBRARY_PATH\n" + "".join(block for language, block in blocks if language == "sh")
    shown = subprocess.run(["bash", "-ec", script], cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert blocks[2][1] in re.sub(r" The like .*", "", shown) and shown.count("caught\n") == 2
    assert f"Replay: {blocks[3][1].split(' ||')[0]}" in shown
    suite = ElementTree.parse(tmp_path / "torture.xml").find("testsuite")
    assert (suite.get("failures"), int(suite.get("tests"))) == ("0", len(suite.findall("testcase")))


def test_a_check_judges_what_the_program_keeps_and_junit_has_the_failure(c_service, tmp_path):
    service = ["sh", "-c", f'echo started >> "$PLEXQ_TRIAL_DIR/log"; exec {c_service} none']
    check = 'test "$(wc -l < "$PLEXQ_TRIAL_DIR/log")" = 1 && test -s "$PLEXQ_TOKENS" || { echo "<twice>"; false; }'
    options = ["--check", check, "--jobs", "8", "--messages", "1", "--junit", tmp_path / "junit.xml"]
    [violation] = torture(*options, "--", *service)["violations"]
    assert (violation["kind"], violation["output"]) == ("check-failed", ["<twice>"])
    [failure] = [failure for failure in ElementTree.parse(tmp_path / "junit.xml").iter("failure") if failure.text]
    assert failure.get("type") == "check-failed" and "<twice>" in failure.text


def test_seeds_find_what_needs_two_faults_and_shrink_to_them(c_service):
    service = ["sh", "-c", f'echo started >> "$PLEXQ_TRIAL_DIR/log"; exec {c_service} none']
    check = 'test "$(wc -l < "$PLEXQ_TRIAL_DIR/log")" -lt 3'
    verdict = torture("--check", check, "--jobs", "12", "--messages", "1", "--seeds", "150", "--", *service)
    [violation] = verdict["violations"]
    assert len(violation["fault"].split("; ")) == violation["replay"].count("--fault") == 2


@pytest.mark.parametrize(
    ("script", "kind", "words"),
    [
        ("true", "stalled", "without ever having connected"),
        ("echo no such setting; exit 3", "crashed", "before it has connected"),
        ("kill -SEGV $$", "crashed", "SIGSEGV"),
        ("yes", "stalled", "has not connected after 1s"),
        ("setsid sleep 987 & sleep 987 & wait", "stalled", "has not connected"),
    ],
)
def test_a_program_that_never_connects_gets_one_trial_and_leaves_nothing_behind(script, kind, words):
    verdict = torture("--patience", "1s", "--", "sh", "-c", script)
    [violation] = verdict["violations"]
    assert (verdict["trials"], violation["kind"], violation["fault"]) == (1, kind, "")
    assert words in violation["message"] and len(violation["output"]) <= 8
    if "sleep" in script:
        assert subprocess.run(["pgrep", "-fx", "sleep 987"], check=False).returncode == 1


def test_a_service_that_leaves_its_work_to_a_daemon_passes(c_service):
    daemon = f"setsid {c_service} none >/dev/null 2>&1 &"
    assert kinds(torture("--fault", "kill after put 2", "--", "sh", "-c", daemon, status=0)) == set()
    assert subprocess.run(["pgrep", "-fx", f"{c_service} none"], check=False).returncode == 1


PROGRAM = """
import ibmmq as mq
manager = mq.connect("QM1")
requests = mq.Queue(manager, "DEV.QUEUE.1")
while True:
    request = mq.MD()
    body = requests.get(None, request, mq.GMO(Options=mq.CMQC.MQGMO_WAIT, WaitInterval=-1))
    manager.put1({})
    manager.commit()
"""


@pytest.mark.parametrize(
    ("put", "expected", "words"),
    [
        ('"DEV.QUEUE.2", body', {"lost"}, "MQPER_PERSISTENT"),
        ('"DEV.QUEUE.2", body, mq.MD(Expiry=36000)', {"lost"}, "MQPER_PERSISTENT"),
        ('"DEV.QUEUE.2", b"thanks"', {"invented"}, "CorrelId"),
        ('"DEV.DEAD.LETTER.QUEUE", body, request', set(), "moved to DEV.DEAD.LETTER.QUEUE"),
        ("request.ReplyToQ, body[5:], mq.MD(Persistence=1)", set(), '"notes": []'),
    ],
)
def test_an_output_is_known_by_its_id_or_its_token_and_must_outlive_a_failure(put, expected, words, tmp_path):
    (tmp_path / "body").write_text("pay: {token} 10 GBP", encoding="utf-8-sig")
    options = ["--body", tmp_path / "body", "--fault", "structure before get 3", "--patience", "3s"]
    verdict = torture(*options, "--", sys.executable, "-c", PROGRAM.format(put), status=None)
    assert kinds(verdict) == expected and words in json.dumps(verdict)


@pytest.mark.parametrize(
    "options",
    [
        ["--out", "ABSENT"],
        ["--out", "DEV.QUEUE.1"],
        ["--messages", "0"],
        ["--check", "no-such-command"],
        ["--body", HERE / "site.mqsc"],
        ["--fault", "member:MQ09 after get"],
        ["--fault", "member after get for ever"],
        ["--fault", "member after get 99"],
    ],
)
def test_what_cannot_be_tested_is_refused(c_service, options):
    assert plexq("torture", *QUEUES, *options, "--", c_service, "none", status=2) == ""


def test_many_workers_that_pause_make_no_storm_and_hide_no_blind_retry(c_service, services):
    workers = f"for each in $(seq 40); do (until {c_service} none; do sleep 0.1; done) & done; wait"
    assert kinds(torture("--fault", "power before connect for 1s", "--", "sh", "-c", workers, status=0)) == set()
    slow = (HERE / "service.py").read_text().replace("sleep(0.1)", "sleep(0.7)")
    # The worker that comes back is the last to act, and is not quick about it.
    slow = slow.replace("serve(manager, unconfirmed)\n", "time.sleep(0.03); serve(manager, unconfirmed)\n")
    two = slow.replace("\nmain()", "\nimport threading\nthreading.Thread(target=main).start()\nmain()")
    verdict = torture("--fault", "lost-answer after commit", "--", sys.executable, "-c", two, "blind-retry")
    assert kinds(verdict) == {"duplicated"}


def test_a_program_on_a_private_queue_waits_for_its_member(c_service, tmp_path):
    (tmp_path / "own.mqsc").write_text("DEFINE QLOCAL(DEV.QUEUE.1)\nDEFINE QLOCAL(DEV.QUEUE.2)\n")
    verdict = torture(tmp_path / "own.mqsc", "--messages", "1", "--", c_service, "none", status=None)
    assert verdict["violations"] == [] and verdict["trials"] > 20


def test_a_program_that_cannot_run_beside_itself_is_judged_alone(c_service, tmp_path):
    alone = f"exec 9>{tmp_path}/lock; flock -n 9 || kill -ABRT $$; exec {c_service} none"
    verdict = torture("--messages", "1", "--jobs", "2", "--", "sh", "-c", alone, status=None)
    assert verdict["violations"] == [] and "did not come again alone" in verdict["notes"][0]


def test_a_program_that_cannot_read_its_request_is_pointed_to_body():
    program = """
import ibmmq as mq, json
manager = mq.connect("QM1")
try:
    json.loads(b"{" + mq.Queue(manager, "DEV.QUEUE.1").get(None, mq.MD(), mq.GMO(Options=mq.CMQC.MQGMO_SYNCPOINT)))
finally:
    manager.disconnect()
"""
    [violation] = torture("--messages", "1", "--", sys.executable, "-c", program)["violations"]
    assert violation["kind"] == "lost" and "--body" in violation["remedy"]


@pytest.mark.parametrize("rest", ["", "; sleep 60"])
def test_a_service_that_uses_only_plexqs_own_routes_is_refused_and_not_passed(rest):
    script = 'for each in 1 2 3; do plexq put DEV.QUEUE.2 "$(plexq get DEV.QUEUE.1)"; done' + rest
    command = ["plexq", "torture", *QUEUES, "--patience", "3s", "--", "sh", "-c", script]
    ran = subprocess.run(command, check=False, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout) == (2, "") and "nothing was tested" in ran.stderr


@pytest.mark.parametrize(
    ("calls", "words"),
    [
        ("get get put commit put", "callback has yet to handle"),
        ("get put commit get commit put", "in the unit of work that got the request"),
        ("get put commit get put commit", "Check the result of every put"),
    ],
)
def test_a_loss_at_a_failed_put_is_blamed_on_the_commit_that_caused_it(calls, words):
    program = """
import ibmmq as mq, sys
manager = mq.connect("QM1")
requests, bodies = mq.Queue(manager, "DEV.QUEUE.1"), []
for call in sys.argv[1:]:
    try:
        if call == "get":
            bodies.append(requests.get())
        elif call == "put":
            manager.put1("DEV.QUEUE.2", bodies.pop(0), mq.MD(Persistence=1))
        else:
            manager.commit()
    except mq.MQMIError as error:
        print(error)
"""
    options = ["--messages", "2", "--jobs", "1", "--fault", "queue-full before put 2"]
    [violation] = torture(*options, "--", sys.executable, "-c", program, *calls.split())["violations"]
    assert violation["kind"] == "lost" and words in violation["remedy"]
