# Each target first installs what it needs and this machine lacks: see packages.txt.

# Debian's Python, which sees the packages that apt installs.
PYTHON ?= /usr/bin/python3
JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
SEEDS ?= 100000
FIRST_SEED ?= 0
FUZZ ?= $(notdir $(wildcard tests/fuzz/seeds/*))
FUZZ_SECONDS ?= 60
IMAGE ?= drover:$(shell sed -n "s/^  version: '\(.*\)',/\1/p" meson.build)
BUILDER ?= $(notdir $(shell command -v podman || command -v buildah || command -v docker))

export PATH := $(PATH):$(CURDIR)/.tools/kube/bin
export AWS_EC2_METADATA_DISABLED := true

C_FILES = $(shell find src tests bench -name '*.[ch]')
PYTEST = DROVER=$(CURDIR)/build-test/drover $(PYTHON) -m pytest

.PHONY: all install deb image kustomize soak demo test test-unit test-cli test-e2e interop interop-aws boot-test image-test lint format bench fuzz clean sanitized kubernetes
.NOTPARALLEL:

all: build/build.ninja
	@ninja -C build product

# A new prefix takes effect only when ninja next runs.
install: build/build.ninja
	meson configure build --prefix $(PREFIX)
	@ninja -C build product
	DESTDIR=$(DESTDIR) meson install -C build --no-rebuild --quiet

deb: | packages-deb
	rm -rf build/deb
	$(MAKE) install PREFIX=/usr DESTDIR=$(CURDIR)/build/deb
	packaging/build_deb.sh build/deb

image:
	@test -n "$(BUILDER)" || { echo "Install podman, buildah or docker first." >&2; exit 1; }
	$(BUILDER) build --tag $(IMAGE) --file Containerfile $(BUILD_FLAGS) .

kustomize: all
	packaging/kustomize.sh build/drover build/kustomize --image $(IMAGE) $(INSTALL_FLAGS)

demo: all
	@build/drover demo

test: lint test-unit test-cli test-e2e

test-unit: sanitized
	meson test -C build-test --print-errorlogs

test-cli: sanitized
	$(PYTEST) -n $(JOBS) tests/cli

# These mostly wait for servers, so more run at once than there are cores.
test-e2e: sanitized kubernetes
	@tools/install_cloud_init.sh
	@ninja -C build-test tests/store_contract_test
	$(PYTEST) -n 4 tests/e2e

# The clouds' own SDKs against the simulator. They are large, so `make test` leaves them out.
interop: sanitized interop-aws | packages-interop
	$(PYTEST) -n $(JOBS) tests/interop

interop-aws: sanitized kubernetes
	@tools/install_moto.sh
	@tools/install_cloud_init.sh
	@ninja -C build-test $(foreach name,bootstrap fields import machine pool rollout,tests/aws_$(name)_test) tests/eks_import_test tests/eks_nodegroup_test tests/preflight_test
	DROVER=$(CURDIR)/build-test/drover .tools/moto/bin/python -m pytest tests/aws

# Real workers boot under QEMU and join a real cluster. It takes minutes, so `make test` leaves it out.
boot-test: sanitized kubernetes | packages-boot
	@tools/build_guest.sh
	PYTHONPATH=tests/e2e:tests/aws $(PYTEST) tests/boot

# containerd runs the image as the Deployment's Pod. It needs root and takes minutes, so `make test` leaves it out.
# In a network namespace of their own, the Pod's ports are open to nothing else.
image-test: build-test/build.ninja kubernetes | packages-test packages-image-test
	@ninja -C build-test drover
	@tools/build_base_image.sh localhost/drover-base:12
	$(MAKE) image BUILDER=buildah IMAGE=localhost/drover:test \
		BUILD_FLAGS='--layers --network=host --build-arg BASE=localhost/drover-base:12'
	DROVER_IMAGE=localhost/drover:test PYTHONPATH=tests/e2e unshare --net --mount env $(PYTEST) tests/image

lint: build-test/build.ninja | packages-lint
	@ninja -C build-test build.ninja
	$(PYTHON) tools/check_includes.py
	@clang-format --dry-run --Werror $(C_FILES)
	$(PYTHON) -m flake8
	$(PYTHON) -m mypy
	@printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P $(JOBS) -n 4 tools/tidy.sh -p build-test

format: | packages-lint
	@clang-format -i $(C_FILES)

bench: all kubernetes | packages-test
	PYTHONPATH=tests/e2e $(PYTHON) bench/bench.py $(BENCH)

fuzz: build-fuzz/build.ninja
	@set -e; for name in $(FUZZ); do \
		ninja -C build-fuzz tests/fuzz/$${name}_fuzz; \
		mkdir -p build-fuzz/corpus/$$name; \
		build-fuzz/tests/fuzz/$${name}_fuzz -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=build-fuzz/ -timeout=5 \
			-dict=tests/fuzz/words.dict \
			build-fuzz/corpus/$$name tests/fuzz/seeds/$$name; \
	done

soak: all
	@ninja -C build tests/soak/simulation_test tests/soak/churn_test tests/soak/resource_set_test
	build/tests/soak/churn_test
	DROVER_SEEDS=$(FIRST_SEED):1000 build/tests/soak/resource_set_test -q
	seq $(FIRST_SEED) 100 $$(($(FIRST_SEED) + $(SEEDS) - 1)) | \
		xargs -P $(JOBS) -I {} env DROVER_SEEDS={}:100 build/tests/soak/simulation_test -q

clean:
	rm -rf build build-test build-fuzz

sanitized: build-test/build.ninja | packages-test
	@ninja -C build-test

kubernetes:
	@tools/install_kubernetes.sh

build/build.ninja: | packages-build
	meson setup build -Db_lto=true

build-test/build.ninja: | packages-build
	meson setup build-test -Dbuildtype=debug -Db_sanitize=address,undefined -Dwerror=true \
		-Dc_args=-fno-sanitize-recover=all

build-fuzz/build.ninja: | packages-build packages-fuzz
	CC=clang meson setup build-fuzz -Dbuildtype=debugoptimized -Db_sanitize=address,undefined -Db_lundef=false \
		-Dc_args='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all'

packages-%:
	@tools/install_packages.sh $*
