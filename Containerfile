# The image that `drover install --image` deploys: the binary, its libraries, and no shell.
FROM debian:12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends make ca-certificates tzdata
COPY . /src
RUN make -C /src && /src/packaging/image_root.sh /src/build/drover /image

FROM scratch
COPY --from=build /image /
ENV PATH=/usr/bin
USER 65532:65532
ENTRYPOINT ["drover"]
