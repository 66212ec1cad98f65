package byrow

import (
	"slices"

	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/op"
)

// Row is one input's way through the healthy network.
type Row struct {
	front  [][]float64 // by node
	logits []float64
	maps   any // the *healthy of the network's type of cell
}

// Logits is the healthy outputs before the head. The caller must not change them.
func (r *Row) Logits() []float64 { return r.logits }

// Value is healthy value j of the node that ends a hidden layer, in real units. Any goroutine may call it.
func (e *Evaluator) Value(r *Row, node, j int) float64 {
	if e.parts[node] == front {
		return r.front[node][j]
	}
	return e.core.value(r, e.stageOf[node], j)
}

// core is the part of an evaluator that depends on the type of cell.
type core interface {
	// enter works out the row's maps from the values of the front.
	enter(r *Row)
	use(r *Row)
	value(r *Row, s *stage, j int) float64
	// follow runs the stages that the faults reach, and reports whether an exit changed.
	follow() bool
	// read gives a stage's present values in real units.
	read(dst []float64, s *stage)
	// forget clears all changes.
	forget()
}

// Evaluator takes rows through the network on one goroutine.
type Evaluator struct {
	*Network
	core     core
	row, own *Row
	work     int64

	faults []faults // by node
	none   []faults // takes its place for a healthy row
	struck []int    // the nodes that have any
	// first and latest are the stages between which faults lie, and version counts the fault sets.
	first, latest, version int
	inFront, inBack        bool // a fault is there
	widespread             bool // the faults would change nearly everything, so it is cheaper to evaluate afresh
	offCodes               bool // a value is none that the integers can hold

	values, room [][]float64 // by node, in float64
	joined       []float64
	neuron       Neuron
}

// faults is the hits on one node.
type faults struct {
	weights, biases, neurons []changes.Hit // weights has those on connections too
	edited                   op.Kernel[float64]
	editedOp                 models.Op
}

func (f *faults) onSums() bool { return len(f.weights)+len(f.biases) > 0 }

// NewEvaluator allocates about the memory of a [Row].
func (n *Network) NewEvaluator() *Evaluator {
	nodes := len(n.parts)
	e := &Evaluator{Network: n, own: &Row{}, faults: make([]faults, nodes), none: make([]faults, nodes), values: make([][]float64, nodes), room: make([][]float64, nodes)}
	e.core = n.newCore(e)
	return e
}

// Work counts the multiply-adds done so far, or their like. For an integer network it is the same
// on every machine, and for any other wherever the results are.
func (e *Evaluator) Work() int64 { return e.work }

// Enter makes an input the present row, and returns its healthy logits, which last until the next call.
func (e *Evaluator) Enter(input []float64) []float64 { return e.fill(e.own, input).logits }

// NewRow is Enter, in memory that lasts.
func (e *Evaluator) NewRow(input []float64) *Row { return e.fill(&Row{}, input) }

func (e *Evaluator) fill(r *Row, input []float64) *Row {
	if r.front == nil {
		r.front = make([][]float64, len(e.parts))
	}
	defer func(kept []faults) { e.faults = kept }(e.faults)
	e.faults = e.none
	r.front[0] = append(r.front[0][:0], input[:e.net.Inputs()]...)
	e.row, e.neuron.row = r, nil
	for _, i := range e.nodes[front] {
		e.evaluate(i)
		r.front[i] = append(r.front[i][:0], e.values[i]...)
	}
	e.core.enter(r)
	r.logits = append(r.logits[:0], e.leave()...)
	return r
}

// Use makes a row of the same network the present one.
func (e *Evaluator) Use(r *Row) {
	e.row = r
	e.core.use(r)
}

// Run returns the present row's logits under some faults, or nil if they are the healthy ones.
// They last until the next call.
//
// No two hits may share a site, and a node may not have hits on both weights and connections.
// [changes.ShiftNeuron] moves a neuron by Value. In an integer network, a Value that no code
// stands for is taken as it is, as the plain evaluation would, which costs far more.
func (e *Evaluator) Run(hits []changes.Hit) []float64 {
	e.Strike(hits)
	return e.Faulty()
}

// Faults are widespread if they start early in a network with large maps, and number at least these.
var manyHits, manyNodes, manyBlocks = 100, 4, 128

