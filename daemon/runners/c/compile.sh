# shellcheck shell=bash
# compile.sh FILE PROGRAM COMPILER [OPTION]...: compiles C or C++, as FILE's name says.
set -u
shopt -s globstar nullglob
file=$1 program=$2 compiler=$3
shift 3
options=("$@" -pipe -iquote "$PWD" -iquote "$SNIP_FILES" -idirafter /tmp/headers)
# For <name.h>, the caller's files come last, so that a data file called `map` hides nothing. The
# compiler would drop an -iquote folder that is named again, hence the links.
entries=("$SNIP_FILES"/* ${SNIP_WORKSPACE:+"$PWD"/*})
((${#entries[@]} == 0)) || { mkdir /tmp/headers && ln -s -t /tmp/headers "${entries[@]}" 2>/dev/null; }
read -ra c_flags <<<"${CPPFLAGS-} ${CFLAGS-}"
read -ra libraries <<<"${LDFLAGS-} ${LDLIBS-}"
if [[ $file == *.c ]]; then
	flags=("${c_flags[@]}")
	sent=("$SNIP_FILES"/**/*.c)
else
	read -ra flags <<<"-I/snip/prepared ${CPPFLAGS-} ${CXXFLAGS-}"
	sent=("$SNIP_FILES"/**/*.{c,cc,cpp,cxx})
fi

# compile SOURCE OBJECT
compile() {
	if [[ $1 == *.c && $file != *.c ]]; then
		"$compiler" -x c -O2 -iquote "$SNIP_FILES" -idirafter /tmp/headers "${c_flags[@]}" -c "$1" -o "$2"
	else
		"$compiler" "${options[@]}" "${flags[@]}" -MD -c "$1" -o "$2"
	fi
}

link() {
	"$compiler" "${options[@]}" "${flags[@]}" -Wl,--as-needed /snip/lib/c/unbuffer.o "$@" \
		-o "$program" "${libraries[@]}" -lm
}

has_main() {
	nm --defined-only "$1" | grep -q ' T main$'
}

is_in_snippet() {
	local path paths

	# shellcheck disable=SC2162 # the list escapes blanks and line ends with backslashes
	read -a paths </tmp/main.d
	for path in "${paths[@]}"; do
		[[ $path -ef $1 ]] && return
	done
	return 1
}

# Including <iostream> is not enough.
runs_before_main() {
	readelf --sections --wide "$1" | grep -q INIT_ARRAY &&
		objdump --reloc --section=.text.startup "$1" | grep ' R_' |
		grep -qvE '_ZNSt8ios_base4Init|__dso_handle|__cxa_atexit| \.bss'
}

names_in_snippet() {
	nm "$@" /tmp/main.o | sed -n 's/.* //; /^main$/!p' | paste -sd'|'
}

# Whether a sent source would change a snippet that links without it: it runs before main, or
# defines a function that would otherwise come from a library.
is_needed_unasked() {
	local source wanted own suspects=("${sent[@]}") flags=("${flags[@]}" -O2 -fno-lto)

	wanted=$(names_in_snippet --undefined-only) own=$(names_in_snippet --defined-only --extern-only)
	# Compiling is slow. Of many, only those are tried that have such a function or a macro ahead of
	# a block, or that name something of the snippet's.
	((${#sent[@]} <= 8)) || mapfile -td '' suspects < <(grep -lZE -e "\b(${own:+$own|}constructor)\b" \
		-e "^(\w[^{;=]*\W)?(${wanted:+$wanted|}[A-Z_]+)\s*\([^;]*(\{|$)" "${sent[@]}")
	for source in "${suspects[@]}"; do
		is_in_snippet "$source" && continue
		if ! compile "$source" /tmp/trial.o 2>/dev/null; then
			echo "note: ${source#"$SNIP_FILES"/} does not compile, and is not part of the program" >&2
		elif ! has_main /tmp/trial.o; then
			nm --defined-only /tmp/trial.o | grep -qE " T ($wanted)$" && return
			runs_before_main /tmp/trial.o && return
		fi
	done
	return 1
}

# Sent sources may be data, be included by the snippet, or be programs of their own.
link_with_sent_sources() {
	local source object objects=(/tmp/main.o)

	link /tmp/main.o 2>/dev/null && ! is_needed_unasked && return
	for source in "${sent[@]}"; do
		is_in_snippet "$source" && continue
		object=/tmp/${#objects[@]}-${source##*/}.o
		compile "$source" "$object" || return
		has_main /tmp/main.o && has_main "$object" || objects+=("$object")
	done
	link "${objects[@]}"
}

# An array such as `long dp[10000000] = {1}` lies whole in the file, which would pass the cap on
# programs. So a large one travels without its zeros, and a script puts it in its own place.
leave_out_zeros() {
	(($(stat -c %s "$program") > 8 << 20)) || return 0
	rm /tmp/main.o
	fallocate --dig-holes "$program" || return 0
	(($(stat -c '%b * %B * 2 < %s' "$program"))) || return 0
	tar --sparse -cf "$program.tar" -C "${program%/*}" "${program##*/}" || return
	# shellcheck disable=SC2016
	printf '#!/bin/sh\n%s\n' 'command -p tar -xmf "$0.tar" -C "${0%/*}" && exec "$0" "$@"' >"$program"
}

# Not in a file: the message may be that there is no room for one.
messages=$(compile "$file" /tmp/main.o 2>&1)
status=$?
# C++20 took names such as `numbers` and `span`, which older programs use beside `using namespace std`.
if ((status)) && [[ $file != *.c && ${CXXFLAGS-} != *-std=* ]] && [[ $messages == *'is ambiguous'* ]]; then
	flags+=(-std=gnu++17)
	older=$(compile "$file" /tmp/main.o 2>&1) && status=0 messages=$older
fi
[[ ! $messages ]] || printf '%s\n' "$messages" >&2
((status == 0)) || exit "$status"

# Benchmarks use OpenSSL's digests, and cannot say what to link.
! grep -qE '^\s*#\s*include\s*<openssl/' "$file" || libraries+=(-lssl -lcrypto)

if ((${#sent[@]})); then
	link_with_sent_sources
else
	link /tmp/main.o
fi && leave_out_zeros
