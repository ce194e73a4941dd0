apiVersion: v1
kind: Namespace
metadata:
  name: snipd
  labels:
    # Whoever may make pods here can take over a node. Keep other work out of this namespace.
    pod-security.kubernetes.io/enforce: privileged