// Strike sets the faults that [Evaluator.Faulty] runs with, on any number of rows. The hits must not change meanwhile.
func (e *Evaluator) Strike(hits []changes.Hit) {
	for _, i := range e.struck {
		e.faults[i] = faults{}
	}
	e.struck, e.first, e.latest, e.version = e.struck[:0], len(e.stages), -1, e.version+1
	e.inFront, e.inBack, e.offCodes = false, false, false
	many, connections := len(hits) >= manyHits, false
	for len(hits) > 0 {
		n := 1
		for n < len(hits) && hits[n].Node == hits[0].Node && hits[n].Kind == hits[0].Kind {
			n++
		}
		e.place(hits[:n:n])
		connections, hits = connections || hits[0].Kind == changes.SetConnection, hits[n:]
	}
	e.widespread = many && !connections && len(e.struck) >= manyNodes && 4*e.first < len(e.stages) && e.largest >= manyBlocks
}

// place takes hits of one node and kind.
func (e *Evaluator) place(run []changes.Hit) {
	h := &run[0]
	i := int(h.Node)
	list := &e.faults[i].weights
	if h.OnNeuron() {
		list = &e.faults[i].neurons
	} else if h.Kind == changes.SetBias {
		list = &e.faults[i].biases
	}
	if *list == nil {
		*list = run
	} else {
		*list = append(*list, run...)
	}
	e.struck = append(e.struck, i)
	switch {
	case e.parts[i] == back || i == e.last() && h.OnNeuron():
		e.inBack = true
	case e.parts[i] == middle && e.stageOf[i] == nil: // only the plain evaluation has its values
		e.offCodes = true
	case e.parts[i] == front:
		e.inFront, e.first = true, 0
	default:
		e.first, e.latest = min(e.first, e.stageOf[i].index), max(e.latest, e.stageOf[i].index)
	}
	for k := 0; k < len(run) && e.integer && !e.offCodes; k++ {
		e.offCodes = !e.fitsCodes(&run[k])
	}
}

// fitsCodes reports whether integer arithmetic can take a hit.
func (n *Network) fitsCodes(h *changes.Hit) bool {
	i := int(h.Node)
	s := n.stageOf[i]
	switch {
	case n.parts[i] != middle || i == n.last() && h.OnNeuron():
		return true
	case h.Kind == changes.FlipNeuron:
		return i == s.node && n.codings[i] == s.coding && h.Flips < op.Codes
	case h.OnNeuron():
		return i == s.node && h.Kind == changes.SetNeuron && s.holds(h.Value)
	case s.requantise == nil:
		return true // the operator itself takes the value
	case h.Kind == changes.SetConnection:
		return s.from[0].holds(h.Value)
	default:
		return models.Finite(h.Value)
	}
}

// stores reports whether an integer layer can hold the Value of a hit on a weight or a bias.
func (s *stage) stores(h *changes.Hit) bool {
	steps := h.Value / s.step(int(h.To)*s.places)
	if h.Kind == changes.SetBias {
		return isBias(steps)
	}
	return isWeight(steps * s.from[0].coding.Scale)
}

// Faulty is [Evaluator.Run] with the faults of the last Strike or Run.
func (e *Evaluator) Faulty() (logits []float64) {
	for k := 0; e.widespread && k < len(e.nodes[front]); k++ {
		e.values[e.nodes[front][k]] = e.row.front[e.nodes[front][k]]
	}
	switch {
	case e.offCodes || e.inFront && !e.runFront():
		for i := range e.parts {
			e.evaluate(i)
		}
		logits = e.values[e.last()]
	case e.core.follow() || e.inBack || e.inFront:
		logits = e.leave()
	}
	e.core.forget()
	if logits == nil || slices.Equal(logits, e.row.logits) {
		return nil
	}
	return logits
}

// runFront reports whether the stages can hold what the front gives them.
func (e *Evaluator) runFront() bool {
	for _, i := range e.nodes[front] {
		e.evaluate(i)
		s := e.stageOf[i]
		if s == nil {
			continue
		}
		e.latest = max(e.latest, s.index)
		for j, value := range e.values[i] {
			if e.integer && value != e.row.front[i][j] && !s.holds(value) {
				return false
			}
		}
	}
	return true
}

// leave gives the logits, once the stages have run.
func (e *Evaluator) leave() []float64 {
	for _, s := range e.exits {
		e.values[s.node] = e.roomOf(s.node)
		if e.parts[s.node] == middle {
			e.core.read(e.values[s.node], s)
		}
	}
	if e.parts[e.last()] == middle {
		e.misreport(e.last())
		return e.values[e.last()]
	}
	for _, i := range e.nodes[front] {
		e.values[i] = e.row.front[i]
		if e.inFront {
			e.values[i] = e.room[i]
		}
	}
	for _, i := range e.nodes[back] {
		e.evaluate(i)
	}
	return e.values[e.last()]
}
