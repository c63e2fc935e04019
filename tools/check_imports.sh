#!/usr/bin/env bash
# Check the contracts under [tool.importlinter] in pyproject.toml. Needs the extra "lint".
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -R pyproject.toml sksubrec "$work"
cd "$work"
# import-linter sees only .py files, so in this copy each kernel's stub stands in for it.
find sksubrec -name '*.pyi' | while read -r stub; do mv "$stub" "${stub%i}"; done
lint-imports --no-cache
