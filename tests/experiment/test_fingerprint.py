"""A fingerprint changes with the code that runs, and with nothing else."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kmresearch as km
from kmresearch.experiment.fingerprint import compute_fingerprint

# Each of the numbers 10 to 27 affects the result. `#:` marks a position for a docstring.
SOURCE = """
#:
import abc, dataclasses, enum, functools, logging, re, typing
import numba
import numpy as np
lazy import xml.dom
lazy import xml.sax
lazy from fractions import Fraction
lazy import uninstalled_package

WEIGHTS = np.array([1.0, 10])
NAMES = {"a", "b", 11}
OPTIONS = frozendict(size=22, names=frozenset(NAMES))
UNSET = sentinel("UNSET")
Index = typing.NewType("Index", int)
type Level = typing.Literal[23]
type Tree[T] = T | list[Tree[T]] | Undefined
logger, pattern, rng = logging.getLogger("mine"), re.compile("x"), np.random.default_rng(12)

@functools.cache
def get_cached():
    #:
    return 13

@numba.njit
def add_compiled(x):
    #:
    return x + 14

class Point(typing.NamedTuple):
    #:
    x: Index = 24
    parent: Point | Undefined = None

class Color(enum.Enum):
    #:
    RED = 25

class Base(abc.ABC):
    @abc.abstractmethod
    def get_size(self) -> Undefined: ...

@dataclasses.dataclass(frozen=True, slots=True)
class Options[T, **P](Base):
    #:
    size: Tree[T] = 15
    parent: Undefined | None = None
    @property
    def row_count(self) -> Options:
        #:
        return self.size + 16
    def get_size(self): return dataclasses.replace(self, size=26).size

def create_method(bound):
    def method[T](X: Undefined, k: T, random_state: Level, default=17, *, option=UNSET) -> Tree:
        #:
        from scipy import linalg
        class Local:
            #:
            try:
                value = int("x")
            except ValueError:
                value = 27
        if k < 0:
            return uninstalled_package, logger, method, Tree[int]
        assert option is not UNSET and pattern.match("x") and xml.sax.parse and xml.dom.Node
        values = [
            WEIGHTS[1], sum(n for n in NAMES if isinstance(n, int)), rng.random(), get_cached(),
            add_compiled(0), options.row_count, default, Fraction(18), (lambda: 19)(), bound,
            OPTIONS["size"], *typing.get_args(Level.__value__), Index(Point().x), Color.RED.value,
            option, options.get_size(), Local.value,
        ]
        return np.array([[float(sum(values))], [random_state]])
    return method

options = Options()
method = functools.partial(create_method(20), option=21)
"""
X = np.arange(400.0)[:, None]


def execute_cell(source, filename="cell-1"):
    """Return the namespace of `source`, executed as in a notebook."""
    namespace = {"__name__": "__main__"}
    exec(compile(source, filename, "exec"), namespace)
    return namespace


def hash_method(source, filename="cell-1"):
    return compute_fingerprint(execute_cell(source, filename)["method"])


def test_comments_docstrings_and_file_names_keep_the_fingerprint():
    edited = "\n" * 300 + SOURCE.replace("#:", '"""Text."""  # comment\n') + "unused = 1"
    assert hash_method(edited, "cell-9") == hash_method(SOURCE)


def test_resolving_lazy_imports_keeps_the_fingerprint():
    namespace = execute_cell(SOURCE)
    eval("xml.dom, Fraction, Level.__value__, get_cached()", namespace)
    assert compute_fingerprint(namespace["method"]) == hash_method(SOURCE)


@pytest.mark.parametrize("number", range(10, 28))
def test_every_reachable_value_changes_the_fingerprint(number):
    assert hash_method(SOURCE.replace(str(number), "99")) != hash_method(SOURCE)


def test_an_unreadable_value_never_matches():
    generator = (row for row in X)
    assert compute_fingerprint(generator) != compute_fingerprint(generator)


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    """Return a function that writes an importable file. Its modules are unloaded afterwards."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def write_file(name, source, directory="project"):
        path = tmp_path / directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
        monkeypatch.syspath_prepend(tmp_path / directory)

    yield write_file
    for name in [name for name in sys.modules if name.startswith("my_")]:
        del sys.modules[name]


def test_python_3_15_code_runs_from_a_notebook_and_a_module(write_module):
    write_module("my_method.py", SOURCE)
    module = importlib.import_module("my_method")
    methods = {
        "notebook": execute_cell(SOURCE)["method"],
        "function": module.method,
        "module": lambda X, k, seed: module.method(X, k, seed),
        "expected": lambda X, k, seed: np.array([[centers[0, 0]], [seed]]),
    }
    centers = execute_cell(SOURCE)["method"](X, 2, 0)
    write_module("my_method.py", "raise ImportError('workers must not import this')")
    runs = km.compare(methods, {"line": (X, 2)}, seeds=2, n_jobs=2)
    assert runs.start.tolist() == runs.start.tolist()[-2:] * 4


