-- Prints a line like the program's own for each container, with the reason that it is incomplete as a fifth field.
local function entries(form, c)
  local all = {}
  if form == "map" then
    for key, value in pairs(c) do all[#all + 1] = key .. "=" .. value end
  else
    for i, item in ipairs(c) do all[i] = form == "multi" and item.key .. "=" .. item.value or item end
  end
  return table.concat(all, " ")
end

for form in arg[2]:gmatch("%a+") do
  local exprs = {"c=" .. arg[3], "n=$len(c)", (form == "map" or form == "list") and "found=c[key]" or nil}
  probe("t:" .. arg[1] .. "show_" .. form .. "_*", exprs, function(e)
    local found = exprs[3] and (e.found or why(e, "found")) or "-"
    print(e.func:match("show_([%w_]+)"), e.n or why(e, "n"), found, entries(form, e.c or {}), why(e, "c") or "")
  end, {max_items = 4096})
end
