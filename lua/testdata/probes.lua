-- The command is t.c.
local equal = require("check").equal

local sites = resolve("t:t*", {})
equal(#sites, 2)
for i, site in ipairs(sites) do
  if site.func ~= "tick" then
    sites[i] = nil
  end
end

local site = resolve("t:tick", { "n" })[1]
equal(site.target:match("[^/]*$"), "t")
equal(site.line, 1)
equal(site.inlined, false)
equal(site.vars[1].name .. " " .. site.vars[1].type, "n int")
assert(site.vars[1].readable and site.offset > 0 and site.address >= site.offset)
assert(tostring(site):find("address=" .. hex(site.address), 1, true))

local log = ""
local filtered = attach(sites)
equal(on_event(filtered, function(e) log = log .. e.func .. " " end), filtered)

local once
once = on_event(attach({ site, site }), function(e)
  log = log .. e.n .. " "
  once:detach()
end)
equal(#probes(), 2)
equal(probes()[2], once)

run()
equal(log, "tick 1 tick tick ")
equal(tostring(filtered:stats()), "{hits=3, lost=0, faults=0, handled=3, filtered=0, unhandled=0}")
equal(tostring(probes()), "{probe t:t* (1 site)}")
equal(tostring(once), "probe t:tick (detached)")

-- A later probe is placed at once, and run() starts the last command again.
filtered:detach()
filtered:detach()
log = ""
probe("take", nil, function(e) log = e.word end, { max_string = 3 })
run()
equal(log, "mar")
equal(filtered:stats().hits, 3)

print("ok")
