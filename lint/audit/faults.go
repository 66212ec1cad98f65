package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"ftnet/internal/figure"
	"ftnet/models/fault"
)

// This file puts faults into words.

// Describe puts a fault count into words, such as "at most 10 crashed neurons".
func (t Terms) Describe(count fault.Count) string {
	switch {
	case t.Model == fault.WeightDrift:
		return t.describeDrift(count)
	case t.Drift > 0:
		return t.describeDrift(fault.Count{1}) + " and " + t.describeCount(count)
	case count.Total() == 0 && (t.Spec != nil || t.Radius > 0):
		return "no faults"
	}
	return t.describeCount(count)
}

// DescribeUncounted is [Terms.Describe] where no count is set.
func (t Terms) DescribeUncounted() string {
	text := t.Model.String() + t.describeValues()
	if t.Unit == fault.ChannelUnit {
		text += ", of whole channels"
	}
	if t.Drift > 0 {
		text += ", besides " + t.describeDrift(fault.Count{1})
	}
	return text + ", with no count set"
}

func (t Terms) describeCount(count fault.Count) string {
	state := map[fault.Effect]string{fault.Zero: "crashed ", fault.AnyValue: "Byzantine ", fault.Stuck: "stuck ", fault.Flip: "flipped "}[t.Model.Effect()]
	if t.Model == fault.SynapseCrash {
		state = "cut "
	}
	thing, place, ofLayers := state+t.SiteName(), "", " in "
	switch {
	case t.Model.OnStored() && t.Drift == 0:
		place, ofLayers = " in the weights and biases", " of "
	case t.Model == fault.BitFlip && t.Unit == fault.ChannelUnit:
		place, ofLayers = " across the outputs of whole channels", " of "
	case t.Model == fault.BitFlip:
		place, ofLayers = " in the neurons' outputs", " of "
	}
	text := figure.Count(count[0], thing) + place
	if slices.Min(count) != slices.Max(count) {
		text = fmt.Sprintf("%s %ss%s%slayers 1 to %d", strings.ReplaceAll(count.String(), ",", ", "), thing, place, ofLayers, len(count))
	} else if !count.IsTotal() {
		text += ofLayers + "each layer"
	}
	return "at most " + text + t.describeValues()
}

// describeValues is what limits a fault, in brackets.
func (t Terms) describeValues() string {
	switch {
	case t.Capacity > 0:
		return fmt.Sprintf(" (limited to ±%v)", t.Capacity)
	case t.Model.Effect() == fault.Stuck:
		return " (at " + strings.ReplaceAll(t.StuckAt.String(), ",", " or ") + ")"
	case !t.Bits.All():
		return " (only bits " + strings.ReplaceAll(t.Bits.String(), ",", ", ") + ")"
	}
	return ""
}

// describeDrift takes a count that says which layers drift.
func (t Terms) describeDrift(count fault.Count) string {
	var layers []string
	for l, n := range count {
		if n > 0 {
			layers = append(layers, strconv.Itoa(l+1))
		}
	}
	place := ""
	switch {
	case layers == nil:
		return "no drift"
	case len(layers) == len(count):
	case len(layers) == 1:
		place = " of layer " + layers[0]
	default:
		place = " of layers " + figure.List(layers)
	}
	return fmt.Sprintf("every weight and bias%s off by up to %s", place, t.DriftPercent())
}

// DriftPercent is the drift as it was given, without what multiplying by 100 rounds.
func (t Terms) DriftPercent() string { return fmt.Sprintf("%.12g%%", 100*t.Drift) }

// SiteName is what one fault strikes, such as "neuron" or "bit".
func (t Terms) SiteName() string {
	switch {
	case t.Model.OnConnections():
		return "connection"
	case t.Model.Effect() == fault.Flip:
		return "bit"
	case t.Model == fault.WeightDrift:
		return "layer"
	case t.Model.OnStored():
		return "value"
	}
	return string(cmp.Or(t.Unit, fault.NeuronUnit))
}

// Place is a fault's site with any flipped bits, such as "1:17" or "w2:5:7^30".
func Place(f fault.Fault) string {
	f.Value = 0
	return f.String()
}

// Site names a fault's [Place], such as "neuron 1:17".
func Site(f fault.Fault) string {
	kind := "neuron"
	switch {
	case f.Store == fault.Weight:
		kind = "weight"
	case f.Store == fault.Bias:
		kind = "bias"
	case f.Synapse:
		kind = "connection"
	case f.Channel:
		kind = "channel"
	}
	return kind + " " + Place(f)
}

// NotFinite stands in place of the error of a witness that leaves an output NaN or infinite.
const NotFinite = "NaN/Inf"

// Seen prints a witnessed error.
func Seen(change float64) string {
	if change == fault.Broken {
		return NotFinite
	}
	return figure.Down(change)
}

// Tolerated puts the faults that a layer is proved to tolerate into a word. It is empty where there is no such count.
func (r *Result) Tolerated(l Layer) string {
	switch {
	case l.ToleratedProved == nil || l.Faultless():
		return ""
	case r.Terms.Model == fault.WeightDrift && *l.ToleratedProved > 0:
		return "yes"
	case r.Terms.Model == fault.WeightDrift:
		return "not proved"
	}
	return figure.Whole(*l.ToleratedProved)
}

// Faultless reports whether the layer stores nothing that can fail.
func (l Layer) Faultless() bool { return l.Sites != nil && *l.Sites == 0 }

// ProtectedItems lists what is protected in one order, with each file's hash in place of its path.
func (t Terms) ProtectedItems() []string {
	if t.Protected == nil {
		return nil
	}
	items := slices.Clone(t.Protected.What)
	for _, file := range t.Protected.Files {
		if at := slices.Index(items, file.Path); at >= 0 {
			items[at] = "SHA-256 " + file.SHA256
		}
	}
	slices.Sort(items)
	return slices.Compact(items)
}
