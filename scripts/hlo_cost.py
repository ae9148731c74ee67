"""The kernels that a compiled GPU program launches, and the bytes that they read and write.

Each kernel counts its operands and its result once, as if there were no cache, except that one
which only picks from an array reads no more of it than it writes. A loop of unknown length counts
once, so a dispatch counts as one update. A switch counts as its costliest branch.
"""

import math
import re
from typing import NamedTuple

_LAUNCHED = {"fusion", "custom-call", "copy", "sort", "all-reduce-start", "all-gather-start"}
_NAME = r"%[\w.-]+"
_STEP = re.compile(rf"({_NAME}) = (.+?) ([a-z][a-z0-9-]*)\((.*?)\)(?:, (.*))?$", re.MULTILINE)


class Step(NamedTuple):
    name: str
    shape: str
    operation: str
    operands: str
    attributes: str

    def calls(self, role: str) -> list[str]:
        found = re.search(rf"\b{role}=(\{{.*?\}}|{_NAME})", self.attributes)
        return re.findall(_NAME, found[1]) if found else []


def size(shape: str) -> int:
    """The bytes of an array or a tuple, such as `(f32[2,3]{1,0}, pred[])`."""
    arrays = re.findall(r"\b(?:pred|[a-z]+(\d+))\[([\d,]*)\]", shape)
    return sum(
        math.ceil(int(bits or 8) / 8) * math.prod(map(int, re.findall(r"\d+", sides)))
        for bits, sides in arrays
    )


def cost(hlo: str) -> tuple[int, int]:
    """Kernels and bytes, for one call of the program with this text on one device."""
    blocks = re.findall(rf"^(ENTRY|{_NAME}) [^\n]*\{{$(.*?)^\}}", hlo, re.MULTILINE | re.DOTALL)
    bodies = {name: [Step(*parts) for parts in _STEP.findall(body)] for name, body in blocks}

    def of_body(name: str) -> tuple[int, int]:
        sizes = {step.name: size(step.shape) for step in bodies[name]}
        costs = [of_step(step, sizes) for step in bodies[name]]
        return sum(kernels for kernels, _ in costs), sum(moved for _, moved in costs)

    def of_step(step: Step, sizes: dict[str, int]) -> tuple[int, int]:
        if step.operation == "while":
            known = re.search(r"known_trip_count\D+(\d+)", step.attributes)
            trips, (kernels, moved) = int(known[1]) if known else 1, of_body(*step.calls("body"))
            return trips * kernels, trips * moved
        if step.operation == "conditional":
            branches = step.calls("branch_computations") + step.calls("true_computation")
            branches += step.calls("false_computation")
            return max(map(of_body, branches), key=lambda cost: cost[1])
        if step.operation not in _LAUNCHED:
            return 0, 0
        fused = {inner.operation for name in step.calls("calls") for inner in bodies[name]}
        picks = "reduce" not in fused and not fused.isdisjoint({"gather", "dynamic-slice"})
        written, read = sizes[step.name], [sizes[x] for x in re.findall(_NAME, step.operands)]
        return 1, written + sum(min(each, written) if picks else each for each in read)

    return of_body("ENTRY")
