# shellcheck shell=bash
# What each example's `run` shares. Before it is read, MODEL holds the example's default.
#
#     run [-m MODEL] [-s STORE]        UMPIRE and PYTHON name other programs than the usual ones
# shellcheck disable=SC2034 # they use its variables
set -euo pipefail

STORE=
while getopts m:s: flag; do
    case $flag in
    m) MODEL=$OPTARG ;;
    s) STORE=$OPTARG ;;
    *) echo "usage: $0 [-m MODEL] [-s STORE]" >&2 && exit 2 ;;
    esac
done

HERE=$(cd "$(dirname "$0")" && pwd)
ROOT=$(cd "$HERE/../.." && pwd)
WORK=$(mktemp -d)
PYTHON=${PYTHON:-python3}
UMPIRE=${UMPIRE:-$(PATH=$ROOT/build:$PATH command -v umpire)} || {
    echo "umpire is neither built nor installed: see $ROOT/README.md" >&2
    exit 1
}
export UMPIRE

servers=()

stop_servers() {
    for pid in ${servers[@]+"${servers[@]}"}; do
        if kill "$pid" 2>/dev/null; then wait "$pid" || true; fi
    done
    servers=()
}

trap 'stop_servers; rm -rf "$WORK"' EXIT

step() {
    printf '\n== %s\n\n' "$1"
}

# start_server READY COMMAND...: runs it until the end, waits for READY in its log, and sets URL.
start_server() {
    local ready=$1 log
    log=$(mktemp "$WORK/log.XXXXXX")
    "${@:2}" >"$log" 2>&1 &
    servers+=($!)
    until grep -q "$ready" "$log"; do
        kill -0 $! 2>/dev/null || { cat "$log" >&2 && exit 1; }
        sleep 0.1
    done
    URL=$(sed -n 's|.*listening on \(http://[0-9.:]*\).*|\1|p' "$log")
}

# start_daemon [FLAGS]: serves MODEL on a free port, so a daemon of your own is left alone.
start_daemon() {
    start_server 'ready; ' "$UMPIRE" serve "$MODEL" --listen 127.0.0.1:0 "$@"
    export UMPIRE_URL=$URL
}

# Makes umpire_client, and the SDK under it, importable by PYTHON.
need_client() {
    export PYTHONPATH=$ROOT/clients/python/src
    "$PYTHON" -c 'import umpire_client' 2>/dev/null && return

    local venv=$ROOT/.cache/examples
    [ -d "$venv" ] || "$PYTHON" -m venv "$venv"
    PYTHON=$venv/bin/python
    "$PYTHON" -c 'import umpire_client' 2>/dev/null && return
    echo "Installing the Python client in $venv" >&2
    "$PYTHON" -m pip install --quiet "$ROOT/clients/python"
}
