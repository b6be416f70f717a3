# The head and the minReplicas of every worker group start together. Further workers queue singly.
#
# KubeRay needs --batch-scheduler=yunikorn (chart value batchScheduler.name). It then overwrites
# the pods' schedulerName, so give Fairlead's chart `schedulerNames: [fairlead, yunikorn]`.
#
# Its other modes work too, with their PodGroup definitions. They need the scheduler name volcano
# or scheduler-plugins-scheduler, and the queue label on the pod templates.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: tune
  labels:
    ray.io/gang-scheduling-enabled: "true"
    yunikorn.apache.org/app-id: tune
    yunikorn.apache.org/queue: root.pipelines
spec:
  rayVersion: 2.46.0
  headGroupSpec:
    rayStartParams: {}
    template:
      spec:
        containers:
          - name: head
            image: rayproject/ray:2.46.0
            resources:
              requests: {cpu: "1", memory: 2Gi}
  workerGroupSpecs:
    - groupName: workers
      replicas: 2
      minReplicas: 2
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: worker
              image: rayproject/ray:2.46.0
              resources:
                requests: {cpu: "2", memory: 2Gi}
    - groupName: burst
      replicas: 0
      minReplicas: 0
      maxReplicas: 4
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: worker
              image: rayproject/ray:2.46.0
              resources:
                requests: {cpu: "8", memory: 8Gi}
