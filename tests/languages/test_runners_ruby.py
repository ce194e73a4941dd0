"""A Ruby snippet runs as in the plain interpreter, from its template and from none."""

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
    "own-identity": """
pid = File.readlink('/proc/self').to_i
p $$ == pid, Process.pid == pid, Thread.main.native_thread_id == pid, Thread.list == [Thread.main]
p Process.uid == File.stat('/proc/self').uid, Object.new.object_id, defined?(SnipTemplate), ARGV
p Dir.children('/proc/self/fd').size, ENV['LD_PRELOAD'], Process.last_status, Process.times.cutime
""",
    "streams": """
[$stdin, $stdout, $stderr].each { |s| p [s, s.fileno, s.tty?, s.external_encoding, s.lineno] }
""",
    "signal-settings": """
puts File.readlines('/proc/self/status').grep(/^Sig(Blk|Cgt)/)
p %w[INT TERM HUP PIPE USR1 CHLD].map { |name| trap(name, 'DEFAULT') }
""",
    "trap": "trap('USR1') { puts 'caught'; exit }; Process.kill('USR1', $$); sleep",
    "signal-from-a-child": "begin; spawn(\"kill #{$$}\"); sleep; rescue SignalException; p $!; end",
    "terminated": "at_exit { puts 'last' }; Process.kill('TERM', $$); sleep",
    "busy-threads-take-turns": """
done = false
busy = Thread.new { nil until done }
Thread.new { sleep 0.01; done = true }
p busy.value
""",
    "timeout": "require 'timeout'; Timeout.timeout(0.01) { loop {} } rescue p $!",
    "deadlock": "begin; Queue.new.pop; rescue Exception => e; p e.class; end",
    "fibers": "p [1, 2].each.tap(&:next).next",
    "fork": "at_exit { p 1 }; Process.wait(fork { Thread.new { exit!(4) }.join }); p $?.to_i",
    "children": "p `echo a`, system('exit 3'), $?.exitstatus, IO.popen(%w[echo b], &:read)",
    "seeded": "srand(1); p rand, [1, 2, 3].shuffle",
    "libraries": "p defined?(JSON); require 'json'; require 'bigdecimal'; puts [1.5].to_json",
    "finalizer": "ObjectSpace.define_finalizer($kept = +'a', proc { puts 'freed' }); GC.start",
}


@pytest.mark.parametrize("name", SNIPPETS)
def test_a_snippet_runs_as_in_the_plain_interpreter(daemon, name):
    assert_as_bare(daemon, "ruby", SNIPPETS[name], stdin="one\ntwo\n")


@pytest.mark.sampled(4)
@pytest.mark.parametrize("name", SNIPPETS)
def test_so_it_does_without_a_template(start, name):
    daemon = start("[language ruby]\ntemplate =")

    assert_as_bare(daemon, "ruby", SNIPPETS[name], stdin="one\ntwo\n")


def test_each_fork_has_random_streams_of_its_own(daemon):
    code = "p ''.hash, rand, Random.rand, Random.new.rand, Random.seed, [*1..40].shuffle.join"
    code += "; require 'securerandom'; p SecureRandom.uuid"

    first, second = (daemon.run("ruby", code).stdout.split() for _ in range(2))

    assert first[0] == second[0] and len({*first[1:], *second[1:]}) == 12


def test_unclosed_files_are_flushed(daemon):
    assert daemon.run("ruby", "File.open('a', 'w').write('text')", fetch=["a"]).files == {
        "a": b"text"
    }
