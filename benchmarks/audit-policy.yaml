# The benchmark's clock: one line for each pod created or bound, and nothing else.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
    verbs: [create]
    resources:
      - group: ""
        resources: [pods, pods/binding]
