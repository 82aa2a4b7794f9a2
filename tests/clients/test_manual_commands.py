"""Every shell block in the README and the docs, page by page, on a small site's files."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
# tests/programs runs the pages that need a binding or a compiler.
RUN_HERE = [page for page in PAGES if page.parent.name != "languages" and page.stem != "torture"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in RUN_HERE if blocks(page, "sh")], ids=lambda page: page.stem)
def test_its_commands_run(page, server, tmp_path):
    shutil.copytree(ROOT / "tests" / "site", tmp_path, dirs_exist_ok=True)
    script = f"source {Path(__file__).with_name('lightly.sh')}\n"
    for block in blocks(page, "sh"):
        if "#SBATCH" in block:
            (tmp_path / "sweep.sbatch").write_text(block)
        else:
            script += block.replace("127.0.0.1:9080", server.http)
    environment = {**os.environ, "SERVER": server.http, "no_proxy": "*"}
    subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=tmp_path, env=environment, check=True, timeout=300)


@pytest.mark.parametrize("page", [ROOT / "README.md", ROOT / "docs/planning.md"], ids=lambda page: page.stem)
def test_the_commands_in_its_tables_run(page, tmp_path):
    shutil.copytree(ROOT / "tests" / "site", tmp_path, dirs_exist_ok=True)
    commands = re.findall(r"^\|.*?`(plexq (?!serve|torture).*?)`", page.read_text(), re.MULTILINE)
    assert commands
    script = "\n".join([f"source {Path(__file__).with_name('lightly.sh')}", *commands])
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, stdin=subprocess.DEVNULL, check=True, timeout=300)


def test_the_retry_policy_loads(tmp_path):
    (tmp_path / "retry.toml").write_text('flows.pay.queue = "PAY.IN"\n' + blocks(ROOT / "docs/delivery.md", "toml")[0])
    subprocess.run(["plexq", "compare", tmp_path / "retry.toml", "--profile", "ideal"], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_its_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
