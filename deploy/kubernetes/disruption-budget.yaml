# An eviction ends a server's terminals, so `kubectl drain` waits until you delete the pod yourself.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: berth
spec:
  maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: berth
