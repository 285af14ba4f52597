# From the repository's root: docker build -f deploy/Dockerfile -t doorward:0.2.0 .
FROM rust:1.95-slim-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends cmake g++ make
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo install --locked --path . --root /image
# The image holds the binary, the libraries it links, the root certificates and a state folder.
RUN cp --parents --dereference $(ldd /image/bin/doorward | grep -o '/[^ ]*') \
        /etc/ssl/certs/ca-certificates.crt /image \
    && rm /image/.crates* \
    && mkdir -p /state/doorward

FROM scratch
COPY --from=build /image /
COPY --from=build --chown=65532:65532 /state /var/lib
USER 65532:65532
ENV PATH=/bin \
    DOORWARD_ADMIN_LISTEN=0.0.0.0:9090 \
    DOORWARD_STATE_DIR=/var/lib/doorward
EXPOSE 8080 9090
HEALTHCHECK --interval=10s --timeout=5s CMD ["doorward", "healthcheck"]
ENTRYPOINT ["doorward"]
CMD ["serve"]
