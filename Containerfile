# Berth as a container image. docs/kubernetes.md says how to run it, and how to add agents to it.
#
#   podman build --tag berth .        or        docker build --file Containerfile --tag berth .

# The three must be of one Debian release, since the binary and Node are linked to its C library.
ARG RUST_IMAGE=docker.io/library/rust:1.95-bookworm
ARG NODE_IMAGE=docker.io/library/node:22-bookworm-slim
ARG BASE_IMAGE=docker.io/library/debian:bookworm-slim

FROM ${NODE_IMAGE} AS node

FROM ${RUST_IMAGE} AS build
# Node bundles the web client, which the binary holds.
COPY --from=node /usr/local/bin/node /usr/local/bin/node
COPY --from=node /usr/local/lib/node_modules/npm /usr/local/lib/node_modules/npm
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm
WORKDIR /source
COPY . .
RUN cargo build --locked --release && mv target/release/berth /berth && rm -rf target

FROM ${BASE_IMAGE}
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl git less openssh-client procps \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --user-group --create-home --shell /bin/bash berth
COPY --from=build /berth /usr/local/bin/berth

# A number, so that Kubernetes can tell that it is not root.
USER 1000:1000
# The state, the configuration, repositories, worktrees and agents' conversations are all in the home.
# Some runtimes give each container a machine id of its own, and Berth would take it for another host.
ENV HOME=/home/berth \
    LANG=C.UTF-8 \
    BERTH_LISTEN=0.0.0.0:6770 \
    BERTH_MACHINE_ID=container
WORKDIR /home/berth
VOLUME /home/berth
# The server, and its previews.
EXPOSE 6770 6780-6799
ENTRYPOINT ["berth", "init"]
