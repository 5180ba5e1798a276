apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: keepsight
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: keepsight }
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 60 }
  behavior:
    # A pod that stops hands its sessions to the rest, so they stop one at a time.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies: [{ type: Pods, value: 1, periodSeconds: 120 }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: keepsight
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: keepsight }
