# `docker compose up` needs no settings. docs/server.md lists the variables.
name: redline

x-service: &service
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: json-file, options: {max-size: 10m, max-file: "3"}}

# `passwords` builds the image that all the Python services run.
x-image: &image {image: redline-lab, pull_policy: never}

x-build: &build
  context: .
  network: ${REDLINE_BUILD_NETWORK:-default}
  args:
    DEBIAN_IMAGE: ${REDLINE_DEBIAN_IMAGE:-debian:bookworm-slim}
    MICROMAMBA_IMAGE: ${REDLINE_MICROMAMBA_IMAGE:-mambaorg/micromamba:2.3.2}

x-often: &often {interval: 5s, timeout: 5s, retries: 3, start_period: 120s}

x-lab: &lab
  <<: [*service, *image]
  networks: [backend, ros]
  volumes: ["secrets:/secrets:ro", "${REDLINE_REWARDS:-./rewards}:/rewards:ro"]
  environment:
    REDLINE_REWARDS: /rewards
    ROS_MASTER_URI: &master http://ros-master:11311
    REDLINE_DATABASE_URL: postgresql+psycopg://redline@postgres/redline
    REDLINE_SECRETS: /secrets
    REDLINE_QUOTA: ${REDLINE_QUOTA:-}
  depends_on:
    api: {condition: service_healthy}
    redis: {condition: service_healthy}
  healthcheck: &alive
    <<: *often
    test: find /tmp/redline-alive -newermt '-30 seconds' | grep -q .

x-ros: &ros
  <<: [*service, *image]
  networks: [ros]
  environment: {ROS_MASTER_URI: *master}
  healthcheck: *alive

services:
  # Makes random passwords on the first start, and exits.
  passwords:
    <<: *image
    build: {<<: *build, target: lab}
    command: python -m redline_services.passwords /secrets
    network_mode: none
    volumes: ["secrets:/secrets"]

  postgres:
    <<: *service
    image: ${REDLINE_POSTGRES_IMAGE:-postgres:15-bookworm}
    user: postgres
    command: postgres -c max_connections=300 -c random_page_cost=1.1
    shm_size: 256m
    environment: {POSTGRES_USER: redline, POSTGRES_PASSWORD_FILE: /secrets/postgres}
    networks: [backend]
    volumes: ["store:/var/lib/postgresql/data", "secrets:/secrets:ro"]
    depends_on:
      passwords: {condition: service_completed_successfully}
    healthcheck:
      <<: *often
      test: pg_isready -q -h 127.0.0.1 -U redline

  # Holds only wake-up tickets, which the scheduler replaces, so nothing is saved.
  redis:
    <<: *service
    image: ${REDLINE_REDIS_IMAGE:-redis:7-bookworm}
    user: redis
    command:
      - sh
      - -c
      - |
        exec redis-server - <<END
        requirepass $$(cat /secrets/redis)
        save ""
        END
    networks: [backend]
    volumes: ["secrets:/secrets:ro"]
    depends_on:
      passwords: {condition: service_completed_successfully}
    healthcheck:
      <<: *often
      test: REDISCLI_AUTH=$$(cat /secrets/redis) redis-cli ping | grep -q PONG

  api:
    <<: *lab
    # Otherwise each of its threads keeps the memory of the largest figure that it has drawn.
    command: env MALLOC_ARENA_MAX=2 MALLOC_MMAP_THRESHOLD_=4000000 MALLOC_TRIM_THRESHOLD_=16000000 python -m redline_api
    networks: [backend, published]
    ports: ["${REDLINE_BIND:-127.0.0.1}:${REDLINE_PORT:-8000}:8000"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *often
      test:
        - CMD
        - bash
        - -c
        - exec 3<>/dev/tcp/127.0.0.1/8000 && printf 'GET /healthz HTTP/1.0\r\n\r\n' >&3 && grep -q '200 OK' <&3

  scheduler:
    <<: *lab
    command: python -m redline_services.scheduler

  worker:
    <<: *lab
    command: python -m redline_trainer.worker
    stop_grace_period: 30s
    # When the host runs out of memory, the kernel should end a run and not the store.
    oom_score_adj: 800
    mem_limit: ${REDLINE_WORKER_MEMORY:-0}
    deploy:
      replicas: ${REDLINE_WORKERS:-2}

  ros-master:
    <<: *ros
    command: python -m redline_ros.master

  perception:
    <<: *ros
    command: python -m redline_services.perception
    depends_on: [ros-master]

  gazebo:
    <<: *ros
    image: redline-gazebo
    build: {<<: *build, target: gazebo}
    command: python -m redline_ros.simulator_node
    depends_on: [ros-master]
    deploy:
      replicas: ${REDLINE_SIMULATORS:-1}

networks:
  backend: {internal: true}
  # ROS has no authentication, so nothing on it is published or has a way out.
  ros: {internal: true}
  published: {}

volumes:
  store: {}
  secrets: {}
