# docs/install.md describes these targets.
PREFIX ?= $(HOME)/.local
WITH_LIBTORCH := scripts/with-libtorch.sh

# fttrain is for Linux; elsewhere, install and dist give ftlint alone.
ifeq ($(shell uname -s),Linux)
TRAINER := bin/fttrain
endif

# Go knows what is out of date.
.PHONY: build bin/ftlint bin/fttrain demo test bench install dist env clean

build: bin/ftlint bin/fttrain

bin/ftlint:
	CGO_ENABLED=0 go build -ldflags '-s -w' -o $@ ./cmd/ftlint

bin/fttrain:
	$(WITH_LIBTORCH) go build -ldflags '-s -w' -o $@ ./cmd/fttrain

# Status 1 means "not certified", as the plain network is meant to be. The other two must pass.
demo: build
	bin/fttrain --config configs/plain.yaml --output out/plain.pt >/dev/null || test $$? -eq 1
	bin/fttrain --config configs/robust.yaml --output out/robust.pt >/dev/null
	bin/fttrain --config configs/flips.yaml --output out/flips.tflite >/dev/null
	bin/ftlint out/plain.pt out/robust.pt out/flips.tflite || test $$? -eq 1

test:
	$(WITH_LIBTORCH) go test $(TESTFLAGS) ./...

# TensorFlow is large, and only the published .tflite models need it.
bench: build
	python=$$(scripts/peer-python.sh) && \
	tensorflow=$$(if [ -d "$$FTNET_SHARED/published" ]; then scripts/peer-tensorflow.sh; fi) && \
	FTNET_PYTHON=$$python FTNET_TENSORFLOW=$$tensorflow $(WITH_LIBTORCH) go run ./bench $(BENCHFLAGS)

install: bin/ftlint $(TRAINER)
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install bin/ftlint "$(DESTDIR)$(PREFIX)/bin/"
	$(if $(TRAINER),$(WITH_LIBTORCH) scripts/bundle.sh "$(DESTDIR)$(PREFIX)")

dist: $(TRAINER)
	scripts/dist.sh

# For editors and a plain go test: eval "$(make -s env)"
env:
	@scripts/libtorch.sh

clean:
	rm -rf bin dist $(addprefix out/,plain.pt robust.pt flips.tflite example microcontroller policy analog)
