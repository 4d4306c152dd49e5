# The demo's releases. docs/starting/demo.md describes the fields.

# A good canary that waits for approval.
- name: checkout
  replicas: 10
  version: [4, 11]
  requestsPerSecond: 940
  builds: [{p95Ms: 88, errorPercent: 0.12}, {p95Ms: 71, errorPercent: 0.08}]
  steps:
  - replicas: 1
    matches: [{headers: [{type: Exact, name: x-tester, value: anna}]}]
  - {replicas: 20%, traffic: 20%}
  - {replicas: 50%, traffic: 50%}
  - {replicas: 100%}
  params:
    istio.destinationRule.stableSubsetName: base
    istio.destinationRule.canarySubsetName: gray
  past: [[11m, release], [4m, approve]]

# A canary that is Ready, and fails.
- name: recommender
  replicas: 5
  version: [1, 8]
  requestsPerSecond: 620
  builds: [{p95Ms: 46, errorPercent: 0.1}, {p95Ms: 420, errorPercent: 6.4}]
  steps:
  - {replicas: 1, traffic: 20%}
  - {replicas: 60%, traffic: 60%}
  - {replicas: 100%}
  past: [[3m, release]]

# A model server: a StatefulSet with no spare GPU, pods that take long to load, and requests that must not run twice.
- name: llm
  statefulSet: true
  replicas: 4
  version: [0, 6]
  requestsPerSecond: 36
  builds:
  - {p95Ms: 8200, errorPercent: 0.1, pods: {startSeconds: 40}}
  - {p95Ms: 6400, errorPercent: 0.1, pods: {startSeconds: 40}}
  steps:
  - {replicas: 1, traffic: 25%}
  - {replicas: 2, traffic: 50%}
  - {replicas: 100%}
  params: {istio.virtualService.retries: disable}
  patches:
    StatefulSet: {spec: {serviceName: llm, podManagementPolicy: Parallel}}
  past: [[8m, release]]

# A header step: only testers see the new version. Two rules, each with its own settings.
- name: storefront
  replicas: 6
  version: [7, 2]
  requestsPerSecond: 1450
  builds: [{p95Ms: 180, errorPercent: 0.05}]
  steps:
  - replicas: 1
    matches: [{headers: [{type: Exact, name: x-tester, value: anna}]}]
  - {replicas: 2, traffic: 25%}
  - {replicas: 100%}
  patches:
    VirtualService:
      spec:
        http:
        - name: api
          match: [{uri: {prefix: /api/}}]
          timeout: 2s
          retries: {attempts: 2, retryOn: connect-failure}
          route: [{destination: {host: storefront, subset: stable}}]
        - name: pages
          route: [{destination: {host: storefront, subset: stable}}]
  past: [[2m, release]]

# A bad canary that the controller cuts off by itself, about twenty seconds after the demo opens.
- name: pricing
  replicas: 5
  version: [5, 3]
  requestsPerSecond: 540
  builds: [{p95Ms: 64, errorPercent: 0.1}, {p95Ms: 70, errorPercent: 9, pods: {startSeconds: 16}}]
  steps:
  - {replicas: 1, traffic: 20%, pause: {duration: 60}}
  - {replicas: 60%, traffic: 60%, pause: {duration: 60}}
  - {replicas: 100%}
  params: {analysis.onFailure: cut, analysis.minRequests: "500"}
  past: [[3s, release]]

# Its routes name subset `live`, and no parameter says so. It is stuck until that is mended in the editor.
- name: reviews
  replicas: 4
  version: [2, 1]
  requestsPerSecond: 330
  builds: [{p95Ms: 58, errorPercent: 0.05}]
  steps:
  - {replicas: 25%, traffic: 25%}
  - {replicas: 100%}
  patches:
    DestinationRule: {spec: {subsets: [{name: live, labels: {app: reviews}}]}}
    VirtualService: {spec: {http: [{route: [{destination: {host: reviews, subset: live}}]}]}}
  past: [[6m, release]]

# Timed steps: it moves by itself.
- name: search
  replicas: 8
  version: [2, 30]
  requestsPerSecond: 780
  builds: [{p95Ms: 40, errorPercent: 0.02}]
  steps:
  - {replicas: 1, traffic: 10%, pause: {duration: 30}}
  - {replicas: 25%, traffic: 25%, pause: {duration: 45}}
  - {replicas: 50%, traffic: 50%, pause: {duration: 60}}
  - {replicas: 75%, traffic: 75%, pause: {duration: 60}}
  - {replicas: 100%, pause: {duration: 15}}
  past: [[20s, release]]

# Timed too, but someone has paused it.
- name: payments
  replicas: 4
  version: [3, 5]
  requestsPerSecond: 260
  builds: [{p95Ms: 230, errorPercent: 0.2}]
  steps:
  - {replicas: 1, traffic: 10%, pause: {duration: 300}}
  - {replicas: 50%, traffic: 50%, pause: {duration: 30}}
  - {replicas: 100%, pause: {duration: 10}}
  params: {istio.virtualService.retries: disable}
  past: [[26m, release], [23m, pause]]
  reason: the card network has a maintenance window

# Stock Kruise moves its pods, and the companion routes it.
- name: sessions
  companion: true
  statefulSet: true
  replicas: 4
  version: [6, 4]
  requestsPerSecond: 480
  builds: [{p95Ms: 14, errorPercent: 0.02}]
  steps:
  - {replicas: 1, traffic: 20%}
  - {replicas: 2, traffic: 50%}
  - {replicas: 100%}
  patches:
    StatefulSet: {spec: {serviceName: sessions}}
  past: [[5m, release]]

# Idle, with one release that was rolled back and one that can be undone. It is quick to take from start to end.
- name: inventory
  replicas: 4
  version: [1, 14]
  requestsPerSecond: 410
  builds: [{p95Ms: 22, errorPercent: 0.03}]
  steps:
  - {replicas: 25%, traffic: 25%}
  - {replicas: 50%, traffic: 50%}
  - {replicas: 100%}
  past: [[5h, release], [4h52m, rollback], [3h, release], [2h55m, approve], [2h48m, approve]]
  reason: stock counts were off by one

# Idle. Its next build never starts, and the one after that is the fix.
- name: shipping
  replicas: 3
  version: [0, 9]
  requestsPerSecond: 120
  builds: [{p95Ms: 95, errorPercent: 0.1}, {pods: {crashes: true}}]
  steps:
  - {replicas: 1, traffic: 30%}
  - {replicas: 100%}
