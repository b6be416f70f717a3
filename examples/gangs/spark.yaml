# The driver starts only once there is room for its three executors too.
#
# spark-operator needs --enable-batch-scheduler (chart value controller.batchScheduler.enable).
# It copies batchScheduler into the pods' schedulerName, so give Fairlead's chart
# `schedulerNames: [fairlead, yunikorn]`.
#
# `batchScheduler: fairlead` works too, with --kube-scheduler-names=fairlead, the scheduler-plugins
# PodGroup definition and a queue label on the driver. That group gives only a total, so Fairlead
# has to guess the executors' size until the first one appears.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: pi
spec:
  type: Scala
  mode: cluster
  sparkVersion: 3.5.3
  image: spark:3.5.3
  mainClass: org.apache.spark.examples.SparkPi
  mainApplicationFile: local:///opt/spark/examples/jars/spark-examples.jar
  batchScheduler: yunikorn
  batchSchedulerOptions:
    queue: root.pipelines
  driver:
    cores: 1
    memory: 512m
    serviceAccount: spark-operator-spark
  executor:
    instances: 3
    cores: 2
    memory: 512m
