"""Kill `gw-jax reproduce` at random moments, and check that resuming loses and changes nothing.

Flags that this script does not know go to `reproduce`, such as --config tests/tiny.toml.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def reproduce(out: Path, flags: list[str], kill_after: float | None = None) -> bool:
    """Whether the run finished before it was due to be killed."""
    command = [sys.executable, "-m", "gw_jax", "reproduce", "--out", str(out), *flags]
    try:
        run = subprocess.run(command, capture_output=True, text=True, timeout=kill_after)
    except subprocess.TimeoutExpired:  # it was sent SIGKILL
        return False
    if run.returncode:
        sys.exit(f"reproduce failed:\n{run.stderr}")
    return True


def rows(out: Path) -> list[dict]:
    return json.loads((out / "results.json").read_text("utf-8"))["rows"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--timing-seed", type=int, default=0, help="of the moments")
    options, flags = parser.parse_known_args()
    moments, kills, checked = random.Random(options.timing_seed), 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        reference, start = Path(scratch, "uninterrupted"), time.monotonic()
        reproduce(reference, flags)
        window = (time.monotonic() - start) / 3  # later runs are quicker: their code is compiled
        flags = [*flags, "--checkpoint-seconds", "0.1"]
        while kills < options.kills:
            out = Path(scratch, f"killed-{checked}")
            while True:
                moment = moments.uniform(0, window) if kills < options.kills else None
                if reproduce(out, flags, moment):
                    break
                kills += 1
                begun = len(list(out.glob("checkpoints/*")))
                print(f"kill {kills} after {moment:.1f} s, with {begun} stages begun", flush=True)
            if rows(out) != rows(reference):
                sys.exit("a resumed run's rows differ from the uninterrupted run's")
            checked += 1
    print(f"{kills} kills in {checked} runs: every row equals the uninterrupted run's")


if __name__ == "__main__":
    main()
