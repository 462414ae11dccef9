# One file for all of Redline's services, so that they share their large layers.
ARG DEBIAN_IMAGE=debian:bookworm-slim
ARG MICROMAMBA_IMAGE=mambaorg/micromamba:2.3.2

FROM ${DEBIAN_IMAGE} AS python
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3 \
        python3-rospy python3-rosmaster python3-geometry-msgs python3-nav-msgs python3-sensor-msgs python3-std-srvs \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home redline \
    && install -d -o redline /secrets /var/cache/redline
ENV PATH=/opt/redline/bin:$PATH NUMBA_CACHE_DIR=/var/cache/redline REDLINE_ALIVE_FILE=/tmp/redline-alive \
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

FROM python AS runtime
COPY --from=libraries /opt/redline /opt/redline

FROM runtime AS lab
COPY --from=package /package /opt/redline
USER redline
RUN python -m redline_trainer.warm

FROM ${MICROMAMBA_IMAGE} AS micromamba

FROM python AS gazebo-files
COPY --from=micromamba /bin/micromamba /usr/local/bin/
COPY gazebo/install gazebo/prune /tmp/
RUN export MAMBA_ROOT_PREFIX=/tmp/mamba MAMBA_SSL_VERIFY=/etc/ssl/certs/ca-certificates.crt \
    && /tmp/install /opt/gazebo && rm -r /tmp/mamba && /tmp/prune /opt/gazebo

FROM runtime AS gazebo
RUN apt-get update \
    && apt-get install -y --no-install-recommends xvfb \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -m 1777 /tmp/.X11-unix
COPY --from=gazebo-files /opt/gazebo /opt/gazebo
COPY --from=package /package /opt/redline
ENV REDLINE_GAZEBO=/opt/gazebo GZ_IP=127.0.0.1
USER redline
