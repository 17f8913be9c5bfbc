# From the repository's root: docker build -f deploy/Dockerfile -t podsane:0.1.0 .
# A release replaces this stage with the binaries of its archives, by --build-context.
FROM rust:1.95.0-bookworm AS build
ARG TARGETARCH
RUN rustup target add wasm32-unknown-unknown
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package podsane && install -D target/release/podsane "/binaries/$TARGETARCH/podsane"

FROM debian:bookworm-slim
ARG TARGETARCH
COPY --from=build /binaries/$TARGETARCH/podsane /usr/local/bin/podsane
COPY LICENSE /usr/share/doc/podsane/LICENSE
# By number, so that runAsNonRoot can check it.
USER 65532:65532
EXPOSE 3000 8081
ENTRYPOINT ["podsane"]
