-- When is this function called, and with what?
--
--   $ probescript trace f x -- ./tst 2 3 4
--   0.002113 tst 4242 f x=4

local usage = [[
usage: probescript trace SPEC [EXPR...] [-p PID | -- COMMAND...]

Prints a line for each hit: seconds since the start, thread name, process id,
function, and the value of each EXPR. Without an EXPR, the parameters.
]]
check_args(usage, #arg > 0)

probe(arg[1], #arg > 1 and { unpack(arg, 2) } or nil)
