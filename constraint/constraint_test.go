package constraint_test

import (
	"math"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/sugarme/gotch"
	"github.com/sugarme/gotch/libtch"
	"github.com/sugarme/gotch/ts"
	"gonum.org/v1/gonum/floats"

	"ftnet/constraint"
	"ftnet/lint/bound"
	"ftnet/models/fault"
	"ftnet/models/modelfile"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheSavedFileIsTheUsersNetworkWithinItsLimits(t *testing.T) {
	const k, limit = 0.7, 0.3
	layers, _ := linears(2, 5, 2)
	layers[1].Bs = nil
	guard, err := constraint.New(constraint.Config{Activation: "sigmoid", K: k, MaxWeight: []float64{limit}}, layers...)
	check(t, err)
	check(t, guard.Project())
	path := filepath.Join(t.TempDir(), "m.pt")
	check(t, guard.Save(path))
	model, err := modelfile.Read(path, modelfile.Options{})
	check(t, err)

	x := rows(2, 0.5, -1)
	own := layers[1].Forward(layers[0].Forward(x).MustMulScalar(ts.FloatScalar(4*k), true).MustSigmoid(true)).Float64Values()
	ours, err := guard.Forward(x)
	check(t, err)
	if saved := model.Network.Eval([]float64{0.5, -1}); !floats.EqualApprox(own, saved, 1e-6) || !floats.EqualApprox(own, ours.Float64Values(), 1e-6) {
		t.Errorf("the layers give %v, the file %v and Forward %v", own, saved, ours.Float64Values())
	}
	for l, layer := range bound.Of(model.Network, fault.Behaviour{}, nil).Layers {
		if layer.WeightMax > limit || layer.WeightMax < 0.999*limit {
			t.Errorf("layer %d: the largest weight is %v, want just under %v", l+1, layer.WeightMax, limit)
		}
	}
}

func TestGradientsReachWhatComputedTheInputs(t *testing.T) {
	layers, _ := linears(2, 6, 6, 1)
	for _, layer := range layers {
		layer.Ws, layer.Bs = layer.Ws.MustTotype(gotch.Double, false), layer.Bs.MustTotype(gotch.Double, false)
	}
	guard, err := constraint.New(constraint.Config{Activation: "tanh,silu", Faults: []int{1}, Certified: 0.5}, layers...)
	check(t, err)
	lossAt := func(first float64) (loss, x *ts.Tensor) {
		x = ts.MustOfSlice([]float64{first, 0.3}).MustView([]int64{1, 2}, true).MustSetRequiresGrad(true, false)
		loss, err := guard.Loss(x, ts.MustOfSlice([]int64{1}))
		check(t, err)
		return loss, x
	}
	const h = 1e-7
	loss, x := lossAt(0.2)
	moved, _ := lossAt(0.2 + h)
	check(t, loss.Backward())
	got, want := x.MustGrad(false).Float64Values()[0], (moved.Float64Values()[0]-loss.Float64Values()[0])/h
	if math.Abs(got-want) > 1e-4*(1+math.Abs(want)) {
		t.Errorf("gradient %v, finite difference %v", got, want)
	}
}

// gotch's own NoGrad leaves a thread like this if the goroutine moves while it runs.
func TestALossHasGradientsOnAThreadThatWasLeftWithout(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	layers, _ := linears(2, 4, 1)
	guard, err := constraint.New(constraint.Config{Activation: "tanh"}, layers...)
	check(t, err)
	defer libtch.AtGradSetEnabled(libtch.AtGradSetEnabled(0))
	loss, err := guard.Loss(rows(2, 0, 1), rows(1, 1))
	check(t, err)
	// Only the low half of what gotch returns is the mode.
	if !loss.MustRequiresGrad() || int32(libtch.AtGradSetEnabled(0)) != 0 {
		t.Error("the loss must have a gradient, and the thread must stay as it was")
	}
}

func TestMistakesAreErrors(t *testing.T) {
	layers, _ := linears(2, 4, 3)
	relu := constraint.Config{Activation: "relu", Faults: []int{1}}
	guard, err := constraint.New(relu, layers...)
	check(t, err)
	x, dropped := rows(2, 1, 2), rows(2, 1, 2)
	check(t, dropped.Drop())
	failure := func(_ any, err error) error { return err }
	for want, err := range map[string]error{
		"at least two layers":      failure(constraint.New(relu, layers[0])),
		"layer 2 is nil":           failure(constraint.New(relu, layers[0], nil)),
		"layer 2 takes 2 values":   failure(constraint.New(relu, layers[1], layers[0])),
		"is not an activation":     failure(constraint.New(constraint.Config{}, layers...)),
		"need a fault count":       failure(constraint.New(constraint.Config{Activation: "tanh", Certified: 1}, layers...)),
		"needs a fault rate":       failure(constraint.New(constraint.Config{Activation: "tanh", MultiNode: 1}, layers...)),
		"3 values for 2 layers":    failure(constraint.New(constraint.Config{Activation: "tanh", MaxWeight: []float64{1, 1, 1}}, layers...)),
		"is not a fault model":     failure(constraint.New(constraint.Config{Activation: "tanh", FaultModel: 9}, layers...)),
		"need a bounded input box": failure(guard.Penalty(1)),
		"first layer takes":        failure(guard.Forward(rows(3, 1, 2, 3))),
		"were dropped":             failure(guard.Forward(dropped)),
		"targets are nil":          failure(guard.Loss(x, nil)),
		"give [1 3] numbers":       failure(guard.Loss(x, rows(1, 1))),
		"has classes 0 to 2":       failure(guard.Loss(x, ts.MustOfSlice([]int64{3}))),
		"hold a NaN":               guard.Start(rows(2, 1, float32(math.NaN())), rows(3, 1, 2, 3)),
		".safetensors":             guard.Save(filepath.Join(t.TempDir(), "model.txt")),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
