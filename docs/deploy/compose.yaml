# UNBUILT: this file has not been run through a container engine.
# Beside it, write a file .env with POSTGRES_PASSWORD (letters and digits), AGENTWEB_SECRET_KEY,
# AGENTWEB_URL and a model's key. Put an HTTPS proxy in front of port 8000.
x-agentweb: &agentweb
  build: { context: ../.., dockerfile: docs/deploy/Dockerfile }
  env_file: .env
  environment:
    AGENTWEB_SECRET_KEY: ${AGENTWEB_SECRET_KEY:?}
    DATABASE_URL: postgres://agentweb:${POSTGRES_PASSWORD:?}@postgres/agentweb
    REDIS_URL: redis://redis
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_started }
  init: true
  restart: unless-stopped
  stop_grace_period: 2m

services:
  server:
    <<: *agentweb
    command: serve --host 0.0.0.0 --no-worker
    ports: ["127.0.0.1:8000:8000"]
  worker:
    <<: *agentweb
    command: worker
    deploy: { replicas: 2 }
  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: agentweb
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    healthcheck: { test: pg_isready -h 127.0.0.1 -U agentweb, interval: 2s, retries: 30 }
    restart: unless-stopped
    volumes: ["postgres:/var/lib/postgresql/data"]
  redis:
    image: redis:7
    command: redis-server --save ""
    restart: unless-stopped

volumes:
  postgres:
