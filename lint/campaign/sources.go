package campaign

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"ftnet/configs"
	"ftnet/lint"
	"ftnet/lint/inject"
	"ftnet/models"
	"ftnet/models/fault"
)

// amount is how many faults a model has: a count, or a rate for each point of a sweep.
type amount struct {
	count fault.Count
	rates []float64
	own   bool // it is not from the flags that all models share
}

var everywhere = amount{rates: []float64{1}, own: true}

// source is a fault model with its settings, before its amount is laid out over a sweep.
type source struct {
	fault.Hypothesis
	amount
}

// usualAmount takes the nearest place that names one. There a rate wins, unless it cannot be used.
func (s *Settings) usualAmount(job *lint.Job, recorded fault.Hypothesis, exhaustive bool) amount {
	switch settings := job.Settings; {
	case s.Given["fault-rate"], settings.FaultRates != nil && !s.Given["faults"] && !exhaustive:
		return amount{rates: settings.FaultRates}
	case settings.Faults != nil:
		return amount{count: settings.Faults}
	case s.Given["fault-model"] || s.FaultSources != nil: // the record's amount is for the record's model
	case recorded.Rate > 0 && !exhaustive:
		return amount{rates: []float64{recorded.Rate}}
	case recorded.Count != nil:
		return amount{count: recorded.Count}
	}
	return amount{count: fault.Count{1}}
}

func (s *Settings) weightAmount(usual amount) (amount, error) {
	if len(s.WeightFaultRates) > 0 && !s.Given["weight-faults"] {
		return amount{rates: s.WeightFaultRates}, nil
	} else if s.WeightFaults == "" {
		return usual, nil
	}
	count, err := fault.ParseCount(s.WeightFaults)
	if err != nil {
		return amount{}, fmt.Errorf("--weight-faults: %w", err)
	}
	return amount{count: count}, nil
}

// chosen gives the models of --fault-model and the texts of --fault-source. What is on the command
// line wins over what is not. Elsewhere, sources or a list win, since the model may be meant for proofs.
func (s *Settings) chosen(job *lint.Job, recorded fault.Hypothesis, listed bool) (plain []fault.Model, own []string) {
	plain, own = slices.Clone(job.Settings.FaultModels), s.FaultSources
	if !s.Given["fault-source"] && (s.Given["fault-model"] || s.Given["fault-list"]) {
		own = nil
	}
	switch drifts := job.Settings.Drift > 0; {
	case !s.Given["fault-model"] && (own != nil || listed):
		return nil, own
	case plain == nil && drifts && (recorded.Model == fault.WeightStuckAt || s.Given["stuck-at"]):
		plain = []fault.Model{fault.WeightStuckAt}
	case plain == nil && drifts:
		plain = []fault.Model{fault.WeightDrift}
	case plain == nil:
		plain = []fault.Model{recorded.Model}
	}
	drifts := job.Settings.Drift > 0 || job.Settings.FaultModels == nil && recorded.Drift > 0
	if drifts && slices.Contains(plain, fault.WeightStuckAt) && !slices.Contains(plain, fault.WeightDrift) { // as in proofs
		plain = append(plain, fault.WeightDrift)
	}
	return plain, own
}

// sources gives the sources of each point of the sweep.
func (s *Settings) sources(job *lint.Job, recorded fault.Hypothesis, plan *inject.Plan) ([][]fault.Hypothesis, error) {
	usual := s.usualAmount(job, recorded, plan.Exhaustive)
	forWeights, err := s.weightAmount(usual)
	var noise fault.Spread
	if s.Noise != "" && err == nil {
		noise, err = fault.ParseSpread(s.Noise)
		err = about("--noise", err)
	}
	if err != nil {
		return nil, err
	}
	shared := func(model fault.Model) source {
		h := fault.Hypothesis{Behaviour: behaviour(job, model, recorded, noise)}
		switch {
		case model.Transient() || model == fault.WeightDrift:
			return source{h, everywhere}
		case model.Target() == fault.OnNeuron:
			return source{h, usual}
		}
		return source{h, forWeights}
	}
	plain, own := s.chosen(job, recorded, plan.List != nil)
	all, err := parseSources(own, shared)
	if err != nil {
		return nil, fmt.Errorf("--fault-source: %w", err)
	}
	for i, model := range plain {
		if slices.Contains(plain[:i], model) {
			return nil, fmt.Errorf("--fault-model names %s twice: give it different settings with --fault-source", model)
		}
		all = slices.Insert(all, i, shared(model))
	}
	if len(all) == 1 && len(plain) == 1 && plain[0] == fault.WeightDrift && usual.count != nil {
		all[0].Layers, err = driftingLayers(usual.count, job.Model.Network)
	} else if (s.Given["faults"] || s.Given["fault-rate"]) && all != nil && !slices.ContainsFunc(all, func(s source) bool { return !s.own }) {
		err = errors.New("--faults and --fault-rate have no effect here, since each model is at every site or has its own: in a --fault-source, write faults=N or rate=P")
	}
	if err != nil {
		return nil, err
	}
	return layOut(all)
}

// driftingLayers reads a count by layer as proofs do. A total lets all layers drift.
func driftingLayers(count fault.Count, net *models.Network) (layers []int, err error) {
	if count.Total() == 0 {
		return nil, errors.New("with --faults 0 no layer drifts, and a campaign has nothing to draw")
	}
	for i, n := range count {
		if n > 0 && !count.IsTotal() {
			layers = append(layers, i+1)
		}
	}
	return layers, count.Validate(net, fault.WeightDrift)
}

