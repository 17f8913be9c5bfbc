#!/usr/bin/env bash
# The GitHub Action's last step. It runs the podsane on PATH, or else the one that was fetched or built.
set -euo pipefail

PATH=$PATH:$RUNNER_TEMP/podsane/bin

arguments=(${INPUT_BASELINE:+"--baseline=$INPUT_BASELINE"} ${INPUT_POLICIES:+"--policies=$INPUT_POLICIES"})
case $INPUT_RENDER in
  true) arguments+=(--render) ;;
  false) ;;
  *) echo "podsane: error: the input 'render' must be true or false" >&2 && exit 2 ;;
esac
while IFS= read -r pattern; do
  if [[ -n $pattern ]]; then arguments+=("--exclude=$pattern"); fi
done <<<"$INPUT_EXCLUDE"
arguments+=(--)
while IFS= read -r path; do
  if [[ -n $path ]]; then arguments+=("$path"); fi
done <<<"$INPUT_PATHS"

status=0
podsane check --format=github "--fail-on=$INPUT_FAIL_ON" "${arguments[@]}" || status=$?
if [[ -n $INPUT_SARIF ]]; then
  podsane check --format=sarif --fail-on=never "${arguments[@]}" >"$INPUT_SARIF" || status=$?
fi
exit "$status"
