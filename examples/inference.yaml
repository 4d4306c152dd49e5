# A model server with four GPUs and none to spare. docs/starting/inference.md gives the reasons.
# Put in your own image, port and health path.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: llm
spec:
  # A StatefulSet replaces a pod in place, so it never asks for a fifth GPU.
  replicas: 4
  serviceName: llm
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: llm}
  template:
    metadata:
      labels: {app: llm}
      annotations:
        # By default the sidecar exits five seconds after SIGTERM, which would break open streams.
        proxy.istio.io/config: '{"terminationDrainDuration": "570s"}'
    spec:
      # Make this longer than the longest reply.
      terminationGracePeriodSeconds: 600
      containers:
      - name: server
        image: example.com/llm-server:1.0
        ports:
        - {name: http, containerPort: 8000}
        resources:
          limits: {nvidia.com/gpu: 1}
        # This allows 30 minutes to load the model.
        startupProbe:
          httpGet: {path: /health, port: http}
          periodSeconds: 10
          failureThreshold: 180
        readinessProbe:
          httpGet: {path: /health, port: http}
          timeoutSeconds: 5
---
apiVersion: v1
kind: Service
metadata:
  name: llm
spec:
  selector: {app: llm}
  ports:
  - {name: http, port: 8000, targetPort: http}
---
apiVersion: networking.istio.io/v1beta1
kind: DestinationRule
metadata:
  name: llm
spec:
  host: llm
  subsets:
  - name: stable
    labels: {app: llm}
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  name: llm
spec:
  hosts: [llm]
  http:
  - route:
    - destination: {host: llm, subset: stable}
---
apiVersion: rollouts.kruise.io/v1beta1
kind: Rollout
metadata:
  name: llm
spec:
  workloadRef: {apiVersion: apps/v1, kind: StatefulSet, name: llm}
  strategy:
    canary:
      disableGenerateCanaryService: true
      trafficRoutings:
      - service: llm
        # The last stable or canary pod stays this long after its traffic has left.
        gracePeriodSeconds: 120
        customNetworkRefs:
        - {apiVersion: networking.istio.io/v1beta1, kind: DestinationRule, name: llm}
        - {apiVersion: networking.istio.io/v1beta1, kind: VirtualService, name: llm}
        additionalParams:
          # A retry would make a GPU generate the reply again.
          istio.virtualService.retries: disable
      steps:
      - {replicas: 1, traffic: 10%}
      - {replicas: 2, traffic: 50%}
      - {replicas: 100%}
