// Command user is somebody's own gotch loop, in a module of its own. It fits a sine, and saves a
// network that stays within 0.3 of it when any 3 neurons crash.
package main

import (
	"log"
	"math"
	"os"
	"runtime"

	"github.com/sugarme/gotch"
	"github.com/sugarme/gotch/nn"
	"github.com/sugarme/gotch/ts"

	"ftnet/constraint"
	"ftnet/models"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	runtime.LockOSThread() // libtorch keeps its grad mode for each thread
	var inputs, targets []float32
	for i := range 128 {
		x := -3 + 6*float64(i)/127
		inputs, targets = append(inputs, float32(x)), append(targets, float32(math.Sin(x)))
	}
	x, y := ts.MustOfSlice(inputs).MustView([]int64{-1, 1}, true), ts.MustOfSlice(targets)

	store := nn.NewVarStore(gotch.CPU)
	hidden := nn.NewLinear(store.Root().Sub("hidden"), 1, 96, nn.DefaultLinearConfig())
	output := nn.NewLinear(store.Root().Sub("output"), 96, 1, nn.DefaultLinearConfig())
	optimizer, err := nn.DefaultAdamConfig().Build(store, 0.002)
	check(err)

	guard, err := constraint.New(constraint.Config{
		Activation: "sigmoid", Faults: []int{3}, Epsilon: 0.3, Box: models.Box{{Lo: -3, Hi: 3}},
		Certified: 0.5, MaxWeight: []float64{0, 0.06},
	}, hidden, output)
	check(err)
	check(guard.Start(x, y))
	for range 500 {
		loss, err := guard.Loss(x, y)
		check(err)
		check(optimizer.BackwardStep(loss))
		check(guard.Project())
		check(loss.Drop())
	}
	check(guard.Save(os.Args[1]))
}
