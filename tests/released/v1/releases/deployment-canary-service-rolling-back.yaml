# Recorded by tests/previous. Clusters hold such objects, so never edit this file.
recordedBy: rollscope 0.1.0
namespace: v1-deployment-canary-service-rolling-back
stage: rolling-back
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
- apiVersion: rollouts.kruise.io/v1beta1
  kind: Rollout
  metadata: {name: web}
  spec:
    disabled: false
    strategy:
      canary:
        disableGenerateCanaryService: false
        steps:
        - {matches: [{headers: [{name: x-team, type: Exact, value: qa}]}], replicas: 1}
        - {replicas: 2, traffic: 40%}
        trafficRoutings:
        - additionalParams: {istio.virtualService.retries: disable}
          customNetworkRefs: [{apiVersion: networking.istio.io/v1beta1, kind: VirtualService, name: web}]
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
      route: [{destination: {host: web}, weight: 75}, {destination: {host: legacy.example}, weight: 25}]
    - {name: all, route: [{destination: {host: web}}], timeout: 5s}
stored:
- apiVersion: rollouts.kruise.io/v1beta1
  kind: Rollout
  metadata: {finalizers: [rollouts.kruise.io/rollout], generation: 1, name: web}
  spec:
    disabled: false
    strategy:
      canary:
        disableGenerateCanaryService: false
        steps:
        - {matches: [{headers: [{name: x-team, type: Exact, value: qa}]}], replicas: 1}
        - {replicas: 2, traffic: 40%}
        trafficRoutings:
        - additionalParams: {istio.virtualService.retries: disable}
          customNetworkRefs: [{apiVersion: networking.istio.io/v1beta1, kind: VirtualService, name: web}]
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
      lastUpdateTime: "2026-12-26T09:36:45.363401855Z"
      nextStepIndex: -1
      observedWorkloadGeneration: 3
      podTemplateHash: xsvfln26dj
      rolloutHash: thr7x55b8f
      stableRevision: 859bfdd57d
    conditions:
    - lastTransitionTime: "2026-12-26T09:36:26.255957598Z"
      lastUpdateTime: "2026-12-26T09:36:45.363401855Z"
      message: ""
      reason: Cancelling
      status: "True"
      type: Progressing
    currentStepIndex: 2
    currentStepState: StepPaused
    message: Rolling back to revision 859bfdd57d
    observedGeneration: 1
    phase: Progressing
    rollscope:
      began:
        disableGenerateCanaryService: false
        enableExtraWorkloadForCanary: false
        trafficRouting:
          additionalParams: {istio.virtualService.retries: disable}
          customNetworkRefs: [{apiVersion: networking.istio.io/v1beta1, kind: VirtualService, name: web}]
          gracePeriodSeconds: 1
          service: web
        workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}
      loadBefore: {canary: 200000, stable: 300000}
      rolledBack: xsvfln26dj
- apiVersion: networking.istio.io/v1beta1
  kind: VirtualService
  metadata:
    annotations:
      rollscope.io/rollout: web
      rollscope.io/routes: '{"namespace":"v1-deployment-canary-service-rolling-back","service":"web","subsets":false,"names":{"stable":"stable","canary":"canary"},"home":{"stable":"stable","canary":"canary"},"retries":"disable","split":{"weight":40},"own":{"stable":false,"canary":false},"spec":1836036124,"edits":[{"was":"s::75 o::25","wrote":"c::30 s::45 o::25","retries":[{"attempts":2,"retryOn":"connect-failure"},{"attempts":0}]},{"was":"s::","wrote":"c::40 s::60","retries":[null,{"attempts":0}]}],"rules":{"http":[[4215592095,3358047884,0,0],[4207583808,0,2467195738,1]]},"v":1}'
      rollscope.io/written-at: "2026-12-26T09:36:41.479872225Z"
    name: web
  spec:
    hosts: [web]
    http:
    - match: [{uri: {prefix: /api/}}]
      name: api
      retries: {attempts: 0}
      route:
      - {destination: {host: web-canary}, weight: 30}
      - {destination: {host: web}, weight: 45}
      - {destination: {host: legacy.example}, weight: 25}
    - name: all
      retries: {attempts: 0}
      route: [{destination: {host: web-canary}, weight: 40}, {destination: {host: web}, weight: 60}]
      timeout: 5s
- apiVersion: v1
  kind: Service
  metadata:
    name: web
    annotations:
      rollscope.io/rollout: web
      rollscope.io/selector: '{"label":"pod-template-hash","revision":"859bfdd57d","v":1}'
      rollscope.io/written-at: "2026-12-26T09:36:27.624810323Z"
  spec:
    ports: [{name: http, protocol: TCP, port: 8080, targetPort: 8080}]
    selector: {app: web, pod-template-hash: 859bfdd57d}
    internalTrafficPolicy: Cluster
    ipFamilyPolicy: SingleStack
    type: ClusterIP
    sessionAffinity: None
    ipFamilies: [IPv4]
- apiVersion: v1
  kind: Service
  metadata:
    name: web-canary
    annotations: {rollscope.io/rollout: web, rollscope.io/written-at: "2026-12-26T09:36:31.54766091Z"}
    ownerReferences: [{apiVersion: rollouts.kruise.io/v1beta1, kind: Rollout, name: web, controller: true}]
  spec:
    ports: [{name: http, protocol: TCP, port: 8080, targetPort: 8080}]
    selector: {app: web, pod-template-hash: xsvfln26dj}
    internalTrafficPolicy: Cluster
    ipFamilyPolicy: SingleStack
    type: ClusterIP
    sessionAffinity: None
    ipFamilies: [IPv4]
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web
    generation: 3
    labels: {rollouts.kruise.io/workload-type: deployment}
    annotations:
      deployment.kubernetes.io/revision: "3"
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
    strategy: {type: Recreate}
    revisionHistoryLimit: 10
    paused: true
    progressDeadlineSeconds: 600
  status: {observedGeneration: 3, replicas: 4, updatedReplicas: 2, readyReplicas: 4, availableReplicas: 4}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    name: web-859bfdd57d
    generation: 3
    labels: {app: web, pod-template-hash: 859bfdd57d}
    annotations:
      deployment.kubernetes.io/max-replicas: "6"
      deployment.kubernetes.io/revision: "3"
      deployment.kubernetes.io/revision-history: "1"
      rollouts.kruise.io/in-progressing: '{"rolloutName":"web"}'
      rollscope.io/strategy: '{"type":"RollingUpdate","rollingUpdate":{"maxUnavailable":0,"maxSurge":2}}'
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
    name: web-859bfdd57d-6cmbd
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
    name: web-859bfdd57d-s9v5h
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
    name: web-xsvfln26dj-5hp4t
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
    name: web-xsvfln26dj-gm5lk
    ownerReferences:
    - apiVersion: apps/v1
      kind: ReplicaSet
      name: web-xsvfln26dj
      blockOwnerDeletion: true
      controller: true
    labels: {app: web, pod-template-hash: xsvfln26dj}
  spec: {nodeName: node, containers: [{name: app, image: web:2}]}
