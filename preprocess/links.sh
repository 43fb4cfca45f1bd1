# For scripts that show `cmpt prepare` a corpus as a folder of links. They remove no link but those that they listed.
start_links() {
    links=$1
    mkdir -p "$links"
    [[ -e $links/.links ]] || return 0
    while IFS= read -r -d '' name; do
        [[ ! -L $links/$name ]] || rm "$links/$name"
    done <"$links/.links"
    rm "$links/.links"
}

add_link() {
    if [[ $(readlink "$links/$2") != "$1" ]]; then
        [[ ! -e $links/$2 && ! -L $links/$2 ]] || { echo "$links/$2 exists; move it away" >&2; exit 1; }
        ln -s "$1" "$links/$2"
    fi
    printf '%s\0' "$2" >>"$links/.links"
}
