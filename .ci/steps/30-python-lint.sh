#!/usr/bin/env bash
# All Python is formatted, passes ruff and is typed.
source "$(dirname "$0")/../lib.sh"

need_python
export RUFF_CACHE_DIR=$TOOLS/ruff MYPY_CACHE_DIR=$TOOLS/mypy
mapfile -t files < <(git ls-files --cached --others --exclude-standard '*.py')
ruff format --check "${files[@]}"
ruff check "${files[@]}"
# Each folder is a program of its own, whose modules may be named like another's.
dirname "${files[@]}" | sort -u | while read -r folder; do
    find "$folder" -maxdepth 1 -name "*.py" ! -name "test_*" ! -name conftest.py -exec mypy --strict {} +
done
