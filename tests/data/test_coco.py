import json

import pytest

from gw_jax.data.coco import read_instances
from gw_jax.data.parser import read_games
from gw_jax.errors import InputError
from gw_jax.vision.detections import MAX_DETECTIONS, read_detections


def detection(image_id, score, **changes):
    return {"image_id": image_id, "category_id": 3, "bbox": [-2, 1, 5, 6], "score": score} | changes


@pytest.fixture
def detect(tmp_path, record, write):
    scenes = read_games(write(tmp_path / "g", [record(1, image) for image in (12, 10, 11)])).scenes

    def run(detections):
        return read_detections(write(tmp_path / "found.json", [detections]), scenes, 0.5)

    return run


def test_detections_are_thresholded_and_ordered(detect):
    best = detection("11", 0.9, category_id=90, bbox=[1, 2, 3, 4])
    scenes = detect(
        [detection(11, 0.5), detection(10, 0.49), best, detection(12, 0.7), detection(99, 1)]
    )
    assert scenes.image_ids.tolist() == [12, 10, 11]
    assert scenes.counts.tolist() == [1, 0, 2]
    assert scenes.categories.tolist() == [3, 90, 3]
    assert scenes.boxes[1].tolist() == [1, 2, 3, 4]


def test_only_the_best_of_very_many_are_kept(detect):
    scenes = detect([detection(10, 0.5 + n / 1000) for n in range(300)])
    assert scenes.object_ids.tolist() == list(range(299, 299 - MAX_DETECTIONS, -1))


@pytest.mark.parametrize(
    ("detections", "cause"),
    [
        ([detection(99, 1)], "no `image_id`"),
        ([detection(10, 1), detection(10, float("nan"))], "detection 1: `score`"),
        ([detection(10, 1, category_id=0)], "detection 0: unknown `category_id` 0"),
        ([detection(10, 1, bbox=[0, 0, -1, 1])], "detection 0: `bbox`"),
        ({"annotations": []}, "Expected `array`"),
    ],
)
def test_bad_detections(detect, detections, cause):
    with pytest.raises(InputError, match=f"found.json: {cause}"):
        detect(detections)


@pytest.mark.parametrize("name", ["10", "000010", "COCO_val2014_000000000010"])
def test_an_image_may_be_named_by_its_files_stem(detect, name):
    assert detect([detection(name, 1), detection("elsewhere", 1)]).counts.tolist() == [0, 1, 0]


def test_the_boxes_tell_stems_that_are_numbers_from_ids(tmp_path, record, write):
    games = [record(1, image) for image in (10, 11)]
    for game, name, x in zip(games, ("11.jpg", "10.jpg"), (100, 300), strict=True):
        game["image"]["file_name"], game["objects"][0]["bbox"] = name, [x, 0, 50, 50]
    scenes = read_games(write(tmp_path / "g", games)).scenes
    for name in 10, 11:
        path = write(tmp_path / "d", [[detection(name, 1, bbox=[100, 0, 50, 50])]])
        assert read_detections(path, scenes, 0.5).counts.tolist() == [1, 0]


@pytest.mark.parametrize(("dog", "span"), [(16, "0 to 79"), (17, "1 to 80")])
def test_class_indices_are_told_from_ids_by_the_objects_under_them(detect, dog, span):
    def on_dogs(*categories):
        box, images = [11, 20, 30, 40], zip((10, 11, 12), categories, strict=True)
        return [detection(image, 1, category_id=kind, bbox=box) for image, kind in images]

    with pytest.raises(InputError, match=f"from {span}: a box on a dog has {dog}, not 18"):
        detect(on_dogs(dog, dog, dog))
    assert sorted(detect(on_dogs(dog, 18, 18)).categories) == [dog, 18, 18]


@pytest.fixture
def instances():
    box = {"bbox": [1, 2, 3, 4], "segmentation": {"counts": "ab"}}
    return {
        "images": [{"id": n, "width": 50, "height": 40, "file_name": f"{n}.png"} for n in range(4)],
        "categories": [{"id": n, "name": name} for n, name in enumerate(["things", "Dog", "tv"])],
        "annotations": [
            {"id": 8, "image_id": 1, "category_id": 1, "iscrowd": 0.0, **box},
            {"id": 6, "image_id": 3, "category_id": 1, **box},
            {"id": 7, "image_id": 1, "category_id": 2, **box},
            {"id": 9, "image_id": 2, "category_id": 1, "iscrowd": 1, **box},
        ],
    }


def test_every_instance_is_a_target_with_cocos_category(tmp_path, instances):
    (tmp_path / "own.json").write_text(json.dumps(instances, indent=1), encoding="utf-8-sig")
    games = read_instances(tmp_path / "own.json").games
    assert games.scenes.file_names == ("1.png", "3.png")
    assert games.scenes.object_ids[games.target_rows].tolist() == games.ids.tolist() == [7, 8, 6]
    assert games.scenes.categories.tolist() == [72, 18, 18]
    assert games.status.tolist() == [2, 2, 2] and games.offsets.tolist() == [0, 0, 0, 0]


def test_what_is_left_out_is_counted_and_crowds_can_be_kept(tmp_path, write, instances):
    instances["images"][0] |= {"width": None, "height": None}
    path = write(tmp_path / "own.json", [instances])
    crowds, images = read_instances(path).left_out
    assert crowds.startswith("1 annotation") and "--keep-crowds" in crowds and "2 image" in images
    assert read_instances(path, keep_crowds=True).games.ids.tolist() == [7, 8, 9, 6]
    instances["images"][1]["width"] = None
    with pytest.raises(InputError, match="image 1: it has objects, but no `width`"):
        read_instances(write(path, [instances]))


@pytest.mark.parametrize(
    ("part", "change", "cause"),
    [
        ("annotations", {"category_id": 0}, "annotation 8: unknown category 'things'"),
        ("annotations", {"category_id": 18}, "annotation 8: `category_id` 18 is not in"),
        ("annotations", {"image_id": 5}, "annotation 8: `image_id` 5 is not in"),
        ("annotations", {"bbox": [1, 2, -3, 4]}, "image 1: object 8: `bbox`"),
        ("images", {"id": 1}, "two `images`"),
        ("categories", {"id": 1}, "two `categories`"),
    ],
)
def test_bad_instances(tmp_path, write, instances, part, change, cause):
    instances[part][0] |= change
    with pytest.raises(InputError, match=f"own.json: {cause}"):
        read_instances(write(tmp_path / "own.json", [instances]))
