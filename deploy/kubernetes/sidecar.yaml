# doorward as a native sidecar (Kubernetes 1.30 or later): it starts before the application and
# stops after it. Replace the two images and the policy.
apiVersion: v1
kind: ConfigMap
metadata:
  name: site-doorward
data:
  doorward.toml: |
    listen = "0.0.0.0:8080"
    admin_listen = "0.0.0.0:9090"
    state_dir = "/var/lib/doorward"
    threads = 2
    # The ingress controller reaches the pod from a private address.
    trusted_proxies = ["private"]
    # access_log = "-"
    # With more than one replica, share limits, approvals and what is learned:
    # redis = "redis://redis:6379"

    [[site]]
    upstream = "http://127.0.0.1:3000"
    policy = "agent-permissions.json"
    # Change to "enforce" once the dashboard shows only refusals that you want.
    mode = "shadow"
  agent-permissions.json: |
    {
      "metadata": { "schema_version": "1.0.0", "last_updated": "2027-01-02T00:00:00Z" },
      "strict": false,
      "resource_rules": [
        {
          "verb": "read_content",
          "selector": "*",
          "allowed": true,
          "modifiers": { "rate_limit": { "max_requests": 120, "window_seconds": 60 } }
        },
        { "verb": "submit_form", "selector": "form", "allowed": false }
      ]
    }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: site
spec:
  replicas: 1
  selector:
    matchLabels: { app: site }
  template:
    metadata:
      labels: { app: site }
    spec:
      initContainers:
        - name: doorward
          image: doorward:0.2.0
          restartPolicy: Always
          args: [serve, --config, /etc/doorward/doorward.toml]
          ports:
            - { name: doorward, containerPort: 8080 }
            - { name: admin, containerPort: 9090 }
          startupProbe:
            httpGet: { path: /healthz, port: admin }
            periodSeconds: 1
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
          resources:
            requests: { cpu: 50m, memory: 64Mi }
            limits: { memory: 384Mi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            # Without subPath, so that edits to the ConfigMap arrive.
            - { name: doorward-config, mountPath: /etc/doorward, readOnly: true }
            - { name: doorward-state, mountPath: /var/lib/doorward }
      containers:
        - name: app
          image: your-application:1.0
          ports:
            - { name: app, containerPort: 3000 }
          readinessProbe:
            tcpSocket: { port: app }
          lifecycle:
            # Traffic still arrives for a moment after the pod is told to stop.
            preStop:
              sleep: { seconds: 5 }
      volumes:
        - name: doorward-config
          configMap: { name: site-doorward }
        - name: doorward-state
          # It outlives the container and not the pod. Redis or a claim keeps the state across a rollout.
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: site
spec:
  selector: { app: site }
  ports:
    # doorward's port, not the application's.
    - { name: http, port: 80, targetPort: 8080 }
