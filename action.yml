name: podsane
description: Checks that the Services, workloads and endpoints in Kubernetes manifests agree.

inputs:
  paths:
    description: Files or folders to check, one on each line.
    default: "."
  render:
    description: Run kustomize (or kubectl) on each kustomization and helm on each chart, and check their output (true or false).
    default: "false"
  helm-args:
    description: With render, arguments for helm, one on each line.
    default: ""
  kustomize-args:
    description: With render, arguments for kustomize, one on each line.
    default: ""
  manifests-only:
    description: Leave out dumps, logs and node evidence, such as test fixtures (true or false).
    default: "true"
  exclude:
    description: Paths to leave out, in the syntax of .gitignore, one on each line.
    default: ""
  fail-on:
    description: The step fails on a finding of this severity or a higher one (error, warning or never).
    default: error
  baseline:
    description: A file from `podsane check --write-baseline`, whose findings do not fail.
    default: ""
  policies:
    description: A policies.yaml with rule levels and suppressions.
    default: ""
  sarif:
    description: Also write a SARIF report to this file.
    default: ""

runs:
  using: composite
  steps:
    - id: fetch
      shell: bash
      run: '"$GITHUB_ACTION_PATH/deploy/action/fetch.sh"'
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
    - id: source
      if: steps.fetch.outputs.missing == 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/deploy/action/source-key.sh"'
    - id: restore
      if: steps.fetch.outputs.missing == 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/podsane
        key: podsane-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.key }}
    - id: build
      if: steps.fetch.outputs.missing == 'true' && steps.restore.outputs.cache-hit != 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/deploy/action/build.sh"'
    # actions/cache would save only after a job that passes, and a finding fails the job.
    - if: steps.build.outcome == 'success'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/podsane
        key: ${{ steps.restore.outputs.cache-primary-key }}
    # Inputs travel in the environment, so that no shell ever parses them.
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/deploy/action/check.sh"'
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_RENDER: ${{ inputs.render }}
        INPUT_HELM_ARGS: ${{ inputs.helm-args }}
        INPUT_KUSTOMIZE_ARGS: ${{ inputs.kustomize-args }}
        INPUT_MANIFESTS_ONLY: ${{ inputs.manifests-only }}
        INPUT_EXCLUDE: ${{ inputs.exclude }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_POLICIES: ${{ inputs.policies }}
        INPUT_SARIF: ${{ inputs.sarif }}
