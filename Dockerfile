# One file for all of Redline's services, so that they share their large layers.
ARG DEBIAN_IMAGE=debian:bookworm-slim
ARG MICROMAMBA_IMAGE=mambaorg/micromamba:2.3.2

FROM ${MICROMAMBA_IMAGE} AS micromamba

FROM ${DEBIAN_IMAGE} AS libraries
ENV PATH=/opt/redline/bin:$PATH NUMBA_CACHE_DIR=/var/cache/redline REDLINE_ALIVE_FILE=/tmp/redline-alive \
    PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
COPY locks/server.txt /tmp/
# ROS's packages are plain Python. They are unpacked, since installing them brings 250 MB of build tools.
RUN apt-get update -qq \
    && apt-get install -qq --no-install-recommends ca-certificates python3-venv >/dev/null \
    && cd /tmp \
    && apt-get download -qq $(printf 'python3-%s ' rospy rosmaster rosgraph roslib rospkg catkin catkin-pkg \
        genpy genmsg defusedxml roscpp-msg rosgraph-msgs std-msgs std-srvs actionlib-msgs geometry-msgs \
        nav-msgs sensor-msgs) \
    && for package in *.deb; do dpkg-deb --extract "$package" /; done \
    && python3 -m venv /opt/redline \
    && pip install --quiet --require-hashes -r server.txt \
    && find /opt/redline -type d -name tests -prune -exec rm -r {} + \
    && rm -rf /tmp/* /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home redline \
    && install -d -o redline /secrets /var/cache/redline

FROM libraries AS gazebo
COPY --from=micromamba /bin/micromamba /usr/local/bin/
COPY gazebo/install gazebo/prune gazebo/requirements.txt /tmp/gazebo/
COPY locks/gazebo-*.txt /tmp/locks/
RUN export MAMBA_ROOT_PREFIX=/tmp/mamba MAMBA_SSL_VERIFY=/etc/ssl/certs/ca-certificates.crt \
    && /tmp/gazebo/install /opt/gazebo \
    && /tmp/gazebo/prune /opt/gazebo \
    && apt-get update -qq \
    && apt-get install -qq --no-install-recommends xvfb >/dev/null \
    && rm -rf /tmp/* /var/lib/apt/lists/* /root/.cache \
    && install -d -m 1777 /tmp/.X11-unix
ENV REDLINE_GAZEBO=/opt/gazebo GZ_IP=127.0.0.1
COPY . /src
RUN pip install --quiet --no-deps --no-build-isolation /src
USER redline
RUN python -m redline_gazebo.selfcheck

FROM libraries AS lab
# This Python reads a host's private files without being root, in a container that is granted DAC_OVERRIDE.
# The attribute is what `setcap cap_dac_override+ep` writes.
RUN cp --dereference /opt/redline/bin/python /opt/redline/bin/python-reader \
    && python -c "import os, struct; os.setxattr('/opt/redline/bin/python-reader', 'security.capability', \
        struct.pack('<5I', 0x02000001, 1 << 1, 0, 0, 0))" \
    && install -d -o redline /rewards
COPY . /src
RUN pip install --quiet --no-deps --no-build-isolation /src \
    && setpriv --reuid redline --regid redline --clear-groups env HOME=/home/redline \
        sh -c "python -m redline_trainer.runner.warm && python -c 'import matplotlib.figure'"
USER redline
