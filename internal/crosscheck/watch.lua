-- A warning names the line that made the call, so each mark has a function on its own line that makes its calls.
-- Probes each mark, which is {caller, spec, value...}, and prints "MARK AT VALUE..." for each event.
return function(marks)
  for n, mark in ipairs(marks) do
    local call, spec = mark[1], mark[2]
    local exprs = {"at=%ip", "origin=&clock_"}
    local found, problem = pcall(call, resolve, spec, exprs)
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
      if not pcall(call, probe, spec, exprs, handler) then
        -- A name that exists at no site is an error, and counts as nil.
        local known = {}
        for _, expr in ipairs(exprs) do
          known[#known + 1] = pcall(call, resolve, spec, {expr}) and expr or nil
        end
        call(probe, spec, known, handler)
      end
    else
      io.stderr:write(("refused %d %s\n"):format(n - 1, problem))
    end
  end
end
