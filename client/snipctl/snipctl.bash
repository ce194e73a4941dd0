# Bash completion for snipctl. Commands and options come from its help, and names from the daemon.
# shellcheck shell=bash

# The first column of a listing.
_snipctl_names() {
	"$1" "$2" 2>/dev/null | awk 'NR > 1 { print $1 }'
}

_snipctl_candidates() {
	local snipctl=$1 current=$2 previous=$3

	if ((COMP_CWORD == 1)); then
		"$snipctl" --help | awk '/^  [a-z]/ && $1 != "snipctl" { print $1 }'
		printf '%s\n' --help --version
		return
	fi
	case $previous in
	-l | --lang | --checker-lang) _snipctl_names "$snipctl" languages ;;
	-d | --database) _snipctl_names "$snipctl" databases ;;
	-t | --tier)
		"$snipctl" languages --json 2>/dev/null |
			grep -o '"tiers":\["[^]]*' | cut -d '[' -f 2 | tr -d '"' | tr , '\n' | sort -u
		;;
	-s | --session | close) _snipctl_names "$snipctl" session ;;
	session) printf '%s\n' list close --all --user --json --help ;;
	-u | --user) compgen -u -- "$current" ;;
	--compare) printf '%s\n' lines tokens exact ;;
	--format) printf '%s\n' csv table markdown json ;;
	-w | --workspace | -p | --project | --mount | --cwd | -o | --out) compgen -d -- "$current" ;;
	*)
		[[ $current == -* ]] && "$snipctl" "${COMP_WORDS[1]}" --help 2>/dev/null |
			sed -n 's/^  \(-.,\|   \) \(--[a-z-]*\).*/\2/p'
		;;
	esac
}

# Candidates are compared as text: compgen -W would expand them.
_snipctl() {
	local candidate

	COMPREPLY=()
	case $3 in -w | --workspace | -p | --project | --mount | --cwd | -o | --out) compopt -o filenames 2>/dev/null ;; esac
	while IFS= read -r candidate; do
		[[ $candidate == "$2"* ]] && COMPREPLY+=("$candidate")
	done < <(_snipctl_candidates "$@")
	return 0
}

complete -o default -F _snipctl snipctl
