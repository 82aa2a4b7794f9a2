"""The bindings' own tests and samples, from their packages."""

import os
import subprocess
import sys
from collections import Counter
from xml.etree import ElementTree

import pytest
from conftest import HERE, TOOLS, plexq

CORE = {"test_base_api", "test_get_buffers", "test_message_property", "test_rfh2_put_get"}
# What the others that fail need, by how their names start.
LACKING = {
    "test_pubsub": "publish/subscribe",
    "test_queue_manager": "authority records",
    "test_pcf.test_mqcfsl": "namelists",
    "test_mq80.test_connect_with_wrong_credentials": "a check of passwords",
    "test_mq80.test_failing_connect_without_required_credentials": "a check of passwords",
}


def test_the_python_bindings_own_tests_pass_unless_they_need_what_plexq_lacks(tmp_path):
    report = tmp_path / "report.xml"
    suite = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", f"--junitxml={report}"]
    # They were written against a queue manager off z/OS.
    platform = ["--syncpoint-default", "distributed"]
    output = plexq("run", *platform, "--", *suite, cwd=TOOLS / "ibmmq-2.1.2/code/tests", status=None)
    outcomes = Counter()
    for case in ElementTree.parse(report).iter("testcase"):
        module = case.get("classname").split(".")[-2]
        name = f"{module}.{case.get('name')}"
        if case.find("skipped") is not None:
            outcomes["skipped by the suite"] += 1
        elif case.find("failure") is None and case.find("error") is None:
            outcomes["core" if module in CORE else "other"] += 1
        else:
            outcomes[next((need for start, need in LACKING.items() if name.startswith(start)), name)] += 1
    lacking = {"authority records": 14, "publish/subscribe": 10, "namelists": 6, "a check of passwords": 2}
    assert outcomes == {"core": 41, "other": 37, "skipped by the suite": 9, **lacking}, output[-6000:]


@pytest.mark.parametrize(
    ("sample", "texts"),
    [
        ("amqsconn", ["MQCONN to QM1 successful", "MQDISC successful"]),
        ("amqsget", ["<Hello from Node", "no more messages"]),
        ("amqsgeta", ["message <Hello from Node", "No more messages available."]),
        ("amqsgetac", ["message <Hello from Node", "No more messages available."]),
        ("amqsbra", ["message <Hello from Node"]),
        ("amqsprop", ["helloStringProperty", "value : 42", "value : true", "[ 100 101 102 103 104 105 ]", "PROP5NULL"]),
        ("amqsinq", ['ccsid=1208 qmgrName = "QM1', 'dlqName = "DEV.DEAD.LETTER.QUEUE']),
    ],
)
def test_the_node_bindings_samples_print_the_right_results(sample, texts):
    first = "" if sample == "amqsprop" else "node amqsput.js && "
    script = f"{first}node {sample}.js && plexq browse DEV.QUEUE.1 --format json | wc -l"
    for _ in range(20):
        output = plexq("run", "--", "sh", "-c", script, cwd=TOOLS / "node_modules/ibmmq/samples")
        # amqsprop puts on another thread and gets without waiting, so on a busy machine its get may come first.
        if sample != "amqsprop" or "no more messages" not in output:
            break
    assert all(text in output for text in texts) and "failed" not in output, output
    left = 0 if sample.startswith(("amqsget", "amqsprop")) else 1
    assert int(output.split()[-1]) == left


def test_pymqi_builds_against_the_sdk_and_does_a_request_and_a_reply(tmp_path):
    install = ["install", "--quiet", "--no-cache-dir", "--no-build-isolation", "--target", tmp_path, "pymqi==1.12.13"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, env={**os.environ, "CFLAGS": "-O0"})
    program = ["env", f"PYTHONPATH={tmp_path}", sys.executable, HERE / "request_reply.py"]
    assert plexq("run", "--", *program) == "PAY 10\n"
