# On the server: lets workers on other hosts reach Postgres and Redis. See docs/server.md.
services:
  postgres:
    networks: [backend, published]
    ports: ["${REDLINE_SHARE_ADDRESS:?set it to the server's address on a private network}:${REDLINE_POSTGRES_PORT:-5432}:5432"]
  redis:
    networks: [backend, published]
    ports: ["${REDLINE_SHARE_ADDRESS:?}:${REDLINE_REDIS_PORT:-6379}:6379"]
  # For `redline stack scale`, which must give Compose every variable that its files require.
  worker: &scalable
    labels:
      redline.setting.REDLINE_SHARE_ADDRESS: ${REDLINE_SHARE_ADDRESS:?}
  gazebo: *scalable
