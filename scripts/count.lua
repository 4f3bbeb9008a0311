-- Which of these functions are called, and how often?
--
--   $ probescript count 'parse_*' -- ./shop
--   calls:
--     6  parse_item
--     3  parse_order

local usage = [[
usage: probescript count SPEC [-p PID | -- COMMAND...]

Counts the hits of SPEC by function, and prints them at the end, largest first.
A count that may be too low reads >=464, and one that may be off either way ~464.
]]
check_args(usage, #arg == 1)

local calls = agg.count("calls")

local p = probe(arg[1], {}, function(e)
  calls:add(e.func or e.probe)
end)

-- A function that gave no event is listed too, unless it is sure that there was no call.
on_exit(function()
  for _, site in ipairs(why(calls) and p:sites() or {}) do
    if why(calls, site.func or arg[1]) then
      calls:include(site.func or arg[1])
    end
  end
  for _, func in ipairs(p:unseen()) do
    calls:include(func)
  end
end)
