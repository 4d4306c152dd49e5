# Recorded by tests/previous. Clusters hold such objects, so never edit this file.
recordedBy: rollscope 0.1.0
namespace: v1-deployment-subsets-weighted-step
stage: weighted-step
original:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    replicas: 4
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        containers:
        - name: app
          image: web:1
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
          imagePullPolicy: IfNotPresent
        restartPolicy: Always
        terminationGracePeriodSeconds: 30
        dnsPolicy: ClusterFirst
        nodeName: node
        securityContext: {}
        schedulerName: default-scheduler
    strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 2}}
    revisionHistoryLimit: 10
    progressDeadlineSeconds: 600
- apiVersion: networking.istio.io/v1beta1
  kind: DestinationRule
  metadata: {name: web}
  spec:
    host: web
    subsets:
    - {labels: {app: web}, name: stable, trafficPolicy: {loadBalancer: {simple: LEAST_REQUEST}}}
- apiVersion: rollouts.kruise.io/v1beta1
  kind: Rollout
  metadata: {name: web}
  spec:
    disabled: false
    strategy:
      canary:
        disableGenerateCanaryService: true
        steps:
        - {matches: [{headers: [{name: x-team, type: Exact, value: qa}]}], replicas: 1}
        - {replicas: 2, traffic: 40%}
        trafficRoutings:
        - additionalParams: {istio.virtualService.retries: disable}
          customNetworkRefs:
          - {apiVersion: networking.istio.io/v1beta1, kind: VirtualService, name: web}
          - {apiVersion: networking.istio.io/v1beta1, kind: DestinationRule, name: web}
          gracePeriodSeconds: 1
          service: web
    workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}
- apiVersion: v1
  kind: Service
  metadata: {name: web}
  spec:
    ports: [{name: http, protocol: TCP, port: 8080, targetPort: 8080}]
    selector: {app: web}
    internalTrafficPolicy: Cluster
    ipFamilyPolicy: SingleStack
    type: ClusterIP
    sessionAffinity: None
    ipFamilies: [IPv4]
- apiVersion: networking.istio.io/v1beta1
  kind: VirtualService
  metadata: {name: web}
  spec:
    hosts: [web]
    http:
    - match: [{uri: {prefix: /api/}}]
      name: api
      retries: {attempts: 2, retryOn: connect-failure}
      route:
      - {destination: {host: web, subset: stable}, weight: 75}
      - {destination: {host: legacy.example}, weight: 25}
    - {name: all, route: [{destination: {host: web, subset: stable}}], timeout: 5s}
stored:
- apiVersion: rollouts.kruise.io/v1beta1
  kind: Rollout
  metadata: {finalizers: [rollouts.kruise.io/rollout], generation: 1, name: web}
  spec:
    disabled: false
    strategy:
      canary:
        disableGenerateCanaryService: true
        steps:
        - {matches: [{headers: [{name: x-team, type: Exact, value: qa}]}], replicas: 1}
        - {replicas: 2, traffic: 40%}
        trafficRoutings:
        - additionalParams: {istio.virtualService.retries: disable}
          customNetworkRefs:
          - {apiVersion: networking.istio.io/v1beta1, kind: VirtualService, name: web}
          - {apiVersion: networking.istio.io/v1beta1, kind: DestinationRule, name: web}
          gracePeriodSeconds: 1
          service: web
    workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  status:
    canaryStatus:
      canaryReadyReplicas: 2
      canaryReplicas: 2
      canaryRevision: xsvfln26dj
      currentStepIndex: 2
      currentStepState: StepPaused
      finalisingStep: ""
      lastUpdateTime: "2026-12-26T09:36:32.419454379Z"
      nextStepIndex: -1
      observedWorkloadGeneration: 2
      podTemplateHash: xsvfln26dj
      rolloutHash: thr7x55b8f
      stableRevision: 859bfdd57d
    conditions:
    - lastTransitionTime: "2026-12-26T09:36:10.683151207Z"
      lastUpdateTime: "2026-12-26T09:36:16.233733449Z"
      message: ""
      reason: InRolling
      status: "True"
      type: Progressing
    currentStepIndex: 2
    currentStepState: StepPaused
    message: Step 2 of 2 waits for approval
    observedGeneration: 1
    phase: Progressing
    rollscope:
      began:
        disableGenerateCanaryService: true
        enableExtraWorkloadForCanary: false
        trafficRouting:
          additionalParams: {istio.virtualService.retries: disable}
          customNetworkRefs:
          - {apiVersion: networking.istio.io/v1beta1, kind: VirtualService, name: web}
          - {apiVersion: networking.istio.io/v1beta1, kind: DestinationRule, name: web}
          gracePeriodSeconds: 1
          service: web
        workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}
      loadBefore: {canary: 0, stable: 333333}
      routedAt: "2026-12-26T09:36:31.797559058Z"
