-- How long do the calls of this function take?
--
--   $ probescript latency parse_item -- ./shop
--   latency [parse_item]: count 6, sum 15.3 us, min 1.69 us, avg 2.56 us, max 4.82 us
--     [1.02 us, 2.05 us)  2 |###########################
--     [2.05 us, 4.1 us)   3 |########################################
--     [4.1 us, 8.19 us)   1 |##############
--     p50 2.08 us, p90 4.82 us, p99 4.82 us

local usage = [[
usage: probescript latency SPEC [-p PID | -- COMMAND...]

Prints a histogram of the time from entry to return, for each function of SPEC.
]]
check_args(usage, #arg == 1)

local took = agg.hist("latency", { unit = "ns" })

probe(arg[1]:gsub("%%return$", "") .. "%return", {}, function(e)
  took:add(e.duration, e.func)
end)
