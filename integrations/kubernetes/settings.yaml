# Where your Kafka is. The engine nodes and the run read this.
apiVersion: v1
kind: ConfigMap
metadata:
  name: dwellbench
data:
  BROKERS: kafka:9092
  TOPIC: dwellbench
  GROUP: dwellbench
