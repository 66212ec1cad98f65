package prepared

import (
	"math"
	"slices"
	"sync"

	"ftnet/internal/parallel"
	"ftnet/internal/rounding"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// Stored is the stored values of one node that can fail. They are its sites, unit by unit: the
// weights of a neuron or filter, and then its biases.
type Stored struct {
	Tensors []*fault.Tensor
	PerUnit int
	// Plane is how many outputs in a row hold all that one fault moves.
	Plane int
	// Each is the most faults in one value.
	Each int
	// Steps has, for the weights of a linear operator, what a value's first fault can add, then its
	// second, and so on. It is nil for any other.
	Steps []func() *Steps
}

// Steps has the sizes by which each weight can rise and fall.
type Steps struct {
	Rises, Falls []float64
	Largest      []float64 // of either, by unit
}

// Wild stands in [Steps] for a fault that gives NaN or an infinity.
const Wild = 1e300

func (n *Network) describeStored() {
	for _, t := range n.Atlas.Tensors() {
		if !n.Exposed(t) {
			continue
		}
		f, o := n.At(t.Node), n.Node(t.Node).Op
		if f.Stored == nil {
			f.Stored = &Stored{Plane: op.BiasPlane(o), Each: 1}
			if t.Units()*f.Stored.Plane != f.Width { // the values come round again
				f.Stored.Plane = f.Width
			}
		}
		s := f.Stored
		s.Tensors, s.PerUnit = append(s.Tensors, t), s.PerUnit+t.PerUnit
		each := 1
		if n.Model.Effect() == fault.Flip {
			each = t.Format.Bits()
		}
		s.Each = max(s.Each, each)
		for k := 1; k <= each && t.Store == fault.Weight && f.Linear != nil; k++ {
			s.Steps = append(s.Steps, sync.OnceValue(func() *Steps { return n.steps(t, k) }))
		}
		f.Layer, f.Sites = t.Layer, t.Units()*s.PerUnit
	}
}

// steps gives what fault number k in each weight adds to the reach of those before it.
func (n *Network) steps(t *fault.Tensor, k int) *Steps {
	s := &Steps{Rises: make([]float64, len(t.Values)), Falls: make([]float64, len(t.Values)), Largest: make([]float64, t.Units())}
	reach, fewer := n.Reach(t, k), n.Reach(t, k-1)
	parallel.For(t.Units(), func(_, unit int) {
		for i := unit * t.PerUnit; i < (unit+1)*t.PerUnit; i++ {
			after, before := reach(i), models.Point(t.Values[i])
			if k > 1 {
				before = fewer(i)
			}
			s.Rises[i], s.Falls[i] = Wild, Wild
			if after.Bounded() {
				s.Rises[i], s.Falls[i] = rounding.AddUp(after.Hi, -before.Hi), rounding.AddUp(before.Lo, -after.Lo)
			}
			s.Largest[unit] = max(s.Largest[unit], s.Rises[i], s.Falls[i])
		}
	})
	return s
}

// Value finds value k of a unit among the tensors.
func (s *Stored) Value(unit, k int) (t *fault.Tensor, index int) {
	for _, each := range s.Tensors {
		t = each
		if k < t.PerUnit {
			break
		}
		k -= t.PerUnit
	}
	return t, unit*t.PerUnit + k
}

// findRuns links the nodes through which the perturbations of sums pass value by value. They become
// effects only at the end of such a run, so that the ranges within it need not hold every fault at once.
func (n *Network) findRuns() {
	for l := 1; l <= n.Last(); l++ {
		f, node := n.At(l), n.Node(l)
		before := n.At(node.From[0])
		_, normalises := node.Op.(*op.LayerNorm)
		inPlace := (node.Op.Role() == models.Adjusts || node.Op.Role() == models.Activates) && !normalises
		switch {
		case before.Run != nil && inPlace && len(node.From) == 1 && len(before.Readers) == 1 && (f.Stored == nil || f.Stored.Plane == before.Plane):
			before.Continued, f.Run, f.Plane = true, append(slices.Clip(before.Run), l), before.Plane
		case f.Stored != nil:
			f.Run, f.Plane = []int{l}, f.Stored.Plane
		case f.Sites > 0:
			f.Run, f.Plane = []int{l}, 1
		}
	}
}

// End is the last node of the run that node l is in.
func (n *Network) End(l int) int {
	for n.At(l).Continued {
		l = n.At(l).Readers[0]
	}
	return l
}

// atTheirLargest gives each curved operator the largest parameters that faults can, since its
// allowance for rounding grows with them.
func (n *Network) atTheirLargest() *models.Network {
	largest := *n.Network.Network
	largest.Nodes = slices.Clone(largest.Nodes)
	for l := 1; l <= n.Last(); l++ {
		if n.At(l).Stored == nil || n.At(l).Curved == nil {
			continue
		}
		o := op.CloneOp(n.Node(l).Op)
		for _, t := range n.At(l).Stored.Tensors {
			reach, values := n.Reach(t, t.Format.Bits()), o.Parameters()[t.Place].Values
			for i := range values {
				values[i] = math.Copysign(min(reach(i).Magnitude()*(1+n.Drift), Wild), values[i])
			}
		}
		largest.Node(l).Op = o
	}
	return &largest
}
