package report

import (
	"encoding/json"
	"io"

	"ftnet/lint/campaign"
	"ftnet/lint/inject"
	"ftnet/models"
	"ftnet/models/fault"
)

type studyJSON struct {
	Schema int `json:"schema"`
	*campaignJSON
	Sweep []*campaignJSON `json:"sweep,omitempty"`
	*campaign.Study
	Verdict string               `json:"verdict,omitempty"` // of all campaigns, under a max_sdc_rate
	Shard   *campaign.ShardState `json:"shard,omitempty"`
}

type campaignJSON struct {
	Trials  int64 `json:"trials"`
	Rows    int   `json:"rows"`
	Sampled bool  `json:"sampled"`
	figuresJSON
	FaultRate       *float64       `json:"fault_rate"`
	MeanFaults      float64        `json:"mean_faults"`
	HealthyAccuracy *float64       `json:"fault_free_accuracy"`
	HealthyMSE      *float64       `json:"fault_free_mse"`
	Quantiles       []quantileJSON `json:"quantiles"`
	Layers          []partJSON     `json:"layers"`
	Bits            []partJSON     `json:"bits"`
	Critical        []partJSON     `json:"critical_neurons"`
	Worst           []trialJSON    `json:"worst_trials"`
	NonFinite       *trialJSON     `json:"first_non_finite_trial"`
	Plan            inject.Plan    `json:"plan"`
	Arithmetic      string         `json:"arithmetic"`
	Head            string         `json:"after_head,omitempty"`
	Rare            *rareJSON      `json:"given_a_fault,omitempty"`
	Chips           *chipsJSON     `json:"chips,omitempty"`
	Harm            *float64       `json:"gated_rate,omitempty"`
}

type rareJSON struct {
	Chance float64 `json:"probability"`
	figuresJSON
}

type chipsJSON struct {
	MinAccuracy float64          `json:"min_accuracy"`
	Share       float64          `json:"share"`
	ShareCI     *models.Interval `json:"share_ci"`
	Worst       chipJSON         `json:"worst"`
}

type chipJSON struct {
	Trial      int64    `json:"trial"`
	Accuracy   float64  `json:"accuracy"`
	FaultCount int      `json:"fault_count"`
	Faults     []string `json:"faults"`
	Replay     string   `json:"replay"`
}

func gateWord(met bool) string {
	if met {
		return "met"
	}
	return "not met"
}

type figuresJSON struct {
	Sets        int64            `json:"fault_sets"`
	Squared     *float64         `json:"mean_squared_deviation"`
	SquaredCI   *models.Interval `json:"mean_squared_deviation_ci"`
	Mean        *float64         `json:"mean_deviation"`
	MeanCI      *models.Interval `json:"mean_deviation_ci"`
	Max         *float64         `json:"max_deviation"`
	SDC         *float64         `json:"sdc_rate"`
	SDCCI       *models.Interval `json:"sdc_rate_ci"`
	NonFinite   *float64         `json:"non_finite_rate"`
	NonFiniteCI *models.Interval `json:"non_finite_rate_ci"`
	Accuracy    *float64         `json:"accuracy"`
	AccuracyCI  *models.Interval `json:"accuracy_ci"`
	MSE         *float64         `json:"mse"`
	MSECI       *models.Interval `json:"mse_ci"`
}

type partJSON struct {
	Layer   *int   `json:"layer,omitempty"`
	Name    string `json:"name,omitempty"` // of the layer
	Neuron  *int   `json:"neuron,omitempty"`
	Channel bool   `json:"channel,omitempty"` // Neuron is the number of a feature map
	Bit     *int   `json:"bit,omitempty"`
	figuresJSON
}

type quantileJSON struct {
	Share     float64          `json:"share"`
	Deviation float64          `json:"deviation"`
	CI        *models.Interval `json:"deviation_ci"`
}

type trialJSON struct {
	Trial      int64    `json:"trial"`
	Row        int      `json:"row"`
	Deviation  *float64 `json:"deviation"`
	FaultCount int      `json:"fault_count"`
	Faults     []string `json:"faults"`
	Replay     string   `json:"replay"`
}

func unpack(e *inject.Estimate) (*float64, *models.Interval) {
	if e == nil {
		return nil, nil
	}
	return &e.Value, e.Interval
}

