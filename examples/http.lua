-- How long does a net/http server take for each URL path?
local took, paths = {}, {}

probe("net/http.serverHandler.ServeHTTP%return", {"path=req.URL.Path"}, function(e)
  if not took[e.path] then
    took[e.path] = {}
    table.insert(paths, e.path)
  end
  table.insert(took[e.path], e.duration / 1000)
end)

on_exit(function()
  table.sort(paths)
  printf("%-10s %8s %10s %10s\n", "path", "requests", "median us", "p99 us")
  for _, path in ipairs(paths) do
    local all = took[path]
    table.sort(all)
    printf("%-10s %8d %10.0f %10.0f\n", path, #all, all[math.ceil(#all * 0.5)], all[math.ceil(#all * 0.99)])
  end
end)
