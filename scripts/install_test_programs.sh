#!/usr/bin/env bash
# Installs what the tests run besides Python, where it is missing: a browser, fonts for our scripts, and gettext.
set -euo pipefail
has() { command -v "$1" > /dev/null; }

missing=()
has chromium || has chromium-browser || missing+=(chromium)
has msgfmt || missing+=(gettext)
[[ $(fc-list :charset=1820 2> /dev/null) ]] || missing+=(fontconfig fonts-noto-core)
((${#missing[@]})) || exit 0

give_up() {
    echo "error: the tests need ${missing[*]} (Debian's names), and $1." \
        "Have them installed and try again, or run the other tests with .venv/bin/pytest" >&2
    exit 1
}

has apt-get || give_up "this system has no apt-get"
as_root=()
if ((EUID != 0)); then
    has sudo || give_up "you are not root and have no sudo"
    as_root=(sudo)
fi
apt_get() { "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@"; }

echo "Installing for the tests: ${missing[*]}" >&2
apt_get update || give_up "apt-get update failed"
apt_get install --yes --no-install-recommends "${missing[@]}" || give_up "apt-get could not install them"
