local calls, totals, took = {}, {}, agg.stats()
probe("./t:begin", {"$stack"}, function(e)
  if not calls[e.tid] then calls[e.tid] = {} end
  calls[e.tid].began, calls[e.tid].stack = e.time, e.stack
end)
probe("./t:end", {"n=*zero"}, function(e)
  took:add(e.time - calls[e.tid].began)
  calls[e.tid].began = nil
  totals.ends = (totals.ends or 0) + 1 + e.n
end)
on_exit(function()
  local threads, stack = 0, nil
  for _, call in pairs(calls) do threads, stack = threads + 1, call.stack end
  print(took:get().count, totals.ends, threads, stack[1].func, stack[2].func)
end)
