probe("tst:f", {"x"}, function(e) print(e.x) end)
