apiVersion: apps/v1
kind: Deployment
metadata:
  name: keepsight
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: keepsight }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: { app.kubernetes.io/name: keepsight }
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would add KEEPSIGHT_* variables of their own
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: keepsight }
      initContainers:
        # Numba uses only a cache that it can write to, and the image's files are read-only here.
        - name: copy-kernels
          image: keepsight
          command: [cp, -R, /var/cache/keepsight, /tmp/kernels]
          resources:
            requests: { cpu: 100m, memory: 32Mi }
            limits: { memory: 128Mi }
          securityContext: &restricted
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: scratch, mountPath: /tmp }
      containers:
        - name: keepsight
          image: keepsight
          ports:
            - { name: grpc, containerPort: 50051 }
            - { name: health, containerPort: 50052 }
            - { name: metrics, containerPort: 9464 }
          env:
            - { name: NUMBA_CACHE_DIR, value: /tmp/kernels }
            - { name: KEEPSIGHT_WORKERS, value: "2" } # one for each CPU requested below
            - { name: KEEPSIGHT_TLS_CERT, value: /etc/keepsight/tls/tls.crt }
            - { name: KEEPSIGHT_TLS_KEY, value: /etc/keepsight/tls/tls.key }
            - { name: KEEPSIGHT_TOKENS_FILE, value: /etc/keepsight/tokens/tokens }
            # The kubelet's gRPC probes speak no TLS, so they get a port that serves only health.
            - { name: KEEPSIGHT_HEALTH_LISTEN, value: "0.0.0.0:50052" }
            # Time for the pod to leave the Service before its clients are asked to redial.
            - { name: KEEPSIGHT_DRAIN_DELAY, value: "5" }
            - name: STORE_PASSWORD
              valueFrom:
                secretKeyRef: { name: keepsight-store, key: password }
            - { name: KEEPSIGHT_STORE, value: "redis://:$(STORE_PASSWORD)@keepsight-store:6379" }
          startupProbe:
            grpc: { port: 50052 }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            grpc: { port: 50052 }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            grpc: { port: 50052, service: liveness }
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            # No CPU limit: throttling would show up as frame latency.
            requests: { cpu: "2", memory: 2Gi }
            limits: { memory: 4Gi }
          securityContext: *restricted
          volumeMounts:
            - { name: scratch, mountPath: /tmp }
            - { name: tls, mountPath: /etc/keepsight/tls, readOnly: true }
            - { name: tokens, mountPath: /etc/keepsight/tokens, readOnly: true }
      volumes:
        - { name: scratch, emptyDir: {} }
        - { name: tls, secret: { secretName: keepsight-tls, defaultMode: 288 } } # 0440
        - { name: tokens, secret: { secretName: keepsight-tokens, defaultMode: 288 } }
---
apiVersion: v1
kind: Service
metadata:
  name: keepsight
spec:
  selector: { app.kubernetes.io/name: keepsight }
  ports:
    - { name: tls-grpc, port: 50051, targetPort: grpc }
