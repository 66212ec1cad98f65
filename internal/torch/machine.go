package torch

/*
#cgo linux LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

int at_get_num_threads();
void at_set_num_threads(int);

static void keep_freed_memory() {
#ifdef __GLIBC__
	mallopt(M_MMAP_THRESHOLD, 32 << 20);
	mallopt(M_TRIM_THRESHOLD, 512 << 20);
	mallopt(M_TOP_PAD, 32 << 20);
#endif
}

// Only LLVM's and Intel's OpenMP have this call. They spin for 200 ms by default.
static void spin_briefly() {
	void (*set)(int) = dlsym(RTLD_DEFAULT, "kmp_set_blocktime");
	if (set && !getenv("KMP_BLOCKTIME")) set(1);
}
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"

	"github.com/sugarme/gotch/libtch"
)

// Device is the CPU or the index of a CUDA device.
type Device int32

// CPU is the default device.
const CPU Device = -1

// FindDevice reads "cpu", "cuda" or "cuda:N", and says why if that device cannot be used.
func FindDevice(name string) (Device, error) {
	kind, number, numbered := strings.Cut(strings.ToLower(name), ":")
	index, err := strconv.ParseUint(number, 10, 16)
	switch count := uint64(libtch.AtcCudaDeviceCount()); {
	case kind == "" || kind == "cpu" && !numbered:
		return CPU, nil
	case kind != "cuda" || numbered && err != nil:
		return CPU, fmt.Errorf("%q is not a device: write cpu, cuda or cuda:N", name)
	case count == 0:
		return CPU, errors.New("libtorch sees no CUDA device: it is a CPU-only build, or there is no GPU and driver; " +
			"rebuild with LIBTORCH set to a CUDA build of libtorch 2.1, or use device: cpu")
	case index >= count:
		return CPU, fmt.Errorf("there is no %s: the CUDA devices are 0 to %d", name, count-1)
	}
	return Device(index), nil
}

// multiplyAddsPerThread is the least work in a forward pass that repays waking one more thread.
const multiplyAddsPerThread = 4 << 20

// ThreadsFor suits a loop whose forward pass takes so many multiply-adds. A small job gets one
// thread, as more would only wait for each other, and for long on a busy machine.
// OMP_NUM_THREADS lowers the limit.
func ThreadsFor(multiplyAdds int) int {
	threads := min(runtime.GOMAXPROCS(0), max(1, multiplyAdds/multiplyAddsPerThread))
	if limit, err := strconv.Atoi(os.Getenv("OMP_NUM_THREADS")); err == nil && limit > 0 {
		return min(threads, limit)
	}
	return threads
}

// Tune readies the process for a training loop. Idle threads soon sleep, and malloc keeps freed
// memory, which the next step needs again.
func (*Scope) Tune(threads int) {
	C.at_get_num_threads() // libtorch sets up a thread on first use, which would undo the next call
	C.at_set_num_threads(C.int(threads))
	C.spin_briefly()
	C.keep_freed_memory()
}
