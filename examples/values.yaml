# Chart values: two queues, a standby replica and JSON logs. Add your own image.repository.
replicas: 2
log:
  format: json
queues: |
  partitions:
    - name: default
      queues:
        - name: root
          submitacl: "*"
          queues:
            - name: pipelines
              resources:
                guaranteed: {vcore: 32, memory: 128Gi}
                max: {vcore: 96, memory: 384Gi}
            # Takes the pods that name no usable queue.
            - name: default
              resources:
                max: {vcore: 16, memory: 64Gi}
