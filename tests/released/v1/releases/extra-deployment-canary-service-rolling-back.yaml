# Recorded by tests/previous. Clusters hold such objects, so never edit this file.
recordedBy: rollscope 0.1.0
namespace: v1-extra-deployment-canary-service-rolling-back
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
        enableExtraWorkloadForCanary: true
        patchPodTemplateMetadata: {annotations: {note: trial}, labels: {lane: canary}}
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
        enableExtraWorkloadForCanary: true
        patchPodTemplateMetadata: {annotations: {note: trial}, labels: {lane: canary}}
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
      lastUpdateTime: "2026-12-26T09:36:12.061892058Z"
      nextStepIndex: -1
      observedWorkloadGeneration: 3
      podTemplateHash: 54c795f864
      rolloutHash: thr7x55b8f
      stableRevision: 859bfdd57d
    conditions:
    - lastTransitionTime: "2026-12-26T09:35:49.030272598Z"
      lastUpdateTime: "2026-12-26T09:36:12.061892058Z"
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
        enableExtraWorkloadForCanary: true
        trafficRouting:
          additionalParams: {istio.virtualService.retries: disable}
          customNetworkRefs: [{apiVersion: networking.istio.io/v1beta1, kind: VirtualService, name: web}]
          gracePeriodSeconds: 1
          service: web
        workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}
      loadBefore: {canary: 200000, stable: 150000}
      rolledBack: xsvfln26dj
- apiVersion: networking.istio.io/v1beta1
  kind: VirtualService
  metadata:
    annotations:
      rollscope.io/rollout: web
      rollscope.io/routes: '{"namespace":"v1-extra-deployment-canary-service-rolling-back","service":"web","subsets":false,"names":{"stable":"stable","canary":"canary"},"home":{"stable":"stable","canary":"canary"},"retries":"disable","split":{"weight":40},"own":{"stable":false,"canary":false},"spec":1836036124,"edits":[{"was":"s::75 o::25","wrote":"c::30 s::45 o::25","retries":[{"attempts":2,"retryOn":"connect-failure"},{"attempts":0}]},{"was":"s::","wrote":"c::40 s::60","retries":[null,{"attempts":0}]}],"rules":{"http":[[4215592095,3358047884,0,0],[4207583808,0,2467195738,1]]},"v":1}'
      rollscope.io/written-at: "2026-12-26T09:36:07.776492914Z"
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
      rollscope.io/written-at: "2026-12-26T09:35:49.738134232Z"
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
    annotations: {rollscope.io/rollout: web, rollscope.io/written-at: "2026-12-26T09:35:55.629690916Z"}
    ownerReferences: [{apiVersion: rollouts.kruise.io/v1beta1, kind: Rollout, name: web, controller: true}]
  spec:
    ports: [{name: http, protocol: TCP, port: 8080, targetPort: 8080}]
    selector: {app: web, pod-template-hash: 54c795f864}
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
      deployment.kubernetes.io/revision: "1"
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
  status: {observedGeneration: 3, replicas: 4, updatedReplicas: 4, readyReplicas: 4, availableReplicas: 4}
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web-xsvfln26dj
    generation: 2
    labels: {app: web, lane: canary, rollouts.kruise.io/canary-deployment: web}
    annotations: {deployment.kubernetes.io/revision: "1"}
    ownerReferences: [{apiVersion: rollouts.kruise.io/v1beta1, kind: Rollout, name: web, controller: true}]
  spec:
    replicas: 2
    selector: {matchLabels: {app: web, lane: canary, rollouts.kruise.io/canary-deployment: web}}
    template:
      metadata:
        labels: {app: web, lane: canary, rollouts.kruise.io/canary-deployment: web}
        annotations: {note: trial}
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
    strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 25%, maxSurge: 25%}}
    revisionHistoryLimit: 10
    progressDeadlineSeconds: 600
  status: {observedGeneration: 2, replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    name: web-859bfdd57d
    generation: 1
    labels: {app: web, pod-template-hash: 859bfdd57d}
    annotations:
      deployment.kubernetes.io/max-replicas: "6"
      deployment.kubernetes.io/revision: "1"
      rollouts.kruise.io/in-progressing: '{"rolloutName":"web"}'
      rollscope.io/strategy: '{"type":"RollingUpdate","rollingUpdate":{"maxUnavailable":0,"maxSurge":2}}'
    ownerReferences:
    - apiVersion: apps/v1
      kind: Deployment
      name: web
      blockOwnerDeletion: true
      controller: true
  spec:
    replicas: 4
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
    replicas: 4
    fullyLabeledReplicas: 4
    readyReplicas: 4
    availableReplicas: 4
    observedGeneration: 1
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    name: web-xsvfln26dj-54c795f864
    generation: 2
    labels:
      app: web
      lane: canary
      pod-template-hash: 54c795f864
      rollouts.kruise.io/canary-deployment: web
    annotations:
      deployment.kubernetes.io/desired-replicas: "2"
      deployment.kubernetes.io/max-replicas: "3"
      deployment.kubernetes.io/revision: "1"
    ownerReferences:
    - apiVersion: apps/v1
      kind: Deployment
      name: web-xsvfln26dj
      blockOwnerDeletion: true
      controller: true
  spec:
    replicas: 2
    selector:
      matchLabels:
        app: web
        lane: canary
        pod-template-hash: 54c795f864
        rollouts.kruise.io/canary-deployment: web
    template:
      metadata:
        labels:
          app: web
          lane: canary
          pod-template-hash: 54c795f864
          rollouts.kruise.io/canary-deployment: web
        annotations: {note: trial}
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
    name: web-859bfdd57d-9lpw7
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
    name: web-859bfdd57d-rvrkm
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
    name: web-859bfdd57d-wbf57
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
    name: web-859bfdd57d-xmpzc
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
    name: web-xsvfln26dj-54c795f864-97cpn
    ownerReferences:
    - apiVersion: apps/v1
      kind: ReplicaSet
      name: web-xsvfln26dj-54c795f864
      blockOwnerDeletion: true
      controller: true
    labels:
      app: web
      lane: canary
      pod-template-hash: 54c795f864
      rollouts.kruise.io/canary-deployment: web
    annotations: {note: trial}
  spec: {nodeName: node, containers: [{name: app, image: web:2}]}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-xsvfln26dj-54c795f864-lztd8
    ownerReferences:
    - apiVersion: apps/v1
      kind: ReplicaSet
      name: web-xsvfln26dj-54c795f864
      blockOwnerDeletion: true
      controller: true
    labels:
      app: web
      lane: canary
      pod-template-hash: 54c795f864
      rollouts.kruise.io/canary-deployment: web
    annotations: {note: trial}
  spec: {nodeName: node, containers: [{name: app, image: web:2}]}
