# Gives each pod its name in DNS, by which the servers find each other.
apiVersion: v1
kind: Service
metadata:
  name: berth
spec:
  clusterIP: None
  # A server that is starting or stuck must be shown as such, and not vanish from the list.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: berth
  ports:
    - name: http
      port: 6770
      targetPort: http
---
# What your proxy points at. Logins and push subscriptions live on berth-0, which relays to the rest.
apiVersion: v1
kind: Service
metadata:
  name: berth-entry
spec:
  selector:
    app.kubernetes.io/name: berth
    statefulset.kubernetes.io/pod-name: berth-0
  ports:
    - name: http
      port: 6770
      targetPort: http
    - name: previews
      port: 6779
      targetPort: previews
