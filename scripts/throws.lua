-- Which C++ exceptions are thrown and which Rust panics happen, and where?
--
--   $ probescript throws -- ./errors
--   throws:
--     3  std::runtime_error
--         __cxa_throw in /usr/lib/x86_64-linux-gnu/libstdc++.so.6.0.30
--         check at /src/errors.cc:8
--         main at /src/errors.cc:17
--         ...

local usage = [[
usage: probescript throws [-p PID | -- COMMAND...]

Counts the C++ exceptions by type and stack, and the Rust panics by message and
stack, caught or not. Prints them at the end, most frequent first. To rethrow
one does not count again.
]]
check_args(usage, #arg == 0)

local throws = agg.count("throws")

-- The second argument is a std::type_info: a vtable pointer, and then the mangled name.
local function thrown(e)
  local name = e.type and demangle("_ZTS" .. e.type:gsub("^%*", "")):match("^typeinfo name for (.*)")
  throws:add(name or e.type, e.stack)
end

-- The first is a program that has the C++ library linked in.
local failure
for _, target in ipairs({ "", "libc++abi", "libstdc++" }) do
  local _, result = pcall(probe, target .. ":__cxa_throw", { "type=((char **)$arg2)[1]", "$stack" }, thrown)
  failure = result
end

-- Rust asks each panic for its payload once, for the panic hook. Which method answers says what type the payload has.
local function on_payload(methods, values, message)
  local found = false
  for _, method in ipairs(methods) do
    found = pcall(probe, ":" .. method .. "::get%return", { "$stack", unpack(values) }, function(e)
      local text = message(e)
      throws:add(text and "panic: " .. text or "panic", e.stack)
    end) or found
  end
  return found
end

-- The standard library has no types in its debug information, so a message is read from the words of the payload.
local function word(n) return ("((size_t *)$retval)[%d]"):format(n) end
local function text(pointer, length) return ("((char **)$retval)[%d][:%s]"):format(pointer, word(length)) end

-- A String ends with its length. The order of its pointer and its capacity varies, and the pointer is the greater.
local string_parts = {
  "retval=$retval:x64", "a=" .. word(0), "b=" .. word(1), "at_a=" .. text(0, 2), "at_b=" .. text(1, 2),
}
local is_rust = on_payload({ "FormatStringPayload", "begin_panic_handler::PanicPayload" }, string_parts, function(e)
  return e.a and e.b and e[e.a > e.b and "at_a" or "at_b"]
end)
if is_rust then
  local function message(e) return e.message end
  local str_parts = { "retval=$retval:x64", "message=" .. text(0, 1) }
  on_payload({ "StaticStrPayload", "StrPanicPayload" }, str_parts, message)
  -- These are for panic_any, and for a literal before the edition 2021. If their result has no type, the name may tell.
  local generic = { "std::panicking::begin_panic::Payload", "std::panicking::begin_panic::PanicPayload" }
  if not on_payload(generic, { "message=$retval:text" }, message) then
    on_payload(generic, str_parts, function(e) return e.func:find("Payload<&str>::", 1, true) and e.message end)
  end
end

if #probes() == 0 then
  error(failure, 0)
end
