package objective

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strings"

	"ftnet/lint/protect"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// largestCode is the int8 code of a tensor's largest weight.
const largestCode = 127

// exposure is what faults can do to a tensor of stored values, in the file's units. One counted fault
// moves a value v by at most ofItself·|v| + ofLargest·m + fixed, where m is the tensor's largest
// magnitude. Several flips in one value move it by no more than the sum.
type exposure struct {
	ofItself, ofLargest, fixed float64
	past                       float64 // the share of m by which they can take a magnitude past both m and fixed
	drift                      float64
}

func (e exposure) counted() bool { return e.ofItself+e.ofLargest+e.fixed > 0 }

// tensor stands for the weights or the biases of layer l, before they have values.
func (f Faults) tensor(l int, store fault.Store) *fault.Tensor {
	format := cmp.Or(f.Format, models.Float32)
	if format.Integer() && store == fault.Bias {
		format = models.Int32
	}
	return &fault.Tensor{Parameter: &models.Parameter{Format: format}, TensorID: fault.TensorID{Layer: l, Store: store}}
}

// open is the mask of the bits that can fail in some value of the tensor.
func (f Faults) open(t *fault.Tensor) uint32 { return f.Open(t, -1) }

// drift is the share by which the tensor's values may all be off.
func (f Faults) drift(t *fault.Tensor) float64 {
	if !f.Drifting(t) || f.Model == fault.WeightDrift && f.Count != nil && f.Count.In(t.Layer) == 0 {
		return 0
	}
	return f.Drift
}

func (f Faults) exposure(l int, store fault.Store) exposure {
	t := f.tensor(l, store)
	e, open := exposure{drift: f.drift(t)}, f.open(t)
	switch effect := f.Model.Effect(); {
	case open == 0 || f.Count.In(l) == 0:
	case effect == fault.Flip && t.Format.Integer():
		e.ofLargest = math.Ldexp(1, bits.Len32(open)-1) / largestCode
	case effect == fault.Flip && open&signBit != 0:
		e.ofItself = 2
	case effect == fault.Flip:
		e.ofItself = mantissaShare(1 << (bits.Len32(open) - 1))
	case effect == fault.Stuck:
		e.ofItself = 1
		for _, level := range f.StuckAt.Values(models.Everything(), models.Coding{}) {
			if math.IsInf(level, 0) {
				e.ofLargest = 1
			} else {
				e.fixed = max(e.fixed, math.Abs(level))
			}
		}
		if t.Format.Integer() && e.fixed > 0 { // the level becomes the nearest code
			e.ofLargest = max(e.ofLargest, 0.5/largestCode)
		}
	}
	switch {
	case !e.counted():
	case t.Format.Integer():
		e.past = 1.0 / largestCode
	case f.Model.Effect() == fault.Flip:
		e.past = mantissaShare(open)
	}
	return e
}

// The fields of a float32.
const signBit, exponentBits, mantissaBits uint32 = 1 << 31, 0xff << 23, 1<<23 - 1

// mantissaShare is the most, as a share of itself, that flips among these bits move a float32's magnitude.
func mantissaShare(open uint32) float64 { return float64(open&mantissaBits) / (1 << 23) }

// Settled works out what Protect names in a [op.Trainable] network. The tensors go by their short names,
// such as w1 and b2, since those of the file are not known until it is written.
func (f Faults) Settled(net *models.Network) (Faults, error) {
	if len(f.Protect) == 0 {
		return f, nil
	}
	if strings.Contains(strings.ToLower(strings.Join(f.Protect, ",")), ".csv") {
		return f, errors.New("a file of critical bits holds for one set of weights, which training changes: protect whole tensors, such as biases or output-layer")
	}
	form := op.Clone(net)
	for _, t := range fault.NewAtlas(form).Tensors() {
		form.Node(t.Node).Name, t.Name, t.Format = "", "", f.tensor(t.Layer, t.Store).Format
	}
	protected, err := protect.Parse(form, f.Protect)
	if err != nil {
		return f, errors.New(strings.TrimPrefix(err.Error(), "--protect "))
	}
	f.Protection = protected.Safe()
	return f, nil
}

// checkStored refuses faults of stored values that no training can limit.
func (f Faults) checkStored(net *models.Network) error {
	exposed := false
	for i, layer := range net.Layers() {
		if layer.Weights == 0 {
			continue
		}
		l, radial := i+1, IsRadial(net.Node(layer.Weights))
		for _, store := range []fault.Store{fault.Weight, fault.Bias} {
			t := f.tensor(l, store)
			if f.open(t) == 0 || store == fault.Bias && radial || f.Count != nil && f.Count.In(l) == 0 && f.drift(t) == 0 {
				continue
			}
			exposed = true
			switch flips := f.Model.Effect() == fault.Flip; {
			case radial:
				return errors.New("the losses do not cover faults of centres: protect w1")
			case flips && t.Format == models.Int32:
				return fmt.Errorf("one flip in an int32 bias of layer %d can outweigh the whole sum, whatever the weights: protect biases", l)
			case flips && !t.Format.Integer() && f.open(t)&exponentBits != 0:
				return fmt.Errorf("one flip in a float32 exponent of layer %d can make a value of any size, so no loss has a bound: "+
					"train int8 weights and protect biases, or protect weights^exponent and biases^exponent", l)
			}
		}
	}
	if !exposed {
		return errors.New("every stored value is protected or has a count of 0, so none can fail")
	}
	return nil
}
