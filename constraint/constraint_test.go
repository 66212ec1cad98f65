package constraint_test

import (
	"math"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/sugarme/gotch"
	"github.com/sugarme/gotch/libtch"
	"github.com/sugarme/gotch/nn"
	"github.com/sugarme/gotch/ts"
	"gonum.org/v1/gonum/floats"

	"ftnet/constraint"
	"ftnet/lint/bound"
	"ftnet/models"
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
		"at least two layers":        failure(constraint.New(relu, layers[0])),
		"layer 2 is nil":             failure(constraint.New(relu, layers[0], nil)),
		"layer 2 takes 2 values":     failure(constraint.New(relu, layers[1], layers[0])),
		"is not an activation":       failure(constraint.New(constraint.Config{}, layers...)),
		"need a fault count":         failure(constraint.New(constraint.Config{Activation: "tanh", Certified: 1}, layers...)),
		"needs a fault rate":         failure(constraint.New(constraint.Config{Activation: "tanh", MultiNode: 1}, layers...)),
		"3 values for 2 layers":      failure(constraint.New(constraint.Config{Activation: "tanh", MaxWeight: []float64{1, 1, 1}}, layers...)),
		"is not a fault model":       failure(constraint.New(constraint.Config{Activation: "tanh", FaultModel: 99}, layers...)),
		"Config.Drift has no effect": failure(constraint.New(constraint.Config{Activation: "tanh", Drift: 0.1}, layers...)),
		"Config.Drift is 0":          failure(constraint.New(constraint.Config{Activation: "tanh", FaultModel: fault.WeightDrift}, layers...)),
		"Config.Protect: w9":         failure(constraint.New(constraint.Config{Activation: "tanh", FaultModel: fault.WeightStuckAt, Protect: "w9"}, layers...)),
		"float32 exponent":           failure(constraint.New(constraint.Config{Activation: "tanh", FaultModel: fault.WeightBitFlip, Faults: []int{1}, Certified: 1}, layers...)),
		"need a bounded input box":   failure(guard.Penalty(1)),
		"first layer takes":          failure(guard.Forward(rows(3, 1, 2, 3))),
		"were dropped":               failure(guard.Forward(dropped)),
		"targets are nil":            failure(guard.Loss(x, nil)),
		"give [1 3] numbers":         failure(guard.Loss(x, rows(1, 1))),
		"has classes 0 to 2":         failure(guard.Loss(x, ts.MustOfSlice([]int64{3}))),
		"hold a NaN":                 guard.Start(rows(2, 1, float32(math.NaN())), rows(3, 1, 2, 3)),
		".safetensors":               guard.Save(filepath.Join(t.TempDir(), "model.txt")),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestALayerBuiltWithAutogradOffIsAnError(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	good, _ := linears(2, 4, 1)
	// nn.NewLinear ends by transposing its variable, perhaps on a thread that has autograd off.
	variable := good[1].Ws.MustT(false).MustDetach(true).MustSetRequiresGrad(true, true)
	var lastLayers []*nn.Linear
	ts.NoGrad(func() {
		lastLayers = []*nn.Linear{{Ws: variable.MustT(false)}, {Ws: good[1].Ws.MustDetach(false)}}
	})
	const want = "layer 2 was built with autograd off"
	for _, last := range lastLayers {
		_, atOnce := constraint.New(constraint.Config{Activation: "tanh", Faults: []int{1}, Certified: 1}, good[0], last)
		guard, err := constraint.New(constraint.Config{Activation: "tanh", Faults: []int{1}}, good[0], last)
		check(t, err)
		check(t, guard.Save(filepath.Join(t.TempDir(), "m.pt")))
		_, ofLoss := guard.Loss(rows(2, 0, 1), rows(1, 1))
		_, ofPenalty := guard.Penalty(1)
		for _, err := range []error{atOnce, ofLoss, ofPenalty} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
	ts.NoGrad(func() { variable.MustMulScalar_(ts.FloatScalar(0.5)) }) // as an optimiser's step does
	if _, err := constraint.New(constraint.Config{Activation: "tanh"}, good[0], lastLayers[0]); err == nil || !strings.Contains(err.Error(), "no_grad") {
		t.Errorf("after a step: got %v", err)
	}
	byHand := &nn.Linear{Ws: good[1].Ws.MustDetach(false).MustSetRequiresGrad(true, true)}
	_, err := constraint.New(constraint.Config{Activation: "tanh", Faults: []int{1}, Certified: 1}, good[0], byHand)
	if err != nil || !byHand.Ws.MustRequiresGrad() {
		t.Errorf("weights that are a variable themselves must stay one, and got %v", err)
	}
}

func TestHardwareFaultsReachTheLossAndTheRecord(t *testing.T) {
	layers, _ := linears(2, 4, 1)
	plain := constraint.Config{Activation: "tanh", Box: models.Box{{Hi: 1}, {Hi: 1}}}
	analog := plain
	analog.FaultModel, analog.Faults, analog.Drift, analog.StuckAt, analog.Protect, analog.Certified = fault.WeightStuckAt, []int{2}, 0.03, "max,0", "biases", 1
	var losses []float64
	path := filepath.Join(t.TempDir(), "m.pt")
	for _, config := range []constraint.Config{plain, analog} {
		guard, err := constraint.New(config, layers...)
		check(t, err)
		loss, err := guard.Loss(rows(2, 0, 1), rows(1, 1))
		check(t, err)
		losses = append(losses, loss.Float64Values()[0])
		check(t, guard.Save(path))
	}
	model, err := modelfile.Read(path, modelfile.Options{})
	check(t, err)
	want := models.Requirement{FaultModel: "weight-stuck-at", StuckAt: "0,max", Drift: 0.03, Protect: []string{"biases"}, Faults: []int{2}}
	if got := *model.Record.Requirement; !reflect.DeepEqual(got, want) || losses[1] <= losses[0] {
		t.Errorf("the record has %+v, and the loss went from %v to %v", got, losses[0], losses[1])
	}
}
