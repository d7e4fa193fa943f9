"""Shared fixtures, and settings that keep tests offline and out of the committed figures."""

import os
import signal
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent


def pytest_configure(config):
    # Notebook cells run no fixtures, so these settings are environment variables.
    temporary_directory = tempfile.TemporaryDirectory()
    config.add_cleanup(temporary_directory.cleanup)
    os.environ["KMRESEARCH_OFFLINE"] = "1"
    os.environ["KMRESEARCH_QUIET"] = "1"
    os.environ["KMRESEARCH_DATA"] = f"{temporary_directory.name}/data"
    os.environ["KMRESEARCH_FIGURES"] = f"{temporary_directory.name}/figures"
    os.environ["PYTHONPATH"] = str(ROOT)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(name="ctrl_c")
def enable_keyboard_interrupt():
    """Make SIGINT raise KeyboardInterrupt. A shell's background job ignores it by default."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, handler)


@pytest.fixture(name="shared_data")
def use_shared_data(monkeypatch):
    """Point `load_dataset` at the real data sets in ../shared/data, and return that directory."""
    directory = ROOT.parent / "shared/data"
    if not directory.is_dir():
        pytest.skip("needs the data sets in ../shared/data")
    monkeypatch.setenv("KMRESEARCH_DATA", str(directory))
    return directory


@pytest.fixture(name="client", scope="session")
def start_dask_client():
    """Start two worker processes on loopback. Dask uses them only inside `dask.config.set`."""
    from distributed import Client, LocalCluster

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