- apiVersion: networking.istio.io/v1beta1
  kind: VirtualService
  metadata:
    annotations:
      rollscope.io/rollout: web
      rollscope.io/routes: '{"namespace":"v1-deployment-subsets-weighted-step","service":"web","subsets":true,"names":{"stable":"stable","canary":"canary"},"home":{"stable":"stable","canary":"canary"},"retries":"disable","split":{"weight":40},"own":{"stable":true,"canary":false},"spec":1810038106,"edits":[{"was":"s:stable:75 o::25","wrote":"c:canary:30 s:stable:45 o::25","retries":[{"attempts":2,"retryOn":"connect-failure"},{"attempts":0}]},{"was":"s:stable:","wrote":"c:canary:40 s:stable:60","retries":[null,{"attempts":0}]}],"rules":{"http":[[4215592095,3358047884,0,0],[4207583808,0,2467195738,1]]},"v":1}'
      rollscope.io/written-at: "2026-12-26T09:36:30.285673977Z"
    name: web
  spec:
    hosts: [web]
    http:
    - match: [{uri: {prefix: /api/}}]
      name: api
      retries: {attempts: 0}
      route:
      - {destination: {host: web, subset: canary}, weight: 30}
      - {destination: {host: web, subset: stable}, weight: 45}
      - {destination: {host: legacy.example}, weight: 25}
    - name: all
      retries: {attempts: 0}
      route:
      - {destination: {host: web, subset: canary}, weight: 40}
      - {destination: {host: web, subset: stable}, weight: 60}
      timeout: 5s
- apiVersion: networking.istio.io/v1beta1
  kind: DestinationRule
  metadata:
    annotations:
      rollscope.io/rollout: web
      rollscope.io/subsets: '{"label":"pod-template-hash","listed":true,"subsets":[{"name":"stable","side":"stable","revision":"859bfdd57d","labels":{"app":"web"}},{"name":"canary","side":"canary","revision":"xsvfln26dj","created":1102427775}],"v":1}'
      rollscope.io/written-at: "2026-12-26T09:36:19.041032171Z"
    name: web
  spec:
    host: web
    subsets:
    - labels: {app: web, pod-template-hash: 859bfdd57d}
      name: stable
      trafficPolicy: {loadBalancer: {simple: LEAST_REQUEST}}
    - labels: {pod-template-hash: xsvfln26dj}
      name: canary
      trafficPolicy: {loadBalancer: {simple: LEAST_REQUEST}}
