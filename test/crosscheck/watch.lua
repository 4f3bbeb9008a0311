-- Probes each mark, which is {spec, value...}, and prints "MARK AT VALUE..." for each event.
return function(marks)
  for n, mark in ipairs(marks) do
    local spec = mark[1]
    local exprs = {"at=%ip", "origin=&clock_"}
    local found, problem = pcall(resolve, spec, exprs)
    if found then
      for i = 2, #mark do
        exprs[i + 1] = ("v%d=%s"):format(i, mark[i])
      end
      local function handler(e)
        local words = {n - 1, ("%d"):format(e.at - e.origin)}
        for i = 2, #mark do
          words[i + 1] = tostring(e["v" .. i])
        end
        print(table.concat(words, " "))
      end
      if not pcall(probe, spec, exprs, handler) then
        -- A name that exists at no site is an error, and counts as nil.
        local known = {}
        for _, expr in ipairs(exprs) do
          known[#known + 1] = pcall(resolve, spec, {expr}) and expr or nil
        end
        probe(spec, known, handler)
      end
    else
      io.stderr:write(("refused %d %s\n"):format(n - 1, problem))
    end
  end
end
