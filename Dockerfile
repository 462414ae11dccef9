# One file for the Python services, so that they share their large layers. Gazebo has its own.
ARG DEBIAN_IMAGE=debian:bookworm-slim

FROM ${DEBIAN_IMAGE} AS python
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home redline \
    && install -d -o redline /secrets /var/cache/redline
ENV PATH=/opt/redline/bin:$PATH NUMBA_CACHE_DIR=/var/cache/redline \
    PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1

FROM python AS libraries
RUN apt-get update \
    && apt-get install -y --no-install-recommends python3-venv \
    && python3 -m venv /opt/redline
COPY locks/server.txt /tmp/
RUN pip install --require-hashes -r /tmp/server.txt \
    && find /opt/redline -type d -name tests -prune -exec rm -r {} +

FROM libraries AS package
COPY locks/build.txt /tmp/
RUN python3 -m venv /tmp/build && /tmp/build/bin/pip install --require-hashes -r /tmp/build.txt
COPY . /src
RUN /tmp/build/bin/pip install --no-deps --no-build-isolation --ignore-installed --prefix /package /src \
    && sed -i '1s|.*|#!/opt/redline/bin/python|' /package/bin/redline

FROM python AS lab
COPY --from=libraries /opt/redline /opt/redline
COPY --from=package /package /opt/redline
USER redline
RUN python -m redline_trainer.warm
