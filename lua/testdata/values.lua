-- TestValues supplies req, byName and byNumber.
-- luacheck: globals req byName byNumber
local check = require("check")
local equal, fails = check.equal, check.fails

equal(req.size, 0xffffffffffffffff)
equal(req.delta, -3)
equal(req.next, 0xbeef)
equal(req.lost, nil)
equal(req.name, "a\27")
equal(req.inner.colour, "RED")
equal(req.inner.on, true)
equal(req.inner.rate, 1.5)
equal(req.list[1] + req.list[3], 16)
equal(req.some[1] .. req.some.variant, "5Some")

local names = {}
for name in pairs(req) do
  names[#names + 1] = name
end
equal(table.concat(names, " "), "size delta next name inner list some")

equal(select("#", why(req, "size")), 0)
equal(table.concat({ why(req, "lost") }, ": "), "optimized_out: gone")
equal(why(req, "name"), "truncated")
equal(why(req, "list"), "truncated")
equal(why(req.list, 2), "optimized_out")
equal(why(req.list, 4), "truncated")
fails(function() why(req, "nmae") end, "no part nmae")

equal(tostring(req), [[{size=18446744073709551615, delta=-3, next=0xbeef, lost=<optimized_out>, name="a\x1b"..., ]]
  .. [[inner={colour=RED, on=true, rate=1.5}, list={7, <optimized_out>, 9, ...}, some={5, variant=Some}}]])
equal(tostring(req.inner), "{colour=RED, on=true, rate=1.5}")
equal(json(req), [[{"size":"18446744073709551615","delta":-3,"next":"0xbeef","lost":null,"name":"a\u001b",]]
  .. [["inner":{"colour":"RED","on":true,"rate":1.5},"list":[7,null,9],"some":{"1":5,"variant":"Some"}}]])

-- What the script changes is shown as it now is.
req.inner.colour, req.inner.extra, req.list[3] = "blue", { 1 }, nil
equal(tostring(req.inner), [[{colour="blue", on=true, rate=1.5, extra={1}}]])
equal(tostring(req.list), "{7, <optimized_out>, ...}")

-- A value that prints another within itself, without end.
req.again = setmetatable({}, { __tostring = function() return tostring(req) end })
assert(select(2, pcall(tostring, req)):find("nest more than"))

assert(byName["a b"] == 1 and byName.c == nil and why(byName, "c") == "optimized_out")
assert(tostring(byName) == '{["a b"]=1, c=<optimized_out>}', tostring(byName))
assert(byNumber[1] == 3 and byNumber[2] == 4)
assert(tostring(byNumber) == "{[2]=4, [1]=3, ...}", tostring(byNumber))
byName.d = true
assert(tostring(byName) == '{["a b"]=1, c=<optimized_out>, d=true}', tostring(byName))
print("ok")
