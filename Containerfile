# The image that `drover install --image` deploys: the binary, its libraries, and no shell.
ARG BASE=docker.io/library/debian:12-slim
FROM $BASE AS build
WORKDIR /src
# The packages have a layer of their own, which a change to the source leaves in the cache.
COPY packages.txt .
COPY tools/install_packages.sh tools/
RUN tools/install_packages.sh build image
COPY . .
RUN make && packaging/image_root.sh build/drover /image

FROM scratch
COPY --from=build /image /
ENV PATH=/usr/bin
USER 65532:65532
ENTRYPOINT ["drover"]
