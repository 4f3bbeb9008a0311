-- Which calls take longer than this, and with what arguments?
--
--   $ probescript slower ship 40ms -- ./shop
--   0.404988 shop 17950 ship%return ms=300 retval=300 duration=300106738

local usage = [[
usage: probescript slower SPEC DURATION [EXPR...] [-p PID | -- COMMAND...]

Prints each call of SPEC that takes longer than DURATION, with the value of each
EXPR, its result and its duration in nanoseconds. Without an EXPR, the parameters.
DURATION is a number and one of ns, us, ms, s, m and h, such as 40ms or 1.5s.
]]

local units = { ns = 1, us = 1e3, ms = 1e6, s = 1e9, m = 60e9, h = 3600e9 }
local number, unit = (arg[2] or ""):match("^(%d*%.?%d+)(%l+)$")
local limit = units[unit] and math.floor(number * units[unit])
check_args(usage, limit)

local untimed = {}

probe(arg[1]:gsub("%%return$", "") .. "%return", #arg > 2 and { unpack(arg, 3) } or nil, function(e)
  if not e.duration then
    if not untimed[e.func] then
      untimed[e.func] = true
      io.stderr:write(("some calls of %s cannot be timed: %s\n"):format(escape(e.func), select(2, why(e, "duration"))))
    end
  elseif e.duration > limit then
    print(e)
  end
end):report()
