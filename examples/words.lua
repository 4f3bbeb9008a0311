-- How far does each look-up walk, and which buckets do the words fall in?
local steps = agg.hist("steps of a look-up")
local buckets = agg.count("hashes by bucket")

probe("find;return entry", {"steps"}, function(e) steps:add(e.steps) end)
probe("hash%return", {}, function(e) buckets:add(e.retval) end)
