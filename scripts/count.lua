-- Which of these functions are called, and how often?
--
--   $ probescript count 'parse_*' -- ./shop
--        CALLS  FUNCTION
--           30  parse_item
--            3  parse_order

local usage = [[
usage: probescript count SPEC [-p PID | -- COMMAND...]

Counts the hits of SPEC by function, and prints them at the end, largest first.
]]

if arg[1] == "--help" or arg[#arg] == "--help" then
  io.write(usage)
  exit(0)
elseif #arg ~= 1 then
  io.stderr:write(usage)
  exit(2)
end

local calls = {}

probe(arg[1], {}, function(e)
  local name = e.func or e.probe
  calls[name] = (calls[name] or 0) + 1
end)

on_exit(function()
  local names = {}
  for name in pairs(calls) do
    names[#names + 1] = name
  end
  table.sort(names, function(a, b)
    return calls[a] > calls[b] or calls[a] == calls[b] and a < b
  end)
  printf("%10s  %s\n", "CALLS", "FUNCTION")
  for _, name in ipairs(names) do
    printf("%10d  %s\n", calls[name], (name:gsub("%c", "?")))
  end
end)
