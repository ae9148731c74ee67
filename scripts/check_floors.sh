#!/usr/bin/env bash
# Run the tests with the oldest version of each dependency that pyproject.toml allows.
#   scripts/check_floors.sh [PYTEST ARGUMENTS]
set -euo pipefail
cd "$(dirname "$0")/.."
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
"python$(<.python-version)" -m venv "$home"
"$home/bin/pip" install --quiet uv
"$home/bin/uv" pip install --python "$home" --resolution lowest-direct --editable ".[test]"
"$home/bin/pytest" "$@"
