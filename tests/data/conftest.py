import gzip
import json
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import h5py
import numpy as np
import pytest


def _record(game_id=1, image_id=10):
    return {
        "id": game_id,
        "status": "success",
        "image": {"id": image_id, "width": 640, "height": 480, "file_name": f"{image_id}.jpg"},
        "object_id": 7,
        "objects": [
            {"id": 9, "category": "dog", "category_id": 18, "bbox": [10, 20, 30.5, 40]},
            {"id": 7, "category": "person", "category_id": 1, "bbox": [1, 2, 3, 4]},
            {"id": 5, "category": "hot dog", "category_id": 58, "bbox": [-1.5, 400, 50, 81]},
        ],
        "qas": [
            {"question": "Is it a dog?", "answer": "No"},
            {"question": "In the café 🙂?", "answer": "N/A"},
            {"question": "A person?", "answer": "Yes"},
        ],
    }


def _write(path, records):
    data = "".join(json.dumps(record) + "\n" for record in records).encode()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GW_JAX_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def record():
    """Makes one game in the list layout."""
    return _record


@pytest.fixture(scope="session")
def write():
    """Writes records to a games file and returns its path."""
    return _write


@pytest.fixture
def folder(tmp_path):
    """Three splits of two images each. Image `i` has the features `[i, -i]`, stored in reverse."""
    folder = tmp_path / "data"
    folder.mkdir()
    for split, first in (("train", 10), ("valid", 20), ("test", 30)):
        games = [_record(first + n, first + n % 2) for n in range(3)]
        _write(folder / f"guesswhat.{split}.jsonl.gz", games)
        with h5py.File(folder / f"{split}_features.h5", "w") as store:
            store["idx2img"] = ids = np.array([99, first + 1, first], np.int32)
            store["features"] = np.stack([ids, -ids], axis=1).astype(np.float32)
    return folder


@pytest.fixture
def server(folder, monkeypatch):
    """Serves `folder` on loopback. `faults` maps a file's name to another way of replying."""
    state = SimpleNamespace(faults={}, asked=[], closing=threading.Event())

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path.lstrip("/")
            state.asked.append(name)
            state.faults.get(name, Handler.reply)(self, (folder / name).read_bytes())

        def reply(self, body, status=200, length=None):
            self.send_response(status)
            if length is not False:
                self.send_header("Content-Length", str(length or len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=partial(http.serve_forever, poll_interval=0.01)).start()
        state.url = f"http://127.0.0.1:{http.server_port}"
        yield state
        state.closing.set()
        http.shutdown()