- apiVersion: v1
  kind: Service
  metadata: {name: web}
  spec:
    ports: [{name: http, protocol: TCP, port: 8080, targetPort: 8080}]
    selector: {app: web}
    internalTrafficPolicy: Cluster
    ipFamilyPolicy: SingleStack
    type: ClusterIP
    sessionAffinity: None
    ipFamilies: [IPv4]
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web
    generation: 2
    labels: {rollouts.kruise.io/workload-type: deployment}
    annotations:
      deployment.kubernetes.io/revision: "2"
      rollouts.kruise.io/in-progressing: '{"rolloutName":"web"}'
      rollscope.io/strategy: '{"type":"RollingUpdate","rollingUpdate":{"maxUnavailable":0,"maxSurge":2}}'
  spec:
    replicas: 4
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        containers:
        - name: app
          image: web:2
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
          imagePullPolicy: IfNotPresent
        restartPolicy: Always
        terminationGracePeriodSeconds: 30
        dnsPolicy: ClusterFirst
        nodeName: node
        securityContext: {}
        schedulerName: default-scheduler
    strategy: {type: Recreate}
    revisionHistoryLimit: 10
    paused: true
    progressDeadlineSeconds: 600
  status: {observedGeneration: 2, replicas: 4, updatedReplicas: 2, readyReplicas: 4, availableReplicas: 4}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    name: web-859bfdd57d
    generation: 3
    labels: {app: web, pod-template-hash: 859bfdd57d}
    annotations: {deployment.kubernetes.io/max-replicas: "6", deployment.kubernetes.io/revision: "1"}
    ownerReferences:
    - apiVersion: apps/v1
      kind: Deployment
      name: web
      blockOwnerDeletion: true
      controller: true
  spec:
    replicas: 2
    selector: {matchLabels: {app: web, pod-template-hash: 859bfdd57d}}
    template:
      metadata: {labels: {app: web, pod-template-hash: 859bfdd57d}}
      spec:
        containers:
        - name: app
          image: web:1
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
          imagePullPolicy: IfNotPresent
        restartPolicy: Always
        terminationGracePeriodSeconds: 30
        dnsPolicy: ClusterFirst
        nodeName: node
        securityContext: {}
        schedulerName: default-scheduler
  status:
    replicas: 2
    fullyLabeledReplicas: 2
    readyReplicas: 2
    availableReplicas: 2
    observedGeneration: 3
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    name: web-xsvfln26dj
    generation: 2
    labels: {app: web, pod-template-hash: xsvfln26dj}
    annotations:
      deployment.kubernetes.io/revision: "2"
      rollouts.kruise.io/in-progressing: '{"rolloutName":"web"}'
      rollscope.io/strategy: '{"type":"RollingUpdate","rollingUpdate":{"maxUnavailable":0,"maxSurge":2}}'
    ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, controller: true}]
  spec:
    replicas: 2
    selector: {matchLabels: {app: web, pod-template-hash: xsvfln26dj}}
    template:
      metadata: {labels: {app: web, pod-template-hash: xsvfln26dj}}
      spec:
        containers:
        - name: app
          image: web:2
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
          imagePullPolicy: IfNotPresent
        restartPolicy: Always
        terminationGracePeriodSeconds: 30
        dnsPolicy: ClusterFirst
        nodeName: node
        securityContext: {}
        schedulerName: default-scheduler
  status:
    replicas: 2
    fullyLabeledReplicas: 2
    readyReplicas: 2
    availableReplicas: 2
    observedGeneration: 2
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-859bfdd57d-4wgb4
    ownerReferences:
    - apiVersion: apps/v1
      kind: ReplicaSet
      name: web-859bfdd57d
      blockOwnerDeletion: true
      controller: true
    labels: {app: web, pod-template-hash: 859bfdd57d}
  spec: {nodeName: node, containers: [{name: app, image: web:1}]}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-859bfdd57d-qsvz7
    ownerReferences:
    - apiVersion: apps/v1
      kind: ReplicaSet
      name: web-859bfdd57d
      blockOwnerDeletion: true
      controller: true
    labels: {app: web, pod-template-hash: 859bfdd57d}
  spec: {nodeName: node, containers: [{name: app, image: web:1}]}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-xsvfln26dj-24g4p
    ownerReferences:
    - apiVersion: apps/v1
      kind: ReplicaSet
      name: web-xsvfln26dj
      blockOwnerDeletion: true
      controller: true
    labels: {app: web, pod-template-hash: xsvfln26dj}
  spec: {nodeName: node, containers: [{name: app, image: web:2}]}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-xsvfln26dj-gw6m5
    ownerReferences:
    - apiVersion: apps/v1
      kind: ReplicaSet
      name: web-xsvfln26dj
      blockOwnerDeletion: true
      controller: true
    labels: {app: web, pod-template-hash: xsvfln26dj}
  spec: {nodeName: node, containers: [{name: app, image: web:2}]}
