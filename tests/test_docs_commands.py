"""Run the manual's shell commands as written, offline, in a fresh git repository.

The `sh` blocks of a page run in order as one script, and each inline command runs on its own.
Only the commands in `SUBSTITUTIONS` are changed.
"""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
import tomllib
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import pandas as pd
import pytest
from manual import CODE_BLOCK, PAGES, ROOT, find_code_blocks
from sklearn.datasets import make_blobs

TIMEOUT_SECONDS = 900
# A code span that starts with a program, and has no placeholder in angle brackets.
INLINE_COMMAND = re.compile(r"`((?:\./run|python|pip|uv|conda|dvc|git)\s[^`<]+|\.ci/run)`")
ARGUMENTS = r"[^\n#;&|]*"
# Commands that cannot run inside a test, as (pattern, the check that replaces the match).
SUBSTITUTIONS = [
    # The test suite itself.
    (r"\bpytest(?= |$)", r"\g<0> --collect-only --quiet"),
    (r"\.ci/run", r"sh -n \g<0>"),
    # The whole pipeline.
    (r"dvc repro( -f)?(?= *(#|$))", r"\g<0> --dry"),
    # Installers need the network. See also `test_documented_extras_exist`.
    (rf"\b(pip install|uv pip compile|uv venv){ARGUMENTS}", r"\g<0> --help "),
    (r"conda env create", "test -f environment.yml"),
    # Measurements take minutes, and need the peers or downloads.
    (r"python -m (benchmarks\.reading|pipeline\.choosing_k)\b", r"python -c 'import \1'"),
    (rf"python -m benchmarks\.{ARGUMENTS}", r"\g<0> --help "),
    # A server never exits. See also `test_jupyter_lab_serves_the_notebooks`.
    (r"jupyter lab\b", r"\g<0> --version"),
]


def collect_scripts():
    """Return the scripts to run, by page name for `sh` blocks and by text for inline commands."""
    scripts = {}
    for page in PAGES:
        if blocks := find_code_blocks(page, "sh", "bash", "shell"):
            scripts[page.name] = "".join(blocks).replace("\\\n", "")
        for span in INLINE_COMMAND.findall(CODE_BLOCK.sub("", page.read_text("utf-8"))):
            command = " ".join(span.split())
            scripts[command] = command
    return scripts


SCRIPTS = collect_scripts()


@contextmanager
def start_shell(script, directory):
    """Start `script` in an activated environment, and kill its process group on exit."""
    # Variables such as GIT_DIR and KMRESEARCH_FIGURES would redirect writes out of `directory`.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("GIT_", "KMRESEARCH_"))
    }
    environment |= {
        "PATH": f"{directory}/.venv/bin{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(directory),
        "KMRESEARCH_OFFLINE": "1",
        "PIP_NO_INDEX": "1",
        "UV_OFFLINE": "1",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "DVC_SITE_CACHE_DIR": str(directory.parent / "dvc"),
        "JUPYTER_RUNTIME_DIR": str(directory.parent / "jupyter"),
    }
    with subprocess.Popen(
        ["sh", "-exc", script],
        cwd=directory,
        env=environment,
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def run_shell(script, directory):
    with start_shell(script, directory) as process:
        return process.wait(TIMEOUT_SECONDS)


@pytest.fixture(name="repository", scope="module")
def create_repository(tmp_path_factory):
    """Commit a copy of the files that git does not ignore, and reuse this environment."""
    directory = tmp_path_factory.mktemp("commands") / "clone"
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    paths = [
        ROOT / name for name in subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    ]
    kernel_cache_paths = ROOT.glob("kmresearch/**/__pycache__/*.nb?")
    for path in filter(Path.is_file, [*paths, *kernel_cache_paths]):
        copy_path = directory / path.relative_to(ROOT)
        copy_path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, copy_path)
    (directory / ".venv").mkdir()
    for path in Path(sys.prefix).iterdir():
        if path.name != "stamp":
            (directory / ".venv" / path.name).symlink_to(path)
    script = """
        eval "$(grep ^stamp= run)"  # With this stamp, ./run installs nothing.
        echo "$stamp" >.venv/stamp
        git init --quiet --initial-branch main
        git config user.name Test
        git config user.email test@example.invalid
        git add --all
        git commit --quiet --message Initial
        git tag initial
    """
    assert run_shell(script, directory) == 0
    return directory


@pytest.fixture(name="clone")
def reset_repository(repository):
    """Restore the committed state, and add the input files that the manual names."""
    script = "git reset --quiet --hard initial; git clean -qfdx -e .venv -e __pycache__"
    assert run_shell(script, repository) == 0
    X, _ = make_blobs(90, centers=[[25, 3000], [45, 9000], [70, 4000]], random_state=0)
    pd.DataFrame(X, columns=["age", "income"]).to_excel(repository / "survey.xlsx", index=False)
    return repository


@pytest.mark.parametrize("name", SCRIPTS)
def test_commands_succeed(name, clone):
    script = SCRIPTS[name]
    for pattern, replacement in SUBSTITUTIONS:
        script = re.sub(pattern, replacement, script, flags=re.M)
    assert run_shell(script, clone) == 0


def test_every_substitution_is_needed():
    text = "\n".join(SCRIPTS.values())
    assert [pattern for pattern, _ in SUBSTITUTIONS if not re.search(pattern, text, re.M)] == []


def test_documented_extras_exist():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = ",".join(re.findall(r"\.\[([\w,]+)\]", "\n".join(SCRIPTS.values())))
    assert set(extras.split(",")) <= project["optional-dependencies"].keys()


def test_jupyter_lab_serves_the_notebooks(clone):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    options = f"--no-browser --allow-root --ip 127.0.0.1 --port {port} --port-retries 0"
    with start_shell(f"JUPYTER_TOKEN=test ./run jupyter lab {options}", clone) as process:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        connection = HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_SECONDS)
        while not connection.sock:
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.2)
            with suppress(ConnectionRefusedError):
                connection.connect()
        connection.request("GET", "/api/contents/notebooks?token=test")
        listing = json.load(connection.getresponse())
        connection.close()
    assert "10_your_data.ipynb" in [entry["name"] for entry in listing["content"]]
