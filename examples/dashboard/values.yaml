# Chart values that open the API and the dashboard to one group, for oauth2-proxy.yaml.
api:
  enabled: true
  # With a certificate for fairlead-api.fairlead.svc.
  tlsSecret: fairlead-api-tls
viewers:
  subjects:
    # As the API server names it, with any prefix that its OIDC settings add.
    - {kind: Group, name: "oidc:batch-users"}
