-- Which stack asks malloc for the most?
local bytes = {}

probe("libc:malloc", {"size=$arg1:u64", "$stack"}, function(e)
  bytes[e.stack] = (bytes[e.stack] or 0) + e.size
end)

on_exit(function()
  local top = next(bytes)
  if not top then return print("malloc was not called") end
  for stack, n in pairs(bytes) do
    if n > bytes[top] then top = stack end
  end
  printf("%d bytes, %d frames:\n", bytes[top], #top)
  for i = 1, math.min(#top, 12) do
    printf("  %-32s %s:%s\n", top[i].func, top[i].file and top[i].file:match("[^/]*$"), top[i].line)
  end
end)
