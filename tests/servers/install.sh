#!/bin/sh
# Creates an environment for each model server, and one with the lowest versions that evenhand declares.
# Does nothing where they are up to date.
set -eu
cd "$(dirname "$0")/../.."

install() {
    venv=".venv-$1" wanted="$2"
    [ "$wanted" = "$(cat "$venv/installed.txt" 2>/dev/null)" ] && return
    "${PYTHON:-python3}" -m venv --clear "$venv"
    printf '%s\n' "$wanted" >"$venv/wanted.txt"
    # Most of these modules are never imported, so compiling them all would be wasted.
    "$venv/bin/python" -m pip install --quiet --no-compile --requirement "$venv/wanted.txt"
    mv "$venv/wanted.txt" "$venv/installed.txt"
}

lowest=$("${PYTHON:-python3}" tests/servers/lowest.py)
install lowest "$lowest" &
jobs=$!
for server in mlflow mlserver kserve; do
    install "$server" "$(cat "tests/servers/$server.txt")" &
    jobs="$jobs $!"
done
status=0
for job in $jobs; do
    wait "$job" || status=1
done
exit "$status"
