# shellcheck shell=bash
# compile.sh FILE PROGRAM: builds a Go program, or its tests if it has no main or GO_TEST is set.
set -eu
shopt -s nullglob
file=$1 program=$2
export GOCACHE=/tmp/go-cache GOPATH=${GOPATH:-$HOME/go:/usr/share/gocode} GOPROXY=off GOTOOLCHAIN=local

has_main() {
	grep -qE '^[^/"]*\bfunc\s+main\s*\(' "$@"
}

has_tests() {
	grep -qE '^[^/"]*\bfunc\s+(Test|Example|Benchmark|Fuzz)\w*\s*\(' "$@"
}

package_of() {
	sed -nE 's/^(\xef\xbb\xbf)?\s*package\s+(\w+).*/\2/p' "$1" | head -n 1
}

# Only outside a module does Go find a distribution's libraries, and imports such as "./util".
imports_need_gopath() {
	local path

	while IFS='"' read -r _ path _; do
		[[ $path == ./* && -d $path || $path == *.*/* && -d /usr/share/gocode/src/$path ]] && return
	done < <(grep -rhoE --include='*.go' '"[[:alnum:]_./-]+"' .)
	return 1
}

# script LINE: makes the program a script, which starts what was built.
script() {
	mv "$program" "$program.bin"
	printf '#!/bin/sh\n%s\n' "$1" >"$program"
}

# Go must be able to write to its cache, so it gets one of links to the prepared entries.
caches=(/snip/prepared/cache-*)
((${#caches[@]} == 0)) || cp -rs "${caches[-1]}" "$GOCACHE"

sent=("$SNIP_FILES"/*.go) name=main.go build=(build -buildmode=exe)
if [[ ${GO_TEST-} ]] || { ! has_main "$file" && has_tests "$file" "$SNIP_FILES"/*_test.go; }; then
	build=(test -c -vet=off)
	! { [[ ${GO_TEST-} ]] || has_tests "$file"; } || name=main_test.go
fi

if [[ ${SNIP_WORKSPACE-} && ! -e $SNIP_FILES/go.mod && ${#sent[@]} == 0 && $(go env GOMOD) == */go.mod ]]; then
	# The snippet joins the workspace's module, which is read-only.
	sources=("snippet_$name")
	printf '{"Replace": {"%s": "%s"}}' "${sources[0]}" "$file" >/tmp/overlay.json
	build+=(-overlay /tmp/overlay.json)
else
	cp -r "$SNIP_FILES" /tmp/snippet
	cd /tmp/snippet
	[[ ! $file -ef $SNIP_FILES/${file##*/} ]] || rm "${file##*/}"
	[[ ! -e $name ]] || mv "$name" "sent_$name"
	sources=("$name")
	for source in *.go; do
		[[ $source == *_test.go && ${build[0]} == build ]] && continue
		has_main -- "$source" && has_main "$file" && continue
		[[ $(package_of "./$source") != "$(package_of "$file")" ]] || sources+=("./$source")
	done
	cp "$file" "$name"
	[[ -e go.mod ]] || ! imports_need_gopath || export GO111MODULE=off
fi

# Without symbols it links sooner and is smaller. Tracebacks do not need them.
go "${build[@]}" -ldflags='-s -w' -o "$program" "${sources[@]}"

if [[ ${build[0]} == test ]]; then
	# shellcheck disable=SC2016
	script 'exec bash /snip/lib/go/test.sh "$0.bin" "$@"'
elif [[ ${SNIP_CHECKER-} ]]; then
	# A panic would exit with 2, which from a checker blames the program.
	# shellcheck disable=SC2016
	script 'GOTRACEBACK=crash exec "$0.bin" "$@"'
fi
