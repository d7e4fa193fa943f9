import gzip
import re
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest

from kmresearch import datasets
from kmresearch.datasets import DatasetUnavailable, bearings, franti, load_dataset


@pytest.fixture(name="data_directory")
def set_data_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("KMRESEARCH_DATA", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize(
    ("name", "shape", "counts"),
    [
        ("iris", (150, 4), [50] * 3),
        (" Wine", (178, 13), [59, 71, 48]),
        ("overlapping-blobs", (400, 2), [80] * 5),
        ("five-gaussians", (5000, 2), [1000] * 5),
    ],
)
def test_embedded_class_counts(name, shape, counts):
    dataset = load_dataset(name)
    assert (dataset.X.shape, list(np.bincount(dataset.y)), dataset.k) == (
        shape,
        counts,
        len(counts),
    )


def test_generators_match_their_parameters_and_are_seeded():
    dataset = datasets.five_gaussians(100_000, random_state=1)
    np.testing.assert_allclose(dataset.X[dataset.y == 3].mean(axis=0), [8, 4], atol=0.03)
    np.testing.assert_allclose(
        np.cov(dataset.X[dataset.y == 3].T), [[1.2, 0.3], [0.3, 1]], atol=0.04
    )
    for generate in (datasets.five_gaussians, datasets.overlapping_blobs, datasets.vibration):
        assert np.array_equal(generate(50, 1).X, generate(50, 1).X)
        assert not np.array_equal(generate(50, 1).X, generate(50, 2).X)


def test_generated_bearing_data_is_labeled_as_a_substitute():
    dataset = load_dataset("bearing-stand-in")
    assert dataset.X.shape == (1_638_400, 2)
    assert "stand-in" in dataset.name and "stand-in" in dataset.citation


def test_iris_uci_is_the_uci_file_and_differs_from_fishers_in_two_rows(shared_data):
    expected = np.loadtxt(shared_data / "uci/iris.data", delimiter=",", usecols=range(4))
    assert np.array_equal(load_dataset("iris-uci").X, expected)
    assert list(np.flatnonzero((expected != load_dataset("iris").X).any(axis=1)) + 1) == [35, 38]


@pytest.mark.parametrize("subdirectory", ["", "uci"])
def test_uci_class_counts(shared_data, monkeypatch, subdirectory):
    monkeypatch.setenv("KMRESEARCH_DATA", str(shared_data / subdirectory))
    assert list(np.bincount(load_dataset("activity").y)) == [15162, 4381, 30983, 1956]
    assert list(np.bincount(load_dataset(285).y)) == [4578, 74 + 187]
    assert load_dataset("avila").X.max(axis=1).argmax() + 1 == 6620
    counts = np.bincount(load_dataset("letter").y)
    assert (len(counts), counts.min(), counts.max()) == (26, 734, 813)


@pytest.mark.parametrize("name", franti.SOURCES)
def test_most_benchmark_points_are_nearest_to_their_own_class(shared_data, name):
    dataset = load_dataset(name)
    means = np.array([dataset.X[dataset.y == label].mean(axis=0) for label in range(dataset.k)])
    nearest = np.linalg.norm(dataset.X[::20, None] - means, axis=2).argmin(axis=1)
    assert (nearest == dataset.y[::20]).mean() > 0.75


def test_femto_is_the_last_640_recordings(shared_data):
    table = pd.read_csv(shared_data / "femto/bearing2_2.csv.xz").query("recording >= 158")
    assert np.array_equal(load_dataset("femto").X, table[["horizontal", "vertical"]])


def test_extracted_and_repacked_archives_are_accepted(shared_data, data_directory):
    shutil.unpack_archive(shared_data / "uci/wilt.zip", data_directory / "Downloads/wilt")
    with zipfile.ZipFile(data_directory / "letter+recognition.zip", "w") as archive:
        rows = gzip.decompress((shared_data / "uci/letter-recognition.data.gz").read_bytes())
        archive.writestr("letter-recognition.data", rows.replace(b"\n", b"\r\n"))
        archive.writestr("__MACOSX/._letter-recognition.data", b"\0")
    assert load_dataset("wilt").X[0, 1] == 205.5
    assert list(load_dataset("letter").X[0, :3]) == [2, 8, 3]


def test_bearing_recordings_are_read_in_numerical_order(data_directory, monkeypatch):
    monkeypatch.setattr(bearings, "ROW_COUNT", 3)
    for number in range(1, 53):
        (data_directory / f"{number}.csv").write_text(f"Horizontal,Vertical\n{number},0\n")
        (data_directory / f"acc_{number:05}.csv").write_text(f"9,39,39,65664,{number},0\n")
    for name, first in (("xjtu-sy", "1.csv"), ("femto", "acc_00001.csv")):
        X, _ = bearings.SOURCES[name].read(data_directory / first)
        assert X.tolist() == [[50, 0], [51, 0], [52, 0]]
    (data_directory / "30.csv").unlink()
    with pytest.raises(FileNotFoundError, match="30.csv"):
        bearings.SOURCES["xjtu-sy"].read(data_directory / "1.csv")


@pytest.mark.parametrize("name", ["wilt", "letter", "s1", "xjtu-sy", 17])
def test_missing_file_error_names_the_url_and_directory(data_directory, name):
    with pytest.raises(DatasetUnavailable, match=f"^.*https://.*{re.escape(str(data_directory))}$"):
        load_dataset(name)


def test_corrupt_file_is_named_and_not_deleted(data_directory):
    (data_directory / "wilt.zip").write_text("<html>Sign in to the network</html>")
    with pytest.raises(zipfile.BadZipFile, match="wilt.zip.*replace it from https://"):
        load_dataset("wilt")
    assert (data_directory / "wilt.zip").exists()


@pytest.mark.parametrize("permuted", [["data"], ["labels"], ["data", "labels"]], ids="+".join)
def test_two_swapped_rows_are_rejected(shared_data, data_directory, permuted):
    for kind in ("data", "labels"):
        values = np.loadtxt(shared_data / f"benchmarks/sipu/s1.{kind}.gz")
        if kind in permuted:
            values[[0, -1]] = values[[-1, 0]]
        np.savetxt(data_directory / f"s1.{kind}.gz", values, fmt="%d")
    with pytest.raises(ValueError, match="row order"):
        load_dataset("s1")


def test_letter_is_read_from_a_csv_file_with_a_class_column(shared_data, data_directory):
    names = ["class", *(f"x{index}" for index in range(16))]
    table = pd.read_csv(shared_data / "uci/letter-recognition.data.gz", names=names)
    table.to_csv(data_directory / "uci-59.csv", index=False)
    assert load_dataset(59).y.tolist() == [ord(letter) - ord("A") for letter in table["class"]]


@pytest.mark.parametrize("name", ["irris", "", None, 2.5, -1, 0])
def test_unknown_name_error_lists_valid_names(name):
    with pytest.raises((ValueError, TypeError), match="iris"):
        load_dataset(name)
