# docker build -t dwellbench .
# The Rust image has the C compiler, make and the headers that librdkafka needs.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --features kafka

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libssl3 zlib1g \
    && rm -r /var/lib/apt/lists \
    && install --directory --owner 10001 --group 10001 /work
COPY --from=build /source/target/release/dwellbench /usr/local/bin/dwellbench
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /work
ENTRYPOINT ["dwellbench"]
CMD ["--help"]
