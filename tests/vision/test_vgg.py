import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import save_file

from gw_jax.vision.extraction import load_extractor
from gw_jax.vision.vgg import from_timm

# VGG16's layers at a 32nd of its width; "M" is max pooling.
LAYERS = [2, 2, "M", 4, 4, "M", 8, 8, 8, "M", 16, 16, 16, "M", 16, 16, 16, "M"]


@pytest.fixture(scope="module")
def tensors():
    shapes, channels, index = {}, 3, 0
    for layer in LAYERS:
        if layer != "M":
            shapes[f"features.{index}"], channels = (layer, channels, 3, 3), layer
        index += 1 if layer == "M" else 2
    shapes |= {"pre_logits.fc1": (24, 16, 7, 7), "pre_logits.fc2": (24, 24, 1, 1)}
    shapes["head.fc"] = (1000, 24)
    rng, tensors = np.random.default_rng(0), {}
    for name, shape in shapes.items():
        tensors[f"{name}.weight"] = rng.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape)
        tensors[f"{name}.bias"] = rng.normal(0.05, 0.05, shape[0])
    return {name: tensor.astype(np.float32) for name, tensor in tensors.items()}


def numpy_fc8(tensors, pixels):
    """The forward pass in float64, channels first, on the weights as they are stored."""
    values = iter(tensors.values())

    def convolve(x, pad):
        weight, bias = next(values), next(values)
        x = np.pad(x, [(0, 0), (pad, pad), (pad, pad)])
        windows = sliding_window_view(x, weight.shape[2:], axis=(1, 2))
        return np.maximum(np.einsum("chwij,ocij->ohw", windows, weight) + bias[:, None, None], 0)

    x = ((pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)
    for layer in LAYERS:
        half = x.shape[1] // 2
        x = x.reshape(-1, half, 2, half, 2).max(axis=(2, 4)) if layer == "M" else convolve(x, 1)
    x = convolve(convolve(x, 0), 0)
    return next(values) @ x.ravel() + next(values)


def test_fc8_matches_numpy(tensors, tmp_path):
    coarse = np.random.default_rng(1).integers(256, size=(2, 8, 8, 3), dtype=np.uint8)
    pixels = coarse.repeat(28, axis=1).repeat(28, axis=2)
    expected = np.stack([numpy_fc8(tensors, photo) for photo in pixels])
    assert np.abs(expected[0] - expected[1]).max() > 0.05  # the photos reach the output
    save_file(tensors, tmp_path / "model.safetensors")
    found = load_extractor(tmp_path / "model.safetensors").forward(pixels)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_head_for_other_classes_is_refused(tensors):
    with pytest.raises(ValueError, match=r"head\.fc"):
        from_timm(tensors | {"head.fc.weight": tensors["head.fc.weight"][:10]})
