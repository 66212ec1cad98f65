package relax

import (
	"gonum.org/v1/gonum/floats"

	"ftnet/lint/prove/internal/core/prepared"
)

// This file keeps, for each row of a pass, the largest effects that a group's faults can have.

// meetAll takes in a stage's free faults where the pass goes on with its outputs as they are.
func (p *pass) meetAll(s *stage, coefficients []float64) {
	for _, e := range s.effects {
		p.meet(e, e.ranks, coefficients)
	}
}

// meet offers an effect in one of its forms, rank by rank, for as long as a smaller one could count.
func (p *pass) meet(e effect, ranks []ranges, coefficients []float64) {
	if len(ranks) > 1 && e.plane == 1 {
		p.meetByNeuron(e.group, ranks, coefficients)
		return
	}
	for _, rank := range ranks {
		if p.groups[e.group].Count == 1 && e.plane == 1 {
			rank.Peak(p.kept[e.group], coefficients)
			p.meter.Charge(len(coefficients) * prepared.CostStreamed)
			return
		}
		taken, width := false, len(rank.Hi)
		for r := range p.upper {
			taken = p.keepLargest(p.heap(e.group, r), rank, coefficients[r*width:][:width], e.plane) || taken
		}
		p.meter.Charge(len(coefficients) * prepared.CostScalar)
		if !taken {
			return
		}
	}
}

// meetByNeuron offers a neuron's next rank only if the one before was taken.
func (p *pass) meetByNeuron(g int, ranks []ranges, coefficients []float64) {
	width := len(ranks[0].Hi)
	products := p.products[:width]
	for r := range p.upper {
		heap, row := p.heap(g, r), coefficients[r*width:][:width]
		ranks[0].Scale(products, row)
		// The neuron that adds most goes first, since its ranks shut most others out.
		first := floats.MaxIdx(products)
		offer := func(j int) {
			for k, product := 1, products[j]; product > heap[0]; k++ {
				keep(heap, product)
				if k == len(ranks) {
					break
				}
				product = max(row[j]*ranks[k].Lo[j], row[j]*ranks[k].Hi[j])
			}
		}
		offer(first)
		for j, product := range products {
			if product > heap[0] && j != first {
				offer(j)
			}
		}
	}
	p.meter.Charge(len(coefficients) * prepared.CostScalar)
}

// keepLargest offers the products of a row to a heap, and reports whether it may have taken any.
// One fault strikes plane values in a row, so their products are added up first.
func (p *pass) keepLargest(heap []float64, by ranges, row []float64, plane int) (taken bool) {
	if len(heap) == 1 && plane == 1 {
		by.Peak(heap, row)
		return true
	}
	products, least := p.products[:len(row)], heap[0]
	by.Scale(products, row)
	if plane > 1 {
		for site := range len(row) / plane {
			products[site] = floats.Sum(products[site*plane:][:plane])
		}
		products = products[:len(row)/plane]
	}
	for _, product := range products {
		if product > least {
			keep(heap, product)
			least, taken = heap[0], true
		}
	}
	return taken
}

func (p *pass) heap(g, r int) []float64 {
	count := p.groups[g].Count
	return p.kept[g][r*count : (r+1)*count]
}

// keep puts value in a min-heap in place of its least entry, if value is larger.
func keep(heap []float64, value float64) {
	if !(value > heap[0]) {
		return
	}
	at := 0
	for child := 1; child < len(heap); child = 2*at + 1 {
		if child+1 < len(heap) && heap[child+1] < heap[child] {
			child++
		}
		if heap[child] >= value {
			break
		}
		heap[at], at = heap[child], child
	}
	heap[at] = value
}
