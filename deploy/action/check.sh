#!/usr/bin/env bash
# The GitHub Action's last step. It runs the podsane on PATH, or else the one that was fetched or built.
set -euo pipefail

PATH=$PATH:$RUNNER_TEMP/podsane/bin

arguments=(${INPUT_BASELINE:+"--baseline=$INPUT_BASELINE"} ${INPUT_POLICIES:+"--policies=$INPUT_POLICIES"})

# add_switch NAME VALUE: adds --NAME if the input of that name is true.
add_switch() {
  case $2 in
    true) arguments+=("--$1") ;;
    false) ;;
    *) echo "podsane: error: the input '$1' must be true or false" >&2 && exit 2 ;;
  esac
}

# add_lines PREFIX LINES: adds one argument for each line that is not empty.
add_lines() {
  while IFS= read -r line; do
    if [[ -n $line ]]; then arguments+=("$1$line"); fi
  done <<<"$2"
}

add_switch render "$INPUT_RENDER"
add_switch manifests-only "$INPUT_MANIFESTS_ONLY"
add_lines --helm-arg= "$INPUT_HELM_ARGS"
add_lines --kustomize-arg= "$INPUT_KUSTOMIZE_ARGS"
add_lines --exclude= "$INPUT_EXCLUDE"
arguments+=(--)
add_lines "" "$INPUT_PATHS"

status=0
podsane check --format=github "--fail-on=$INPUT_FAIL_ON" "${arguments[@]}" || status=$?
if [[ -n $INPUT_SARIF ]]; then
  podsane check --format=sarif --fail-on=never "${arguments[@]}" >"$INPUT_SARIF" || status=$?
fi
exit "$status"
