package inject

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/fault"
)

// sampler turns a trial's number into its faults.
type sampler struct {
	Plan
	*atlas
	net          *models.Network
	pools        []pool
	listed       [][]changes.Hit // by trial
	noise        [][]float64     // by node, the standard deviation at each of its sums; nil if no source is transient
	mixesNeurons bool            // see [Plan.mixesNeuronFaults]
	work         int             // the multiply-adds of the nodes with weights, which any scaling outside the network leaves the same
}

func newSampler(net *models.Network, rows models.Matrix, plan Plan) (*sampler, error) {
	a := newAtlas(net)
	if plan.List != nil {
		plan.Trials = int64(len(plan.List.sets))
	}
	if err := plan.validate(a); err != nil {
		return nil, err
	}
	s := &sampler{Plan: plan, atlas: a, net: net, work: work(net), mixesNeurons: plan.mixesNeuronFaults()}
	box, err := s.inputBox(rows)
	if err != nil {
		return nil, err
	}
	for i, source := range plan.Sources {
		if source.Model.Transient() {
			err = s.addNoise(source, rows, box)
		} else {
			err = s.addPools(i)
		}
		if err != nil {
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
	s.placeList()
	s.findChances()
	return s, s.limitValues(box)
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
func (s *sampler) addPools(number int) error {
	source, first, total := &s.Sources[number], len(s.pools), 0
	var layers [][]int // by pool
	for i, l := range s.ownLayers(&s.Plan, *source) {
		if !among(s.Layers, l) {
			continue
		}
		if len(s.pools) == first || len(source.Count) > 1 {
			s.pools = append(s.pools, pool{Behaviour: &source.Behaviour, source: number, count: -1, rate: source.Rate, decay: -math.Log1p(-source.Rate), sets: 1})
		}
		p, own := &s.pools[len(s.pools)-1], grow(&layers, len(s.pools)-1-first)
		*own = append(*own, l)
		for _, b := range s.blocks(&s.Plan, source.Behaviour, l) {
			if sites := b.open(source.Behaviour); sites > 0 {
				p.blocks, p.ends, total = append(p.blocks, b), append(p.ends, p.sites()+sites), total+sites
			}
		}
		if source.Count != nil {
			p.count = source.Count.In(i + 1)
			p.sets = binomial(p.sites(), p.count)
		}
	}
	if total == 0 {
		return s.explainNoSites(*source)
	}
	for i, p := range s.pools[first:] {
		if p.count > p.sites() {
			return fmt.Errorf("%d %s faults do not fit in the %d sites of layers %v: lower the count", p.count, p.Model, p.sites(), layers[i])
		}
	}
	return nil
}

func (s *sampler) explainNoSites(source fault.Hypothesis) error {
	model, where, missing := source.Model, "the network", "no such sites"
	if layers := slices.Concat(s.Layers, source.Layers); layers != nil {
		where = fmt.Sprint("--layer ", layers[0])
	}
	switch {
	case model.OnConnections():
		missing = "no fully connected layer, and only their connections fail"
	case source.Protection != nil:
		missing = "no such site that is not protected"
	case model.Target() == fault.OnWeight && !s.Strikes(Weights):
		missing = "no biases in the file"
	case model.Effect() == fault.Flip && !source.Bits.All():
		missing = "no value with those --bits"
	}
	return fmt.Errorf("%s faults have nothing to strike: %s has %s", model, where, missing)
}

// eachBlock visits the blocks of the pools that can have a fault.
func (s *sampler) eachBlock(visit func(*fault.Behaviour, *block)) {
	for _, p := range s.pools {
		for i := 0; i < len(p.blocks) && p.expected() > 0; i++ {
			visit(p.Behaviour, &p.blocks[i])
		}
	}
}

// NeedsBox reports whether Byzantine values, or a share of noise, are taken from the inputs' ranges.
func (p *Plan) NeedsBox() bool {
	return slices.ContainsFunc(p.Sources, func(s fault.Hypothesis) bool {
		return s.Model.Arbitrary() && s.Capacity == 0 && (s.Model.OnConnections() || p.Strikes(Inputs)) || s.Model == fault.InputNoise && s.Noise.Relative
	})
}

func (p *Plan) inputBox(rows models.Matrix) (models.Box, error) {
	switch {
	case !p.NeedsBox():
		return nil, nil
	case p.InputRange == "":
		return rows.Extent(), nil
	}
	return models.ParseBox(p.InputRange, rows.Cols)
}

// limitValues finds the stuck values, and the range that each Byzantine value is drawn from. All must be bounded.
func (s *sampler) limitValues(box models.Box) (err error) {
	s.eachBlock(func(source *fault.Behaviour, b *block) {
		model := source.Model
		if model.Effect() == fault.Stuck {
			b.levels = source.StuckAt.Values(s.extent(b, source), models.Coding{})
		}
		if slices.ContainsFunc(b.levels, func(level float64) bool { return !models.Finite(level) }) {
			err = fmt.Errorf("layer %d has no least or greatest value to be stuck at: give --stuck-at a number", b.layer)
		}
		switch node := int(b.first.Node); {
		case !model.Arbitrary() || err != nil:
		case s.Capacity() > 0:
			b.ranges = []models.Interval{model.Effect().Enclose(models.Interval{}, s.Capacity())}
		case node == 0:
			b.ranges = box
		case model.OnConnections(), b.layer == 0:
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

// extent holds the values of a block, if a level asks for its ends.
func (s *sampler) extent(b *block, source *fault.Behaviour) models.Interval {
	switch {
	case !strings.Contains(string(source.StuckAt), "m"), b.first.Node == 0:
		return models.Everything()
	case b.tensor != nil:
		return b.tensor.Extent()
	}
	return s.net.Node(int(b.first.Node)).Range()
}

// expectedHits is the mean number of faults in a set.
func (s *sampler) expectedHits() (total float64) {
	for _, p := range s.pools {
		total += p.expected()
	}
	if s.List != nil {
		total += float64(s.List.longest)
	}
	return total
}

// setsAtOnce is how many fault sets a worker may hold, which keeps large ones within memory.
// It is 1 where lasting faults hit so many weights that a set is best given whole tiles, and
// written into a copy of the weights once for all of them.
func (s *sampler) setsAtOnce(rows int) int {
	const mostHits = 1 << 16 // about 3 MB, which stays in cache
	weights := 0
	for _, layer := range s.atlas.Layers {
		if layer.Weights > 0 {
			weights += len(s.net.Node(layer.Weights).Op.Parameters()[0].Values)
		}
	}
	for i := range s.pools {
		p := &s.pools[i]
		if p.Model.Target() != fault.OnNeuron && !s.PerRow && p.expected()*float64(min(rows, lanes)) > float64(weights)/4 {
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
	add := func(h *changes.Hit, effect fault.Effect) {
		if h.OnNeuron() {
			scope.Neurons[h.Node] = true
			scope.NeuronsOnlyCrash = scope.NeuronsOnlyCrash && effect == fault.Zero
		} else {
			scope.Sums[h.Node] = true
		}
		scope.Wild = scope.Wild || effect != fault.Zero && !moves(effect)
	}
	s.eachBlock(func(source *fault.Behaviour, b *block) { add(&b.first, source.Model.Effect()) })
	for _, hits := range s.listed {
		for i := range hits {
			add(&hits[i], modelOf(&hits[i]).Effect())
		}
	}
	return scope
}
