# Two collectors behind nginx, on the same ports. docs/team.md says how to add this to docker-compose.yml.
services:
  collector:
    ports: !reset []
    deploy: {replicas: "${COLLECTORS:-2}"}

  proxy:
    image: ${NGINX_IMAGE:-nginx:1.28}
    environment:
      # With a certificate, the proxy and the collectors both speak TLS.
      SSL: ${ASZ_TLS_CERT:+ssl}
      S: ${ASZ_TLS_CERT:+s}
      CERTIFICATE: ${ASZ_TLS_CERT:+ssl_certificate ${ASZ_TLS_CERT:-}; ssl_certificate_key ${ASZ_TLS_KEY:-};}
    ports:
      - ${PUBLISH_ON:-127.0.0.1}:${HTTP_PORT:-8787}:8787
      - ${PUBLISH_ON:-127.0.0.1}:${GRPC_PORT:-4317}:4317
      - ${PUBLISH_ON:-127.0.0.1}:${OTLP_HTTP_PORT:-4318}:4318
    volumes:
      - ./deploy/nginx.conf.template:/etc/nginx/templates/default.conf.template:ro
      - tls:/tls:ro
    depends_on:
      # nginx looks the collectors' addresses up when it starts.
      collector: {condition: service_healthy, restart: true}
    restart: unless-stopped
