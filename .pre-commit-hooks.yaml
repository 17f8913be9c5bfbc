- id: podsane
  name: podsane
  description: Checks that Services, workloads and endpoints agree. Needs podsane on PATH.
  language: system
  entry: podsane check --default-path=. --manifests-only
  # A change to one file can break a Service in another, so the whole tree is checked.
  pass_filenames: false
  files: \.(ya?ml|json)$
- id: podsane-render
  name: podsane, rendered
  description: The same for what Kustomize and Helm make of the tree. Needs podsane, and kustomize or helm, on PATH.
  language: system
  entry: podsane check --default-path=. --manifests-only --render
  pass_filenames: false
  files: (\.(ya?ml|json|tpl)|Kustomization)$
