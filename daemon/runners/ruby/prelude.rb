# frozen_string_literal: true

# What every Ruby snippet needs, whether park.rb or the plain interpreter runs it. Runs confined.

# A run may be killed at any moment, and what it printed must not die with it.
$stdout.sync = ENV['SNIP_BUFFERED'] != '1'
$LOAD_PATH.push('.')
load "#{__dir__}/checker.rb" if ENV['SNIP_CHECKER'] == '1'

# Keeps the runner's frames out of backtraces.
class Exception
  alias whole_backtrace backtrace
  private :whole_backtrace

  def backtrace
    lines = whole_backtrace
    ours = ->(line) { line.start_with?('/snip/lib/ruby/') }
    lines&.any?(&ours) ? lines.reject(&ours) : lines
  end
end

# The snippet's file lies in a folder of its own; its neighbours are in the working directory.
module Kernel
  snippet_directory = Dir.pwd
  define_singleton_method(:snippet_directory=) { |directory| snippet_directory = directory }

  remove_method :require_relative
  define_method(:require_relative) do |name|
    from = caller_locations(1, 1).first
    file = from.absolute_path || from.path
    base = file.start_with?('/snip/code/') ? snippet_directory : File.dirname(file)
    require File.expand_path(name, base)
  end
  private :require_relative
end
