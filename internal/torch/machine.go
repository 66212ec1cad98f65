package torch

/*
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
	mallopt(M_MXFAST, 0); // aligned blocks would keep merging the fast bins
	mallopt(M_TOP_PAD, 32 << 20);
#endif
}
*/
import "C"

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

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

var keepFreedMemory = sync.OnceFunc(func() { C.keep_freed_memory() })

// Tune readies the scope's thread for a training loop. malloc keeps freed memory, which the next
// step needs again. libtorch gets one thread, and cores are used through [Scope.Parallel] instead:
// OpenMP's threads spin while they wait for each other, which on a busy machine made a step twenty
// times slower, and their number changes the order of sums.
func (*Scope) Tune() {
	keepFreedMemory()
	if C.at_get_num_threads() != 1 {
		C.at_set_num_threads(1)
	}
}
