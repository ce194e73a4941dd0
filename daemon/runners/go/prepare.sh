# shellcheck shell=bash
# Fills Go's build cache. A compilation takes the last cache-N, and each appears only when it is whole.
set -eu
export GOCACHE=$PWD/unfinished GOPATH=/usr/share/gocode GO111MODULE=off GOTOOLCHAIN=local

# stage N PACKAGE...
stage() {
	go build "${@:2}"
	cp -rl unfinished linked
	rm -f linked/trim.txt
	mv linked "cache-$1"
}

stage 1 fmt bufio os sort strings strconv math time
{
	stage 2 testing testing/internal/testdeps container/... math/... encoding/json regexp
	stage 3 net/http
	stage 4 std
	stage 5 github.com/stretchr/testify/assert github.com/stretchr/testify/require
} &>/dev/null &
