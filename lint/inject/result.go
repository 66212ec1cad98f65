package inject

import (
	"cmp"
	"math"
	"slices"

	"ftnet/models"
)

// Figures describes some fault sets. Deviations are from the fault-free outputs, over all sets,
// rows and outputs. A row with a NaN or infinite output has no deviation and no class: it counts
// in NonFiniteRate, and as wrong in Accuracy.
type Figures struct {
	Sets                 int64
	MeanSquaredDeviation *Estimate // nil if no row was finite
	MeanDeviation        *Estimate // of the absolute value
	MaxDeviation         float64   // the largest seen, which bounds nothing
	NonFiniteRate        Estimate
	SDCRate              *Estimate // the share of rows with another top class; nil in a regression
	Accuracy             *Estimate // nil without labels
	MSE                  *Estimate // from the targets; nil without them
}

// Part is the figures of those sets that have a fault in a certain layer, bit or neuron. With
// one fault in a set, they are that place's own effect.
type Part struct {
	Layer, Neuron, Bit int  // those that apply
	Channel            bool // Neuron is the number of a feature map
	Figures
}

// Quantile is the deviation that a share of the fault sets stays within on every finite row.
type Quantile struct {
	Share float64
	Estimate
}

// Result is a campaign's figures.
type Result struct {
	Plan       Plan
	Trials     int64 // those run, which in a shard is fewer than the plan's
	Rows       int
	Float32    bool
	Unfolded   bool    // as in [Totals]
	Head       string  // the head that deviations and errors come after, if any
	MeanFaults float64 // in a set
	Figures
	HealthyAccuracy, HealthyMSE *float64
	Quantiles                   []Quantile
	Layers, Bits                []Part
	// Critical is the neurons whose faults went with the most harm, worst first. It has no
	// MeanDeviation, Accuracy or MSE.
	Critical []Part
	Worst    []Trial // by deviation, worst first
	// NonFinite is the first trial that gave a NaN or infinite output, if any did.
	NonFinite *Trial
	// Rare is set where only sets with a fault were drawn. Figures, Quantiles and Chips are still of all sets.
	Rare  *Rare
	Chips *Chips // if the plan has a MinAccuracy
}

// Rare is the figures of the sets that have a fault, and the probability of such a set.
type Rare struct {
	Chance float64
	Figures
}

// Chips takes each trial for a device with lasting faults.
type Chips struct {
	MinAccuracy   float64
	Share         Estimate // of those that are at or above it
	Worst         Trial    // the least accurate; its Row and Deviation say nothing
	WorstAccuracy float64
}

// Harm is the most that the share of rows with a changed class or a NaN can be: the upper end of
// its interval, or its exact value. The result must be a classifier's.
func (r *Result) Harm() float64 {
	upper := func(e *Estimate) float64 {
		if e.Interval == nil {
			return e.Value
		}
		return e.Interval.Hi
	}
	if r.NonFiniteRate.Value == 0 { // the interval of SDC already allows for harm that was never drawn
		return upper(r.SDCRate)
	}
	return min(upper(r.SDCRate)+upper(&r.NonFiniteRate), 1)
}

var (
	rates      = models.Interval{Lo: 0, Hi: 1}
	magnitudes = models.Interval{Lo: 0, Hi: math.Inf(1)}
)

// Result works out the figures, with intervals at a confidence such as 0.95, and at most the
// given number of critical neurons.
func (t *Totals) Result(confidence float64, critical int) *Result {
	e := estimator{sampled: t.Plan.Sampled(), confidence: confidence, wary: t.Plan.mayMissRuin()}
	r := &Result{
		Plan: t.Plan, Trials: t.Tally.All.Sets / int64(t.setsPerTrial()), Rows: t.Rows, Float32: t.Float32, Head: t.Head, Unfolded: t.Unfolded,
		MeanFaults: float64(t.Tally.Faults) / float64(max(1, t.Tally.All.Sets)), Figures: t.figures(e, &t.Tally.All),
	}
	if t.HasLabels {
		r.HealthyAccuracy = new(t.healthyAccuracy())
	}
	if t.HasTargets {
		r.HealthyMSE = new(t.healthyMSE())
	}
	if t.Plan.NeverEmpty {
		r.Rare, r.Figures, r.MeanFaults = &Rare{t.Chance, r.Figures}, t.weighted(e), t.Chance*r.MeanFaults
	}
	for _, share := range []float64{0.5, 0.9, 0.99, 0.999} {
		drawn := share
		if t.Plan.NeverEmpty {
			drawn = 1 - (1-share)/t.Chance
		}
		r.Quantiles = append(r.Quantiles, Quantile{share, e.quantile(&t.Tally, drawn)})
	}
	if t.Plan.MinAccuracy != nil && len(t.Tally.Weakest) > 0 {
		r.Chips = t.chips(e)
	}
	for i := range t.Tally.Layers {
		if c := &t.Tally.Layers[i]; c.Sets > 0 {
			r.Layers = append(r.Layers, Part{Layer: i + t.Plan.firstLayer(), Figures: t.figures(e, c)})
		}
	}
	for bit := range t.Tally.Bits {
		if c := &t.Tally.Bits[bit]; c.Sets > 0 {
			r.Bits = append(r.Bits, Part{Bit: bit, Figures: t.figures(e, c)})
		}
	}
	r.Critical = t.critical(e, critical)
	r.addTrials(&t.Tally)
	return r
}

