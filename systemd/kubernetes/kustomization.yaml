# snipd and its gateway on Kubernetes: see snipd-kubernetes(7).
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: snipd

resources:
  - namespace.yaml
  - deployment.yaml
  - service.yaml
  - scaling.yaml
  - network-policy.yaml

labels:
  - pairs:
      app.kubernetes.io/name: snipd
    includeSelectors: true

configMapGenerator:
  - name: snipd-policy
    files:
      - 10-pod.conf
    options:
      # With a new name for each version, a change would replace the pods and not reload them.
      disableNameSuffixHash: true
