# Agents, at dwellbench-agent-N.dwellbench-agent:50052. The run names each of them.
apiVersion: v1
kind: Service
metadata:
  name: dwellbench-agent
spec:
  clusterIP: None
  # A pod's name must resolve as soon as it runs, and while it is too busy for a probe.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: dwellbench-agent}
  ports:
    - {name: grpc, port: 50052}
    - {name: metrics, port: 9464}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: dwellbench-agent
spec:
  serviceName: dwellbench-agent
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: dwellbench-agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: dwellbench-agent}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: dwellbench-agent}
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agent
          image: dwellbench:0.1.0
          args:
            - agent
            - --listen=0.0.0.0:50052
            - --metrics-listen=0.0.0.0:9464
          env:
            - name: DWELLBENCH_TOKEN
              valueFrom:
                secretKeyRef: {name: dwellbench, key: token}
          ports:
            - {name: grpc, containerPort: 50052}
            - {name: metrics, containerPort: 9464}
          readinessProbe:
            grpc: {port: 50052}
            periodSeconds: 5
          # No limit on the CPU, since throttling would show as latency.
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
