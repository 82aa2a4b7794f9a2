"""A server for each test."""

import json
import shutil
import signal
import subprocess
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
from playwright.sync_api import sync_playwright


@dataclass
class Server:
    http: str
    stomp: str
    mqi: str
    process: subprocess.Popen

    @property
    def stomp_address(self):
        host, port = self.stomp.split(":")
        return [(host, int(port))]

    def run(self, *arguments, script=""):
        command = ["plexq", *arguments, "--url", self.http]
        return subprocess.run(command, input=script, capture_output=True, text=True, check=True, timeout=60).stdout

    def get(self, path):
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{self.http}{path}").read()

    @contextmanager
    def hung(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def bodies(self, queue):
        return [json.loads(line)["text"] for line in self.run("browse", queue, "--format", "json").splitlines()]


@pytest.fixture
def start():
    processes = []

    def start(*flags, http="127.0.0.1:0"):
        command = ["plexq", "serve", "--http", http, "--stomp", "127.0.0.1:0", *flags]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE))
        return Server(**json.loads(processes[-1].stdout.readline()), process=processes[-1])

    yield start
    for process in processes:
        process.terminate()
        assert process.wait(60) == 0


@pytest.fixture
def server(start):
    return start()


@pytest.fixture
def secured(start, tmp_path):
    """A server with TLS and the user `ops`, and its certificate."""
    certificate, key, users = (tmp_path / name for name in ["server.pem", "server.key", "users.toml"])
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=plexq -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    users.write_bytes(subprocess.check_output(["plexq", "user", "ops", "--role", "admin"], input=b"secret\n"))
    return start("--users", users, "--tls-cert", certificate, "--tls-key", key), str(certificate)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))
