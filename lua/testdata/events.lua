-- The command is t.c.
local check = require("check")
local equal, fails = check.equal, check.fails

local events = {}
local function keep(e) events[#events + 1] = e end
probe("t:take", { "word", "big", "none", "pid" }, keep, { max_string = 4 })
probe("t:tick", keep)
equal(run(), 0)
equal(#events, 4)

-- Events outlive their handlers.
local take, tick = events[1], events[4]
equal(take.word, "marm")
equal(why(take, "word"), "truncated")
equal(take.big, 0xffffffffffffffff)
equal(select("#", why(take, "big")), 0)
equal(take.none, nil)
equal(why(take, "none"), "null")
equal(take.pid, -5)
equal(take.nosuch, nil)
fails(function() why(take, "nosuch") end, 'no value "nosuch"')
fails(function() take.word = 1 end, "cannot be changed")

equal(texts(take).word, '"marm"...')
equal(texts(take).none, "<null>")
equal(escape("é\27\255"), "é\\x1b\\xff")
equal(demangle("_ZN4shop5parseEi"), "shop::parse(int)")
equal(demangle("main"), "main")

equal(tick.n, 3)
equal(tick.pid, take.tid)
equal(tick.comm, "t")
equal(tick.probe, "t:tick")
equal(tick.func, "tick")
equal(tick.file:match("[^/]*$"), "t.c")
equal(tick.line, 1)
assert(tick.cpu >= 0 and tick.time > take.time)

local seen = {}
for name, value in pairs(take) do
  seen[#seen + 1] = name .. "=" .. value
end
equal(table.concat(seen, " "), "word=marm big=18446744073709551615 pid=-5")
equal(tostring(take):match("^%d+%.%d+ t %d+ (.*)"), [[take word="marm"... big=18446744073709551615 none=<null> pid=-5]])
assert(json({ tick }):find('"values":{"n":3}}]', 1, true))

print("ok")
