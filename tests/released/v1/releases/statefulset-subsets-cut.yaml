# Recorded by tests/previous. Clusters hold such objects, so never edit this file.
recordedBy: rollscope 0.1.0
namespace: v1-statefulset-subsets-cut
stage: cut
original:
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
      route:
      - {destination: {host: web, subset: stable}, weight: 75}
      - {destination: {host: legacy.example}, weight: 25}
    - {name: all, route: [{destination: {host: web, subset: stable}}], timeout: 5s}
stored:
- apiVersion: rollouts.kruise.io/v1beta1
  kind: Rollout
  metadata:
    annotations: {rollscope.io/cut: anna}
    finalizers: [rollouts.kruise.io/rollout]
    generation: 1
    name: web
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
    workloadRef: {apiVersion: apps/v1, kind: StatefulSet, name: web}
  status:
    canaryStatus:
      canaryReadyReplicas: 2
      canaryReplicas: 2
      canaryRevision: web-56468c75fc
      currentStepIndex: 2
      currentStepState: StepPaused
      finalisingStep: ""
      lastUpdateTime: "2026-12-26T09:36:13.405672384Z"
      nextStepIndex: -1
      observedWorkloadGeneration: 4
      podTemplateHash: web-56468c75fc
      rolloutHash: thr7x55b8f
      stableRevision: web-6565b78d84
    conditions:
    - lastTransitionTime: "2026-12-26T09:35:49.788643245Z"
      lastUpdateTime: "2026-12-26T09:35:52.674401229Z"
      message: ""
      reason: InRolling
      status: "True"
      type: Progressing
    currentStepIndex: 2
    currentStepState: StepPaused
    message: "Cut at step 2: all traffic goes to stable"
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
        workloadRef: {apiVersion: apps/v1, kind: StatefulSet, name: web}
      cut: true
      loadBefore: {canary: 0, stable: 333333}
- apiVersion: networking.istio.io/v1beta1
  kind: VirtualService
  metadata:
    annotations:
      rollscope.io/rollout: web
      rollscope.io/routes: '{"namespace":"v1-statefulset-subsets-cut","service":"web","subsets":true,"names":{"stable":"stable","canary":"canary"},"home":{"stable":"stable","canary":"canary"},"retries":"disable","split":{"weight":0},"own":{"stable":true,"canary":false},"spec":741387359,"edits":[{"was":"s:stable:75 o::25","wrote":"s:stable:75 o::25","retries":[{"attempts":2,"retryOn":"connect-failure"},{"attempts":0}]},{"was":"s:stable:","wrote":"s:stable:","retries":[null,{"attempts":0}]}],"rules":{"http":[[4215592095,3358047884,0,0],[4207583808,0,2467195738,1]]},"v":1}'
      rollscope.io/written-at: "2026-12-26T09:36:15.290032921Z"
    name: web
  spec:
    hosts: [web]
    http:
    - match: [{uri: {prefix: /api/}}]
      name: api
      retries: {attempts: 0}
      route:
      - {destination: {host: web, subset: stable}, weight: 75}
      - {destination: {host: legacy.example}, weight: 25}
    - name: all
      retries: {attempts: 0}
      route: [{destination: {host: web, subset: stable}}]
      timeout: 5s
- apiVersion: networking.istio.io/v1beta1
  kind: DestinationRule
  metadata:
    annotations:
      rollscope.io/rollout: web
      rollscope.io/subsets: '{"label":"controller-revision-hash","listed":true,"subsets":[{"name":"stable","side":"stable","revision":"web-6565b78d84","labels":{"app":"web"}},{"name":"canary","side":"canary","revision":"web-56468c75fc","created":1102427775}],"v":1}'
      rollscope.io/written-at: "2026-12-26T09:35:54.788299501Z"
    name: web
  spec:
    host: web
    subsets:
    - labels: {app: web, controller-revision-hash: web-6565b78d84}
      name: stable
      trafficPolicy: {loadBalancer: {simple: LEAST_REQUEST}}
    - labels: {controller-revision-hash: web-56468c75fc}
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
  kind: StatefulSet
  metadata:
    name: web
    generation: 4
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
    updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 2}}
    revisionHistoryLimit: 10
    persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  status:
    observedGeneration: 4
    replicas: 4
    readyReplicas: 4
    currentReplicas: 2
    updatedReplicas: 2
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
      controller-revision-hash: web-6565b78d84
      statefulset.kubernetes.io/pod-name: web-1
  spec: {nodeName: node, containers: [{name: app, image: web:1}]}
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
