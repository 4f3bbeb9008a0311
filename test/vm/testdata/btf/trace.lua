local stacks = {}
probe("kernel:vfs_write", {"count", "buf[:count]", "file->f_path.dentry->d_name.name:string", "$stack"}, function(e)
  print(e.func, e.count, e.buf, e.name, e.stack[1].func, e.stack[2].func,
    e.stack[3].func ~= "ksys_write", stacks[e.stack])
  stacks[e.stack] = "seen"
end)
probe("kernel:vfs_read%return", {"count", "*pos", "buf[:$retval]", "after=$exit(*pos)", "$stack"}, function(e)
  if e.count == 16 then
    print(e.func, e.retval, e.buf, e.pos, e.after, e.duration > 0,
      e.stack[2].func:match("pread64"), why(e, "stack") == nil)
  end
end)
-- On x86-64 populate lies on the stack.
probe("kernel:do_mmap%return", {"len", "$exit(*populate)"}, function(e)
  if e.len == 3 * 4096 then print(e.func, e.populate) end
end)
probe("kernel:m_show", {"m", "$arg1:x64"}, function(e) print(e.func, (why(e, "m")), e.arg1 ~= 0) end)
probe("nf_conntrack.ko:nf_conntrack_init_ne?%return", {"net->ns.count.refs.counter"}, function(e)
  print(e.func, e.counter, e.retval)
end)
probe("tracepoint:sys_enter_unshare", function(e) printf("%s %#x\n", e.func, e.unshare_flags) end)
