# From the repository's root: docker build -f deploy/Dockerfile -t podsane:0.1.0 .
FROM rust:1.95.0-bookworm AS build
RUN rustup target add wasm32-unknown-unknown
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package podsane

FROM debian:bookworm-slim
COPY --from=build /source/target/release/podsane /usr/local/bin/podsane
COPY LICENSE /usr/share/doc/podsane/LICENSE
# By number, so that runAsNonRoot can check it.
USER 65532:65532
EXPOSE 3000 8081
ENTRYPOINT ["podsane"]
