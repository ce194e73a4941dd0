# shellcheck shell=bash
# compile.sh FILE PROGRAM [JVM OPTION]...
options=(-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Xshare:auto -Xlog:disable)
[[ ! -e /snip/prepared/javac.jsa ]] || options+=(-XX:SharedArchiveFile=/snip/prepared/javac.jsa)
exec java "${options[@]}" -cp /snip/prepared "${@:3}" snip.Compile "$1" "$2"
