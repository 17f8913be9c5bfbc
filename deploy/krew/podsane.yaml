# manifest.sh fills in the version and adds a platform for each release archive.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: podsane
spec:
  version: vVERSION
  shortDescription: Find why a Service does not answer
  description: |
    Says whether a Service is down and why. It also finds endpoints of dead pods
    and addresses that two pods hold. It only reads.
    Start with: kubectl podsane why service/NAME --live
  platforms:
