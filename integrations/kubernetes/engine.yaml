# Engine nodes in one consumer group. The topic is their log, so they need no volume.
apiVersion: v1
kind: Service
metadata:
  name: dwellbench-engine
spec:
  clusterIP: None
  # A pod's name must resolve as soon as it runs, and while it is too busy for a probe.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: dwellbench-engine}
  ports:
    - {name: grpc, port: 50051}
    - {name: metrics, port: 9464}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: dwellbench-engine
spec:
  serviceName: dwellbench-engine
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: dwellbench-engine}
  template:
    metadata:
      labels: {app.kubernetes.io/name: dwellbench-engine}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: dwellbench-engine}
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: engine
          image: dwellbench:0.1.0
          args:
            - engine
            - --listen=0.0.0.0:50051
            - --metrics-listen=0.0.0.0:9464
            - --kafka=$(BROKERS)
            - --topic=$(TOPIC)
            - --group=$(GROUP)
            - --partitions=12
            - --advertise=$(POD).dwellbench-engine:50051
          envFrom:
            - configMapRef: {name: dwellbench}
          env:
            - name: DWELLBENCH_TOKEN
              valueFrom:
                secretKeyRef: {name: dwellbench, key: token}
            - name: POD
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9464}
          readinessProbe:
            grpc: {port: 50051}
            periodSeconds: 5
          # No limit on the CPU, since throttling would show as latency.
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
