# The namespace research is guaranteed six cores.
partitions:
  - name: default
    placementrules:
      - {name: tag, value: namespace, create: true}
    queues:
      - name: root
        submitacl: "*"
        queues:
          - name: research
            resources:
              guaranteed: {vcore: 6}
