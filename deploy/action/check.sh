#!/usr/bin/env bash
# The GitHub Action's step. It builds podsane unless one is on PATH or in the cache.
set -euo pipefail

if ! command -v podsane >/dev/null; then
  root=$RUNNER_TEMP/podsane
  PATH=$root/bin:$PATH
  if [[ ! -x $root/bin/podsane ]]; then
    (cd "$GITHUB_ACTION_PATH" && rustup toolchain install && cargo install --locked --path host --root "$root")
  fi
fi

arguments=(${INPUT_BASELINE:+"--baseline=$INPUT_BASELINE"} ${INPUT_POLICIES:+"--policies=$INPUT_POLICIES"} --)
while IFS= read -r path; do
  if [[ -n $path ]]; then arguments+=("$path"); fi
done <<<"$INPUT_PATHS"

status=0
podsane check --format=github "--fail-on=$INPUT_FAIL_ON" "${arguments[@]}" || status=$?
if [[ -n $INPUT_SARIF ]]; then
  podsane check --format=sarif --fail-on=never "${arguments[@]}" >"$INPUT_SARIF" || status=$?
fi
exit "$status"
