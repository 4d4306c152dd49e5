# The controller's image: docker build -t rollscope:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --bin rollscope

FROM debian:bookworm-slim
COPY --from=build /source/target/release/rollscope /usr/local/bin/rollscope
# A number, since the kubelet cannot check runAsNonRoot against a name.
USER 65532:65532
EXPOSE 9443
ENTRYPOINT ["rollscope"]
CMD ["controller"]
