-- Which of these functions are called, and how often?
--
--   $ probescript count 'parse_*' -- ./shop
--   calls:
--     6  parse_item
--     3  parse_order

local usage = [[
usage: probescript count SPEC [-p PID | -- COMMAND...]

Counts the hits of SPEC by function, and prints them at the end, largest first.
]]

if arg[1] == "--help" or arg[#arg] == "--help" then
  io.write(usage)
  exit(0)
elseif #arg ~= 1 or arg[1]:find("^%-%-") then
  io.stderr:write(usage)
  exit(2)
end

local calls = agg.count("calls")

probe(arg[1], {}, function(e)
  calls:add(e.func or e.probe)
end)
