"""COCO's 80 object categories, whose ids run from 1 to 90 with gaps."""

from functools import lru_cache

# Each row counts up from its first id.
_RUNS = {
    1: "person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light",
    11: "fire hydrant",
    13: "stop sign, parking meter, bench",
    16: "bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe",
    27: "backpack, umbrella",
    31: "handbag, tie, suitcase, frisbee, skis, snowboard, sports ball, kite, baseball bat",
    40: "baseball glove, skateboard, surfboard, tennis racket, bottle",
    46: "wine glass, cup, fork, knife, spoon, bowl",
    52: "banana, apple, sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake",
    62: "chair, couch, potted plant, bed",
    67: "dining table",
    70: "toilet",
    72: "tv, laptop, mouse, remote, keyboard, cell phone",
    78: "microwave, oven, toaster, sink, refrigerator",
    84: "book, clock, vase, scissors, teddy bear, hair drier, toothbrush",
}

CATEGORY_NAMES: dict[int, str] = {
    number: name
    for first, names in _RUNS.items()
    for number, name in enumerate(names.split(", "), start=first)
}
_IDS = {name: number for number, name in CATEGORY_NAMES.items()}


@lru_cache(maxsize=1024)
def category_id(name: str) -> int | None:
    """COCO's id for a name in any letter case, with spaces or underscores."""
    return _IDS.get(" ".join(name.lower().replace("_", " ").split()))
