import h5py
import numpy as np
import pytest
import tyro
from PIL import ExifTags, Image, ImageOps
from safetensors.numpy import save_file

from gw_jax.cli.data import Features
from gw_jax.data.corpus import load_corpus
from gw_jax.data.features import feature_kind, read_features
from gw_jax.data.parser import read_games
from gw_jax.errors import InputError
from gw_jax.vision import extraction
from gw_jax.vision.photos import find_photos, open_photo, read_photo


@pytest.fixture
def photos(tmp_path):
    """Image `i` is a flat grey of level `i`."""
    photos = tmp_path / "photos"
    (photos / "nested").mkdir(parents=True)
    for image in (10, 11, 20, 21, 30, 31):
        Image.new("L", (30, 20), image).save(photos / "nested" / f"{image}.jpg", format="png")
    return photos


@pytest.fixture
def seen(monkeypatch):
    """Swaps the network for one whose features are a photo's level; lists the levels it sees."""
    levels = []

    def forward(pixels):
        levels.extend(pixels[:, 0, 0, 0].tolist())
        return np.repeat(pixels[:, 0, 0, :1], 1000, axis=1).astype(np.float32)

    monkeypatch.setattr(
        extraction, "load_extractor", lambda w: extraction.Extractor(w.name, forward)
    )
    return levels


def run(photos, *args, weights="one"):
    tyro.cli(Features, args=[*map(str, (photos, *args)), "--weights", str(weights)]).run()


@pytest.mark.parametrize("batch_size", [1, 2, 3])
def test_each_image_gets_its_own_row(folder, photos, seen, batch_size):
    run(photos, "--data", folder, "--overwrite", "--batch-size", batch_size)
    assert load_corpus(folder).valid.features[:, -1].tolist() == [20, 21]
    with h5py.File(folder / "test_features.h5") as store:
        assert (store["features"].shape, store["features"].dtype) == ((2, 1000), np.float32)
    assert not list(folder.glob("*.partial"))


def test_other_features_are_never_replaced_unasked(folder, photos, seen):
    with pytest.raises(InputError, match=r"'reference'.*--overwrite"):
        run(photos, "--data", folder)
    assert not seen and feature_kind(folder / "train_features.h5") == "reference"
    run(photos, "--data", folder, "--overwrite")
    with pytest.raises(InputError, match="'one', not 'two'"):
        run(photos, "--data", folder, weights="two")


def test_a_broken_photo_is_named_and_the_work_resumes(folder, photos, seen):
    for path in folder.glob("*.h5"):
        path.unlink()
    photo = photos / "nested" / "21.jpg"
    whole = photo.read_bytes()
    photo.write_bytes(whole[:50])
    with pytest.raises(InputError, match=r"21.jpg'.*broken"):
        run(photos, "--data", folder, "--batch-size", 1)
    assert not (folder / "valid_features.h5").exists()
    (journal,) = folder.glob("*.partial")
    journal.write_bytes(journal.read_bytes() + b"half a row")
    photo.write_bytes(whole)
    run(photos, "--data", folder, "--batch-size", 1)
    assert seen == [10, 11, 20, 21, 30, 31]
    assert load_corpus(folder).valid.features[:, 0].tolist() == [20, 21]


def test_a_missing_photo_is_named_before_any_work(folder, photos, seen):
    (photos / "nested" / "31.jpg").unlink()
    with pytest.raises(InputError, match=r"missing.*'31.jpg'"):
        run(photos, "--data", folder, "--overwrite")
    assert not seen


def test_an_instances_file(tmp_path, photos, seen, write):
    instances = {
        "images": [{"id": 4, "width": 30, "height": 20, "file_name": "C:\\shots\\21.jpg"}],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [{"id": 1, "image_id": 4, "category_id": 1, "bbox": [0, 0, 5, 5]}],
    }
    run(photos, "--instances", write(tmp_path / "own.json", [instances]))
    assert read_features(tmp_path / "own_features.h5", np.array([4]))[0, 0] == 21


