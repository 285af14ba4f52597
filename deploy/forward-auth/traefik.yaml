# Traefik asks doorward about each request. For the file provider, with:
#   doorward serve --forward-auth traefik --policy FILE --listen 127.0.0.1:8080 --trusted-proxy 127.0.0.1
http:
  routers:
    site:
      rule: PathPrefix(`/`)
      middlewares: [doorward]
      service: site
    # What doorward serves itself. Add your other discovery files, and /cap/v1 for a concierge.
    doorward:
      rule: PathPrefix(`/.doorward/`) || Path(`/.well-known/agent-permissions.json`)
      service: doorward

  middlewares:
    doorward:
      forwardAuth:
        address: http://127.0.0.1:8080/
        authResponseHeaders: [Doorward-Agent, Doorward-Trust]
        # When true, a visitor could name another URL than the one requested.
        trustForwardHeader: false

  services:
    site:
      loadBalancer:
        servers: [{ url: "http://127.0.0.1:3000" }]
    doorward:
      loadBalancer:
        servers: [{ url: "http://127.0.0.1:8080" }]
