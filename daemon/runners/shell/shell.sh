# shellcheck shell=bash
# The builtin checks for the parts of bash that it uses. Only the version vouches for their types.
if ((BASH_VERSINFO[0] != 5)); then
	echo "bash $BASH_VERSION is not supported: sessions need bash 5" >&2
elif enable -f /snip/lib/session/shell.so snip_session; then
	snip_session
else
	echo "bash $BASH_VERSION is not supported: it lacks loadable builtins" >&2
fi
exit 126
