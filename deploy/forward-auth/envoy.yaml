# Envoy asks doorward about each request. A whole configuration, with:
#   doorward serve --forward-auth envoy --policy FILE --listen 127.0.0.1:8080 --trusted-proxy 127.0.0.1
static_resources:
  listeners:
    - address:
        socket_address: { address: 0.0.0.0, port_value: 80 }
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: site
                # Appends the visitor's address to X-Forwarded-For.
                use_remote_address: true
                upgrade_configs: [{ upgrade_type: websocket }]
                # For a WebSocket or an event stream, as doorward's own `timeouts.stream`.
                stream_idle_timeout: 3600s
                route_config:
                  virtual_hosts:
                    - name: site
                      domains: ["*"]
                      routes:
                        # What doorward serves itself. Add your other discovery files, and /cap/v1 for a concierge.
                        - match:
                            safe_regex: { regex: '/\.doorward/.*|/\.well-known/agent-permissions\.json' }
                          route: { cluster: doorward, timeout: 0s }
                          typed_per_filter_config:
                            envoy.filters.http.ext_authz:
                              "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
                              disabled: true
                        - match: { prefix: / }
                          # Envoy would otherwise cut off any response after 15 s.
                          route: { cluster: site, timeout: 0s }
                http_filters:
                  # Only doorward may say these.
                  - name: envoy.filters.http.header_mutation
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
                      mutations:
                        request_mutations: [{ remove: doorward-agent }, { remove: doorward-trust }]
                  - name: envoy.filters.http.ext_authz
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      # All of them: a signature may cover any header.
                      allowed_headers:
                        patterns: [{ safe_regex: { regex: ".+" } }]
                      status_on_error: { code: ServiceUnavailable }
                      http_service:
                        server_uri: { uri: "http://127.0.0.1:8080", cluster: doorward, timeout: 5s }
                        authorization_response:
                          allowed_upstream_headers:
                            patterns: [{ exact: doorward-agent }, { exact: doorward-trust }]
                          allowed_client_headers_on_success:
                            patterns: [{ prefix: ratelimit }]
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router

  clusters:
    - name: doorward
      load_assignment:
        cluster_name: doorward
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: { address: 127.0.0.1, port_value: 8080 }
    - name: site
      load_assignment:
        cluster_name: site
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: { address: 127.0.0.1, port_value: 3000 }
