-- Which queries does a running PostgreSQL spend its time on?
--
--   probescript examples/queries.lua -p POSTMASTER

local began, shapes = {}, {}

-- Each connection has a process of its own, so its pid pairs the two markers.
probe("%postgresql:query__start", {}, function(e) began[e.pid] = e.time end)

probe("%postgresql:query__done", {"query=$arg1:string"}, function(e)
  local start = began[e.pid]
  began[e.pid] = nil
  if not start or not e.query then return end
  local text = e.query:gsub("%s+", " "):gsub("%-?%f[%w_]%d+", "?")
  local shape = shapes[text] or {text = text, count = 0, time = 0, pids = {}, processes = 0}
  shapes[text], shape.count, shape.time = shape, shape.count + 1, shape.time + e.time - start
  if not shape.pids[e.pid] then
    shape.pids[e.pid], shape.processes = true, shape.processes + 1
  end
end)

on_exit(function()
  local rows = {}
  for _, shape in pairs(shapes) do rows[#rows + 1] = shape end
  table.sort(rows, function(a, b) return a.time > b.time end)
  print("count  processes  mean µs  query")
  for _, row in ipairs(rows) do
    printf("%5d  %9d  %7.0f  %s\n", row.count, row.processes, row.time / row.count / 1000, escape(row.text:sub(1, 72)))
  end
end)
