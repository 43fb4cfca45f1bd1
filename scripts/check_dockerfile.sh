#!/usr/bin/env bash
# Runs the Dockerfile's steps in a clean Debian root, for a machine without Docker, and then its server, on a stored
# model. It needs root and debootstrap. FOLDER is new, or holds the clean root of an earlier check.
set -euo pipefail
(($# == 1)) || { echo "usage: $0 FOLDER" >&2; exit 2; }
mkdir -p "$1"
work=$(cd "$1" && pwd)
root=$work/root user=root
cd "$(dirname "$0")/.."
source scripts/serving.sh
export CMPT_API_KEY=key

# The root uses this machine's certificates and apt's settings, as a build behind its proxy would have to.
inside() {
    exec env -i PATH=/usr/sbin:/usr/bin CMPT_API_KEY=$CMPT_API_KEY PIP_CERT=/host.crt chroot --userspec "$user" "$root" "$@"
}

from() {
    local suite=${1#debian:}
    [[ -d $work/clean ]] || { debootstrap --variant=minbase "${suite%-slim}" "$work/new" > "$work/log" && mv "$work/new" "$work/clean"; }
    rm -rf "$root"
    cp -a "$work/clean" "$root"
    cp /etc/hosts "$root/etc"
    cp /etc/ssl/certs/ca-certificates.crt "$root/host.crt"
    apt-config dump | grep -E '^Acquire::(Check-|https?::Proxy)' > "$root/etc/apt/apt.conf.d/99host" || true
}

copy() {
    local sources=("${@:1:$#-1}")
    [[ $1 != . ]] || mapfile -t sources < <(sed -n 's/^!//p' .dockerignore)
    mkdir -p "$root${!#}"
    cp -r "${sources[@]}" "$root${!#}"
}

while read -r -u 3 step rest; do
    read -r -a words <<< "$rest"
    [[ $step == '#' ]] || echo "$step $rest"
    case $step in
        FROM) from "$rest" ;;
        RUN) (inside sh -c "$rest") &> "$work/log" || { tail "$work/log" >&2; exit 1; } ;;
        COPY) copy "${words[@]}" ;;
        USER) user=$rest:$rest ;;
        ENTRYPOINT) read -r -a command <<< "${rest//[][\",]/}" ;;
        EXPOSE | '#') ;;
        *) echo "this script does not know $step" >&2; exit 1 ;;
    esac
done 3< Dockerfile

cp -r tests/stored/format3/model "$root/model"
serve "$work/log" inside "${command[@]}"
trap 'kill $server' EXIT
answer=$(curl --silent --show-error "$url/translate" -d "q=ཀ ཁ&source=auto&target=zh&api_key=$CMPT_API_KEY")
owner=$(stat -c %u "/proc/$server")
echo "The server, of user $owner, answers $answer. /opt/cmpt takes $(du -s --si "$root/opt/cmpt" | cut -f 1)."
[[ $answer == *'"translatedText":"甲乙"'* && $owner != 0 && ! -e $root/usr/bin/cc ]]