func figuresOf(f inject.Figures) (j figuresJSON) {
	if j.Sets = f.Sets; f.MeanSquaredDeviation != nil {
		j.Max = &f.MaxDeviation
	}
	j.Squared, j.SquaredCI = unpack(f.MeanSquaredDeviation)
	j.Mean, j.MeanCI = unpack(f.MeanDeviation)
	j.SDC, j.SDCCI = unpack(f.SDCRate)
	j.NonFinite, j.NonFiniteCI = unpack(&f.NonFiniteRate)
	j.Accuracy, j.AccuracyCI = unpack(f.Accuracy)
	j.MSE, j.MSECI = unpack(f.MSE)
	return j
}

// mapped is never nil, so that an empty list is written as one.
func mapped[A, B any](list []A, f func(A) B) []B {
	result := make([]B, len(list))
	for i, a := range list {
		result[i] = f(a)
	}
	return result
}

func campaignOf(s *campaign.Study, r *inject.Result) *campaignJSON {
	trialOf := func(t inject.Trial) trialJSON {
		return trialJSON{t.Number, t.Row, t.Deviation, t.FaultCount, append([]string{}, t.Faults...), s.ReplayCommand(r, t)}
	}
	c := &campaignJSON{
		Trials: r.Trials, Rows: r.Rows, Sampled: r.Plan.Sampled(), figuresJSON: figuresOf(r.Figures), FaultRate: rateOf(r.Plan),
		MeanFaults: r.MeanFaults, HealthyAccuracy: r.HealthyAccuracy, HealthyMSE: r.HealthyMSE, Plan: r.Plan, Arithmetic: arithmetic(s, r), Head: r.Head,
		Quantiles: mapped(r.Quantiles, func(q inject.Quantile) quantileJSON { return quantileJSON{q.Share, q.Value, q.Interval} }),
		Layers: mapped(r.Layers, func(p inject.Part) partJSON {
			return partJSON{&p.Layer, s.LayerName(p.Layer), nil, false, nil, figuresOf(p.Figures)}
		}),
		Bits: mapped(r.Bits, func(p inject.Part) partJSON { return partJSON{Bit: &p.Bit, figuresJSON: figuresOf(p.Figures)} }),
		Critical: mapped(r.Critical, func(p inject.Part) partJSON {
			return partJSON{&p.Layer, s.LayerName(p.Layer), &p.Neuron, p.Channel, nil, figuresOf(p.Figures)}
		}),
		Worst: mapped(r.Worst, trialOf),
	}
	if r.NonFinite != nil {
		c.NonFinite = new(trialOf(*r.NonFinite))
	}
	if r.Rare != nil {
		c.Rare = &rareJSON{r.Rare.Chance, figuresOf(r.Rare.Figures)}
	}
	if chips := r.Chips; chips != nil {
		worst := chipJSON{chips.Worst.Number, chips.WorstAccuracy, chips.Worst.FaultCount, append([]string{}, chips.Worst.Faults...), s.ChipCommand(r)}
		c.Chips = &chipsJSON{chips.MinAccuracy, chips.Share.Value, chips.Share.Interval, worst}
	}
	if s.Gated() {
		c.Harm = new(r.Harm())
	}
	return c
}

// rateOf is the rate of the first source that has one. Noise or drift at every site comes last.
func rateOf(plan inject.Plan) (rate *float64) {
	for _, source := range plan.Sources {
		switch effect := source.Model.Effect(); {
		case source.Count != nil || source.Model.Transient():
		case inject.Everywhere(source) && (effect == fault.Noise || effect == fault.Drift):
			rate = &source.Rate
		default:
			return &source.Rate
		}
	}
	return rate
}

func arithmetic(s *campaign.Study, r *inject.Result) string {
	if s.Rounding != "" {
		return string(models.Int8)
	}
	if r.Float32 {
		return "float32"
	}
	return "float64"
}

func writeStudyJSON(w io.Writer, s *campaign.Study, results []*inject.Result) error {
	document := studyJSON{Schema: s.Schema(), Study: s, Shard: s.ShardState()}
	document.Sweep = mapped(results, func(r *inject.Result) *campaignJSON { return campaignOf(s, r) })
	if s.Gated() {
		document.Verdict = gateWord(s.Meets(results...))
	}
	if len(results) == 1 {
		document.campaignJSON, document.Sweep = document.Sweep[0], nil
	}
	if document.Shard != nil { // a shard is for machines, and indenting would triple it
		return json.NewEncoder(w).Encode(document)
	}
	return writeIndented(w, document)
}
