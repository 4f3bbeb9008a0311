-- Which values does this expression have most often?
--
--   $ probescript values parse_order 'o->name' -- ./shop
--   hits:
--     2  "plum"
--     1  "fig"

local usage = [[
usage: probescript values SPEC EXPR [-p PID | -- COMMAND...]

Counts the values of EXPR at SPEC, and prints them at the end, most frequent first.
]]

if arg[1] == "--help" or arg[#arg] == "--help" then
  io.write(usage)
  exit(0)
elseif #arg ~= 2 then
  io.stderr:write(usage)
  exit(2)
end

local hits = agg.count("hits")

probe(arg[1], { "value=" .. arg[2]:gsub("^%s*[%w_]+%s*=", "") }, function(e)
  hits:add(texts(e).value)
end)
