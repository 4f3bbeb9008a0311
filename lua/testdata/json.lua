local check = require("check")
local equal, fails = check.equal, check.fails

equal(json(nil), "null")
equal(json({}), "[]")
equal(json({ 1, -2, 0.25, "a\n", false, {} }), [=[[1,-2,0.25,"a\n",false,[]]]=])
equal(json({ z = 1, a = { b = 2 } }), [[{"z":1,"a":{"b":2}}]])
equal(json({ "a", [4000000] = "b" }), [[{"1":"a","4000000":"b"}]])
equal(json({ 9007199254740992, 9007199254740993, -9007199254740993 }),
  [=[[9007199254740992,"9007199254740993","-9007199254740993"]]=])
equal(json("\255"), [[{"base64":"/w=="}]])
equal(json(math.huge * 2), [["inf"]])

local shared = { 1 }
equal(json({ shared, shared }), "[[1],[1]]")
shared[2] = shared
fails(function() json(shared) end, "holds itself")
fails(function() json({ print }) end, "cannot hold a function")
fails(function() json({ [{}] = 1 }) end, "cannot hold a table as a key")

local doubling = {}
for _ = 1, 60 do
  doubling = { doubling, doubling }
end
fails(function() json(doubling) end, "parts")

print("ok")
