package constraint_test

import (
	"errors"
	"fmt"
	"log"
	"runtime"

	"github.com/sugarme/gotch"
	"github.com/sugarme/gotch/nn"
	"github.com/sugarme/gotch/ts"

	"ftnet/constraint"
	"ftnet/lint/bound"
	"ftnet/models"
	"ftnet/models/fault"
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// linears makes a chain of layers with the given widths, and Adam for them.
func linears(widths ...int64) ([]*nn.Linear, *nn.Optimizer) {
	runtime.LockOSThread() // gotch turns autograd off and on again here, and that is for each thread
	defer runtime.UnlockOSThread()
	store := nn.NewVarStore(gotch.CPU)
	var layers []*nn.Linear
	for l := range len(widths) - 1 {
		layers = append(layers, nn.NewLinear(store.Root().Sub(fmt.Sprint(l)), widths[l], widths[l+1], nn.DefaultLinearConfig()))
	}
	optimizer, err := nn.DefaultAdamConfig().Build(store, 0.02)
	must(err)
	return layers, optimizer
}

func rows(columns int64, values ...float32) *ts.Tensor {
	return ts.MustOfSlice(values).MustView([]int64{-1, columns}, true)
}

// Learn exclusive or, so that it survives the crash of any neuron.
func ExampleGuard_Loss() {
	x, y := rows(2, 0, 0, 0, 1, 1, 0, 1, 1), ts.MustOfSlice([]int64{0, 1, 1, 0})
	layers, optimizer := linears(2, 32, 2)

	guard, err := constraint.New(constraint.Config{Activation: "tanh", Faults: []int{1}, Certified: 0.7, RampSteps: 100}, layers...)
	must(err)
	must(guard.Start(x, y))
	for range 300 {
		loss, err := guard.Loss(x, y)
		must(err)
		must(optimizer.BackwardStep(loss))
		must(loss.Drop())
	}

	net, err := guard.Network()
	must(err)
	right := 0
	for neuron := range 32 {
		right += models.TopClass(fault.Set{{Layer: 1, Neuron: neuron}}.Eval(net, []float64{0, 1}))
	}
	fmt.Println("0 xor 1 is 1 under", right, "of 32 crashes")
	// Output: 0 xor 1 is 1 under 32 of 32 crashes
}

// Keep your own forward pass and loss, and add the theorem's bound and a weight limit to them.
func ExampleGuard_Penalty() {
	x, y := rows(1, -1, -0.5, 0, 0.5, 1), rows(1, 1, 0.25, 0, 0.25, 1)
	layers, optimizer := linears(1, 64, 1)

	guard, err := constraint.New(constraint.Config{Activation: "sigmoid", Faults: []int{2}, MaxWeight: []float64{0, 0.05}}, layers...)
	must(err)
	must(guard.Start(x, y))
	for range 100 {
		hidden := layers[0].Forward(x).MustSigmoid(true)
		penalty, err := guard.Penalty(0.01)
		must(err)
		loss := layers[1].Forward(hidden).MustMseLoss(y, 1, true).MustAdd(penalty, true)
		must(optimizer.BackwardStep(loss))
		must(guard.Project())
		// Dropping them here also keeps gotch's finalizer from freeing one while it is in use.
		must(errors.Join(hidden.Drop(), penalty.Drop(), loss.Drop()))
	}

	net, err := guard.Network()
	must(err)
	fmt.Println("two crashes move the output by 0.1 at most:", bound.Of(net, fault.Behaviour{}, nil).Bound(fault.Count{2}) <= 0.1)
	// Output: two crashes move the output by 0.1 at most: true
}
