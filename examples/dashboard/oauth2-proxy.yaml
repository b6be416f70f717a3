# The dashboard behind a login. oauth2-proxy passes the user's ID token on as the bearer token, so
# the API server must accept that issuer and client id. Create these in the namespace below:
#
#   the Secret oauth2-proxy       with OAUTH2_PROXY_CLIENT_SECRET and OAUTH2_PROXY_COOKIE_SECRET
#   the Secret dashboard-tls      the certificate of fairlead.example.org
#   the ConfigMap fairlead-ca     with ca.crt, the authority behind the chart's api.tlsSecret
#
# The proxy has a namespace of its own, since viewers may read and reach the pods in Fairlead's.
apiVersion: v1
kind: Namespace
metadata:
  name: fairlead-login
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: fairlead-login
  name: oauth2-proxy
spec:
  selector:
    matchLabels: {app: oauth2-proxy}
  template:
    metadata:
      labels: {app: oauth2-proxy}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: proxy
          image: quay.io/oauth2-proxy/oauth2-proxy:v7.8.1
          args:
            - --http-address=0.0.0.0:4180
            - --provider=oidc
            - --oidc-issuer-url=https://login.example.org
            - --client-id=kubernetes
            - --scope=openid email groups offline_access
            - --redirect-url=https://fairlead.example.org/oauth2/callback
            # Anyone may log in. Fairlead then asks Kubernetes whether they are a viewer.
            - --email-domain=*
            - --upstream=https://fairlead-api.fairlead.svc:9081/
            - --pass-authorization-header=true
            # Sooner than the ID token expires.
            - --cookie-refresh=4m
          env:
            # Trusted besides the image's bundle of public authorities.
            - {name: SSL_CERT_DIR, value: /etc/fairlead-ca}
          envFrom:
            - secretRef: {name: oauth2-proxy}
          ports:
            - {name: http, containerPort: 4180}
          readinessProbe:
            httpGet: {path: /ping, port: http}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: ca, mountPath: /etc/fairlead-ca, readOnly: true}
      volumes:
        - name: ca
          configMap: {name: fairlead-ca}
---
apiVersion: v1
kind: Service
metadata:
  namespace: fairlead-login
  name: oauth2-proxy
spec:
  selector: {app: oauth2-proxy}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: fairlead-login
  name: dashboard
spec:
  tls:
    - hosts: [fairlead.example.org]
      secretName: dashboard-tls
  rules:
    - host: fairlead.example.org
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: oauth2-proxy
                port: {name: http}
