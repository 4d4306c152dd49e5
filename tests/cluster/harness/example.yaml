apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{name: http, port: 8080}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 4
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: app, image: "web:1"}]
---
apiVersion: networking.istio.io/v1beta1
kind: VirtualService
metadata: {name: web}
spec:
  hosts: [web]
  http:
  - name: all
    timeout: 5s
    route: [{destination: {host: web, subset: stable}}]
---
apiVersion: networking.istio.io/v1beta1
kind: DestinationRule
metadata: {name: web}
spec:
  host: web
  subsets: [{name: stable, labels: {app: web}}]
---
apiVersion: rollouts.kruise.io/v1beta1
kind: Rollout
metadata: {name: web}
spec:
  workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  strategy:
    canary:
      disableGenerateCanaryService: true
      trafficRoutings:
      - service: web
        gracePeriodSeconds: 1
        customNetworkRefs:
        - {apiVersion: networking.istio.io/v1beta1, kind: VirtualService, name: web}
        - {apiVersion: networking.istio.io/v1beta1, kind: DestinationRule, name: web}
      steps:
      - {replicas: 1, traffic: 20%}
      - {replicas: 50%, traffic: 50%}
      - {replicas: 100%}
