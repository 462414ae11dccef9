# `docker compose up` needs no settings. docs/server.md lists the variables.
name: redline

# What the stack takes from a registry. deploy/choose-images reads this list.
x-images:
  DEBIAN_IMAGE: &debian ${REDLINE_DEBIAN_IMAGE:-debian:bookworm-slim}
  MICROMAMBA_IMAGE: &micromamba ${REDLINE_MICROMAMBA_IMAGE:-mambaorg/micromamba:2.3.2}
  POSTGRES_IMAGE: &postgres ${REDLINE_POSTGRES_IMAGE:-postgres:15-bookworm}
  REDIS_IMAGE: &redis ${REDLINE_REDIS_IMAGE:-redis:7-bookworm}

x-service: &service
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: json-file, options: {max-size: 10m, max-file: "3"}}

# `passwords` builds the image that all the Python services run.
x-image: &image
  image: &lab-image ${REDLINE_LAB_IMAGE:-redline-lab}
  pull_policy: never

x-build: &build
  context: .
  network: ${REDLINE_BUILD_NETWORK:-default}
  args:
    DEBIAN_IMAGE: *debian
    MICROMAMBA_IMAGE: *micromamba

x-often: &often {interval: 5s, timeout: 5s, retries: 3, start_period: 120s}

x-lab: &lab
  <<: [*service, *image]
  networks: [backend, ros]
  volumes: ["secrets:/secrets:ro", "rewards:/rewards:ro"]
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

  # Gives the store to this image's `postgres`, whose uid differs between images, and exits.
  # The folder itself goes last, so that work which is cut short is done again.
  store-owner:
    image: *postgres
    user: root
    cap_drop: [ALL]
    cap_add: [CHOWN, DAC_OVERRIDE]
    security_opt: ["no-new-privileges:true"]
    entrypoint: [sh, -c]
    command: ['[ "$$(stat -c %U /store)" = postgres ] || find /store -depth -exec chown -h postgres:postgres {} +']
    network_mode: none
    volumes: ["store:/store"]

  postgres:
    <<: *service
    image: *postgres
    user: postgres
    command: postgres -c max_connections=300 -c random_page_cost=1.1
    shm_size: 256m
    # A path of our own, since the image's default moved in version 18.
    environment: {PGDATA: /store, POSTGRES_USER: redline, POSTGRES_PASSWORD_FILE: /secrets/postgres}
    networks: [backend]
    volumes: ["store:/store", "secrets:/secrets:ro"]
    depends_on:
      passwords: {condition: service_completed_successfully}
      store-owner: {condition: service_completed_successfully}
    healthcheck:
      <<: *often
      test: pg_isready -q -h 127.0.0.1 -U redline

  # Holds only wake-up tickets, which the scheduler replaces, so nothing is saved.
  redis:
    <<: *service
    image: *redis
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
    # Otherwise each of its threads keeps the memory of its largest answer.
    command: env MALLOC_ARENA_MAX=2 python -m redline_api
    networks: [backend, published]
    volumes: ["secrets:/secrets:ro", "rewards:/rewards:ro"]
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
    command: python -m redline_trainer.runner.worker
    stop_grace_period: 30s
    # When the host runs out of memory, the kernel should end a run and not the store.
    oom_score_adj: 800
    mem_limit: ${REDLINE_WORKER_MEMORY:-0}
    # `redline stack scale` gives these back to Compose, since they may have come from a shell.
    labels:
      redline.setting.REDLINE_LAB_IMAGE: *lab-image
      redline.setting.REDLINE_QUOTA: ${REDLINE_QUOTA:-}
      redline.setting.REDLINE_WORKER_MEMORY: ${REDLINE_WORKER_MEMORY:-}
    deploy:
      replicas: ${REDLINE_WORKERS:-2}

  # Keeps a copy of the host's rewards that the API can read, however private they are.
  rewards:
    <<: [*service, *image]
    command: python-reader -m redline_services.mirror /host /rewards *.py --follow
    # The capability comes from python-reader's file, which no-new-privileges would ignore.
    cap_add: [DAC_OVERRIDE]
    security_opt: []
    network_mode: none
    volumes: ["${REDLINE_REWARDS:-./rewards}:/host:ro", "rewards:/rewards"]
    # It starts last, so that a folder which Docker cannot mount holds up nothing else.
    depends_on: [scheduler, worker]
    healthcheck: *alive

  # Takes those files as a tar archive, from `make up`, where Docker cannot read the folder.
  rewards-upload:
    <<: *image
    profiles: [upload]
    command: sh -c "cd $$(mktemp -d) && tar -x && python -m redline_services.mirror . /rewards '*.py'"
    network_mode: none
    volumes: ["rewards:/rewards"]

  ros-master:
    <<: *ros
    command: python -m redline_ros.master

  perception:
    <<: *ros
    command: python -m redline_services.perception
    depends_on: [ros-master]

  gazebo:
    <<: *ros
    image: &gazebo-image ${REDLINE_GAZEBO_IMAGE:-redline-gazebo}
    labels: {redline.setting.REDLINE_GAZEBO_IMAGE: *gazebo-image}
    build: {<<: *build, target: gazebo}
    # It shows no sign of life until it has rendered a frame on this host.
    command: sh -c "python -m redline_gazebo.selfcheck && exec python -m redline_ros.simulator_node"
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
  rewards: {}
