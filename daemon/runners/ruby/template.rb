# frozen_string_literal: true

# Forks a runner for each new sandbox, and ends only in a runner, giving snip_template.so's module.
# It has no capabilities, no network and a read-only root, and never sees a snippet.

# As in template.h.
file_kind = 0
imports_kind = 1

# A fork would lose a library's threads, and repeat its random numbers and its idea of the pid.
abort 'a template cannot start with RUBYOPT' if ENV.key?('RUBYOPT')
abort 'a template cannot have threads' unless Thread.list.one?

require '/snip/lib/ruby/snip_template.so'
template = Object.send(:remove_const, :SnipTemplate)
# What comes first on the path may walk ENV, which takes no call of getenv().
template.note_all_read if ENV.key?('RUBYLIB')

files = $LOADED_FEATURES.select { |feature| feature.start_with?('/') }
folders = $LOAD_PATH.map { |folder| File.expand_path(folder) } + files.map { File.dirname(_1) }
if defined?(Gem)
  folders += [Gem.default_specifications_dir, *Gem.path.map { |home| "#{home}/specifications" }]
end
[RbConfig.ruby, *files].each { |file| template.depend_on(file, file_kind) }
folders.uniq.each do |folder|
  folder = File.dirname(folder) until File.exist?(folder)
  template.depend_on(folder, imports_kind)
end

# The third collection makes what has survived old, so that a fork's minor ones leave it alone.
3.times { GC.start }
template.serve_in_fork
# It returns a pid only if this Ruby has forked by some other means than the library's.
exit!(1) if fork

# Before Ruby 3.3, a fork keeps its parent's.
if Thread.main.respond_to?(:native_thread_id) && Thread.main.native_thread_id != Process.pid
  thread_id = Process.pid
  Thread.main.define_singleton_method(:native_thread_id) { thread_id }
end
template
