# Two nodes, a running pod that fills one of them, and a Job that needs both.
apiVersion: v1
kind: Node
metadata:
  name: node-1
status:
  capacity: {cpu: 4, memory: 16Gi}
---
apiVersion: v1
kind: Node
metadata:
  name: node-2
status:
  capacity: {cpu: 4, memory: 16Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: report
  namespace: analytics
spec:
  schedulerName: fairlead
  nodeName: node-1
  containers:
    - name: main
      image: busybox
      resources:
        requests: {cpu: 4}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  namespace: research
spec:
  parallelism: 3
  template:
    spec:
      schedulerName: fairlead
      restartPolicy: Never
      containers:
        - name: main
          image: busybox
          resources:
            limits: {cpu: 2, memory: 4Gi}
