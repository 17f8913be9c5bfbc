apiVersion: v2
name: podsane
description: Finds dead, duplicate and misordered pod addresses as they appear
version: 0.1.0
appVersion: 0.1.0
# The namespace label that keeps podsane out of its own way is set from 1.22.
kubeVersion: ">=1.22.0-0"
