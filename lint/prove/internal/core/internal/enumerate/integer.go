package enumerate

import (
	"math/bits"
	"slices"
	"sort"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/changes/byrow"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// Integer evaluates the fault sets of an integer network at one input. Its logits are the runtime's
// own, so they need no radius.
type Integer struct {
	net     *prepared.Network
	meter   *prepared.Meter
	engine  *byrow.Evaluator
	healthy []float64
	charged int64
	// Logits holds the healthy logits and, where a head follows, all that the last walk visited.
	Logits []models.Interval

	groups   []space.Group
	left     []int // of each group's count
	faults   fault.Set
	hits     []changes.Hit
	visit    func(logits []float64, faults fault.Set)
	complete bool
	sending  []int // the inputs of a dense layer that are not 0
}

// NewInteger returns nil unless the network is an integer one whose faults can be listed.
func NewInteger(net *prepared.Network, meter *prepared.Meter) *Integer {
	if net.ByRow() == nil {
		return nil
	}
	return &Integer{net: net, meter: meter, engine: net.ByRow().NewEvaluator(), faults: make(fault.Set, 0, 1)}
}

// Enter evaluates the healthy network, and returns its logits.
func (e *Integer) Enter(input []float64) []float64 {
	e.healthy = append(e.healthy[:0], e.engine.Enter(input)...)
	e.charge(len(input))
	return e.healthy
}

func (e *Integer) charge(steps int) {
	e.meter.Charge(int(e.engine.Work()-e.charged) + steps*prepared.CostScalar)
	e.charged = e.engine.Work()
}

// Walk visits, for all logits that the sets of a space can give, at least one set that gives them.
// It reports false if it was halted, or if the space has sets that cannot be listed.
func (e *Integer) Walk(s space.Space, visit func(logits []float64, faults fault.Set)) bool {
	if !s.Concrete() {
		return false
	}
	e.groups, e.left, e.faults, e.hits, e.Logits, e.complete = s.Groups, e.left[:0], e.faults[:0], e.hits[:0], e.Logits[:0], true
	for _, y := range e.healthy {
		e.Logits = append(e.Logits, models.Point(y))
	}
	e.visit = func(logits []float64, faults fault.Set) {
		for k := 0; k < len(logits) && !e.net.Head.None(); k++ {
			e.Logits[k] = e.Logits[k].Hull(models.Point(logits[k]))
		}
		visit(logits, faults)
	}
	for _, p := range s.Pinned {
		if p.Flips == 0 {
			p.Value = p.Values.Lo
		}
		e.push(p.Fault)
	}
	for _, g := range s.Groups {
		e.left = append(e.left, g.Count)
	}
	if !e.run() {
		visit(e.healthy, e.faults)
	}
	e.extend(0, 0, 0, s.Free())
	return e.complete
}

// Stop ends the walk under way, which is then not complete.
func (e *Integer) Stop() { e.complete = false }

func (e *Integer) push(f fault.Fault) {
	e.faults, e.hits = append(e.faults, f), append(e.hits, changes.HitOf(e.net.Atlas, f))
}

func (e *Integer) pop() { e.faults, e.hits = e.faults[:len(e.faults)-1], e.hits[:len(e.hits)-1] }

// run visits the present set, unless it leaves the logits healthy.
func (e *Integer) run() bool {
	logits := e.engine.Run(e.hits)
	e.charge(prepared.CostCall / prepared.CostScalar)
	if logits != nil {
		e.visit(logits, e.faults)
	}
	return logits != nil
}

// extend adds each fault from a site of a span of a group on, and then any after that.
func (e *Integer) extend(g, span, site, free int) {
	for ; g < len(e.groups) && free > 0; g, span, site = g+1, 0, 0 {
		for spans := e.groups[g].Spans; span < len(spans) && e.left[g] > 0; span, site = span+1, 0 {
			s := spans[len(spans)-1-span] // the last layers cost least, and most often end a search
			if facts := e.net.At(s.Node); free == 1 && len(e.faults) == 0 && facts.Stored != nil && facts.Dense != nil {
				e.eachNeuron(s)
				continue
			}
			site = max(site, s.From)
			for ; site < s.To && e.going(); site++ {
				choices := e.net.Choices(e.net.Atlas, e.net.Site(s.Node, site), e.left[g])
				e.complete = e.complete && choices != nil
				for _, f := range choices {
					e.push(f)
					if !e.run() && len(e.faults) > 1 { // with pinned faults, no other set need give the healthy logits
						e.visit(e.healthy, e.faults)
					}
					e.left[g] -= f.Size()
					e.extend(g, span, site+1, free-f.Size())
					e.left[g] += f.Size()
					e.pop()
					if !e.going() {
						return
					}
				}
			}
		}
	}
}

func (e *Integer) going() bool {
	e.complete = e.complete && !e.meter.Halted()
	return e.complete
}

// eachNeuron tries the single faults of a dense layer's stored values. All those of one neuron act
// through its sum, so it visits each code of the neuron once.
func (e *Integer) eachNeuron(s space.Span) {
	stored := e.net.At(s.Node).Stored
	e.sending = e.sending[:0]
	for k, first := 0, e.engine.Neuron(s.Node, 0); k < e.net.At(s.Node).In; k++ {
		if first.Input(k) != 0 {
			e.sending = append(e.sending, k)
		}
	}
	for unit := s.From / stored.PerUnit; unit*stored.PerUnit < s.To && e.going(); unit++ {
		o := outcomes{Integer: e, Neuron: e.engine.Neuron(s.Node, unit)}
		o.seen[uint8(o.Healthy())] = true
		from, to := s.From-unit*stored.PerUnit, s.To-unit*stored.PerUnit
		for _, t := range stored.Tensors {
			if t.Store == fault.Weight {
				o.tryWeights(t, unit, from, to)
			} else if from <= 0 && to > 0 {
				o.try(t, unit, 1, 0)
			}
			from, to = from-t.PerUnit, to-t.PerUnit
		}
		e.charge(len(e.sending) * 8)
	}
}

// outcomes is the codes of one neuron that have been visited.
type outcomes struct {
	*Integer
	*byrow.Neuron
	seen [op.Codes]bool
}

// widestShift is the most that one weight can move a sum.
const widestShift = 1 << 16

func (o *outcomes) tryWeights(t *fault.Tensor, unit, from, to int) {
	if o.Still(widestShift) {
		return
	}
	still := 1 << sort.Search(bits.Len(widestShift), func(power int) bool { return !o.Still(1 << power) }) / 2
	first, _ := slices.BinarySearch(o.sending, from)
	for _, k := range o.sending[first:] {
		if k >= to {
			break
		}
		if x := o.Input(k); max(x, -x)*op.Codes > int32(still) {
			o.try(t, unit*t.PerUnit+k, x, int32(still))
		}
	}
}

// try visits the faults of one value that meets the input x. Shifts up to still change nothing.
func (o *outcomes) try(t *fault.Tensor, index int, x, still int32) {
	held := t.Coding(index)
	code := held.Code(t.Values[index])
	if o.net.Model.Effect() != fault.Flip {
		for _, f := range o.net.Choices(o.net.Atlas, t.Site(index), 1) {
			if logits := o.fresh((held.Code(f.Value) - code) * x); logits != nil {
				o.visit(logits, append(o.faults, f))
			}
		}
		return
	}
	for open := o.net.Open(t, index); open != 0; {
		bit := uint32(1) << (bits.Len32(open) - 1)
		if int64(bit)*int64(max(x, -x)) <= int64(still) {
			break
		}
		if logits := o.fresh((held.FlipCode(code, bit) - code) * x); logits != nil {
			f := t.Site(index)
			f.Flips = bit
			o.visit(logits, append(o.faults, f))
		}
		open &^= bit
	}
}

// fresh gives the logits after a shift of the sum, unless they are healthy or its code has been seen.
func (o *outcomes) fresh(shift int32) []float64 {
	code := o.Code(shift)
	if o.seen[uint8(code)] {
		return nil
	}
	o.seen[uint8(code)] = true
	o.meter.Charge(prepared.CostCall)
	return o.Neuron.Logits(code)
}
