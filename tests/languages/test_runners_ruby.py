"""A Ruby snippet runs as in the plain interpreter."""

import pytest
from bare import assert_as_bare

SNIPPETS = {
    "main": "p self, local_variables, __FILE__ == $0, __dir__, __method__",
    "backtrace": "def f = raise(ArgumentError, 'boom')\nf",
    "cause": "begin\n  1 / 0\nrescue\n  raise 'second'\nend",
    "printed-backtrace": "begin\n  raise 'x'\nrescue => e\n  puts e.backtrace, e.full_message\nend",
    "highlight": "word = 'a'\nword.upcaes",
    "syntax-error": "puts 1\ndef f(\nputs 'x' 1 2",
    "parser-warning": "p({ a: 1, a: 2 })",
    "missing-library": "begin\n  require 'nothing'\nrescue LoadError => e\n  p e\nend",
    "exit": "at_exit { p $!.status }; exit 3",
    "abort": "abort 'gave up'",
    "top-level-return": "puts 1; return; puts 2",
    "top-level-method": "def f = 1\np Object.private_method_defined?(:f)",
    "magic-comment": "# frozen_string_literal: true\np 'a'.frozen?",
    "data": "puts DATA.read\n__END__\nthe data",
    "erb": "require 'erb'; name = 'you'; puts ERB.new('hi <%= name %>').result",
    "options": "#!/usr/bin/ruby -w\np $VERBOSE",
    "gets": "puts gets, ARGF.read",
    "deep-recursion": "def f(n) = n.zero? ? 0 : 1 + f(n - 1)\np f(9000)",
    "stack-overflow": "def f = f\nbegin; f; rescue SystemStackError => e; p e; end",
}


@pytest.mark.parametrize("name", SNIPPETS)
def test_a_snippet_runs_as_in_the_plain_interpreter(daemon, name):
    assert_as_bare(daemon, "ruby", SNIPPETS[name], stdin="one\ntwo\n")


def test_unclosed_files_are_flushed(daemon):
    assert daemon.run("ruby", "File.open('a', 'w').write('text')", fetch=["a"]).files == {
        "a": b"text"
    }
