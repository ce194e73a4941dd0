# frozen_string_literal: true

# park.rb [--template]: waits for one snippet, and runs it as the plain interpreter would. With the
# option, each fork of template.rb does that. Runs confined.
# All is in a block, since a snippet can see this file's top-level variables.
lambda do
  template = ARGV == ['--template'] &&
             RubyVM::InstructionSequence.compile_file("#{__dir__}/template.rb").eval
  channel = IO.new(3, 'r+b')
  channel.syswrite('R')
  size = channel.read(8) or exit!(126)
  job = channel.read(size.hex).force_encoding(Encoding.default_external).split("\0")
               .group_by { |field| field[0] }
               .transform_values { |fields| fields.map { |field| field[1..] } }
  channel.close
  file, = job['F']
  ARGV.replace(job.fetch('A', []))
  Dir.chdir(Kernel.snippet_directory = job['C'].first)

  variables = job.fetch('E', []).to_h { |assignment| assignment.split('=', 2) }
  changed = variables.any? do |name, value|
    next if name.start_with?('SNIP_') || ENV[name] == value

    !template || template.needs_restart?("#{name}=#{value}")
  end
  if variables['SNIP_BUFFERED'] == '1'
    $stdout.sync = false
    ENV.delete('PYTHONUNBUFFERED')
  end
  ENV.update(variables)
  plain = -> { exec(RbConfig.ruby, "-r#{__dir__}/prelude.rb", file, *ARGV) }
  # A variable may matter at start. Only a main script has options, DATA, and the top-level
  # binding that ERB uses.
  plain.call if changed || File.binread(file).match?(/\A#!.* -|^__END__$|TOPLEVEL_BINDING|\bERB\b/)

  load "#{__dir__}/checker.rb" if variables['SNIP_CHECKER'] == '1'
  $PROGRAM_NAME = file
  begin
    RubyVM::InstructionSequence.compile_file(file)
  rescue SyntaxError
    plain.call
  end
end.call.eval
