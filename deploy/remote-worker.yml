# On another host: workers for a server that runs with share.yml. See docs/server.md.
services:
  # Builds the workers' image, and copies the server's passwords to where they can read them.
  passwords:
    command: python-reader -m redline_services.mirror /host /secrets *
    cap_drop: [ALL]
    cap_add: [DAC_OVERRIDE]
    volumes: !override
      - ${REDLINE_SECRETS:?set it to a copy of the server's /secrets}:/host:ro
      - server-secrets:/secrets

  worker:
    depends_on: !override
      passwords: {condition: service_completed_successfully}
    networks: !override [published]
    volumes: ["server-secrets:/secrets:ro"]
    environment:
      REDLINE_DATABASE_URL: postgresql+psycopg://redline@${REDLINE_SHARE_ADDRESS:?}:${REDLINE_POSTGRES_PORT:-5432}/redline
      REDLINE_REDIS_URL: redis://${REDLINE_SHARE_ADDRESS:?}:${REDLINE_REDIS_PORT:-6379}
    labels:
      redline.setting.REDLINE_SECRETS: ${REDLINE_SECRETS:?}
      redline.setting.REDLINE_SHARE_ADDRESS: ${REDLINE_SHARE_ADDRESS:?}
      redline.setting.REDLINE_POSTGRES_PORT: ${REDLINE_POSTGRES_PORT:-}
      redline.setting.REDLINE_REDIS_PORT: ${REDLINE_REDIS_PORT:-}

volumes:
  # Apart from `secrets`, which holds the passwords of any stack of this host's own.
  server-secrets: {}
