//go:build unix

package kernel

import (
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"ftnet/models"
)

// guarded returns values that are followed by a page which faults when touched.
func guarded[T Float](t *testing.T) []T {
	page := os.Getpagesize()
	memory, err := unix.Mmap(-1, 0, 3*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err == nil {
		t.Cleanup(func() { _ = unix.Munmap(memory) })
		err = unix.Mprotect(memory[2*page:], unix.PROT_NONE)
	}
	if err != nil {
		t.Fatal(err)
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&memory[0])), 2*page/sizeOf[T]())
}

func TestNothingPastTheEndIsTouched(t *testing.T) {
	atEachLevel(t, func(t *testing.T) {
		touchTheEnd[float32](t)
		touchTheEnd[float64](t)
	})
}

func touchTheEnd[T Float](t *testing.T) {
	const k = 3
	inputs, outputs := guarded[T](t), guarded[T](t)
	for n := 1; n <= 70; n++ {
		var p Packed[T]
		p.Pack(make([]float64, k*n), k, n, n, 1)
		for m := 1; m <= 7; m++ {
			a, c := inputs[len(inputs)-m*k:], outputs[len(outputs)-m*n:]
			p.SquaredDistances(c, n, a, k, m)
			p.MulAdd(c, n, a, k, m)
			Activate(models.NewActivation(models.Sigmoid), c, c)
			if c[len(c)-1] != 0.5 {
				t.Fatalf("%d×%d: the last value is %v", m, n, c[len(c)-1])
			}
		}
	}
}
