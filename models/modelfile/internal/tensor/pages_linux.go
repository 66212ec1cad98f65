package tensor

import (
	"os"
	"syscall"
	"unsafe"
)

// adviseHugePages spares a large, untouched array most of its page faults, which otherwise cost
// more than reading and decoding it.
func adviseHugePages(values []float64) {
	const hugePage = 2 << 20
	if 8*len(values) < 2*hugePage {
		return
	}
	start := unsafe.Pointer(&values[0])
	toBoundary := -uintptr(start) % uintptr(os.Getpagesize())
	memory := unsafe.Slice((*byte)(start), 8*len(values))[toBoundary:]
	_ = syscall.Madvise(memory, syscall.MADV_HUGEPAGE) // only advice
}
