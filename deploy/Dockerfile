# From the repository's root:
#   docker build -f deploy/Dockerfile -t spanwarden .                  with the embedded ClickHouse
#   docker build -f deploy/Dockerfile -t spanwarden --target slim .    for a ClickHouse server

FROM node:22-bookworm-slim AS node

FROM rust:1.95-bookworm AS build
# The build makes the console with npm.
COPY --from=node /usr/local/ /usr/local/
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target,sharing=locked \
    cargo build --release --locked && install -s target/release/spanwarden /spanwarden

FROM build AS engine
RUN cp "$(/spanwarden fetch-engine)" /libchdb.so

FROM debian:bookworm-slim AS slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home --home-dir /var/lib/spanwarden spanwarden
COPY --from=build /spanwarden /usr/bin/spanwarden
COPY deploy/container.yaml /etc/spanwarden/config.yaml
ENV SPANWARDEN_CONFIG=/etc/spanwarden/config.yaml
# By number, so that Kubernetes can see that it is not root.
USER 10001:10001
VOLUME /var/lib/spanwarden
EXPOSE 4317 4318 4320
HEALTHCHECK --interval=10s --start-period=1m CMD ["curl", "--fail", "--silent", "http://127.0.0.1:4320/readyz"]
ENTRYPOINT ["spanwarden"]
CMD ["serve"]

FROM slim AS embedded
COPY --from=engine /libchdb.so /usr/lib/spanwarden/libchdb.so
