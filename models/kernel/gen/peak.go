package main

func init() {
	elementwiseKernels = append(elementwiseKernels, elementwise{name: "Peak", streams: 2, interleave: 2, body: func(e *element) {
		e.write(0, e.atLeast(e.read(0), e.abs(e.read(1))))
	}})
}
