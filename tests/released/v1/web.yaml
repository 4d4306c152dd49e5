# The example of the first release. The entries of ../interface.txt are run on it.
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
        # Traffic waits for this.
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
      # The two sides are subsets of the one Service.
      disableGenerateCanaryService: true
      trafficRoutings:
      - service: web
        customNetworkRefs:
        - {apiVersion: networking.istio.io/v1beta1, kind: DestinationRule, name: web}
        - {apiVersion: networking.istio.io/v1beta1, kind: VirtualService, name: web}
      steps:
      # Only requests with this header, until someone approves.
      - replicas: 1
        matches:
        - headers:
          - {type: Exact, name: x-canary, value: "yes"}
      # A fifth of all requests, until someone approves.
      - {replicas: 20%, traffic: 20%}
      # This one goes on by itself after five minutes.
      - {replicas: 60%, traffic: 60%, pause: {duration: 300}}
      - {replicas: 100%}
