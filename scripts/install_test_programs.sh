#!/usr/bin/env bash
# Installs from Debian what the tests run besides Python: a browser, fonts for our scripts, and gettext's msgfmt.
set -euo pipefail
missing=()
command -v chromium > /dev/null || missing+=(chromium)
command -v msgfmt > /dev/null || missing+=(gettext)
[[ $(fc-list :charset=1820 2> /dev/null) ]] || missing+=(fonts-noto-core)
((${#missing[@]})) || exit 0
as_root=()
((EUID == 0)) || as_root=(sudo)
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${missing[@]}"
