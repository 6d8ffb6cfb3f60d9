# The servers reach each other. Nothing else reaches them, or the dev servers in their terminals.
# What leaves the pods is not limited, since agents need their models, forges and registries.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: berth
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: berth
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: berth
      ports:
        - port: http
---
# The exception: the proxy reaches berth-0. Give the proxy's namespace this label.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: berth-entry
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: berth
      statefulset.kubernetes.io/pod-name: berth-0
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              berth-proxy: "true"
      ports:
        - port: http
        - port: previews
