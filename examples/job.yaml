# Four pods that form one app in root.pipelines, a queue of values.yaml and queues/configmap.yaml.
apiVersion: batch/v1
kind: Job
metadata:
  name: nightly
spec:
  parallelism: 4
  completions: 4
  template:
    metadata:
      labels:
        yunikorn.apache.org/queue: root.pipelines
    spec:
      schedulerName: fairlead
      restartPolicy: Never
      containers:
        - name: work
          image: busybox:1.37
          command: [sleep, "60"]
          resources:
            requests: {cpu: 500m, memory: 64Mi}
