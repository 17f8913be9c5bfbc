- id: podsane
  name: podsane
  description: Checks that Services, workloads and endpoints agree. Needs podsane on PATH.
  language: system
  entry: podsane check
  args: [.]
  # A change to one file can break a Service in another, so the whole tree is judged.
  pass_filenames: false
  files: \.(ya?ml|json)$
