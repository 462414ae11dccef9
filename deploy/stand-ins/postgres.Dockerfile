FROM redline-stand-in/debian
RUN apt-get update \
    && mkdir /etc/postgresql-common \
    && apt-get install -y --no-install-recommends postgresql-common \
    && echo 'create_main_cluster = false' >>/etc/postgresql-common/createcluster.conf \
    && apt-get install -y --no-install-recommends postgresql-15 \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o postgres -g postgres -m 700 /var/lib/postgresql/data
ENV PATH=/usr/lib/postgresql/15/bin:$PATH PGDATA=/var/lib/postgresql/data LANG=C.UTF-8
COPY start-postgres /usr/local/bin/
RUN chmod 755 /usr/local/bin/start-postgres
STOPSIGNAL SIGINT
ENTRYPOINT ["start-postgres"]
