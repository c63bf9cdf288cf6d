# From the top of the source tree:
#
#     docker build -f packaging/Dockerfile -t umpire .
#     docker run -p 8080:8080 -e UMPIRE_API_KEY -v umpire:/var/lib/umpire umpire
#
# With --build-arg MODELS="starter laya", those models are part of the image.

# Versions are the distribution's, so that a rebuild brings its security fixes.
# hadolint global ignore=DL3008
FROM debian:bookworm-slim AS build
COPY scripts/system-packages /src/scripts/
RUN /src/scripts/system-packages build package
COPY . /src
RUN /src/packaging/debian/build /build

FROM debian:bookworm-slim
RUN --mount=from=build,source=/build,target=/build \
    apt-get update && apt-get install -y --no-install-recommends /build/umpire_*.deb \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 65532 -g 65532 /var/lib/umpire /var/cache/umpire
USER 65532:65532
ENV HF_HOME=/var/lib/umpire UMPIRE_CACHE=/var/cache/umpire

ARG MODELS=""
# hadolint ignore=SC2086
RUN if [ -n "$MODELS" ]; then umpire pull $MODELS; fi

EXPOSE 8080
ENTRYPOINT ["umpire"]
CMD ["serve", "--listen", "0.0.0.0:8080"]
