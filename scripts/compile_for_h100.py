"""Compile each program of the `paper` preset for H100s, at the official data's size, with no GPU.

Needs `pip install ".[cuda13]"` on Linux. Memory and kernels are the compiler's own figures, for one
card. Traffic is an estimate of what those kernels read and write. None of it is a timing.
"""

import json
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tyro
from hlo_cost import cost
from jax.experimental import topologies
from jax.sharding import AxisType, Mesh
from programs import Job, jobs, traced

import gw_jax as gw
from gw_jax.cli.printing import print_table
from gw_jax.runtime.devices import AXIS
from gw_jax.runtime.tuning import compiler_options
from gw_jax.settings.presets import checked, read_config

# NVIDIA's figures for the H100 SXM, in the fields of XLA's GpuTargetConfigProto.
_CARD = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "device_memory_size": 81_000 * 2**20,
    "memory_bandwidth": 3_350 * 10**9,
    "l2_cache_size": 50 * 2**20,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "shared_memory_per_block": 48 * 2**10,
    "shared_memory_per_block_optin": 227 * 2**10,
    "shared_memory_per_core": 228 * 2**10,
    "registers_per_block_limit": 2**16,
    "registers_per_core_limit": 2**16,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "cuda_compute_capability": "{ major: 9 }",
}
_SOFTWARE = (
    'platform_name: "CUDA" runtime_version { major: 13 } dnn_version_info { major: 9 minor: 22 }'
)
_MEMORY = ("arguments_gb", "temporaries_gb", "results_gb")


@dataclass(frozen=True)
class Options:
    only: tuple[str, ...] = ()
    """The jobs to compile, such as expert and reinforce. Default: all."""
    devices: tuple[int, ...] = (1, 8)
    """The numbers of cards to compile for."""
    config: Path | None = None
    """A TOML file of settings, over the paper preset unless it names another."""
    json: bool = False
    """Print JSON."""


def h100s(count: int) -> Mesh:
    """Cards that can be compiled for, but not run on."""
    card = " ".join(f"{name}: {value}" for name, value in _CARD.items())
    target = f'gpu_device_info {{ {card} }} {_SOFTWARE} device_description_str: "NVIDIA H100"'
    jax.devices()  # JAX finds its CUDA plugin when it first looks for devices
    try:
        found = topologies.get_topology_desc(
            "", "cuda", target_config=target, topology=f"1x1x{count}"
        )
    except (NotImplementedError, RuntimeError) as error:
        raise gw.InputError(f'cannot compile for CUDA: pip install ".[cuda13]" ({error})') from None
    return Mesh(np.array(found.devices), (AXIS,), axis_types=(AxisType.Auto,))


def weigh(program: Any) -> dict[str, float]:
    start = time.perf_counter()
    untuned = {"xla_gpu_autotune_level": "0"}  # autotuning needs a card
    compiled = program.lower().compile(compiler_options("gpu", training=True) | untuned)
    seconds, memory = time.perf_counter() - start, compiled.memory_analysis()
    kernels, traffic = cost(compiled.as_text())
    return {
        "kernels": kernels,
        "traffic_gb": traffic / 1e9,
        "arguments_gb": memory.argument_size_in_bytes / 1e9,
        "temporaries_gb": memory.temp_size_in_bytes / 1e9,
        "results_gb": (memory.output_size_in_bytes - memory.alias_size_in_bytes) / 1e9,
        "compile_seconds": seconds,
    }


def row(name: str, job: Job, mesh: Mesh) -> dict[str, Any]:
    """The sum of a job's programs, and the memory of the one that holds most."""
    parts = [weigh(program) for _, program in traced(job, mesh)]
    largest = max(parts, key=lambda part: sum(part[key] for key in _MEMORY))
    figures = {
        key: round(largest[key] if key in _MEMORY else sum(part[key] for part in parts), 3)
        for key in largest
    }
    print(f"{name} on {mesh.size}: {figures['compile_seconds']:.0f} s", file=sys.stderr)
    return {"program": name, "devices": mesh.size, "items": job.items, "unit": job.unit} | figures


def line(row: dict[str, Any]) -> list[str]:
    return [
        row["program"],
        str(row["devices"]),
        f"{row['items']:,} {row['unit']}",
        f"{row['kernels']:,}",
        f"{row['traffic_gb'] * row['devices'] * 1e6 / row['items']:,.1f}",
        f"{sum(row[key] for key in _MEMORY):.1f}",
        f"{row['compile_seconds']:.0f}",
    ]


def main(options: Options) -> None:
    jax.config.update("jax_platforms", "cpu")
    config = gw.preset("paper")
    if options.config:
        config = read_config(options.config, default="paper")
    checked(config)
    known = jobs(config)
    if unknown := [name for name in options.only if name not in known]:
        raise gw.InputError(f"no job is called {unknown[0]!r}: choose from {', '.join(known)}")
    if min(options.devices, default=0) < 1:
        raise gw.InputError("--devices must be positive")
    meshes = [h100s(count) for count in options.devices]
    rows = [row(name, known[name], mesh) for mesh in meshes for name in options.only or known]
    if options.json:
        print(json.dumps({"preset": config.preset, "jax": jax.__version__, "rows": rows}, indent=1))
    else:
        header = "job", "cards", "work", "kernels", "kB each", "GB held", "compile s"
        print_table("Compiled for H100s, and not run", header, [line(row) for row in rows])


if __name__ == "__main__":
    try:
        main(tyro.cli(Options, description=__doc__))
    except (gw.InputError, OSError) as error:
        raise SystemExit(error) from None
