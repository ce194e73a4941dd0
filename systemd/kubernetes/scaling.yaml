apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: snipd
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: snipd}
  minReplicas: 2
  maxReplicas: 16
  metrics:
    - type: ContainerResource
      containerResource:
        container: snipd
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
  behavior:
    # A trainer is silent between its steps, and a new pod has to prepare its compilers again.
    scaleDown:
      stabilizationWindowSeconds: 900
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: snipd
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: snipd
