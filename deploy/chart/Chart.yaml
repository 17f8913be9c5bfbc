apiVersion: v2
name: podsane
description: Finds Services that are down and pod addresses that are wrong, as they appear
version: 0.1.0
appVersion: 0.1.0
# The namespace label that keeps podsane out of its own way is set from 1.22.
kubeVersion: ">=1.22.0-0"
