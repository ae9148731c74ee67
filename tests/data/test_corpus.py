import errno
import hashlib
import os
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

from gw_jax.data.corpus import load_corpus
from gw_jax.data.store import content_digest, load_split, save_split
from gw_jax.errors import InputError
from gw_jax.runtime.files import atomic


def test_features_follow_the_scenes(folder):
    corpus = load_corpus(folder)
    assert corpus.valid.games.scenes.image_ids.tolist() == [20, 21]
    assert corpus.valid.features.tolist() == [[20, -20], [21, -21]]
    assert corpus.sha256 == {
        path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.iterdir()
    }


@pytest.mark.parametrize("name", ["val", "validation", "valid.new"])
def test_other_names_for_valid(folder, name):
    (folder / "guesswhat.valid.jsonl.gz").rename(folder / f"guesswhat.{name}.jsonl")
    (folder / "valid_features.h5").rename(folder / f"{name.removesuffix('.new')}_features.h5")
    assert load_corpus(folder).valid.features[:, 0].tolist() == [20, 21]


def test_a_split_must_be_there_once(folder, record, write):
    write(folder / "guesswhat.val.jsonl", [record(1, 20)])
    with pytest.raises(InputError, match="keep only one"):
        load_corpus(folder)
    (folder / "guesswhat.train.jsonl.gz").unlink()
    with pytest.raises(InputError, match="train split is missing"):
        load_corpus(folder)


def test_doing_without_features_is_a_choice(folder):
    (folder / "test_features.h5").unlink()
    with pytest.raises(InputError, match=r"test_features.h5.*gw-jax features.*--no-image-features"):
        load_corpus(folder)
    assert load_corpus(folder, image_features=False).test.features.shape == (2, 0)


@pytest.mark.parametrize("split", ["valid", "test"])
def test_held_out_images_are_not_in_train(folder, record, write, split):
    write(folder / f"guesswhat.{split}.jsonl.gz", [record(1, 50), record(2, 11)])
    with pytest.raises(InputError, match=f"{split}.jsonl.gz, line 2: image 11 is also in"):
        load_corpus(folder)


@pytest.mark.parametrize(
    ("ids", "rows", "kind", "cause"),
    [
        ([30], [[0, 0]], "reference", "missing for image 31"),
        ([31, 30], [[0, np.nan], [0, 0]], "reference", "row 0: .* image 31 are not finite"),
        ([30, 31, 30], [[0, 0], [0, 0], [0, 1]], "reference", "image 30 different"),
        ([30, 31, 32], [[0, 0], [0, 0]], "reference", "shape"),
        ([30, 31], [[0], [0]], "reference", "one extractor"),
        ([30, 31], [[0, 0], [0, 0]], "vgg16-abc", "'vgg16-abc'.*'reference'"),
    ],
)
def test_bad_features(folder, ids, rows, kind, cause):
    with h5py.File(folder / "test_features.h5", "w") as store:
        store["idx2img"], store["features"], store.attrs["kind"] = ids, np.float32(rows), kind
    with pytest.raises(InputError, match=f"test_features.h5.*{cause}"):
        load_corpus(folder)


def test_files_that_are_not_features(folder):
    path = folder / "test_features.h5"
    with h5py.File(path, "a") as store:
        del store["idx2img"]
    with pytest.raises(InputError, match="no dataset `idx2img`"):
        load_corpus(folder)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match="not a readable HDF5"):
        load_corpus(folder)


def test_the_cache_goes_by_content(folder, record, write, monkeypatch):
    path = write(folder / "guesswhat.test.jsonl.gz", [record(1, 30)])
    load_corpus(folder)
    before = path.stat()
    os.utime(write(path, [record(2, 30)]), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert load_corpus(folder).test.games.ids.tolist() == [2]
    monkeypatch.delattr("gw_jax.data.cache.read_games")
    assert load_corpus(folder).test.games.ids.tolist() == [2]


def test_a_shared_damaged_or_unwritable_cache_is_harmless(folder, cache, monkeypatch):
    with ThreadPoolExecutor(4) as pool:
        (digest,) = {content_digest(c.train.games) for c in pool.map(load_corpus, [folder] * 4)}
    entries = list((cache / "games").iterdir())
    assert len(entries) == 3
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:-100])
    assert content_digest(load_corpus(folder).train.games) == digest
    monkeypatch.setenv("GW_JAX_CACHE", str(entries[0] / "under a file"))
    assert content_digest(load_corpus(folder).train.games) == digest


def test_a_saved_split_comes_back_exactly_or_not_at_all(folder, tmp_path):
    split, path = load_corpus(folder).test, tmp_path / "split.npz"
    save_split(path, split)
    assert load_split(path).games.texts == split.games.texts
    data, refused = path.read_bytes(), 0
    for place in range(0, len(data), 13):
        path.write_bytes(data[:place] + bytes([data[place] ^ 0x29]) + data[place + 1 :])
        try:
            loaded = load_split(path)
        except InputError:
            refused += 1
        else:
            assert content_digest(loaded.games) == content_digest(split.games)
            assert loaded.features.tolist() == split.features.tolist()
    assert refused


@pytest.mark.parametrize("named", [False, True])
def test_a_failed_write_names_the_file_that_was_wanted(tmp_path, named):
    refusal = pytest.raises(OSError, match=r"No space left on device: '.*/table\.csv'$")
    with refusal, atomic(tmp_path / "table.csv") as temporary:
        raise OSError(errno.ENOSPC, "full", str(temporary) if named else None)


def test_atomic_keeps_the_old_file_on_failure(tmp_path):
    path = tmp_path / "new" / "file"
    with atomic(path) as temporary:
        temporary.write_text("old")
        assert not path.exists()
    with pytest.raises(KeyboardInterrupt), atomic(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]
