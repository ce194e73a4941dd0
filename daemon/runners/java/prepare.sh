# shellcheck shell=bash
# Compiles snip.Compile, and then archives the classes that it loads, so that it starts sooner.
set -eu
javac -J-XX:TieredStopAtLevel=1 -proc:none -XDstringConcat=inline -d . /snip/lib/java/*.java
{
	mkdir /tmp/sample
	echo 'import java.util.*; class A { public static void main(String[] a) {
		new ArrayList<String>().forEach(s -> System.out.println(s + 1)); } }' >/tmp/sample/main.java
	SNIP_FILES=/tmp/sample bash /snip/lib/java/compile.sh /tmp/sample/main.java /tmp/sample/main \
		-cp "$PWD" -XX:DumpLoadedClassList=/tmp/classes
	# From elsewhere, so that the archive holds only the JDK's classes and suits any class path.
	env -C /tmp/sample java -Xshare:dump -XX:+UseSerialGC -XX:SharedClassListFile=/tmp/classes \
		-XX:SharedArchiveFile="$PWD/unfinished"
	mv unfinished javac.jsa
} &>/dev/null &
