# A fleet of Berth servers. docs/kubernetes.md shows an overlay that names your image and address.
#
# The secret `berth-hosts` is not here, so that no fleet runs with a token that others know. The
# pods wait until you have made it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - statefulset.yaml
  - services.yaml
  - network-policy.yaml
  - disruption-budget.yaml
