# The default configuration, which is also built into the binary. docs/policies.md lists every key.
podsane:
  module: builtin://podsane
  policyMode: monitor
  allowedToMutate: false
  settings: {}
