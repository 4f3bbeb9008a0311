version: "2"
run:
  build-tags: [vm, vmfull, toolchains]
linters:
  default: standard
  enable: [errorlint, misspell, nolintlint, revive, unconvert]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
