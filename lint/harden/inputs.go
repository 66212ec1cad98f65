package harden

import (
	"math"
	"math/rand/v2"
	"slices"

	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/op"
)

const (
	boxPoints     = 2000
	heldOutShare  = 5 // one row in this many
	fewestHeldOut = 10
	// The sample is cut so that measuring every neuron on it takes about this many multiply-adds.
	sampleWork                 = 6e10
	sampleWorkPerSecond        = 2e9 // of the search's time, which leaves most of it for the rest
	fewestSampled, mostSampled = 32, 4000
	mostValuesKept             = 1 << 25 // of all nodes on all of the sample
)

// chooseSample picks the inputs that neurons are chosen on and, for a classifier, those held out.
func (s *search) chooseSample() {
	rows, size := s.rng.Perm(s.probes.Rows), s.sampleSize()
	if s.Labels == nil || s.MinAccuracy == nil && s.Budget != nil {
		s.chosenOn = s.probes.Pick(rows[:min(len(rows), size)])
		if s.Property != nil {
			s.sampleRegions(size)
		}
		return
	}
	if s.clipping != nil && s.clipping.heldOut != nil { // the rows that set the limits are not unseen
		s.heldOut = s.clipping.heldOut
		rows = slices.DeleteFunc(rows, func(row int) bool {
			_, isHeld := slices.BinarySearch(s.heldOut, row)
			return isHeld
		})
	} else if held := len(rows) / heldOutShare; held >= fewestHeldOut {
		s.heldOut, rows = slices.Sorted(slices.Values(rows[:held])), rows[held:]
	}
	rows = slices.DeleteFunc(rows, func(row int) bool {
		_, isRight := slices.BinarySearch(s.right, row)
		return !isRight
	})
	rows = rows[:min(len(rows), size)]
	s.chosenOn, s.labels = s.probes.Pick(rows), make([]int, len(rows))
	for i, row := range rows {
		s.labels[i] = s.Labels[row]
	}
	s.blend()
}

// leaveRoomForUnseenRows aims above the required accuracy where the limits are fitted to the rows, as other rows
// would miss it half of the time. It adds two standard errors, but at most half of what the healthy network has to spare.
func (s *search) leaveRoomForUnseenRows() {
	if s.MinAccuracy == nil || s.clipping == nil || s.clipping.Proved {
		return
	}
	required, healthy := *s.MinAccuracy, float64(len(s.right))/float64(s.Rows.Rows)
	s.MinAccuracy = new(required + min(2*math.Sqrt(required*(1-required)/float64(s.clipping.UnseenRows)), (healthy-required)/2))
}

func (s *search) sampleSize() int {
	const perValue = 24 // the multiply-adds that moving and activating a value is worth
	const mapCost = 2
	net, work := s.Network, sampleWork
	if s.Time > 0 {
		work = min(work, s.Time.Seconds()*sampleWorkPerSecond)
	}
	// A trial runs the nodes after its layer, but takes only one column of the next dense one.
	after, values := make([]int, len(net.Nodes)+2), net.Inputs()
	for i := len(net.Nodes); i > 0; i-- {
		after[i] = after[i+1] + models.MultiplyAdds(net.Node(i).Op) + perValue*net.Width(i)
		values += net.Width(i)
	}
	perInput := 1
	for _, layer := range layersOf(net) {
		trial := after[layer.Node+1]
		if next, dense := net.Node(layer.Node + 1).Op.(*op.Dense); dense && layer.plane == 1 {
			trial -= len(next.Weights.Values)
		}
		if layer.plane > 1 { // one neuron reaches only a part of the later maps, but several are tried
			trial = mapCost * (trial + perValue*layer.plane)
		}
		perInput += layer.units * trial
	}
	return max(min(int(work)/perInput, mostValuesKept/values, mostSampled), fewestSampled)
}

// pointsOf draws inputs from a box, many of them on its faces, where errors tend to peak.
func pointsOf(rng *rand.Rand, box models.Box) models.Matrix {
	points := models.NewMatrix(boxPoints, len(box))
	for i := range points.Rows {
		copy(points.Row(i), box.Sample(rng))
	}
	return points
}

const blendedShare = 0.2

// blend fills the sample up with rows moved part of the way to other rows. They stand in for the
// unseen rows, so that the choice does not fit these few too closely.
func (s *search) blend() {
	given := s.chosenOn
	blends := models.NewMatrix(max(min(s.sampleSize(), 5*given.Rows)-given.Rows, 0), given.Cols)
	for i := range blends.Rows {
		from, to, share := given.Row(i%given.Rows), given.Row(s.rng.IntN(given.Rows)), blendedShare*s.rng.Float64()
		for j := range from {
			blends.Row(i)[j] = from[j] + share*(to[j]-from[j])
		}
	}
	outputs := batch.Outputs(s.Network, blends, nil)
	for i := range blends.Rows {
		if class := s.labels[i%given.Rows]; models.Margin(outputs.Row(i), class) > 0 {
			s.chosenOn.Values = append(s.chosenOn.Values, blends.Row(i)...)
			s.chosenOn.Rows, s.labels = s.chosenOn.Rows+1, append(s.labels, class)
		}
	}
}
