# shellcheck shell=bash
# A checker's bash reads this first. A missing program in a condition or a substitution would only
# make the test fail, and so blame the program under judgement. Runs confined.
export SNIP_CHECKER_PID=${SNIP_CHECKER_PID:-$$}

command_not_found_handle() {
	echo "$0: line ${BASH_LINENO[0]}: $1: command not found" >&2
	kill -ABRT "$SNIP_CHECKER_PID"
	return 127
}