def test_a_script_resumes_in_a_new_process_after_a_docstring_is_added(tmp_path):
    call = (
        "import kmresearch as km\nkm.compare({'m': method}, {'a': (np.eye(9, 1), 2)}, 1, path='r')"
    )
    for hash_seed, source in enumerate([SOURCE, SOURCE.replace("#:", '"Text."')]):
        (tmp_path / "study.py").write_text(source + call)
        environment = os.environ | {"PYTHONHASHSEED": str(hash_seed)}
        subprocess.run([sys.executable, "study.py"], cwd=tmp_path, env=environment, check=True)
    assert pd.read_csv(tmp_path / "r").converged.tolist() == [True]


METHOD_SOURCES = {
    "global": "import my_rows\ndef method(X, k, seed): return X[[0, my_rows.ROW]]",
    "lazy": "lazy from my_rows import ROW\ndef method(X, k, seed): return X[[0, ROW]]",
    "compiled": """import my_rows, numba
@numba.njit
def get_row(): return my_rows.ROW
def method(X, k, seed): return X[[0, get_row()]]""",
    "local": "def method(X, k, seed):\n import my_rows\n return X[[0, my_rows.ROW]]",
    "dynamic": """from importlib import import_module
def method(X, k, seed): return X[[0, import_module("my_rows").ROW]]""",
    "unpicklable": """import threading, my_rows
lock = threading.Lock()
def method(X, k, seed):
    with lock: return X[[0, my_rows.ROW]]""",
}


@pytest.mark.parametrize("directory", ["project", "site-packages"])
def test_an_edit_without_a_reload_never_saves_runs_under_the_wrong_code(
    write_module, tmp_path, directory
):
    def load_methods():
        for name in [name for name in sys.modules if name.startswith("my_")]:
            del sys.modules[name]
        return {name: importlib.import_module(f"my_{name}").method for name in METHOD_SOURCES}

    def compare_methods(methods):
        runs = km.compare(methods, {"line": (X, 2)}, seeds=1, n_jobs=1, path=tmp_path / "runs.csv")
        return runs.set_index("method").start

    for name, source in METHOD_SOURCES.items():
        write_module(f"my_{name}.py", source)
    write_module("my_rows/__init__.py", "from my_rows.values import ROW", directory)
    write_module("my_rows/values.py", "ROW = 1", directory)
    methods = load_methods()
    original = compare_methods(methods)
    write_module("my_rows/values.py", "ROW = 2", directory)
    compare_methods(methods)
    edited = compare_methods(load_methods())
    assert original.nunique() == edited.nunique() == 1 and original.iloc[0] != edited.iloc[0]

    # Both versions are saved once for each method, and a comment causes no further run.
    comment = "# comment\n" if directory == "project" else ""
    write_module("my_rows/values.py", comment + "ROW = 1", directory)
    assert compare_methods(load_methods()).equals(original)
    assert len(pd.read_csv(tmp_path / "runs.csv")) == 2 * len(methods)


def test_a_user_module_is_used_and_hashed_as_it_is_in_memory(write_module):
    write_module("my_rows.py", "ROWS = [0, 1]\ndef select_rows(X): return X[ROWS]")
    module = importlib.import_module("my_rows")
    methods = {
        "module": lambda X, k, seed: module.select_rows(X),
        "expected": lambda X, k, seed: X[3:5],
    }
    before = compute_fingerprint(methods["module"])
    module.ROWS = [3, 4]
    assert compute_fingerprint(methods["module"]) != before
    assert km.compare(methods, {"line": (X, 2)}, seeds=1, n_jobs=1).start.nunique() == 1


LIBRARY_EDIT = """
import pathlib, kmresearch as km
def count_iterations():
    return km.compare("first", {"a": ([[0], [2], [3], [10]], 2)}, 1, path="runs.csv").n_iter[0]
before = count_iterations()
path = pathlib.Path("kmresearch/experiment/runs.py")
path.write_text(path.read_text() + "MAX_ITER = 1")
print(before, count_iterations())
"""


def test_an_edit_to_the_library_runs_under_its_own_fingerprint(tmp_path):
    shutil.copytree(Path(km.__file__).parent, tmp_path / "kmresearch")  # with compiled kernels
    output = subprocess.check_output([sys.executable, "-c", LIBRARY_EDIT], cwd=tmp_path, text=True)
    assert output.split() == ["4", "1"]
    assert pd.read_csv(tmp_path / "runs.csv").fingerprint.nunique() == 2
