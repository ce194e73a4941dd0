# shellcheck shell=bash
# compile.sh FILE PROGRAM [OPTION]...: compiles a Rust program, or its tests if it has no main.
set -u
shopt -s nullglob
file=$1 program=$2
shift 2
read -ra flags <<<"${RUSTFLAGS-}"
# rustc refuses a second edition.
[[ ${RUSTFLAGS-} == *--edition* ]] || flags+=(--edition 2021)

# `mod` and `include_str!` look beside the source, so it is compiled among links to the caller's files.
mkdir /tmp/snippet && cp "$file" /tmp/snippet/main.rs || exit
for folder in "$SNIP_FILES" ${SNIP_WORKSPACE:+"$PWD"}; do
	entries=("$folder"/*)
	# The first of a name wins.
	((${#entries[@]} == 0)) || ln -s -t /tmp/snippet "${entries[@]}" 2>/dev/null
done
command=(rustc "$@" "${flags[@]}" --remap-path-prefix /tmp/snippet/= /tmp/snippet/main.rs -o "$program")

grep -qE '#\[\s*(test|cfg\(test\))\s*\]' "$file" || exec "${command[@]}"
# Not in a file: the message may be that there is no room for one.
messages=$("${command[@]}" 2>&1)
status=$?
# E0601: there is no main.
[[ $'\n'$messages == *$'\nerror[E0601]'* ]] && exec "${command[@]}" --test
[[ ! $messages ]] || printf '%s\n' "$messages" >&2
exit "$status"
