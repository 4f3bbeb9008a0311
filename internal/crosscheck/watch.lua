-- Probes each mark, which is {probe, spec, value...}, and prints "MARK AT VALUE..." for each event.
return function(marks)
  for n, mark in ipairs(marks) do
    local place, spec = mark[1], mark[2]
    local exprs = {"at=%ip", "origin=&clock_"}
    local found, problem = pcall(resolve, spec, exprs)
    if found then
      for i = 3, #mark do
        exprs[i] = ("v%d=%s"):format(i, mark[i])
      end
      local function handler(e)
        local words = {n - 1, ("%d"):format(e.at - e.origin)}
        for i = 3, #mark do
          words[i] = tostring(e["v" .. i])
        end
        print(table.concat(words, " "))
      end
      if not pcall(place, spec, exprs, handler) then
        -- A name that exists at no site is an error, and counts as nil.
        local known = {}
        for _, expr in ipairs(exprs) do
          known[#known + 1] = pcall(resolve, spec, {expr}) and expr or nil
        end
        place(spec, known, handler)
      end
    else
      io.stderr:write(("refused %d %s\n"):format(n - 1, problem))
    end
  end
end
