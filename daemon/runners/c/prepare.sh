# shellcheck shell=bash
# prepare.sh COMPILER [OPTION]...: precompiles <bits/stdc++.h>, for compilations with these options.
set -eu
mkdir bits
# The compiler reads this until the precompiled one is there, and whenever that one does not suit.
printf '#pragma GCC system_header\n#include_next <bits/stdc++.h>\n' >bits/stdc++.h
echo '#include <bits/stdc++.h>' >/tmp/all.h
{
	"$@" -x c++-header /tmp/all.h -o unfinished && mv unfinished bits/stdc++.h.gch
} &>/dev/null &
