-- When is this function called, and with what?
--
--   $ probescript trace f x -- ./tst 2 3 4
--   0.002113 tst 4242 f x=4

local usage = [[
usage: probescript trace SPEC [EXPR...] [-p PID | -- COMMAND...]

Prints a line for each hit: seconds since the start, thread name, process id,
function, and the value of each EXPR. Without an EXPR, the parameters.
]]

if arg[1] == "--help" or arg[#arg] == "--help" then
  io.write(usage)
  exit(0)
elseif #arg == 0 or arg[1]:find("^%-%-") then
  io.stderr:write(usage)
  exit(2)
end

probe(arg[1], #arg > 1 and { unpack(arg, 2) } or nil)
