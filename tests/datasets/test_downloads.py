"""Downloads from a mock server on the loopback address."""

import gzip
import io
import json
import os
import resource
import signal
import socket
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
import ucimlrepo.fetch

from kmresearch import datasets
from kmresearch.datasets import DatasetUnavailable, load_dataset, storage, uci_api

TRAINING_CSV = "class,a,b\nw,1,2\nn,3,4\n"
UCI_CSV = b"id,size,color,kind\n1,0.1,red,x\n2,2.5,blue,y\n3,4,red,y\n"
HTML_PAGE = b"<html>Sign in to the network</html>"


def create_zip(training_csv=TRAINING_CSV):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo("testing.csv"), "class,a,b\nn,5,6\n")
        archive.writestr(zipfile.ZipInfo("training.csv"), training_csv)
    return stream.getvalue()


class MockHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.request_count += 1
        is_api = self.path.startswith("/api")
        body = json.dumps(server.api_response).encode() if is_api else server.body
        if not is_api and server.next_body:
            server.body = server.next_body
        fault = None if is_api else server.fault
        body = HTML_PAGE if fault == "html" else body
        self.send_response(404 if fault == "not found" else 200)
        if fault != "truncated without a length":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body if fault in (None, "html") else body[:-12])
        if fault == "timeout":
            self.wfile.flush()
            server.shutdown_event.wait()

    def log_message(self, *arguments):
        pass


def redirect_source(monkeypatch, server, name, **changes):
    source = datasets.SOURCES[name]
    files = tuple(file._replace(url=f"{server.url}/file") for file in source.files)
    monkeypatch.setitem(datasets.SOURCES, name, source._replace(files=files, **changes))


