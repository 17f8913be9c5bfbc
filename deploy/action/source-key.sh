#!/usr/bin/env bash
# Names this copy of the source, so that the Action builds podsane once and then takes it from the cache.
set -euo pipefail

cd "$GITHUB_ACTION_PATH"
key=$(find Cargo.lock Cargo.toml policies.yaml host policy wit -type f -exec shasum {} + | sort | shasum)
echo "key=${key%% *}" >>"$GITHUB_OUTPUT"
