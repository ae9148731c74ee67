import subprocess
import sys

import pytest
import tensorflow_datasets as tfds

from gw_jax.data.parser import read_games
from gw_jax.data.store import content_digest
from gw_jax.data.tfds import games_from_source


@pytest.mark.skipif(sys.platform != "linux", reason="TFDS installs array_record only on Linux")
@pytest.mark.parametrize("origin", ["folder", "url"])
def test_every_record_survives_in_order(folder, server, tmp_path, record, write, origin):
    awkward = [
        record(2**60, 12),
        record(5, 10) | {"status": "incomplete", "qas": []},
        record(5, 11) | {"qas": [{"question": text, "answer": "No"} for text in ("", "a\0")]},
        record(3, 10) | {"objects": record()["objects"][1:2]},
        *(record(100 - n, 10) for n in range(12)),
    ]
    write(folder / "guesswhat.train.jsonl.gz", awkward)
    sources = tfds.data_source(
        "guesswhat",
        data_dir=tmp_path / "tfds",
        builder_kwargs={"source": folder if origin == "folder" else server.url},
        download_and_prepare_kwargs={
            "download_config": tfds.download.DownloadConfig(try_download_gcs=False)
        },
    )
    assert set(sources) == {"train", "valid", "test"}
    for split, source in sources.items():
        parsed = read_games(folder / f"guesswhat.{split}.jsonl.gz")
        assert content_digest(games_from_source(source)) == content_digest(parsed)
    assert "tensorflow" not in sys.modules


def test_reading_a_corpus_needs_neither_tfds_nor_jax():
    code = "import sys, gw_jax.data.corpus; print({'jax', 'tensorflow_datasets'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
