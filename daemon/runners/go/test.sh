# shellcheck shell=bash
# test.sh BINARY [ARGUMENT]...: runs compiled tests, and ends as `go test` does.
started=${EPOCHREALTIME//[!0-9]/}
"$1" -test.paniconexit0 "${@:2}" 2>&1
status=$?
ms=$(((${EPOCHREALTIME//[!0-9]/} - started) / 1000))

word='ok  '
if ((status)); then
	echo "exit status $status"
	word=FAIL
fi
printf '%s\tcommand-line-arguments\t%d.%03ds\n' "$word" $((ms / 1000)) $((ms % 1000))
exit $((status != 0))
