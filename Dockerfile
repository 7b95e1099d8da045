# Two images for compose.yaml: `nats`, and `lorebus`, which is the default. Neither runs as root.

FROM nats:2.15.1-alpine AS nats
# A new volume takes the owner of the folder that it covers.
RUN mkdir -p /data/config && chown 10001:10001 /data
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 4222
HEALTHCHECK --interval=10s --timeout=5s --start-period=2m \
    CMD ["wget", "-q", "-O", "/dev/null", "http://127.0.0.1:8222/healthz?js-enabled-only=true"]
ENTRYPOINT ["nats-server"]
CMD ["--config", "config/nats.conf"]


FROM python:3.11.13-slim-bookworm AS python-base


FROM python-base AS build
WORKDIR /source
COPY pyproject.toml requirements.lock README.md ./
COPY scripts/stamp_wheel.py scripts/
COPY shared shared
COPY services services
RUN python -m venv /opt/lorebus \
    && /opt/lorebus/bin/pip install --no-cache-dir --constraint requirements.lock .


FROM python-base AS lorebus
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /data --no-create-home lorebus \
    && install --directory --owner lorebus --group lorebus --mode 700 /data
# Every node runs a private server of its own, and would otherwise download one.
COPY --from=nats /usr/local/bin/nats-server /usr/local/bin/nats-server
COPY --from=build /opt/lorebus /opt/lorebus
ENV PATH=/opt/lorebus/bin:$PATH \
    LOREBUS_HOME=/data/home \
    LOREBUS_TEAM_DIR=/team \
    LOREBUS_MODEL=off \
    LOREBUS_HTTP=0.0.0.0:9464
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 9464
HEALTHCHECK --interval=10s --timeout=5s --start-period=2m \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz')"]
ENTRYPOINT ["lorebus"]
CMD ["team", "projector", "--home", "/data/home"]
