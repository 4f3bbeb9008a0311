-- What does a program read?
probe("libc:read%return", {"fd=$arg1:s32", "data=$arg2[:$retval]"}, function(e)
  printf("fd %d: %s\n", e.fd, json(e.data))
end, {max_string = 40})
