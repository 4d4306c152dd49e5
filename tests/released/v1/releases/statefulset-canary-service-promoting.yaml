# Recorded by tests/previous. Clusters hold such objects, so never edit this file.
recordedBy: rollscope 0.1.0
namespace: v1-statefulset-canary-service-promoting
stage: promoting
original:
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
    workloadRef: {apiVersion: apps/v1, kind: StatefulSet, name: web}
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
  kind: StatefulSet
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
    serviceName: ""
    podManagementPolicy: OrderedReady
    updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}}
    revisionHistoryLimit: 10
    persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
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
    workloadRef: {apiVersion: apps/v1, kind: StatefulSet, name: web}
  status:
    canaryStatus:
      canaryReadyReplicas: 3
      canaryReplicas: 3
      canaryRevision: web-56468c75fc
      currentStepIndex: 2
      currentStepState: Completed
      finalisingStep: FinalisingStepRouteTrafficToNew
      lastUpdateTime: "2026-12-26T09:36:19.719934175Z"
      nextStepIndex: -1
      observedWorkloadGeneration: 5
      podTemplateHash: web-56468c75fc
      rolloutHash: thr7x55b8f
      stableRevision: web-6565b78d84
    conditions:
    - lastTransitionTime: "2026-12-26T09:35:52.641002239Z"
      lastUpdateTime: "2026-12-26T09:36:19.719934175Z"
      message: ""
      reason: Finalising
      status: "True"
      type: Progressing
    currentStepIndex: 2
    currentStepState: Completed
    message: waiting for the change to reach the proxies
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
        workloadRef: {apiVersion: apps/v1, kind: StatefulSet, name: web}
      loadBefore: {canary: 200000, stable: 300000}
- apiVersion: networking.istio.io/v1beta1
  kind: VirtualService
  metadata:
    annotations:
      rollscope.io/rollout: web
      rollscope.io/routes: '{"namespace":"v1-statefulset-canary-service-promoting","service":"web","subsets":false,"names":{"stable":"stable","canary":"canary"},"home":{"stable":"stable","canary":"canary"},"retries":"disable","split":{"weight":100},"own":{"stable":false,"canary":false},"spec":1207305114,"edits":[{"was":"s::75 o::25","wrote":"c::75 s::0 o::25","retries":[{"attempts":2,"retryOn":"connect-failure"},{"attempts":0}]},{"was":"s::","wrote":"c::100 s::0","retries":[null,{"attempts":0}]}],"rules":{"http":[[4215592095,3358047884,0,0],[4207583808,0,2467195738,1]]},"v":1}'
      rollscope.io/written-at: "2026-12-26T09:36:26.663530513Z"
    name: web
  spec:
    hosts: [web]
    http:
    - match: [{uri: {prefix: /api/}}]
      name: api
      retries: {attempts: 0}
      route:
      - {destination: {host: web-canary}, weight: 75}
      - {destination: {host: web}, weight: 0}
      - {destination: {host: legacy.example}, weight: 25}
    - name: all
      retries: {attempts: 0}
      route: [{destination: {host: web-canary}, weight: 100}, {destination: {host: web}, weight: 0}]
      timeout: 5s
- apiVersion: v1
  kind: Service
  metadata:
    name: web
    annotations:
      rollscope.io/rollout: web
      rollscope.io/selector: '{"label":"controller-revision-hash","revision":"web-6565b78d84","v":1}'
      rollscope.io/written-at: "2026-12-26T09:35:53.751101376Z"
  spec:
    ports: [{name: http, protocol: TCP, port: 8080, targetPort: 8080}]
    selector: {app: web, controller-revision-hash: web-6565b78d84}
    internalTrafficPolicy: Cluster
    ipFamilyPolicy: SingleStack
    type: ClusterIP
    sessionAffinity: None
    ipFamilies: [IPv4]
- apiVersion: v1
  kind: Service
  metadata:
    name: web-canary
    annotations: {rollscope.io/rollout: web, rollscope.io/written-at: "2026-12-26T09:35:58.670327736Z"}
    ownerReferences: [{apiVersion: rollouts.kruise.io/v1beta1, kind: Rollout, name: web, controller: true}]
  spec:
    ports: [{name: http, protocol: TCP, port: 8080, targetPort: 8080}]
    selector: {app: web, controller-revision-hash: web-56468c75fc}
    internalTrafficPolicy: Cluster
    ipFamilyPolicy: SingleStack
    type: ClusterIP
    sessionAffinity: None
    ipFamilies: [IPv4]
