# Helm creates a namespace outside the chart, so this file is not rendered.
# Its name sorts first, so that `kubectl apply -f manifests/` applies it first.
apiVersion: v1
kind: Namespace
metadata:
  name: fairlead
  labels:
    pod-security.kubernetes.io/enforce: restricted
