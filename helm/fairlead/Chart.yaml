apiVersion: v2
name: fairlead
description: A Kubernetes batch scheduler with hierarchical queues that reads YuniKorn's files
type: application
version: 0.1.0
appVersion: "0.1.0"
keywords: [scheduler, batch, queues, quotas]