func about(what string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}

func layOut(all []source) ([][]fault.Hypothesis, error) {
	points := 1
	for _, s := range all {
		if n := len(s.rates); n > 1 && points > 1 && n != points {
			return nil, errors.New("lists of rates are swept side by side: give as many in each, or only one")
		}
		points = max(points, len(s.rates))
	}
	sweep := make([][]fault.Hypothesis, points)
	for i := range sweep {
		for _, s := range all {
			s.Count = s.count
			if s.count == nil {
				s.Rate = s.rates[i%len(s.rates)]
			}
			sweep[i] = append(sweep[i], s.Hypothesis)
		}
	}
	return sweep, nil
}

// behaviour sets only what makes a difference to the model, so that equal campaigns have equal plans.
func behaviour(job *lint.Job, model fault.Model, recorded fault.Hypothesis, noise fault.Spread) fault.Behaviour {
	b, net, given := fault.Behaviour{Model: model}, job.Model.Network, &job.Settings
	switch model.Effect() {
	case fault.AnyValue:
		b.Capacity = cmp.Or(given.Capacity, recorded.Capacity)
	case fault.Stuck:
		b.StuckAt = *cmp.Or(given.StuckAt, &recorded.StuckAt)
	case fault.Flip:
		b.Bits = cmp.Or(given.Bits, recorded.Bits)
	case fault.Noise:
		b.Noise = noise
	case fault.Drift:
		b.Drift = cmp.Or(given.Drift, recorded.Drift)
	}
	asked := fault.Behaviour{Model: model, Unit: cmp.Or(given.FaultUnit, recorded.Unit)}
	if model.Target() == fault.OnNeuron && !slices.Equal(asked.Sites(net), b.Sites(net)) {
		b.Unit = asked.Unit
	}
	return b
}

// parseSources reads models, each followed by settings such as "rate=0.01 layer=1,2". A model's name
// begins a source, so it does not matter where the texts were cut or joined at commas.
func parseSources(texts []string, shared func(fault.Model) source) (all []source, err error) {
	words := strings.FieldsFunc(spacedSign.ReplaceAllString(strings.Join(texts, " "), "$1"), func(r rune) bool { return strings.ContainsRune(", \t\n", r) })
	isModel := func(word string) bool {
		_, err := fault.ParseModel(word)
		return err == nil
	}
	for len(words) > 0 {
		model, err := fault.ParseModel(words[0])
		if err != nil {
			return nil, err
		}
		s := shared(model)
		if model == fault.WeightNoise {
			s.amount = everywhere
		}
		words = words[1:]
		var keys []string
		for len(words) > 0 && strings.Contains(words[0], "=") {
			n := 1
			for n < len(words) && !strings.Contains(words[n], "=") && !isModel(words[n]) {
				n++
			}
			key, value, _ := strings.Cut(strings.Join(words[:n], ","), "=")
			key = strings.ReplaceAll(strings.ToLower(key), "_", "-")
			setting := cmp.Or(map[string]string{"fault-rate": "faults", "rate": "faults", "layers": "layer"}[key], key)
			if slices.Contains(keys, setting) {
				return nil, fmt.Errorf("%s: %s repeats or contradicts an earlier setting", model, key)
			}
			if err := s.set(key, value); err != nil {
				return nil, fmt.Errorf("%s: %w", model, err)
			}
			words, keys = words[n:], append(keys, setting)
		}
		all = append(all, s)
	}
	if len(texts) > 0 && all == nil {
		return nil, errors.New("it needs a value")
	}
	return all, nil
}

// set reads a value as the flag of the same name would.
func (s *source) set(key, value string) (err error) {
	needs, particular := map[string]fault.Effect{"noise": fault.Noise, "stuck-at": fault.Stuck, "bits": fault.Flip, "drift": fault.Drift}[key]
	if particular && needs != s.Model.Effect() {
		return fmt.Errorf("%s has no effect on such faults", key)
	}
	var read configs.Lint
	switch key {
	case "faults":
		s.amount = amount{own: true}
		s.count, err = fault.ParseCount(value)
	case "rate", "fault-rate":
		read, err = configs.ParseLint(map[string]string{"fault-rate": value})
		s.amount = amount{rates: read.FaultRates, own: true}
	case "layer", "layers":
		s.Layers, err = parseLayers(value)
	case "noise":
		s.Noise, err = fault.ParseSpread(value)
	case "stuck-at":
		s.StuckAt, err = fault.ParseLevels(value)
	case "bits":
		s.Bits, err = fault.ParseBits(value)
	case "drift":
		read, err = configs.ParseLint(map[string]string{key: value})
		s.Drift = read.Drift
	default:
		err = fmt.Errorf("%q is not a setting: choose from faults, rate, layer, noise, stuck-at, bits, drift", key)
	}
	return err
}

// parseLayers takes them only in order, since counts by layer go by it.
func parseLayers(text string) (layers []int, err error) {
	for part := range strings.SplitSeq(text, ",") {
		l, err := strconv.Atoi(part)
		if err != nil || len(layers) > 0 && l <= layers[len(layers)-1] {
			return nil, fmt.Errorf("%q is not a list of layers: write their numbers in rising order, such as 1,3", text)
		}
		layers = append(layers, l)
	}
	return layers, nil
}