- apiVersion: apps/v1
  kind: StatefulSet
  metadata:
    name: web
    generation: 5
    labels: {rollouts.kruise.io/workload-type: statefulset}
    annotations:
      rollouts.kruise.io/in-progressing: '{"rolloutName":"web"}'
      rollscope.io/strategy: '{"type":"RollingUpdate","rollingUpdate":{"partition":0}}'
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
    serviceName: ""
    podManagementPolicy: OrderedReady
    updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}}
    revisionHistoryLimit: 10
    persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  status:
    observedGeneration: 5
    replicas: 4
    readyReplicas: 4
    currentReplicas: 1
    updatedReplicas: 3
    currentRevision: web-6565b78d84
    updateRevision: web-56468c75fc
    collisionCount: 0
    availableReplicas: 4
- apiVersion: apps/v1
  kind: ControllerRevision
  metadata:
    name: web-56468c75fc
    labels: {app: web, controller.kubernetes.io/hash: 56468c75fc}
    annotations:
      rollouts.kruise.io/in-progressing: '{"rolloutName":"web"}'
      rollscope.io/strategy: '{"type":"RollingUpdate","rollingUpdate":{"partition":0}}'
    ownerReferences:
    - apiVersion: apps/v1
      kind: StatefulSet
      name: web
      blockOwnerDeletion: true
      controller: true
  data:
    spec:
      template:
        $patch: replace
        metadata: {labels: {app: web}}
        spec:
          containers:
          - image: web:2
            imagePullPolicy: IfNotPresent
            name: app
            resources: {}
            terminationMessagePath: /dev/termination-log
            terminationMessagePolicy: File
          dnsPolicy: ClusterFirst
          nodeName: node
          restartPolicy: Always
          schedulerName: default-scheduler
          securityContext: {}
          terminationGracePeriodSeconds: 30
  revision: 2
- apiVersion: apps/v1
  kind: ControllerRevision
  metadata:
    name: web-6565b78d84
    labels: {app: web, controller.kubernetes.io/hash: 6565b78d84}
    ownerReferences:
    - apiVersion: apps/v1
      kind: StatefulSet
      name: web
      blockOwnerDeletion: true
      controller: true
  data:
    spec:
      template:
        $patch: replace
        metadata: {labels: {app: web}}
        spec:
          containers:
          - image: web:1
            imagePullPolicy: IfNotPresent
            name: app
            resources: {}
            terminationMessagePath: /dev/termination-log
            terminationMessagePolicy: File
          dnsPolicy: ClusterFirst
          nodeName: node
          restartPolicy: Always
          schedulerName: default-scheduler
          securityContext: {}
          terminationGracePeriodSeconds: 30
  revision: 1
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-0
    ownerReferences:
    - apiVersion: apps/v1
      kind: StatefulSet
      name: web
      blockOwnerDeletion: true
      controller: true
    labels:
      app: web
      apps.kubernetes.io/pod-index: "0"
      controller-revision-hash: web-6565b78d84
      statefulset.kubernetes.io/pod-name: web-0
  spec: {nodeName: node, containers: [{name: app, image: web:1}]}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-1
    ownerReferences:
    - apiVersion: apps/v1
      kind: StatefulSet
      name: web
      blockOwnerDeletion: true
      controller: true
    labels:
      app: web
      apps.kubernetes.io/pod-index: "1"
      controller-revision-hash: web-56468c75fc
      statefulset.kubernetes.io/pod-name: web-1
  spec: {nodeName: node, containers: [{name: app, image: web:2}]}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-2
    ownerReferences:
    - apiVersion: apps/v1
      kind: StatefulSet
      name: web
      blockOwnerDeletion: true
      controller: true
    labels:
      app: web
      apps.kubernetes.io/pod-index: "2"
      controller-revision-hash: web-56468c75fc
      statefulset.kubernetes.io/pod-name: web-2
  spec: {nodeName: node, containers: [{name: app, image: web:2}]}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-3
    ownerReferences:
    - apiVersion: apps/v1
      kind: StatefulSet
      name: web
      blockOwnerDeletion: true
      controller: true
    labels:
      app: web
      apps.kubernetes.io/pod-index: "3"
      controller-revision-hash: web-56468c75fc
      statefulset.kubernetes.io/pod-name: web-3
  spec: {nodeName: node, containers: [{name: app, image: web:2}]}
