# A queue file and settings, ready for `kubectl apply` in the scheduler's namespace.
apiVersion: v1
kind: ConfigMap
metadata:
  name: fairlead-configs
data:
  log.level: INFO
  # The pods of one Airflow run count as one app.
  service.appIdLabels: run_id
  queues.yaml: |
    partitions:
      - name: default
        queues:
          - name: root
            submitacl: "*"
            queues:
              - name: pipelines
                maxapplications: 20
                resources:
                  guaranteed: {vcore: 32, memory: 128Gi}
                  max: {vcore: 96, memory: 384Gi}
              # Takes the pods that no placement rule places.
              - name: default
                resources:
                  max: {vcore: 16, memory: 64Gi}
