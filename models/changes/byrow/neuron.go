package byrow

import (
	"ftnet/models/changes"
	"ftnet/models/kernel"
	"ftnet/models/op"
)

// Neuron is a neuron of an integer dense layer, at the present row. All faults of its weights and
// its bias act through one number, the shift of its sum, and so have at most 256 outcomes.
type Neuron struct {
	e       *Evaluator
	stage   *stage
	source  *stage
	inputs  []int32
	index   int
	unit    *op.Unit
	sum     int32
	healthy int32
	floor   int32 // the least code that its activation leaves
	row     *Row

	known  [op.Codes]uint16 // by code: 0 if not yet run, 1 if it changes nothing, else 2 + its place in logits
	logits []float64
	ran    bool // some code is known
	hit    [1]changes.Hit
}

// SumChange says how a hit on a weight or a bias of an integer dense layer shifts the sum of
// neuron h.To: by so much times [Neuron.Input] of h.From or, for a bias, by just so much.
// It reports false for any other hit, and for a Value that no code stands for.
func (n *Network) SumChange(h *changes.Hit) (int32, bool) {
	if !n.hasNeurons(int(h.Node)) || h.Kind != changes.SetWeight && h.Kind != changes.SetBias || !n.stageOf[h.Node].stores(h) {
		return 0, false
	}
	l := n.program.(*program[int32]).steps[n.stageOf[h.Node].index].(*layer[int32])
	if h.Kind == changes.SetBias {
		return l.biasChange(h), true
	}
	return l.change(h), true
}

func (n *Network) hasNeurons(node int) bool {
	if !n.integer || node == 0 {
		return false
	}
	_, dense := n.net.Node(node).Op.(*op.Dense)
	return dense
}

// Neuron returns neuron j of a node with an [op.Dense], or nil if it has none or the network is
// not an integer one. It lasts until another neuron or row is taken.
func (e *Evaluator) Neuron(node, j int) *Neuron {
	n := &e.neuron
	if n.stage == nil || n.stage.sums != node || n.index != j {
		if !e.hasNeurons(node) {
			return nil
		}
		s := e.stageOf[node]
		n.e, n.stage, n.source, n.index, n.unit, n.row = e, s, s.from[0], j, s.requantise.UnitOf(j), nil
		n.floor = s.requantise.Lo
		if e.net.Node(s.node).Activates() {
			n.floor = max(n.floor, s.coding.Zero)
		}
	}
	if n.row != e.row {
		h, s := e.row.maps.(*healthy[int32]), n.stage
		n.row, n.inputs, n.sum = e.row, kernel.Cells(h.values[n.source.index]), kernel.Cells(h.sums[s.index])[j]
		n.healthy = kernel.Cells(h.values[s.index])[j] + s.coding.Zero
		if n.ran {
			n.known, n.logits, n.ran = [op.Codes]uint16{}, n.logits[:0], false
		}
	}
	return n
}

// Input is the code of the layer's input k, less its zero point.
func (n *Neuron) Input(k int) int32 { return n.inputs[n.source.cell(k)] }

// Healthy is the neuron's code with no faults.
func (n *Neuron) Healthy() int32 { return n.healthy }

// Code is the neuron's code when its sum moves by shift, wrapping at 32 bits.
func (n *Neuron) Code(shift int32) int32 {
	return max(n.stage.requantise.Code(n.unit, n.sum+shift), n.floor)
}

// Still reports whether it is sure that no shift from −reach to reach changes the code.
func (n *Neuron) Still(reach int64) bool {
	wraps := float64(max(int64(n.sum), -int64(n.sum))+reach) >= n.unit.Safe()
	return !wraps && n.Code(int32(-reach)) == n.healthy && n.Code(int32(reach)) == n.healthy
}

// Logits is [Evaluator.Run] with the neuron at one of its codes, and no other fault. Each code is
// run once. The result lasts as long as the neuron, and the caller must not change it.
func (n *Neuron) Logits(code int32) []float64 {
	if code == n.healthy {
		return nil
	}
	known, outputs := &n.known[uint8(code)], len(n.e.row.logits)
	if *known == 0 {
		n.hit[0] = changes.Hit{Kind: changes.SetNeuron, Node: int32(n.stage.node), To: int32(n.index), Value: n.stage.coding.Value(code)}
		*known, n.ran = 1, true
		if logits := n.e.Run(n.hit[:]); logits != nil {
			*known, n.logits = uint16(2+len(n.logits)/outputs), append(n.logits, logits...)
		}
	}
	if *known == 1 {
		return nil
	}
	return n.logits[int(*known-2)*outputs:][:outputs]
}

// Outcomes keeps what a caller makes of a neuron's logits, so that all the faults that give it one code share that too.
type Outcomes[T any] struct {
	byCode [op.Codes]T
	turns  [op.Codes]int // an outcome counts if its turn is the present one
	turn   int
}

// Begin must come first for each neuron and row.
func (o *Outcomes[T]) Begin() { o.turn++ }

// Of is the outcome of a shift of the neuron's sum, or nil if its code stays as it is. It lasts until the next Begin.
func (o *Outcomes[T]) Of(n *Neuron, shift int32, judge func(logits []float64) T) *T {
	code := n.Code(shift)
	if code == n.healthy {
		return nil
	}
	at := uint8(code)
	if o.turns[at] != o.turn {
		o.turns[at], o.byCode[at] = o.turn, judge(n.Logits(code))
	}
	return &o.byCode[at]
}
