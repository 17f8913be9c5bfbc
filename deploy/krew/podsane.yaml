# manifest.sh fills in the version and adds a platform for each release archive.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: podsane
spec:
  version: vVERSION
  shortDescription: Find dead, duplicate and misordered pod addresses
  description: |
    Finds Services that publish a dead pod's address, addresses that two pods
    hold, and pods whose IP families are in the wrong order. It only reads.
    Start with: kubectl podsane check --live
  platforms:
