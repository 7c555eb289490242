# Caddy, two replicas and Redis. The bot's settings come from ../.env.
# DOMAIN, and APP and PUBLIC_PATHS if you need them, come from a .env in this folder.

x-logging: &logging
  driver: local # rotates, unlike the default

# Two named services, unlike `replicas: 2`, can be restarted one at a time.
x-replica: &replica
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  command: ["run", "${APP:-bot.py}"]
  env_file: ../.env
  environment:
    REDIS_URL: redis://redis:6379
    WEBHOOK_URL: https://${DOMAIN:?put DOMAIN=bot.example.com in deploy/.env}/telegram
    PROTEUS_HOST: 0.0.0.0
    PROTEUS_PORT: "8080"
  depends_on:
    redis:
      condition: service_healthy
  networks: [front, store]
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 20s # longer than PROTEUS_SHUTDOWN_SECONDS
  restart: unless-stopped
  logging: *logging

services:
  bot-1: *replica
  bot-2: *replica

  caddy:
    image: caddy:2
    environment:
      DOMAIN: ${DOMAIN}
      REPLICAS: bot-1:8080 bot-2:8080
      PUBLIC_PATHS: ${PUBLIC_PATHS:-}
    ports: ["80:80", "443:443"]
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    networks: [front]
    restart: unless-stopped
    logging: *logging

  redis:
    image: redis:7
    command: redis-server --appendonly yes --appendfsync everysec --maxmemory-policy noeviction
    healthcheck:
      test: redis-cli ping | grep -q PONG # it answers LOADING while it reads its data
      interval: 2s
      start_period: 60s
    volumes: ["redis:/data"]
    networks: [store]
    restart: unless-stopped
    logging: *logging

networks:
  front:
  store:
    internal: true # Redis has no password, so only the replicas may reach it

volumes:
  certificates:
  redis:
