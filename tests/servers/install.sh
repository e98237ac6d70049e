#!/bin/sh
# Creates .venv-mlflow and .venv-mlserver for tests/test_servers.py. Does nothing where they are up to date.
set -eu
cd "$(dirname "$0")/../.."

install() {
    venv=".venv-$1" wanted="tests/servers/$1.txt"
    cmp -s "$wanted" "$venv/installed.txt" && return
    "${PYTHON:-python3}" -m venv --clear "$venv"
    # Most of these modules are never imported, so compiling them all would be wasted.
    "$venv/bin/python" -m pip install --quiet --no-compile --requirement "$wanted"
    cp "$wanted" "$venv/installed.txt"
}

install mlflow &
first=$!
install mlserver &
second=$!
status=0
wait "$first" || status=1
wait "$second" || status=1
exit "$status"
