package testnet

import (
	"math/rand/v2"
	"slices"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// HardwareFaults draws flips, stuck values or drift that fit the network, often with some bits kept safe.
func HardwareFaults(rng *rand.Rand, net *models.Network) fault.Behaviour {
	b := fault.Behaviour{Model: pick(rng, fault.StuckAt, fault.BitFlip, fault.WeightStuckAt, fault.WeightBitFlip, fault.WeightBitFlip, fault.WeightDrift)}
	switch b.Model.Effect() {
	case fault.Stuck:
		b.StuckAt = pick[fault.Levels](rng, "", "0.7", "-1,0.25", "max,min", "0,max")
	case fault.Flip:
		b.Bits.Numbered = pick[uint32](rng, 0x8060_0041, 0x8180_0080, 0x0040_0003)
		if rng.IntN(4) == 0 || net.Integer() && rng.IntN(2) == 0 {
			b.Bits = fault.Bits{}
		}
	}
	if b.Model == fault.WeightDrift || b.Model == fault.WeightStuckAt && rng.IntN(3) == 0 {
		b.Drift = pick(rng, 0.001, 0.03, 0.3)
	}
	if !b.Model.OnStored() && rng.IntN(3) == 0 {
		b.Unit = fault.ChannelUnit
	}
	if b.Model.OnStored() && rng.IntN(2) == 0 {
		b.Protection = &fault.Protection{Tensors: map[fault.TensorID]uint32{}, Values: map[fault.TensorID]map[int]uint32{}}
		for _, t := range fault.NewAtlas(net).Tensors() {
			b.Protection.Tensors[t.TensorID] = pick[uint32](rng, 0, 0xffff_ff80, 0xffff_ffff)
			b.Protection.Values[t.TensorID] = map[int]uint32{rng.IntN(len(t.Values)): pick[uint32](rng, 0x80, 0xffff_ffff)}
		}
	}
	if b.Fits(net) != nil {
		return HardwareFaults(rng, net)
	}
	return b
}

// Singles lists every single flip or stuck value, from the definitions.
func Singles(net *models.Network, b fault.Behaviour) (singles fault.Set) {
	add := func(site fault.Fault, held models.Coding, extent models.Interval, safe uint32) {
		for bit := range held.Format.Bits() {
			site.Flips = 1 << bit
			if b.Model.Effect() == fault.Flip && site.Flips&safe == 0 && (b.Bits.All() || site.Flips&b.Bits.Numbered != 0) {
				singles = append(singles, site)
			}
		}
		for _, value := range b.StuckAt.Values(extent, held) {
			site.Value = value
			site.Flips = 0
			if b.Model.Effect() == fault.Stuck && ^safe<<(32-held.Format.Bits()) != 0 {
				singles = append(singles, site)
			}
		}
	}
	if !b.Model.OnStored() {
		for _, site := range Sites(net, b) {
			node := net.Node(net.Layers()[site.Layer-1].Node)
			add(site, node.Held(), node.Range(), 0)
		}
		return singles
	}
	for _, t := range fault.NewAtlas(net).Tensors() {
		for i := range t.Values {
			add(t.Site(i), t.Coding(i), models.Interval{Lo: slices.Min(t.Values), Hi: slices.Max(t.Values)}, b.Protection.Safe(t, i))
		}
	}
	return singles
}

// EachHardwareSet visits the sets of at most two of the singles that the count allows: all of them
// if they are at most most, and else all singles and a sample of the pairs. It reports which.
func EachHardwareSet(rng *rand.Rand, singles fault.Set, count fault.Count, most int, visit func(fault.Set)) (all bool) {
	try := func(set ...fault.Fault) {
		if len(set) == 2 && set[0].Site() == set[1].Site() {
			if set[0].Flips == set[1].Flips {
				return
			}
			set[0].Flips, set = set[0].Flips|set[1].Flips, set[:1]
		}
		if count.Allows(set) {
			visit(set)
		}
	}
	try()
	all = count.Total() < 2 || len(singles)*len(singles)/2 <= most
	for i, f := range singles {
		try(f)
		for j := 0; j < i && all && count.Total() > 1; j++ {
			try(f, singles[j])
		}
	}
	for n := 0; n < most && !all; n++ {
		try(pick(rng, singles...), pick(rng, singles...))
	}
	return all
}

// Drifted returns a copy in which each stored value that can drift has done so in full, by the sign
// that it is given for the value.
func Drifted(net *models.Network, b fault.Behaviour, sign func(t *fault.Tensor, i int) float64) *models.Network {
	drifted := op.Clone(net)
	for _, t := range fault.NewAtlas(drifted).Tensors() {
		for i := 0; i < len(t.Values) && b.Drifting(t); i++ {
			t.Values[i] *= 1 + b.Drift*sign(t, i)
		}
	}
	return drifted
}
