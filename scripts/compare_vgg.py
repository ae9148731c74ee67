"""Compare `gw-jax features` with an independent PyTorch VGG16 on a folder of photos, and time both.

    python scripts/compare_vgg.py PHOTOS [--weights FILE]

Needs torch. The PyTorch side shares no code with the product, preprocessing included.
"""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import tyro
from PIL import Image
from safetensors.torch import load_file
from torch import nn

from gw_jax.vision.extraction import batched_features, hub_weights, load_extractor
from gw_jax.vision.photos import Photo

TOLERANCE = 1e-3


def torch_vgg16(weights: Path) -> nn.Module:
    """Configuration D of the paper, with the module names of timm."""
    layers: list[nn.Module] = []
    channels = 3
    for block in ([64] * 2, [128] * 2, [256] * 3, [512] * 3, [512] * 3):
        for width in block:
            layers += [nn.Conv2d(channels, width, 3, padding=1), nn.ReLU(inplace=True)]
            channels = width
        layers.append(nn.MaxPool2d(2))
    hidden = {"fc1": nn.Conv2d(512, 4096, 7), "fc2": nn.Conv2d(4096, 4096, 1)}
    net = nn.ModuleDict(
        {
            "features": nn.Sequential(*layers),
            "pre_logits": nn.ModuleDict(hidden),
            "head": nn.ModuleDict({"fc": nn.Linear(4096, 1000)}),
        }
    )
    net.load_state_dict(load_file(weights))
    tail = [hidden["fc1"], nn.ReLU(), hidden["fc2"], nn.ReLU(), nn.Flatten(), net.head.fc]
    return nn.Sequential(*layers, *tail).eval()


def torch_input(path: Path) -> torch.Tensor:
    """Resize(256), CenterCrop(224), ToTensor and Normalize, as torchvision defines them."""
    photo = Image.open(path).convert("RGB")
    w, h = photo.size
    w, h = (256, int(256 * h / w)) if w <= h else (int(256 * w / h), 256)
    pixels = torch.tensor(np.array(photo.resize((w, h), Image.Resampling.BILINEAR)))
    top, left = round((h - 224) / 2), round((w - 224) / 2)
    x = pixels[top : top + 224, left : left + 224] / 255
    x = (x - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    return x.permute(2, 0, 1)


def timed(run: Callable[[], np.ndarray], repeats: int) -> tuple[np.ndarray, float]:
    """The result of a warm-up run, and the median seconds of the runs after it."""
    result, seconds = run(), []
    for _ in range(repeats):
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return result, statistics.median(seconds)


def main(photos: Path, /, weights: Path | None = None, batch: int = 16, repeats: int = 3) -> None:
    paths = sorted(photos.glob("*.jpg"))
    if not paths:
        sys.exit(f"{photos}: no .jpg photos")
    weights, batch = weights or hub_weights(), min(batch, len(paths))
    extractor, net = load_extractor(weights), torch_vgg16(weights)

    def with_jax() -> np.ndarray:
        return np.concatenate(list(batched_features(list(map(Photo, paths)), extractor, batch)))

    @torch.inference_mode()
    def with_torch() -> np.ndarray:
        batches = [paths[start : start + batch] for start in range(0, len(paths), batch)]
        return torch.cat([net(torch.stack(list(map(torch_input, b)))) for b in batches]).numpy()

    ours, our_seconds = timed(with_jax, repeats)
    theirs, their_seconds = timed(with_torch, repeats)
    difference = np.abs(ours - theirs).max()
    print(f"{len(paths)} photos; largest difference {difference:.1e} (tolerance {TOLERANCE:.0e})")
    print(f"photos a second, decoding included: gw_jax {len(paths) / our_seconds:.1f}", end=", ")
    print(f"PyTorch {len(paths) / their_seconds:.1f}")
    if not difference <= TOLERANCE:
        sys.exit("the features differ")


if __name__ == "__main__":
    tyro.cli(main, description=__doc__)
