# A first release. Apply this in a namespace with Istio's sidecar injection, then change the image:
#
#   rollscope set-image web web=nginx:1.27
#   rollscope web
#
# To see a step's routes with no cluster: rollscope plan -f examples/web.yaml --step 2
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 5
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: nginx:1.26
        ports:
        - {name: http, containerPort: 80}
        # A new pod gets no traffic until this passes.
        readinessProbe:
          httpGet: {path: /, port: http}
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ports:
  - {name: http, port: 80, targetPort: http}
---
# During a release, this subset selects only the old pods, and a second subset selects the new ones.
apiVersion: networking.istio.io/v1beta1
kind: DestinationRule
metadata:
  name: web
spec:
  host: web
  subsets:
  - name: stable
    labels: {app: web}
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata:
  name: web
spec:
  hosts: [web]
  http:
  - route:
    - destination: {host: web, subset: stable}
---
apiVersion: rollouts.kruise.io/v1beta1
kind: Rollout
metadata:
  name: web
spec:
  workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  strategy:
    canary:
      # Stable and canary are two subsets of one Service. No second Service is generated.
      disableGenerateCanaryService: true
      trafficRoutings:
      - service: web
        customNetworkRefs:
        - {apiVersion: networking.istio.io/v1beta1, kind: DestinationRule, name: web}
        - {apiVersion: networking.istio.io/v1beta1, kind: VirtualService, name: web}
      steps:
      # The canary gets only requests with this header. The step waits for approval.
      - replicas: 1
        matches:
        - headers:
          - {type: Exact, name: x-canary, value: "yes"}
      # The canary gets a fifth of all requests. The step waits for approval.
      - {replicas: 20%, traffic: 20%}
      # This step advances by itself after five minutes.
      - {replicas: 60%, traffic: 60%, pause: {duration: 300}}
      - {replicas: 100%}
