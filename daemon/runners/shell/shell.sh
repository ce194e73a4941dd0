# shellcheck shell=bash
enable -f /snip/lib/session/shell.so snip_session && snip_session