@pytest.fixture(name="server")
def start_server(tmp_path, monkeypatch):
    """Serve `server.body` as a three-row Wilt, and as the CSV file of every UCI id."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), MockHandler)
    server.url = f"http://127.0.0.1:{server.server_port}"
    roles = {"id": "ID", "size": "Feature", "color": "Feature", "kind": "Target"}
    metadata = {
        "name": "Mock",
        "data_url": f"{server.url}/data.csv",
        "variables": [{"name": name, "role": role} for name, role in roles.items()],
        "num_instances": 3,
        "additional_info": None,
        "intro_paper": None,
    }
    server.api_response = {"status": 200, "data": metadata}
    server.body, server.fault, server.request_count = create_zip(), None, 0
    server.next_body, server.shutdown_event = None, threading.Event()
    digest = storage.compute_digest(np.array([[1, 2], [3, 4], [5, 6]]), np.array([1, 0, 0]))
    redirect_source(monkeypatch, server, "wilt", shape=(3, 2), digest=digest)
    monkeypatch.setattr(ucimlrepo.fetch, "API_BASE_URL", f"{server.url}/api")
    monkeypatch.setenv("KMRESEARCH_DATA", str(tmp_path))
    monkeypatch.setenv("KMRESEARCH_OFFLINE", "0")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield server
    server.shutdown_event.set()
    server.shutdown()
    server.server_close()


def load_served_table(server, listed_count=None, **columns):
    """Serve `columns` through the API, with `target` as the target, and load them by id."""
    table = pd.DataFrame(columns)
    server.body = table.to_csv(index=False).encode()
    variables = [
        {"name": name, "role": "Target" if name == "target" else "Feature"} for name in table
    ]
    server.api_response["data"] |= {"variables": variables, "num_instances": listed_count}
    return load_dataset(1000)


def test_zip_is_downloaded_once_with_a_progress_bar(server, tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("KMRESEARCH_QUIET")
    for _ in range(2):
        dataset = load_dataset("wilt")
        assert (dataset.X.tolist(), list(dataset.y)) == ([[1, 2], [3, 4], [5, 6]], [1, 0, 0])
    assert (server.request_count, os.listdir(tmp_path)) == (1, ["wilt.zip"])
    assert "wilt.zip:   0%" in capsys.readouterr().err


@pytest.mark.parametrize(("name", "k"), [("avila", 12), ("letter", 26)])
def test_publishers_files_pass_verification(shared_data, server, monkeypatch, name, k):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        content = gzip.decompress((shared_data / "uci/letter-recognition.data.gz").read_bytes())
        archive.writestr("letter-recognition.data", content)
    bodies = {"letter": stream.getvalue(), "avila": (shared_data / "uci/avila.zip").read_bytes()}
    server.body = bodies[name]
    redirect_source(monkeypatch, server, name)
    assert (load_dataset(name).k, server.request_count) == (k, 1)


def test_table_is_downloaded_once_by_id(server):
    server.body = UCI_CSV
    for uci_id in (1000, "1000"):
        dataset = load_dataset(uci_id)
        assert dataset.X.tolist() == [[0.1, 0, 1], [2.5, 1, 0], [4, 0, 1]]
        assert (list(dataset.y), dataset.k) == ([0, 1, 1], 2)
    assert (server.request_count, socket.getdefaulttimeout()) == (2, None)


@pytest.mark.parametrize(
    "labels",
    [
        ["<=50K", ">50K", "<=50K.", ">50K."],
        ["ckd", "notckd", "ckd\t", " notckd "],
        ["1", "2", "1.0", "2."],
    ],
)
def test_spelling_variants_are_one_category(server, labels):
    dataset = load_served_table(server, category=labels[::-1], target=labels)
    assert (dataset.k, dataset.y.tolist()) == (2, [0, 1, 0, 1])
    assert len(np.unique(dataset.X, axis=0)) == 2


def test_classes_are_counted_after_normalization(server):
    labels = [f"c{index}{suffix}" for index in range(30) for suffix in ("", ".")]
    assert load_served_table(server, x=range(60), target=labels).k == 30


@pytest.mark.parametrize("marker", ["?", " ?", "\t?", "", " "])
def test_missing_value_markers_drop_their_rows(server, marker):
    x, color, target = list(range(100)), ["red", "blue"] * 50, ["a", "b"] * 50
    x[0] = color[1] = target[2] = marker
    with pytest.warns(UserWarning, match="omitted 3 incomplete rows of 100"):
        dataset = load_served_table(server, x=x, color=color, target=target)
    assert dataset.X.tolist() == [[row, row % 2, 1 - row % 2] for row in range(3, 100)]
    assert dataset.k == 2


@pytest.mark.parametrize(
    "present_rows",
    [[range(18)], [range(0)], [range(60)], [range(40)] * 5, [range(45), range(55, 100)]],
    ids=["82% missing", "all missing", "40% missing", "five columns", "disjoint rows"],
)
def test_sparse_columns_are_omitted_instead_of_rows(server, present_rows):
    columns = {
        f"sparse{index}": [row if row in rows else "?" for row in range(100)]
        for index, rows in enumerate(present_rows)
    }
    with pytest.warns(UserWarning, match=r"omitted .* columns \['sparse0'.*\]\.$"):
        dataset = load_served_table(server, **columns, x=range(100), y=[7] * 100)
    assert dataset.X.tolist() == [[row, 7] for row in range(100)]


def test_mostly_missing_target_and_free_text_are_omitted(server):
    names = [f"name{row}" for row in range(100)]
    with pytest.warns(UserWarning, match=r"columns \['class', 'name'\]"):
        dataset = load_served_table(server, x=range(100), name=names, target=["a"] + ["?"] * 99)
    assert (dataset.X.shape, dataset.y, dataset.k) == ((100, 1), None, None)


def test_table_without_usable_features_is_rejected(server):
    with pytest.raises(ValueError, match="no complete row"):
        load_served_table(server, name=[f"name{row}" for row in range(100)])


@pytest.mark.parametrize("listed_count", [2, 4, 1000])
def test_row_count_may_differ_from_the_metadata(server, listed_count, recwarn):
    dataset = load_served_table(server, listed_count, x=[1, 2, 3], target=list("aab"))
    assert dataset.X.tolist() == [[1], [2], [3]]
    assert any("UCI lists" in str(warning.message) for warning in recwarn) == (listed_count > 3)


def test_table_truncated_between_rows_is_not_stored(server, tmp_path):
    server.body, server.next_body = UCI_CSV.removesuffix(b"3,4,red,y\n"), UCI_CSV
    with pytest.raises(DatasetUnavailable, match="ends at row 2 of 3"):
        load_dataset(1000)
    assert os.listdir(tmp_path) == []
    assert len(load_dataset(1000).X) == 3


@pytest.mark.parametrize("body", [b"", b"\n<!DOCTYPE html>" + HTML_PAGE], ids=["empty", "html"])
@pytest.mark.parametrize("name", ["dim32", "s1"])
def test_error_page_with_status_200_is_unavailable(server, tmp_path, monkeypatch, name, body):
    server.body = body
    redirect_source(monkeypatch, server, name)
    with pytest.raises(DatasetUnavailable, match="empty or an HTML page"):
        load_dataset(name)
    assert os.listdir(tmp_path) == []


def test_unknown_id_is_unavailable(server):
    server.api_response = {"status": 404, "message": "No such id"}
    with pytest.raises(DatasetUnavailable, match="No such id"):
        load_dataset(1000)


@pytest.mark.parametrize(
    "fault", ["truncated", "truncated without a length", "timeout", "not found", "html"]
)
@pytest.mark.parametrize(
    ("name", "body"), [("wilt", create_zip()), (1000, UCI_CSV)], ids=["zip", "api"]
)
def test_failed_download_leaves_no_file(server, tmp_path, monkeypatch, name, body, fault):
    server.body, server.fault = body, fault
    with monkeypatch.context() as patch, pytest.raises(DatasetUnavailable, match="download http"):
        if fault == "timeout":
            patch.setattr(storage, "TIMEOUT_SECONDS", 0.2)
        load_dataset(name)
    assert os.listdir(tmp_path) == []
    server.fault = None
    assert len(load_dataset(name).X) == 3


@pytest.mark.parametrize(
    ("body", "error_type"),
    [
        pytest.param(create_zip().replace(b"w,1,2", b"w,2,1"), DatasetUnavailable, id="CRC"),
        pytest.param(create_zip(TRAINING_CSV.replace("4", "4.001")), ValueError, id="value"),
        pytest.param(create_zip(TRAINING_CSV + "n,0,0\n"), ValueError, id="row count"),
        pytest.param(create_zip("class,a,b\nn,3,4\nw,1,2\n"), ValueError, id="row order"),
        pytest.param(create_zip("class,a,b\nn,1,2\nw,3,4\n"), ValueError, id="label order"),
        pytest.param(create_zip("class,b,a\nw,2,1\nn,4,3\n"), ValueError, id="column order"),
    ],
)
def test_download_with_wrong_content_is_discarded(server, tmp_path, body, error_type):
    server.body = body
    with pytest.raises(error_type, match="bad CRC|download of http.* was discarded"):
        load_dataset("wilt")
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("error", [KeyError("x"), ValueError(), FileNotFoundError()], ids=repr)
@pytest.mark.parametrize("is_cached", [False, True])
def test_reader_exception_propagates(server, monkeypatch, error, is_cached):
    def raise_error(path):
        raise error

    if is_cached:
        load_dataset("wilt")
    redirect_source(monkeypatch, server, "wilt", read=raise_error)
    with pytest.raises(type(error)) as caught:
        load_dataset("wilt")
    assert caught.value is error


def test_exception_in_table_conversion_propagates(server, monkeypatch):
    monkeypatch.setattr(uci_api, "_parse_column", lambda column: column["absent"])
    with pytest.raises(KeyError, match="absent"):
        load_served_table(server, x=[1, 2], target=["a", "b"])


def test_full_disk_leaves_no_file(server, tmp_path):
    # RLIMIT_FSIZE simulates a full disk.
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    try:
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
        with pytest.raises(DatasetUnavailable, match="too large"):
            load_dataset("wilt")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert os.listdir(tmp_path) == []


def test_partial_download_of_a_killed_process_is_ignored(server, tmp_path):
    (tmp_path / ".partial-abc").mkdir()
    (tmp_path / ".partial-abc/wilt.zip").write_bytes(create_zip()[:50])
    assert len(load_dataset("wilt").X) == 3


def test_no_request_is_sent_when_downloads_are_disabled(server, monkeypatch):
    with pytest.raises(DatasetUnavailable):
        load_dataset("wilt", download=False)
    monkeypatch.setenv("KMRESEARCH_OFFLINE", "1")
    with pytest.raises(DatasetUnavailable):
        load_dataset("wilt")
    assert server.request_count == 0
