# Three balancers with one standby for each task. Set the image and the brokers, and create the secret: see docs/deploy.md.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: balancer
spec:
  replicas: 3
  serviceName: balancer-peers
  # In order, the first pod would restore every task before the second starts.
  podManagementPolicy: Parallel
  # A pod is first ready once all standbys are warm. This lets it show that it stays up, before the next pod goes.
  minReadySeconds: 30
  selector:
    matchLabels: { app.kubernetes.io/name: balancer }
  template:
    metadata:
      labels: { app.kubernetes.io/name: balancer }
    spec:
      # Service links would set BALANCER_ variables, which the program reads as flags.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: balancer }
      containers:
        - name: balancer
          image: bankbalance:dev
          command: [balancer, run]
          env:
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: POD_NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
            - { name: BALANCER_BOOTSTRAP_SERVER, value: "kafka:9092" }
            - { name: BALANCER_LISTEN, value: "0.0.0.0:8080" }
            - { name: BALANCER_ADVERTISE, value: "$(POD_NAME).balancer-peers.$(POD_NAMESPACE).svc:8080" }
            - { name: BALANCER_STATE_DIR, value: /var/lib/balancer }
            - { name: BALANCER_CACHE_SIZE, value: 256MiB }
            - { name: BALANCER_STANDBYS, value: "1" }
            - name: BALANCER_API_TOKEN
              valueFrom: { secretKeyRef: { name: balancer, key: api-token } }
          ports:
            - { name: http, containerPort: 8080 }
          # /healthz answers during a restore and while Kafka is away, so neither gets the pod killed.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
          # A halt's cause and remedy then show in `kubectl describe pod`.
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: { cpu: 500m, memory: 1Gi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: state, mountPath: /var/lib/balancer }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
---
# Gives each pod the name that it advertises. One that is restoring a task still answers for its others.
apiVersion: v1
kind: Service
metadata:
  name: balancer-peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: balancer }
  ports:
    - { name: http, port: 8080, targetPort: http }
---
# For clients: any ready pod answers for any account.
apiVersion: v1
kind: Service
metadata:
  name: balancer
spec:
  selector: { app.kubernetes.io/name: balancer }
  ports:
    - { name: http, port: 8080, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: balancer
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: balancer }
