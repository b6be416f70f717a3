# The master and both workers start together, or none of them does.
#
# training-operator v1 needs --gang-scheduler-name=fairlead, and the scheduler-plugins PodGroup
# definition (podgroups.scheduling.x-k8s.io). Nothing else of scheduler-plugins has to run.
#
# --gang-scheduler-name=volcano works too, with Volcano's PodGroup definition. The operator then
# creates no pods until the group is admitted, so set `service.claimVolcanoGroups: "true"`.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: allreduce
spec:
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      restartPolicy: OnFailure
      template: &template
        metadata:
          labels:
            yunikorn.apache.org/queue: root.pipelines
        spec:
          schedulerName: fairlead
          containers:
            - name: pytorch
              image: pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime
              command:
                - python
                - -c
                - import torch.distributed as d; d.init_process_group("gloo"); d.barrier()
              resources:
                requests: {cpu: "2", memory: 2Gi}
    Worker:
      replicas: 2
      restartPolicy: OnFailure
      template: *template
