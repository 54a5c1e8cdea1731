# One run, through the agents and the engine nodes. The summary is in its log.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: dwellbench-results
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: dwellbench-run
spec:
  # A verdict is a result, and not to be tried again.
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: run
          image: dwellbench:0.1.0
          args:
            - run
            - bench
            - --target=kafka://$(BROKERS)/$(TOPIC)?group=$(GROUP)
            - --agents=dwellbench-agent-0.dwellbench-agent:50052,dwellbench-agent-1.dwellbench-agent:50052,dwellbench-agent-2.dwellbench-agent:50052
            - --out=/results/bench
          envFrom:
            - configMapRef: {name: dwellbench}
          env:
            - name: DWELLBENCH_TOKEN
              valueFrom:
                secretKeyRef: {name: dwellbench, key: token}
          # No limit on the CPU, since throttling would show as latency.
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: results, mountPath: /results}
      volumes:
        - name: results
          persistentVolumeClaim: {claimName: dwellbench-results}
