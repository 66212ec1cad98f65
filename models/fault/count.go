package fault

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"ftnet/models"
)

// Count limits how many faults happen at once. One number is a total over all layers. More
// numbers are one limit for each layer that can fail. Either way it means "at most".
type Count []int

// InLayer allows n faults in layer l and none in the other layers.
func InLayer(layers, l, n int) Count {
	count := make(Count, layers)
	count[l-1] = n
	return count
}

// ParseCount reads "N" or "N1,N2…".
func ParseCount(text string) (Count, error) {
	var count Count
	for part := range strings.SplitSeq(text, ",") {
		n, err := strconv.ParseInt(strings.TrimSpace(part), 10, 32)
		if err != nil || n < 0 {
			return nil, fmt.Errorf("%q is not a fault count: write a total such as 3, or one count for each layer such as 2,1", text)
		}
		count = append(count, int(n))
	}
	return count, nil
}

func (c Count) String() string {
	parts := make([]string, len(c))
	for i, n := range c {
		parts[i] = strconv.Itoa(n)
	}
	return strings.Join(parts, ",")
}

// IsTotal reports whether the faults may be spread over the layers in any way.
func (c Count) IsTotal() bool { return len(c) == 1 }

// In is the most faults that layer l can hold.
func (c Count) In(l int) int {
	if c.IsTotal() {
		return c[0]
	}
	return c[l-1]
}

// Total is the most faults in the whole network.
func (c Count) Total() int {
	total := 0
	for _, n := range c {
		total += n
	}
	return total
}

// Validate checks that the count fits the layers in which the model lets the network fail.
func (c Count) Validate(net *models.Network, m Model) error {
	layers := len(Behaviour{Model: m}.Sites(net))
	if !c.IsTotal() && len(c) != layers {
		return fmt.Errorf("%d fault counts, but %s faults can occur in %d layers of this network: give one total, or %d counts",
			len(c), m, layers, layers)
	}
	if slices.Min(c) < 0 {
		return fmt.Errorf("the fault count %s is negative", c)
	}
	return nil
}

// Allows reports whether the set stays within the count.
func (c Count) Allows(set Set) bool {
	if c.IsTotal() {
		return set.Size() <= c[0]
	}
	left := slices.Clone(c)
	for _, f := range set {
		if f.Layer < 1 || f.Layer > len(left) || left[f.Layer-1] < f.Size() {
			return false
		}
		left[f.Layer-1] -= f.Size()
	}
	return true
}

// Covers reports whether c allows every set that other does, on the same network.
func (c Count) Covers(other Count) bool {
	if c.IsTotal() {
		return other.Total() <= c[0]
	}
	for l, most := range c {
		if other.In(l+1) > most {
			return false
		}
	}
	return true
}
