# shellcheck shell=bash
# For the checks that source this. Usage: serve LOG COMMAND...
# Starts a server on a free port, and sets $server to its process and $url to its address.
serve() {
    : > "$1"
    "${@:2}" --host 127.0.0.1 --port 0 &>> "$1" &
    server=$!
    until url=$(grep -o 'http://127[0-9.:]*' "$1"); do
        kill -0 "$server" 2> /dev/null || { cat "$1" >&2; exit 1; }
        sleep 0.2
    done
}
