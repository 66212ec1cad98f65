version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    errcheck:
      # Writes to a terminal stream or a buffer; files go through atomicfile, which reports errors.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    misspell:
      ignore-rules: [centre, centres]
  exclusions:
    rules:
      # The interfaces in package models document an operator's methods.
      - path: (^|/)models/op/
        linters: [revive]
        text: exported method
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
