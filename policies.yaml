# The default configuration, which is also built into the binary. docs/policies.md lists every key.
podsane:
  module: builtin://podsane
  policyMode: monitor
  allowedToMutate: false
  # Only `serve --resync` applies fixes.
  allowedToFix: [{apiVersion: v1, kind: Service}]
  settings: {}
