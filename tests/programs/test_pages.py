"""The program and the commands on each language's page, as printed."""

import os
import re
import subprocess

import pytest
from conftest import HERE, TOOLS

PAGES = HERE.parent.parent / "docs/languages"


def follow(page, directory, edit=lambda commands: commands):
    text = (PAGES / page).read_text()
    [(_, program), (_, commands)] = re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL)
    (directory / re.search(r"Save this as `(.*?)`", text)[1]).write_text(program)
    # The packages are installed already.
    (directory / "node_modules").symlink_to(TOOLS / "node_modules")
    script = "pip() { :; }; npm() { :; }; unset LD_LIBRARY_PATH\n" + edit(commands)
    environment = {**os.environ, "GOCACHE": str(TOOLS / "go-cache"), "GOFLAGS": "-buildvcs=false"}
    ran = subprocess.run(
        ["bash", "-ec", script], check=False, cwd=directory, env=environment, capture_output=True, text=True
    )
    assert (ran.returncode, ran.stdout.splitlines()[-1:]) == (0, ["hello"]), ran.stderr


@pytest.mark.parametrize("page", sorted(page.name for page in PAGES.iterdir()))
def test_its_program_prints_hello(page, tmp_path):
    follow(page, tmp_path)


def test_cobol_links_statically_too(tmp_path):
    follow("cobol.md", tmp_path, lambda commands: commands.replace("-x", "-x -fstatic-call -Lmq/lib64 -lmqmcb"))
