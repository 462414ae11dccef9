# On another host: workers for a server that runs with share.yml. See docs/server.md.
services:
  worker:
    depends_on: !reset {}
    networks: !override [published]
    volumes: ["${REDLINE_SECRETS:?set it to a copy of the server's /secrets}:/secrets:ro"]
    environment:
      REDLINE_DATABASE_URL: postgresql+psycopg://redline@${REDLINE_SHARE_ADDRESS:?}:${REDLINE_POSTGRES_PORT:-5432}/redline
      REDLINE_REDIS_URL: redis://${REDLINE_SHARE_ADDRESS:?}:${REDLINE_REDIS_PORT:-6379}
