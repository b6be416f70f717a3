{{- if include "fairlead.hasWebhook" . -}}
{{- $name := include "fairlead.webhookName" . -}}
{{- $metadata := include "fairlead.webhookMetadata" . -}}
{{- if not .Values.webhook.certManager -}}
# The webhook fills it. With the right to create Secrets, it could get other accounts' tokens.
apiVersion: v1
kind: Secret
metadata:
  {{- $metadata | nindent 2 }}
type: Opaque
{{- else -}}
{{- $authority := set (fromYaml $metadata) "name" (printf "%s-ca" $name) -}}
# An authority that keeps its key, so that no renewal has to wait for the bundles.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- toYaml $authority | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- toYaml $authority | nindent 2 }}
spec:
  isCA: true
  commonName: fairlead-webhook-ca
  duration: 87600h
  privateKey:
    rotationPolicy: Never
  secretName: {{ $authority.name }}
  issuerRef:
    name: {{ $authority.name }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- $metadata | nindent 2 }}
spec:
  ca:
    secretName: {{ $authority.name }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- $metadata | nindent 2 }}
spec:
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  secretName: {{ include "fairlead.webhookSecret" . }}
  issuerRef:
    name: {{ $name }}
{{- end }}
{{- end }}
