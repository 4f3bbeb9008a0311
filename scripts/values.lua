-- Which values does this expression have most often?
--
--   $ probescript values parse_order 'o->name' -- ./shop
--   hits:
--     2  "plum"
--     1  "fig"

local usage = [[
usage: probescript values [--all] SPEC EXPR [-p PID | -- COMMAND...]

Counts the values of EXPR at SPEC, and prints the 20 most frequent at the end,
with a count of the rest. --all prints every one.
]]

local most = arg[1] == "--all" and table.remove(arg, 1) and math.huge or 20
check_args(usage, #arg == 2)

local hits = agg.count("hits", { max_keys = most == math.huge and 2 ^ 31 or nil })

probe(arg[1], { "value=" .. arg[2]:gsub("^%s*[%w_]+%s*=", "") }, function(e)
  hits:add(texts(e).value)
end)

on_exit(function()
  local rest, others = 0, 0
  repeat -- where there are more values than max_keys, the next come into view
    local rows = hits:rows()
    for i = #rows, most + 1, -1 do
      rest, others = rest + rows[i].value, others + 1
      hits:delete(rows[i].keys[1])
    end
  until #rows <= most
  print(hits)
  if rest > 0 then
    local mark = ({ at_least = ">=", about = "~" })[why(hits) or "exact"] or ""
    printf("  %s%d more, of %s%d other value%s; --all shows them\n", mark, rest, mark, others, others > 1 and "s" or "")
  end
end)
