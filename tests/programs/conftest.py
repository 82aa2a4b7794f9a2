"""`plexq run`, and a server that this process's own binding talks to."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SDK = Path(os.environ["MQ_FILE_PATH"])
TOOLS = Path(os.environ["TOOLS"])


def plexq(*arguments, status=0, script="", **options):
    """Without the library path that this process has, so that `run` must supply its own."""
    environment = {name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"}
    command = ["plexq", *map(str, arguments)]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, env=environment, process_group=0, **pipes, **options) as process:
        try:
            output, errors = process.communicate(script, timeout=300)
        except BaseException:
            # The whole group, or a program that hangs would outlive the tests.
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert status is None or process.returncode == status, output + errors
    return output


def compile_c(source, directory):
    program = directory / Path(source).stem
    flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", "-g", "-pthread", f"-I{SDK}/inc", f"-L{SDK}/lib64"]
    subprocess.run(["cc", *flags, HERE / source, "-o", program, "-lmqm_r"], check=True)
    return program


class Server:
    def __init__(self, *arguments):
        command = ["plexq", "serve", *arguments, "--http", "127.0.0.1:0", "--stomp", "127.0.0.1:0"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE)
        self.addresses = json.loads(self.process.stdout.readline())

    def run(self, *arguments, **options):
        return plexq(*arguments, "--url", self.addresses["http"], **options)

    def mqsc(self, script):
        return self.run("mqsc", script=script)

    def bodies(self, queue):
        return [json.loads(line)["text"] for line in self.run("browse", queue, "--format", "json").splitlines()]


@pytest.fixture
def serve(monkeypatch):
    servers = []

    def serve(*arguments):
        servers.append(Server(*arguments))
        monkeypatch.setenv("PLEXQ_SOCKET", servers[-1].addresses["mqi"])
        return servers[-1]

    yield serve
    for server in servers:
        server.process.terminate()
        assert server.process.wait(60) == 0


@pytest.fixture
def site(serve):
    return serve(HERE / "site.mqsc")
