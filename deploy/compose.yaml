# doorward in front of a stand-in site: docker compose -f deploy/compose.yaml up --build
name: doorward

services:
  doorward:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      DOORWARD_UPSTREAM: http://site:80
      DOORWARD_POLICY: /etc/doorward/read-only.json
      # Taken from your shell. The dashboard stays closed without it.
      DOORWARD_ADMIN_TOKEN:
    ports:
      - "8080:8080"
      - "127.0.0.1:9090:9090"
    volumes:
      # The folder, because a mounted file stops following edits once an editor replaces it.
      - ../policies:/etc/doorward:ro
      - state:/var/lib/doorward
    depends_on: [site]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped

  # Replace this with your application. It publishes no port, so doorward is the only way in.
  site:
    image: nginx:stable-alpine
    restart: unless-stopped

volumes:
  state:
