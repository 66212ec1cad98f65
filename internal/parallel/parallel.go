// Package parallel spreads independent jobs over the cores.
package parallel

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// Workers is the most goroutines that [For] uses.
func Workers() int { return runtime.GOMAXPROCS(0) }

// For calls job for each index below n, starting them in order, and returns when all are done.
// worker is below [Workers], and no two calls share it at once, so it can pick scratch memory.
func For(n int, job func(worker, index int)) {
	var next atomic.Int64
	run := func(worker int) {
		for index := int(next.Add(1)) - 1; index < n; index = int(next.Add(1)) - 1 {
			job(worker, index)
		}
	}
	var group sync.WaitGroup
	for worker := 1; worker < min(n, Workers()); worker++ {
		group.Go(func() { run(worker) })
	}
	run(0)
	group.Wait()
}
