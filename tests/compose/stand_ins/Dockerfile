# Stand-ins for the official images, for machines with no registry. Each behaves as its model does where asz relies on it.
ARG DEBIAN

FROM ${DEBIAN} AS python
ENV PATH=/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8
COPY python /usr/local
CMD ["python3"]

FROM ${DEBIAN} AS postgres
ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/lib/postgresql/15/bin LANG=en_US.utf8 PGDATA=/var/lib/postgresql/data
RUN useradd --system --user-group --uid 999 --home-dir /var/lib/postgresql postgres \
    && mkdir -p /etc/postgresql-common/createcluster.d \
    && echo "create_main_cluster = false" > /etc/postgresql-common/createcluster.d/none.conf \
    && apt-get update -qq && apt-get install -qqy --no-install-recommends locales postgresql-15 > /dev/null \
    && localedef -i en_US -f UTF-8 en_US.UTF-8 \
    && install -d -o postgres -g postgres "$PGDATA"
COPY postgres.sh /usr/local/bin/docker-entrypoint.sh
VOLUME /var/lib/postgresql/data
STOPSIGNAL SIGINT
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["postgres"]

FROM ${DEBIAN} AS nginx
RUN apt-get update -qq && apt-get install -qqy --no-install-recommends gettext-base nginx > /dev/null \
    && echo 'user www-data; error_log stderr; events {} http { include conf.d/*.conf; }' > /etc/nginx/nginx.conf
COPY nginx.sh /docker-entrypoint.sh
STOPSIGNAL SIGQUIT
ENTRYPOINT ["/docker-entrypoint.sh"]
CMD ["nginx", "-g", "daemon off;"]
