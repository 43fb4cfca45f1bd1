#!/usr/bin/env bash
# Puts spaCy's English pipeline and WordNet into a virtual environment: from their makers or, where those cannot be
# reached, from conda-forge and Debian.
set -euo pipefail
(($# == 1)) || { echo "usage: $0 VENV" >&2; exit 2; }
venv=$(cd "$1" && pwd)
python=$venv/bin/python
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

has_pipeline() { "$python" -c "import importlib.util as u; exit(not u.find_spec('en_core_web_sm'))"; }
has_wordnet() { [[ -e $venv/nltk_data/corpora/wordnet.zip || -e $venv/nltk_data/corpora/wordnet/lexnames ]]; }

# Arguments: the program that the second source needs, and what could not be fetched from the first.
need() {
    command -v "$1" > /dev/null && return
    echo "error: could not download $2 from its makers, and there is no $1 to fetch it elsewhere;" \
        "check the network, and try again" >&2
    exit 1
}

pipeline_from_conda_forge() {
    need micromamba "spaCy's en_core_web_sm"
    micromamba create --quiet --yes --no-deps --prefix "$scratch/conda" --channel conda-forge spacy-model-en_core_web_sm
    find "$scratch/conda" -name 'en_core_web_sm*' -prune -exec \
        cp -r {} "$("$python" -c "import sysconfig; print(sysconfig.get_path('purelib'))")" \;
}

wordnet_from_debian() (
    need apt-get WordNet
    cd "$scratch"
    packages=(wordnet-base wordnet-sense-index)
    apt-get download "${packages[@]}" || { apt-get update && apt-get download "${packages[@]}"; }
    for package in *.deb; do dpkg-deb --extract "$package" debian; done
    # Debian has the table of lexicographer files only as a manual page.
    gzip -dc debian/usr/share/man/man5/lexnames.5*.gz | awk -F '\t' '/^[0-9][0-9]\t/ {
        sub(/ +$/, "", $2)
        print $1 "\t" $2 "\t" ($2 ~ /^noun/ ? 1 : $2 ~ /^verb/ ? 2 : $2 ~ /^adj/ ? 3 : 4)
    }' > debian/usr/share/wordnet/lexnames
    mkdir -p "$venv/nltk_data/corpora"
    mv debian/usr/share/wordnet "$venv/nltk_data/corpora/wordnet"
)

has_pipeline || "$python" -m spacy download en_core_web_sm 2> "$scratch/log" || pipeline_from_conda_forge
has_wordnet || "$python" -m nltk.downloader -q -e -d "$venv/nltk_data" wordnet < /dev/null 2> "$scratch/log" || true
has_wordnet || wordnet_from_debian
has_pipeline && has_wordnet
