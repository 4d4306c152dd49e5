node:
  id: sidecar~10.128.0.1~cart.$NAMESPACE~$NAMESPACE.svc.cluster.local
  cluster: cart
  metadata: {NAMESPACE: $NAMESPACE, CLUSTER_ID: Kubernetes, ISTIO_VERSION: 1.29.0, LABELS: {app: cart}}
admin:
  address: {socket_address: {address: 127.0.0.1, port_value: 15000}}
dynamic_resources:
  ads_config:
    api_type: GRPC
    grpc_services: [{envoy_grpc: {cluster_name: istiod}}]
  cds_config: {ads: {}}
static_resources:
  clusters:
  - name: istiod
    http2_protocol_options: {}
    load_assignment:
      cluster_name: istiod
      endpoints:
      - lb_endpoints:
        - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 15010}}}
  listeners:
  - address: {socket_address: {address: 127.0.0.1, port_value: 15001}}
    filter_chains:
    - filters:
      - name: outbound
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: outbound
          rds: {route_config_name: "8080", config_source: {ads: {}}}
          http_filters:
          - name: router
            typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}
