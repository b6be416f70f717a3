# Fairlead's alert rules, for Prometheus' `rule_files` as they are.
#
# A release is known by the labels cluster, namespace and job, whichever of them its targets have.
# The chart narrows each match of any namespace to its own.
groups:
  - name: fairlead
    rules:
      # A release whose targets have all gone is remembered for six hours.
      - alert: FairleadNoLeader
        expr: |-
          (
            group by (cluster, namespace, job) (last_over_time(fairlead_deciding{namespace=~".*"}[6h]))
            unless on (cluster, namespace, job) fairlead_deciding{namespace=~".*"} == 1
          )
          or absent_over_time(fairlead_deciding{namespace=~".*"}[6h])
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: No replica of Fairlead places pods.
          description: >-
            No replica{{ with $labels.namespace }} in namespace {{ . }}{{ end }} holds the Lease, has
            a current view of the cluster and can be scraped. Running pods are not affected.
            Read the replicas' /readyz and their logs.
          runbook_url: docs/operations.md#what-to-do-when

      - alert: FairleadViewStale
        expr: fairlead_synced{namespace=~".*"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A replica of Fairlead cannot follow the cluster.
          description: >-
            {{ or $labels.pod $labels.instance }} has no current view of the cluster, so it can place
            nothing, as the leader or after a failover. Its /readyz names each stale kind and the
            cause.
          runbook_url: docs/operations.md#failures

      - alert: FairleadConfigRefused
        expr: max by (cluster, namespace, job) (fairlead_config_valid{namespace=~".*"} and fairlead_synced{namespace=~".*"} == 1) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Fairlead's ConfigMaps are not in force.
          description: >-
            They were refused or have gone. The last good config stays in force, and without one
            nothing binds. `kubectl describe configmaps{{ with $labels.namespace }} -n {{ . }}{{ end }}`
            shows the errors.
          runbook_url: docs/operations.md#what-to-do-when

      # Pods that were deleted meanwhile, and a server that asks us to slow down, are no errors.
      - alert: FairleadBindErrors
        expr: |-
          sum by (cluster, namespace, job) (rate(fairlead_binds_total{namespace=~".*", outcome=~"refused|unknown|conflict"}[5m]))
          / sum by (cluster, namespace, job) (rate(fairlead_binds_total{namespace=~".*"}[5m]))
          > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Many of Fairlead's binds fail.
          description: >-
            {{ $value | humanizePercentage }} of the binds are refused, get no answer, or find the pod
            bound by somebody else. A pod whose bind was refused shows the API server's words in
            its PodScheduled condition.
          runbook_url: docs/operations.md#failures

      # A queue that has most of any one guaranteed resource is served, and a pod that waits for
      # its user's limit or for its gang lacks no room.
      - alert: FairleadQueueStarved
        expr: |-
          max by (cluster, namespace, job, queue) (
            (
              fairlead_queue_allocated{namespace=~".*"} / (fairlead_queue_guaranteed{namespace=~".*"} > 0)
              or 0 * fairlead_queue_guaranteed{namespace=~".*"}
            )
            and on (cluster, namespace, job, instance) fairlead_leader{namespace=~".*"} == 1
          ) < 0.8
          and on (cluster, namespace, job, queue)
            (fairlead_queue_pending{namespace=~".*"} > 0 and fairlead_queue_guaranteed{namespace=~".*"} > 0)
          and on (cluster, namespace, job, queue)
            fairlead_queue_oldest_waiting_timestamp_seconds{namespace=~".*", reason=~"Unschedulable|QueueMax|QuotaSpokenFor|WaitingForVictims"}
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A queue does not get its guarantee.
          description: >-
            Queue {{ $labels.queue }} has {{ $value | humanizePercentage }} of its guarantee while its
            pods wait for room. Preemption may be off or find no victims, the guarantees may exceed
            the cluster, or the pods may fit no node. `fairlead why POD` tells which.
          runbook_url: docs/operations.md#what-to-do-when

      - alert: FairleadEvictionStorm
        expr: |-
          sum by (cluster, namespace, job) (increase(fairlead_evictions_total{namespace=~".*", cause!="placeholder"}[10m]))
          > on (cluster, namespace, job)
          clamp_min(0.2 * max by (cluster, namespace, job) (fairlead_queue_allocated{namespace=~".*", queue="root", resource="pods"}), 50)
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Fairlead evicts a large part of its pods.
          description: >-
            About {{ $value | printf "%.0f" }} pods were evicted in ten minutes, over a fifth of those
            that run. fairlead_evictions_total has the causes. The setting
            service.maxEvictionsPerMinute paces evictions, and "0" pauses them.
          runbook_url: docs/operations.md#what-to-do-when

      - alert: FairleadPodWaitsLong
        expr: |-
          time() - min by (cluster, namespace, job, reason) (
            fairlead_queue_oldest_waiting_timestamp_seconds{namespace=~".*", queue="root"}
            and on (cluster, namespace, job, instance) fairlead_leader{namespace=~".*"} == 1
          ) > 6 * 3600
        for: 10m
        labels:
          severity: info
        annotations:
          summary: A pod has waited for over six hours.
          description: >-
            The oldest pod that waits with the reason {{ $labels.reason }} was created
            {{ $value | humanizeDuration }} ago. fairlead_queue_oldest_waiting_timestamp_seconds
            shows its queue, and `fairlead why POD` what would start it.
          runbook_url: docs/operations.md#what-to-do-when

      # A replica without a certificate exports NaN.
      - alert: FairleadWebhookDown
        expr: |-
          group by (cluster, namespace, job) (last_over_time(fairlead_webhook_certificate_expiry_timestamp_seconds{namespace=~".*"}[6h]))
          unless on (cluster, namespace, job)
            fairlead_webhook_certificate_expiry_timestamp_seconds{namespace=~".*"} > time()
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: Fairlead's webhook is down.
          description: >-
            No replica of the webhook{{ with $labels.namespace }} in namespace {{ . }}{{ end }} has a
            valid certificate and can be scraped. Meanwhile, users cannot create pods or workloads
            that name Fairlead.
          runbook_url: docs/operations.md#what-to-do-when

      - alert: FairleadWebhookCertificateExpiring
        expr: min by (cluster, namespace, job) (fairlead_webhook_certificate_expiry_timestamp_seconds{namespace=~".*"}) - time() < 14 * 86400
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The certificate of Fairlead's webhook is not being renewed.
          description: >-
            It expires in {{ $value | humanizeDuration }}, and from then on users cannot create pods
            that name Fairlead. Read the webhook's log, or cert-manager's if that issues it.
          runbook_url: docs/operations.md#what-to-do-when
