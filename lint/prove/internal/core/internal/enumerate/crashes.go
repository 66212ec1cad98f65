package enumerate

import (
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models/fault"
)

// site is a neuron or a channel that may crash.
type site struct{ node, index, group int32 }

// Crashes is the free faults of a set.
type Crashes []site

// Site is the node of crash i, its number there, and its group in the space that is walked.
func (c Crashes) Site(i int) (node, index, group int) {
	return int(c[i].node), int(c[i].index), int(c[i].group)
}

// AppendTo adds the crashes to a set.
func (c Crashes) AppendTo(net *prepared.Network, set fault.Set) fault.Set {
	for _, s := range c {
		set = append(set, net.Site(int(s.node), int(s.index)))
	}
	return set
}
