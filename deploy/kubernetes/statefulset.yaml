apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: berth
spec:
  # There is no `replicas`, so that applying this again does not undo `kubectl scale`. It starts at 1.
  serviceName: berth
  # No server needs another, so none waits for another.
  podManagementPolicy: Parallel
  # Replacing a pod ends its terminals, so you choose the moment for each.
  updateStrategy:
    type: OnDelete
  # A volume may hold work that is nowhere else.
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Retain
    whenScaled: Retain
  selector:
    matchLabels:
      app.kubernetes.io/name: berth
  template:
    metadata:
      labels:
        app.kubernetes.io/name: berth
      annotations:
        # An agent that waits for an answer looks idle, and its node unneeded.
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        karpenter.sh/do-not-disrupt: "true"
    spec:
      # Berth never calls the Kubernetes API, and every agent could read the token.
      automountServiceAccountToken: false
      # A service named berth would set BERTH_PORT and other variables that look like Berth's own.
      enableServiceLinks: false
      # `berth init` takes 27 s at most.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        # Otherwise every start opens all files to the group, and ssh refuses its keys.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: berth
          # No registry has this name. The overlay replaces it with the image that you have built.
          image: registry.invalid/berth
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            # It stays with the volume, whatever the node and the image.
            - name: BERTH_MACHINE_ID
              value: $(POD_NAMESPACE)/$(POD_NAME)
            # A folder inside the volume, whose own top belongs to root.
            - name: BERTH_RUNTIME_DIR
              value: /run/berth/server
            - name: BERTH_HOSTS_TOKEN_FILE
              value: /etc/berth/hosts/token
            - name: BERTH_HOSTS_DISCOVER
              value: http://berth-*.berth.$(POD_NAMESPACE).svc.cluster.local:6770
            # All previews arrive on one port, and are told apart by their Host header.
            - name: BERTH_PREVIEWS_LISTEN
              value: 0.0.0.0:6779
          ports:
            - name: http
              containerPort: 6770
            - name: previews
              containerPort: 6779
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 5
            timeoutSeconds: 3
          # A failure ends every terminal, and `berth init` replaces a hung gateway after 30 s
          # without that. So this waits ten minutes, for what only a new container can fix.
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 30
          resources:
            # Berth admits terminals by the memory limit, so the node must really have that much.
            # There is no CPU limit, which would throttle the heartbeat together with a build.
            requests:
              cpu: "2"
              memory: 8Gi
              ephemeral-storage: 1Gi
            limits:
              memory: 8Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: home
              mountPath: /home/berth
            - name: runtime
              mountPath: /run/berth
            - name: tmp
              mountPath: /tmp
            - name: hosts-token
              mountPath: /etc/berth/hosts
              readOnly: true
      volumes:
        # Sockets and the latest screens, which must not wait for a disk.
        - name: runtime
          emptyDir:
            medium: Memory
            sizeLimit: 512Mi
        # It has no size limit, since the kubelet enforces one by evicting the pod.
        - name: tmp
          emptyDir: {}
        - name: hosts-token
          secret:
            secretName: berth-hosts
            defaultMode: 0440
            items:
              - key: token
                path: token
  volumeClaimTemplates:
    - metadata:
        name: home
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 50Gi