// weighted gives the figures of all sets, from those with a fault.
func (t *Totals) weighted(e estimator) Figures {
	f := t.figures(e, &t.Tally.All)
	// Deviations are means over the rows that are finite.
	amongFinite := t.Chance * (1 - f.NonFiniteRate.Value) / (1 - t.Chance*f.NonFiniteRate.Value)
	f.MeanSquaredDeviation.weighted(amongFinite, 0)
	f.MeanDeviation.weighted(amongFinite, 0)
	f.MSE.weighted(amongFinite, t.healthyMSE())
	f.NonFiniteRate.weighted(t.Chance, 0)
	f.SDCRate.weighted(t.Chance, 0)
	f.Accuracy.weighted(t.Chance, t.healthyAccuracy())
	return f
}

func (t *Totals) chips(e estimator) *Chips {
	least, weakest := *t.Plan.MinAccuracy, t.Tally.Weakest[0]
	var good int64
	for lost, sets := range t.Tally.Lost {
		good += sets * int64(count(t.accuracy(lost) >= least))
	}
	c := &Chips{MinAccuracy: least, Share: e.share(good, t.Tally.All.Sets), Worst: weakest.Trial, WorstAccuracy: t.accuracy(int(weakest.Rank))}
	if t.Plan.NeverEmpty {
		c.Share.weighted(t.Chance, float64(count(t.healthyAccuracy() >= least)))
	}
	return c
}

// accuracy is that of a lasting set which loses so many rows.
func (t *Totals) accuracy(lost int) float64 { return float64(t.Baseline.Right-lost) / float64(t.Rows) }

func (t *Totals) healthyAccuracy() float64 { return float64(t.Baseline.Right) / float64(t.Rows) }

func (t *Totals) healthyMSE() float64 {
	return t.Baseline.SquaredError.value() / float64(t.Rows*t.Outputs)
}

func (c *class) total(figure int) float64 {
	if figure >= len(c.Figures) {
		return 0
	}
	return c.Figures[figure].Sum.value()
}

func (t *Totals) figures(e estimator, c *class) Figures {
	perRow, complete := 1/float64(t.rowsPerSet()), len(c.Figures) > rankedFigures
	f := Figures{Sets: c.Sets, MaxDeviation: c.Largest, NonFiniteRate: e.mean(c, brokenRows, 0, perRow, rates)}
	if t.Classifier {
		f.SDCRate = new(e.mean(c, changedRows, 0, perRow, rates))
	}
	if t.HasLabels && complete {
		f.Accuracy = new(e.mean(c, lostRows, t.healthyAccuracy(), -perRow, rates))
	}
	rows := float64(c.Sets) * float64(t.rowsPerSet())
	sound := rows - c.total(brokenRows)
	if sound <= 0 {
		return f
	}
	perValue := perRow / float64(t.Outputs) * (rows / sound)
	f.MeanSquaredDeviation = new(e.mean(c, squaredDeviation, 0, perValue, magnitudes))
	if complete {
		f.MeanDeviation = new(e.mean(c, absoluteDeviation, 0, perValue, magnitudes))
	}
	if complete && t.HasTargets {
		f.MSE = new(e.mean(c, addedError, t.healthyMSE(), perValue, magnitudes))
	}
	return f
}

// critical ranks by the share of rows that changed class or broke, then by squared deviation.
// A neuron that is faulty in every set cannot be told from the rest, and is left out.
func (t *Totals) critical(e estimator, limit int) []Part {
	type candidate struct {
		index, neuron int
		rows, squares float64
	}
	var all []candidate
	for i, layer := range t.Tally.Neurons {
		for j := range layer {
			if c, n := &layer[j], float64(layer[j].Sets); c.Largest+c.total(brokenRows) > 0 && c.Sets < t.Tally.All.Sets {
				all = append(all, candidate{i, j, (c.total(changedRows) + c.total(brokenRows)) / n, c.total(squaredDeviation) / n})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.rows, a.rows), cmp.Compare(b.squares, a.squares))
	})
	var parts []Part
	for _, c := range all[:min(len(all), limit)] {
		l := c.index + t.Plan.firstLayer()
		parts = append(parts, Part{Layer: l, Neuron: c.neuron, Channel: slices.Contains(t.Channels, l), Figures: t.figures(e, &t.Tally.Neurons[c.index][c.neuron])})
	}
	return parts
}

// addTrials lists the worst trials, and puts their float64 deviation in place of the campaign's
// own wherever that was a maximum, so that the largest figure shown is one that replays.
func (r *Result) addTrials(t *tally) {
	replayed := map[float64]float64{}
	for _, k := range t.Worst {
		if k.Deviation != nil {
			r.Worst, replayed[k.Rank] = append(r.Worst, k.Trial), max(replayed[k.Rank], *k.Deviation)
		}
	}
	slices.SortStableFunc(r.Worst, func(a, b Trial) int { return cmp.Compare(*b.Deviation, *a.Deviation) })
	if len(r.Worst) > 0 {
		r.MaxDeviation = *r.Worst[0].Deviation
	}
	if r.Rare != nil {
		r.Rare.MaxDeviation = r.MaxDeviation
	}
	for _, parts := range [][]Part{r.Layers, r.Bits, r.Critical} {
		for i := range parts {
			parts[i].MaxDeviation = min(cmp.Or(replayed[parts[i].MaxDeviation], parts[i].MaxDeviation), r.MaxDeviation)
		}
	}
	if len(t.Broken) > 0 {
		r.NonFinite = &t.Broken[0].Trial
	}
}
