package audit

import (
	"fmt"
	"strings"

	"ftnet/internal/figure"
	"ftnet/lint/prove"
	"ftnet/models/fault"
)

// Spec is the file of a property.
type Spec struct {
	Path    string `json:"path"`
	SHA256  string `json:"sha256"` // of the file as it is, gzipped or not
	Regions int    `json:"regions"`
	Summary string `json:"summary"` // what is unsafe, in a few words
}

// Safety is what is known about a property.
type Safety struct {
	Verdict prove.Verdict `json:"verdict"` // on the property alone, under the requirement's count
	// Tolerated is the most faults in all under which it is proved, and Broken the fewest that were seen to break it.
	Tolerated *int `json:"tolerated"`
	Broken    *int `json:"broken"`
	// Closest is what came nearest to the unsafe set or, if the property is violated, lies in it.
	Closest *Breach `json:"closest"`
}

// Breach is an input of a region and a fault set, with what the model then returns.
type Breach struct {
	Region  int        `json:"region"` // from 0
	Input   []float64  `json:"input"`
	Faults  fault.Set  `json:"faults"`
	Outputs []*float64 `json:"outputs"` // nil for one that is NaN or infinite
	// Depth is how far they lie inside the unsafe set, and negative outside it. It is nil if one is not finite.
	Depth  *float64 `json:"depth"`
	Clause string   `json:"clause"` // the one that they meet or come closest to, in words
	Replay string   `json:"replay"`
}

// Safety is nil without a property.
func (r *Result) Safety() *Safety {
	if r.Requirement == nil {
		return nil
	}
	return r.Requirement.Safety
}

// OnlyProperty reports whether a property is all that is required, so that errors only inform.
func (t *Terms) OnlyProperty() bool { return t != nil && t.Spec != nil && t.Epsilon == nil }

// UnsafeWhenHealthy reports whether the network was seen to break its property with no fault.
func (r *Result) UnsafeWhenHealthy() bool {
	s := r.Safety()
	return s != nil && (s.Broken != nil && *s.Broken == 0 && r.Terms.Drift == 0 || s.Verdict == prove.Violated && len(s.Closest.Faults) == 0)
}

// DescribeTolerated says under how many faults the property holds. It is empty if nothing is known.
func (r *Result) DescribeTolerated() string {
	s := r.Safety()
	if s == nil {
		return ""
	}
	none := "no fault"
	if r.Terms.Drift > 0 {
		none = "the drift alone"
	}
	var parts []string
	if s.Tolerated != nil && *s.Tolerated > 0 {
		parts = append(parts, "proved under "+figure.Count(*s.Tolerated, "fault"))
	} else if s.Tolerated != nil {
		parts = append(parts, "proved with "+none)
	}
	if s.Broken != nil && *s.Broken > 0 {
		parts = append(parts, "broken by "+figure.Count(*s.Broken, "fault"))
	} else if s.Broken != nil {
		parts = append(parts, "broken with "+none)
	}
	if parts == nil {
		return ""
	}
	return "the property is " + strings.Join(parts, ", and ")
}

// DescribeOutputs lists the outputs, or the first few.
func (b *Breach) DescribeOutputs() string {
	const mostListed = 10
	var parts []string
	for k, y := range b.Outputs[:min(len(b.Outputs), mostListed)] {
		if y == nil {
			parts = append(parts, fmt.Sprintf("Y_%d = %s", k, NotFinite))
		} else {
			parts = append(parts, fmt.Sprintf("Y_%d = %.7g", k, *y))
		}
	}
	if len(b.Outputs) > mostListed {
		parts = append(parts, "…")
	}
	return strings.Join(parts, ", ")
}

// DescribeRadius says how far inputs may be from a row. It is empty without a radius.
func (t Terms) DescribeRadius() string {
	if t.Radius == 0 {
		return ""
	}
	text := fmt.Sprintf("every input off by up to %v", t.Radius)
	if t.BoxSource == Given {
		text += " within the box"
	}
	return text
}
