// Command gen writes the package's assembly: every routine in float32, float64 and where needed
// int32, for AVX2 and AVX-512, from one description.
//
// To add an element-wise kernel, register it from a file of its own, as activations.go does.
// That defines a constant for the package's apply function, whose caller supplies the portable
// loop. Then run go generate.
package main

import (
	"flag"
	"log"

	asm "github.com/mmcloughlin/avo/build"
)

// routine is one assembly function in all its variants.
type routine struct {
	name   string
	params []string // "name type", where a pointer is *byte
	result string   // a type, or empty
	emit   func(*target)
	only   []target // if set, the variants that exist, in place of those for floats
}

func (r routine) variants() []target {
	if r.only != nil {
		return r.only
	}
	return targets()
}

var routines []routine

func (r routine) generate() {
	for _, t := range r.variants() {
		asm.TEXT(r.name+t.suffix(), asm.NOSPLIT, "func"+r.signature())
		r.emit(&t)
		asm.VZEROUPPER()
		asm.RET()
	}
}

func main() {
	asm.ConstraintExpr("!purego")
	for _, r := range routines {
		r.generate()
	}
	for _, e := range elementwiseKernels {
		e.routine().generate()
	}
	emitConstants()
	if err := flag.Set("out", "routines_gen_amd64.s"); err != nil {
		log.Fatal(err)
	}
	asm.Generate()
	if err := writeGoFiles(); err != nil {
		log.Fatal(err)
	}
}
