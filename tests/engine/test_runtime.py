"""Threads, processes, signals and the kernel cache."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import kmresearch as km
from kmresearch.engine.runtime import progress, thread_pool

TESTS = Path(__file__).parent
X = np.random.default_rng(0).normal(size=(30_000, 4))


def fit_sse(seed):
    return km.KMeans(12, init="k-means++", random_state=seed).fit(X).inertia_


def run_python(*arguments, cwd=None, **environment):
    environment = {**os.environ, **environment}
    process = subprocess.run(
        [sys.executable, *arguments], env=environment, cwd=cwd, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout[-3000:] + process.stderr[-3000:]
    return process


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fits_from_threads_joblib_and_a_forked_child():
    expected = [fit_sse(seed) for seed in range(6)]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(fit_sse, range(6))) == expected
    models = [km.KMeans(12, init="k-means++", random_state=seed) for seed in range(2)]
    fitted = joblib.Parallel(2)(joblib.delayed(model.fit)(X) for model in models)
    assert [model.inertia_ for model in fitted] == expected[:2]
    if hasattr(os, "fork"):
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map_async(fit_sse, range(6)).get(300) == expected


def test_small_fits_and_a_limit_of_one_start_no_thread(monkeypatch):
    expected = fit_sse(0)
    monkeypatch.setattr(thread_pool, "get_thread_pool", lambda: pytest.fail("used the pool"))
    assert km.KMeans(3, init="k-means++").fit(X[:150]).converged_
    for limit_threads in km.thread_limit, threadpool_limits:
        with limit_threads(1):
            assert fit_sse(0) == expected
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert fit_sse(0) == expected


def test_thread_count_returns_to_its_default_after_threadpool_limits():
    default = thread_pool.get_thread_count()
    with threadpool_limits(1):
        assert thread_pool.get_thread_count() == 1
        with km.thread_limit(3):
            assert thread_pool.get_thread_count() == 3
    assert thread_pool.get_thread_count() == default


def test_ctrl_c_stops_a_long_fit_and_its_threads(monkeypatch, ctrl_c, capsys):
    """The signal is sent after the progress bar appears, when the kernels are running."""
    create_bar = progress.create_progress_bar

    def create_interrupting_bar(*arguments):
        bar = create_bar(*arguments)
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        return bar

    monkeypatch.setattr(progress, "create_progress_bar", create_interrupting_bar)
    monkeypatch.delenv("KMRESEARCH_QUIET")
    large = np.random.default_rng(0).random((500_000, 16))
    model = km.KMeans(50_000, init=large[:50_000], algorithm="lloyd")
    with pytest.raises(KeyboardInterrupt):
        model.fit(large)
    assert "Lloyd iterations" in capsys.readouterr().err
    assert not hasattr(model, "labels_")
    thread_pool.get_thread_pool().shutdown()  # Blocks for minutes unless cancelled.
    thread_pool.get_thread_pool.cache_clear()


def test_fit_finishes_after_the_main_thread_exits():
    code = (
        "import threading, numpy as np, kmresearch as km; X = np.arange(1e6)[:, None];"
        "fit = lambda: print(km.KMeans(2, init=X[:2]).fit(X).converged_); fit();"
        "threading.Thread(target=lambda: (threading.main_thread().join(), fit())).start()"
    )
    assert run_python("-c", code).stdout == "True\nTrue\n"


def test_import_loads_no_optional_module():
    loaded = run_python("-c", "import sys, kmresearch; print(*sys.modules)").stdout.split()
    assert not {"matplotlib", "dask", "dvc", "IPython", "pooch"} & set(loaded)


@pytest.fixture
def run_kernel(tmp_path):
    """Return a function that computes 3² in a copy of the package, and whether it compiled."""
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(km.__file__).parent, tmp_path / "kmresearch", ignore=ignore)
    environment = {"XDG_CACHE_HOME": str(tmp_path), "HOME": str(tmp_path), "KMRESEARCH_QUIET": "0"}
    code = (
        "import numpy as np; from kmresearch.engine import compute_squared_errors;"
        "print(compute_squared_errors(np.full((1, 1), 3.0), np.zeros((1, 1)), [0])[0])"
    )

    def run_kernel(setup=""):
        process = run_python("-Bc", setup + code, cwd=tmp_path, NUMBA_CACHE_DIR="", **environment)
        return float(process.stdout), "compiling" in process.stderr

    return run_kernel


def test_cache_recovers_from_corrupt_files_in_a_read_only_install(run_kernel, tmp_path):
    (tmp_path / "kmresearch/engine/__pycache__").touch()  # Blocks writes, even for root.
    assert [run_kernel(), run_kernel()] == [(9, True), (9, False)]
    [path] = tmp_path.rglob("*.nbc")
    content = path.read_bytes()
    for corrupt in b"", content[:-100], content[:500] + bytes(500) + content[1000:]:
        path.write_bytes(corrupt)
        assert run_kernel() == (9, True)
    assert run_kernel() == (9, False)


def test_cache_follows_an_edit_of_a_callee_after_a_failed_write(run_kernel, tmp_path):
    assert run_kernel() == (9, True)
    callee = tmp_path / "kmresearch/engine/rows.py"
    callee.write_text(callee.read_text().replace("result += delta * delta", "result += delta"))
    limit_file_size = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000));"
    assert [run_kernel(limit_file_size), run_kernel()] == [(3, True), (3, True)]


def test_kernels_stay_in_bounds_on_a_processor_without_extensions(tmp_path):
    """A generic CPU takes the same code paths as Arm."""
    selection = "remainder and float32 and not sparse"
    arguments = "-m", "pytest", "-q", str(TESTS / "test_lloyd.py"), "-k", selection
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "1"}
    assert "3 passed" in run_python(*arguments, NUMBA_CACHE_DIR=str(tmp_path), **settings).stdout
