# frozen_string_literal: true

# Keeps a checker's own crash from ending with 1, which would blame the program. Runs confined.

# A thread's crash would end with 0, and so accept the output.
Thread.abort_on_exception = true

# The first handler runs last.
at_exit do
  error = $! # rubocop:disable Style/SpecialGlobalVars
  next if !error || error.is_a?(SystemExit) || error.class.name&.include?('Assertion')

  $stdout.flush unless $stdout.closed?
  warn error.full_message(highlight: false)
  exit!(3)
end
