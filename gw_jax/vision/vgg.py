"""VGG16 (Simonyan and Zisserman, 2015) up to fc8, with weights in timm's naming."""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

SIDE = 224
CLASSES = 1000
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# For each block: its channels in units of `width`, and its layers' numbers in timm's `features`.
_BLOCKS = ((1, (0, 2)), (2, (5, 7)), (4, (10, 12, 14)), (8, (17, 19, 21)), (8, (24, 26, 28)))
# Accelerators round float32 products by default, and features must not depend on the device.
_EXACT = jax.lax.Precision.HIGHEST


class VGG16(nn.Module):
    width: int = 64
    hidden: int = 4096

    @nn.compact
    def __call__(self, pixels: UInt8[Array, "photos 224 224 3"]) -> Float[Array, "photos 1000"]:
        """fc8: ImageNet's class scores, before the softmax."""
        mean, std = (jnp.array(values).reshape(1, 1, 1, 3) for values in (_MEAN, _STD))
        x = (pixels / 255 - mean) / std
        for scale, layers in _BLOCKS:
            for layer in layers:
                name = f"features.{layer}"
                x = nn.relu(nn.Conv(scale * self.width, (3, 3), precision=_EXACT, name=name)(x))
            x = nn.max_pool(x, (2, 2), strides=(2, 2))
        x = x.transpose(0, 3, 1, 2).reshape(len(x), -1)  # channels first, as fc1's weights are
        for name in ("pre_logits.fc1", "pre_logits.fc2"):
            x = nn.relu(nn.Dense(self.hidden, precision=_EXACT, name=name)(x))
        return nn.Dense(CLASSES, precision=_EXACT, name="head.fc")(x)


def from_timm(tensors: Mapping[str, np.ndarray]) -> tuple[VGG16, dict[str, Any]]:
    """The model and its variables. Raises KeyError or ValueError for other weights."""
    model = VGG16(len(tensors["features.0.bias"]), len(tensors["pre_logits.fc1.bias"]))
    pixels = jax.ShapeDtypeStruct((1, SIDE, SIDE, 3), jnp.uint8)
    params = {}
    for name, layer in jax.eval_shape(model.init, jax.random.key(0), pixels)["params"].items():
        weight, bias = tensors[f"{name}.weight"], tensors[f"{name}.bias"]
        is_conv = layer["kernel"].ndim == 4
        kernel = weight.transpose(2, 3, 1, 0) if is_conv else weight.reshape(len(weight), -1).T
        if (kernel.shape, bias.shape) != (layer["kernel"].shape, layer["bias"].shape):
            raise ValueError(f"{name} has the shapes {weight.shape} and {bias.shape}")
        params[name] = {"kernel": jnp.float32(kernel), "bias": jnp.float32(bias)}
    return model, {"params": params}
