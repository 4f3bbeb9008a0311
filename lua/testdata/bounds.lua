-- The command calls f(x) and g(x) for x from 1 to 3.
-- lose(p, n) and set_bound(site, kind) stand in for a back end and the resolver.
-- luacheck: globals lose set_bound shared agg os
local cases = {}

-- One that has been read is not printed at the end.
local all = {}
for kind, make in pairs(agg) do
  agg[kind] = function(...) all[#all + 1] = make(...) return all[#all] end
end

-- Each case makes its probes, and returns the one that loses 7 events and a function that checks the outcome.
local function case(make) cases[#cases + 1] = { make() } end

local function is(got, want)
  if got ~= want then error(("got %s, want %s"):format(got, want), 2) end
end

case(function() -- another probe's figures stay exact
  local a, b = agg.count("a"), agg.count("b")
  probe("g", function() b:add() end)
  local p = probe("f", function(e) a:add(e.x) end)
  return p, function()
    is(tostring(a), "a:\n  >=1  1\n  >=1  2\n  >=1  3\n  (7 events were lost)")
    is(a:rows()[1].bound, "at_least") is(why(a, 99), "at_least") is(select(2, why(a, 1)), "7 events were lost")
    is(why(p), "at_least") is(p:stats().bound, nil)
    assert(json(a):find('"value":1,"bound":"at_least"}],"dropped":0,"skipped":0,"lost":7,', 1, true))
    is(tostring(b), "b: 3") is(why(b), nil) is(b:rows()[1].bound, nil)
    a:clear()
    is(why(a), nil) is(tostring(a), "a: empty")
  end
end)

case(function() -- a handler that never ran, through a function and a table
  local by = { a = agg.count("a") }
  local function note() by.a:add() end
  return probe("never", function() note() end), function() is(tostring(by.a), "a: >=0\n  (7 events were lost)") end
end)

case(function() -- the direction; the values that arrive say nothing about the sign of those that were lost
  local up, signed, down, mixed, h = agg.sum("up"), agg.sum(), agg.sum("down"), agg.sum("mixed"), agg.hist("h")
  local fixed, lengths, either, unseen = agg.sum(), agg.sum(), agg.sum(), agg.sum()
  return probe("f", { "x", "u=x:u32" }, function(e)
    up:add(e.u) signed:add(e.x) down:add(-e.u) mixed:add(2 * e.x - 3) h:add(e.u)
    fixed:add(8) lengths:add(#e.comm) either:add(e.u or 0)
    if e.x > 3 then unseen:add(-1) else unseen:add(1) end
  end), function()
    is(why(up), "at_least") is(why(fixed), "at_least") is(why(lengths), "at_least") is(why(either), "at_least")
    is(why(signed), "about") is(why(down), "about") is(why(unseen), "about")
    is(tostring(mixed):match("[^\n]*"), "mixed: ~3")
    is(h:rows()[1].bound, "about")
    is(tostring(h):gsub(" |#+", ""), "h: count >=3, sum >=6, min ~1, avg ~2, max >=3\n  1       >=1\n  [2, 4)  >=2\n" ..
      "  p50 ~2, p90 ~3, p99 ~3\n  (7 events were lost)")
  end
end)

case(function() -- rows that only another probe feeds
  local named, fixed, values = agg.count(), agg.count(), agg.count()
  probe("g", function(e) named:add("calls", e.func) fixed:add("load") values:add(e.x + 10) end)
  return probe("f", function(e) named:add("calls", e.func) fixed:add("f") values:add(e.x) end), function()
    is(why(named, "calls", "f"), "at_least") is(why(named, "calls", "g"), nil)
    is(why(fixed, "f"), "at_least") is(why(fixed, "load"), nil)
    is(why(values, 11), "at_least")
  end
end)

case(function() -- state that passes between handlers, and on to the body
  local open, unmatched, calls, later, summary = {}, agg.count(), agg.count(), agg.count(), agg.sum()
  probe("g", function(e)
    calls:add()
    if not open[e.x] then unmatched:add() else shared = e.x end
  end)
  probe("g", function() later:add(shared) end)
  return probe("f", function(e) open[e.x] = true end), function()
    is(why(unmatched), "about") is(why(later, 1), "about") is(why(calls), nil)
    assert(json(unmatched):find('"lost":7,'))
    summary:add(#open)
    is(why(summary), "about")
    unmatched:clear()
    is(why(unmatched), "about")
  end
end)

case(function() -- a handler's own state
  local n, seen, calls, firsts, early = 0, {}, agg.count(), agg.count(), agg.count()
  return probe("f", function(e)
    n, seen[e.x] = n + 1, (seen[e.x] or 0) + 1
    for _ = 1, n do end
    calls:add(e.x)
    if seen[e.x] == 1 then firsts:add() end
    if n > 2 then return end
    early:add()
  end), function() is(why(calls, 1), "at_least") is(why(firsts), "about") is(why(early), "about") end
end)

case(function() -- a timer that copies one aggregation into another, and a handler that clears
  local a, rates, cleared = agg.count(), agg.stats(), agg.count()
  every(3600, function() rates:add(a:get()) a:clear() end)
  probe("g", function() cleared:add() end)
  lose(probe("never", function() cleared:clear() end), 1)
  return probe("f", function() a:add() end), function()
    is(why(a), "at_least") is(why(rates), "about") is(why(cleared), "about")
  end
end)

case(function() -- figures that come by way of any built-in function
  local a, encoded, printed, formatted, own = agg.count("a"), agg.sum(), agg.sum(), agg.sum(), agg.count()
  local function note(x) own:add(tostring(x)) end
  every(3600, function() encoded:add(#json(a)) end)
  every(3600, function() printed:add(#tostring(a)) end)
  every(3600, function() formatted:add(#("%s"):format(a)) end)
  return probe("f", function(e) a:add() note(e.x) end), function()
    is(why(a), "at_least")
    is(why(encoded), "about") is(why(printed), "about") is(why(formatted), "about") is(why(own, "1"), "at_least")
  end
end)

case(function() -- the account of a probe, also of one without a handler
  local handled, listed, other = agg.sum(), agg.sum(), agg.sum()
  local p, q = probe("never"), probe("g", function() end)
  every(3600, function() handled:add(p:stats().handled) end)
  every(3600, function() listed:add(probes()[1]:stats().handled) end)
  every(3600, function() other:add(q:stats().handled) end)
  return p, function()
    is(why(handled), "about") is(why(listed), "about") is(why(other), nil)
    on_event(p, function() end) -- or it would print its loss
  end
end)

case(function() -- state in a library, which a handler that never ran would have put there
  local kept, rounded, seen = agg.sum(), agg.sum(), {}
  every(3600, function() kept:add(os.n or 0) end)
  probe("g", function(e) rounded:add(math.floor(e.x)) end)
  return probe("never", function(e) os.n, seen[math.floor(e.x)] = 1, true end), function()
    is(why(kept), "about") is(why(rounded), nil) is(next(seen), nil)
  end
end)

case(function() -- sites
  local sites = { resolve("f")[1], resolve("g")[1], resolve("never")[1] }
  set_bound(sites[1], "about")
  set_bound(sites[3], "at_least")
  local calls, values, events = agg.count("calls"), agg.count(), {}
  local p = on_event(attach(sites), function(e) calls:add(e.func or e.probe) values:add(e.x) end)
  on_event(attach(sites), function(e) events[e.func] = e end)
  return nil, function()
    calls:include("never")
    is(tostring(calls), "calls:\n   ~3  f\n    3  g\n  >=0  never\n  (it is merged)\n  (it is inlined)")
    is(why(values, 1), "about") is(p:sites()[1].bound, "about") is(p:sites()[2].bound, nil)
    is(p:stats().bound, "about") is(why(events.f), "about") is(why(events.g), nil)
    assert(not json(calls):find("lost"))
  end
end)

run()
for _, c in ipairs(cases) do
  if c[1] then lose(c[1], 7) end
end
for _, c in ipairs(cases) do c[2]() end
for _, a in ipairs(all) do a:rows() end
print("ok")
