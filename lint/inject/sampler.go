package inject

import (
	"fmt"
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/fault"
)

// sampler turns a trial's number into its faults.
type sampler struct {
	Plan
	*atlas
	pools []pool
	work  int // the multiply-adds of the nodes with weights, which any scaling outside the network leaves the same
}

func newSampler(net *models.Network, rows models.Matrix, plan Plan) (*sampler, error) {
	a := newAtlas(net)
	if err := plan.validate(a); err != nil {
		return nil, err
	}
	if err := plan.validateBits(a); err != nil {
		return nil, err
	}
	s := &sampler{Plan: plan, atlas: a, work: work(net)}
	for _, source := range plan.Sources {
		if err := s.addPools(source); err != nil {
			return nil, err
		}
	}
	if plan.Exhaustive {
		total := 1.0
		for _, p := range s.pools {
			total *= float64(p.sets)
		}
		if total > MaxTrials {
			return nil, fmt.Errorf("there are more than %d such fault sets: lower --faults, choose a --layer, or sample with --trials", int64(MaxTrials))
		}
		s.Trials = int64(total)
	}
	return s, s.limitValues(rows)
}

func work(net *models.Network) (total int) {
	for _, node := range net.Nodes {
		if node.Op.Role() == models.Weighs {
			total += models.MultiplyAdds(node.Op)
		}
	}
	return total
}

// addPools makes one pool of all the source's layers, or one for each if it counts by layer.
func (s *sampler) addPools(source fault.Hypothesis) error {
	first, total := len(s.pools), 0
	var layers [][]int // by pool
	for i, l := range s.countedLayers(&s.Plan, source.Model) {
		if len(s.Layers) > 0 && !slices.Contains(s.Layers, l) {
			continue
		}
		if len(s.pools) == first || len(source.Count) > 1 {
			s.pools = append(s.pools, pool{model: source.Model, count: -1, rate: source.Rate, decay: -math.Log1p(-source.Rate)})
		}
		p, own := &s.pools[len(s.pools)-1], grow(&layers, len(s.pools)-1-first)
		*own = append(*own, l)
		for _, b := range s.blocks(&s.Plan, source.Behaviour, l) {
			sites := b.size
			if source.Model.Effect() == fault.Flip {
				b.bits = s.bitsOf(b.coding(0).Format)
				sites *= len(b.bits)
			}
			p.blocks, p.ends, total = append(p.blocks, b), append(p.ends, p.sites()+sites), total+sites
		}
		if source.Count != nil {
			p.count = source.Count.In(i + 1)
			p.sets = binomial(p.sites(), p.count)
		}
	}
	if total == 0 {
		return s.explainNoSites(source.Model)
	}
	for i, p := range s.pools[first:] {
		if p.count > p.sites() {
			return fmt.Errorf("%d %s faults do not fit in the %d sites of layers %v: lower the count", p.count, p.model, p.sites(), layers[i])
		}
	}
	return nil
}

func (s *sampler) explainNoSites(model fault.Model) error {
	where, missing := "the network", "no such sites"
	if s.Layers != nil {
		where = fmt.Sprint("--layer ", s.Layers[0])
	}
	switch {
	case model.OnSynapses():
		missing = "no fully connected layer, and only their connections fail"
	case model.Target() == fault.OnWeight && !s.Strikes(Weights):
		missing = "no biases in the file"
	case model.Effect() == fault.Flip && (s.Bits != nil || s.Fields != nil):
		missing = "no value with those --bits"
	}
	return fmt.Errorf("%s faults have nothing to strike: %s has %s", model, where, missing)
}

// eachBlock visits the blocks of the pools that can have a fault.
func (s *sampler) eachBlock(visit func(fault.Model, *block)) {
	for _, p := range s.pools {
		for i := 0; i < len(p.blocks) && p.expected() > 0; i++ {
			visit(p.model, &p.blocks[i])
		}
	}
}

// NeedsBox reports whether Byzantine values are drawn from the inputs' ranges.
func (p *Plan) NeedsBox() bool {
	return p.Capacity() == 0 && slices.ContainsFunc(p.Sources, func(s fault.Hypothesis) bool {
		return s.Model.Arbitrary() && (s.Model.OnSynapses() || p.Strikes(Inputs))
	})
}

// limitValues finds the range that each Byzantine value is drawn from, which must be bounded.
func (s *sampler) limitValues(rows models.Matrix) (err error) {
	var box models.Box
	if s.NeedsBox() {
		box = rows.Extent()
		if s.InputRange != "" {
			box, err = models.ParseBox(s.InputRange, rows.Cols)
		}
	}
	s.eachBlock(func(model fault.Model, b *block) {
		switch node := int(b.first.Node); {
		case !model.Arbitrary() || err != nil:
		case s.Capacity() > 0:
			b.ranges = []models.Interval{model.Effect().Enclose(models.Interval{}, s.Capacity())}
		case node == 0:
			b.ranges = box
		case model.OnSynapses(), b.layer == 0:
			b.ranges = fault.Senders(s.net, box, node)
		default:
			b.ranges = []models.Interval{s.net.Node(node).Range()}
		}
		if slices.ContainsFunc(b.ranges, func(v models.Interval) bool { return !v.Bounded() }) {
			err = fmt.Errorf("%s values in layer %d have no limit to be drawn within: add --capacity", model, b.layer)
		}
	})
	return err
}

// expectedHits is the mean number of faults in a set.
func (s *sampler) expectedHits() (total float64) {
	for _, p := range s.pools {
		total += p.expected()
	}
	return total
}

// setsAtOnce is how many fault sets a worker may hold, which keeps large ones within memory.
// It is 1 where lasting faults hit so many weights that a set is best given whole tiles, and
// written into a copy of the weights once for all of them.
func (s *sampler) setsAtOnce(rows int) int {
	const mostHits = 1 << 16 // about 3 MB, which stays in cache
	weights := 0
	for _, layer := range s.layers {
		if layer.Weights > 0 {
			weights += len(s.net.Node(layer.Weights).Op.Parameters()[0].Values)
		}
	}
	for i := range s.pools {
		p := &s.pools[i]
		if p.model.Target() != fault.OnNeuron && !s.PerRow && p.expected()*float64(min(rows, lanes)) > float64(weights)/4 {
			return 1
		}
	}
	return max(1, int(mostHits/(1+s.expectedHits())))
}

// scope is what the fault sets can hold.
func (s *sampler) scope() changes.Scope {
	nodes := len(s.net.Nodes) + 1
	scope := changes.Scope{Sums: make([]bool, nodes), Neurons: make([]bool, nodes), NeuronsOnlyCrash: true}
	for i := 0; i < nodes && s.Has(fault.Flip); i++ {
		scope.Codings = append(scope.Codings, s.valuesCoding(s.net, i))
	}
	s.eachBlock(func(model fault.Model, b *block) {
		if b.first.OnNeuron() {
			scope.Neurons[b.first.Node] = true
			scope.NeuronsOnlyCrash = scope.NeuronsOnlyCrash && model.Effect() == fault.Zero
		} else {
			scope.Sums[b.first.Node] = true
		}
		scope.Wild = scope.Wild || model.Effect() != fault.Zero && model.Effect() != fault.Noise
	})
	return scope
}
