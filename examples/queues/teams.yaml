# Three teams share a cluster. Each is guaranteed a part and may borrow up to its max.
# A pod chooses its queue with the label yunikorn.apache.org/queue.
partitions:
  - name: default
    placementrules:
      - name: provided
      # Pods that name no usable queue go to a small queue of their user's own.
      - name: user
        create: true
        parent: {name: fixed, value: root.scratch}
    queues:
      - name: root
        adminacl: " platform-admins"
        queues:
          - name: analytics
            submitacl: " analysts,system:serviceaccounts:airflow"
            resources:
              guaranteed: {vcore: 64, memory: 256Gi}
              max: {vcore: 192, memory: 768Gi, nvidia.com/gpu: 0}
            queues:
              - name: nightly
                resources:
                  guaranteed: {vcore: 48, memory: 192Gi}
                properties:
                  priority.offset: "100"
              - name: adhoc
                maxapplications: 40
                properties:
                  application.sort.policy: fair
                limits:
                  - limit: no one analyst takes the whole queue
                    users: ["*"]
                    maxresources: {vcore: 32, memory: 128Gi}
                    maxapplications: 5
          - name: training
            submitacl: " ml-engineers"
            resources:
              guaranteed: {vcore: 96, memory: 768Gi, nvidia.com/gpu: 16}
              max: {vcore: 256, memory: 2Ti, nvidia.com/gpu: 32}
            limits:
              - groups: [interns]
                maxresources: {nvidia.com/gpu: 4}
          - name: ci
            submitacl: system:serviceaccount:ci:runner
            resources:
              guaranteed: {vcore: 16, memory: 32Gi}
              max: {vcore: 64, memory: 128Gi}
          - name: scratch
            parent: true
            submitacl: "*"
            resources:
              max: {vcore: 32, memory: 128Gi, nvidia.com/gpu: 0}
            childtemplate:
              maxapplications: 3
              resources:
                max: {vcore: 4, memory: 16Gi}
