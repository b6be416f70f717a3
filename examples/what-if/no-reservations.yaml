apiVersion: v1
kind: ConfigMap
metadata:
  name: fairlead-configs
data:
  service.reservations: "false"
