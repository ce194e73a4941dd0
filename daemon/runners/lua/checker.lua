-- checker.lua FILE ARG...: runs FILE so that its own crash does not end with 1, which would blame
-- the program. Runs confined.
local EXIT_CHECKER_FAILED = 3
local error, exit, stderr, traceback = error, os.exit, io.stderr, debug.traceback
local has_failed, failure = false, nil

function _G.assert(...)
  local holds, message, errno = ...
  if holds then return ... end
  if message == nil then message = "assertion failed!" end
  -- assert(io.open(name)) is how Lua raises the system's errors, and is no verdict.
  has_failed, failure = math.type(errno) ~= "integer", message
  error(message, 0)
end

local function leave(reason)
  stderr:write(traceback(tostring(reason), 2), "\n")
  exit(has_failed and rawequal(reason, failure) and 1 or EXIT_CHECKER_FAILED)
end

table.move(arg, 1, #arg + 1, 0)
local main, complaint = loadfile(arg[0])
if not main then leave(complaint) end
-- Running out of memory calls no handler.
local is_done, reason = xpcall(main, leave, table.unpack(arg))
if not is_done then leave(reason) end
