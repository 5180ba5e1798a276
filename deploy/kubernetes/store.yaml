# One Valkey for the sessions. With a managed Redis or Valkey, drop this file and set KEEPSIGHT_STORE.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: keepsight-store
spec:
  serviceName: keepsight-store
  selector:
    matchLabels: { app.kubernetes.io/name: keepsight-store }
  template:
    metadata:
      labels: { app.kubernetes.io/name: keepsight-store }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: valkey
          image: valkey/valkey:8.1-alpine
          command: [valkey-server, --dir, /data, --appendonly, "yes", --requirepass, $(PASSWORD)]
          # When full, it refuses new sessions and is not killed. Rewriting its files can double
          # its memory, so maxmemory is under half of the limit below.
          args: [--maxmemory, 1536mb, --maxmemory-policy, noeviction]
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef: { name: keepsight-store, key: password }
          ports:
            - { name: valkey, containerPort: 6379 }
          readinessProbe:
            tcpSocket: { port: valkey }
          resources:
            requests: { cpu: 250m, memory: 1Gi }
            limits: { memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 16Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: keepsight-store
spec:
  selector: { app.kubernetes.io/name: keepsight-store }
  ports:
    - { name: valkey, port: 6379, targetPort: valkey }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: keepsight-store
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: keepsight-store }
  ingress:
    - from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: keepsight }
      ports: [{ port: valkey }]
