# One queue per namespace, created on first use, on an autoscaled cluster.
partitions:
  - name: default
    # Filling nodes one by one leaves others empty for the autoscaler to remove.
    nodesortpolicy:
      type: binpacking
      resourceweights: {vcore: 2, memory: 1}
    placementrules:
      - name: tag
        value: namespace
        create: true
    queues:
      - name: root
        submitacl: "*"
        childtemplate:
          maxapplications: 50
          resources:
            guaranteed: {vcore: 4, memory: 16Gi}
            max: {vcore: 64, memory: 256Gi}
        queues:
          # A namespace with a queue of its own does not use the template.
          - name: production
            resources:
              guaranteed: {vcore: 128, memory: 512Gi}
              max: {vcore: 512, memory: 2Ti}
            properties:
              priority.offset: "1000"
