-- Which files does gofmt parse, and with what result?
probe("gofmt:go/parser.ParseFile%return", {"filename", "package=$retval[0].Name.Name"}, function(e)
  local err = e.retval[2]
  printf("%-8s package %s  %s\n", e.filename, e.package, err and err.type or "no error")
end)