def test_photos_by_other_names(tmp_path, photos, record, write):
    def find(name):
        game = record()
        game["image"]["file_name"] = name
        return find_photos(photos, read_games(write(tmp_path / "g", [game])).scenes)[10].path

    (photos / "other").mkdir()
    for name in ("10.jpg", "000000000010.jpg"):
        (photos / "other" / name).touch()
    assert find("COCO_val2014_000000000010.jpg") == photos / "other" / "000000000010.jpg"
    assert find("other/10.jpg") == photos / "other" / "10.jpg"
    with pytest.raises(InputError, match="could be"):
        find("10.jpg")


@pytest.mark.parametrize(
    ("mode", "colour", "name", "rgb"),
    [
        ("L", 77, "a.jpg", (77, 77, 77)),
        ("CMYK", (0, 255, 255, 0), "a.jpg", (255, 0, 0)),
        ("RGBA", (1, 2, 3, 255), "a.png", (1, 2, 3)),
        ("I;16", 77 * 257, "a.png", (77, 77, 77)),
    ],
)
def test_colour_modes(tmp_path, mode, colour, name, rgb):
    Image.new(mode, (17, 40), colour).save(tmp_path / name)
    np.testing.assert_allclose(read_photo(tmp_path / name), np.tile(rgb, (224, 224, 1)), atol=1)


def test_the_centre_is_cut_out(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(256, 300, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_photo(tmp_path / "a.png"), pixels[16:240, 38:262])


def test_the_annotated_size_decides_which_way_up_a_photo_is(tmp_path, caplog):
    upright = np.random.default_rng(0).integers(256, size=(40, 30, 3), dtype=np.uint8)
    stored, exif, path = np.rot90(upright), Image.Exif(), tmp_path / "a.png"
    exif[ExifTags.Base.Orientation] = 6  # to be turned clockwise
    Image.fromarray(stored).save(path, exif=exif)
    np.testing.assert_array_equal(open_photo(path, np.array([300.0, 400])), upright)
    np.testing.assert_array_equal(open_photo(path, np.array([40.0, 30])), stored)
    assert not caplog.text
    exif[ExifTags.Base.Orientation] = 3  # upside down, which no size reveals
    Image.fromarray(upright).save(path, exif=exif)
    np.testing.assert_array_equal(open_photo(path, np.array([30.0, 40])), upright)
    assert "a.png': EXIF turns it" in caplog.text


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_a_photo_is_turned_as_pillow_turns_it(tmp_path, orientation):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
    Image.effect_mandelbrot((4, 3), (-2, -1, 1, 0), 50).save(tmp_path / "a.png", exif=exif)
    with Image.open(tmp_path / "a.png") as stored:
        expected = ImageOps.exif_transpose(stored).convert("RGB")
    np.testing.assert_array_equal(open_photo(tmp_path / "a.png", np.array([3.0, 4])), expected)


@pytest.mark.parametrize("exif", [b"Exif\0\0nonsense", b"Exif\0\0II*\0\x08"])
def test_broken_exif_is_passed_over(tmp_path, exif):
    Image.new("L", (4, 3)).save(tmp_path / "a.jpg", exif=exif, dpi=(72, 72))
    assert open_photo(tmp_path / "a.jpg", np.array([4.0, 3])).size == (4, 3)


def test_a_refusing_proxy_gets_one_message(monkeypatch):
    def refuse(*_):
        raise type("ProxyError", (Exception,), {})("403 Forbidden")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(InputError, match=r"ProxyError.*--weights"):
        extraction.hub_weights()


def test_two_features_files_cannot_share_a_name(folder, photos, seen, write):
    box = {"id": 1, "image_id": 4, "category_id": 1, "bbox": [0, 0, 5, 5]}
    images, kinds = [{"id": 4, "width": 30, "height": 20}], [{"id": 1, "name": "cat"}]
    own = write(
        folder / "test.json", [{"images": images, "categories": kinds, "annotations": [box]}]
    )
    with pytest.raises(InputError, match="both --data and --instances"):
        run(photos, "--data", folder, "--instances", own, "--overwrite")


def test_other_weights_are_refused(tmp_path):
    save_file({"conv1.weight": np.zeros(3)}, tmp_path / "resnet")
    (tmp_path / "page").write_text("<html>")
    for name in ("resnet", "page"):
        with pytest.raises(InputError, match=f"{name}: not VGG16 weights"):
            extraction.load_extractor(tmp_path / name)
