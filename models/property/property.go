// Package property describes safety properties: regions of inputs, and the outputs that must not occur in them.
package property

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/models"
)

// Property holds if no input of any region gives outputs in that region's unsafe set.
type Property struct {
	Regions []Region
}

// Region is a box of inputs with the outputs that are unsafe there. Regions may overlap, and share an unsafe set.
type Region struct {
	Box    models.Box
	Unsafe *Unsafe
}

// Unsafe is the outputs that meet every condition of at least one clause. They are what the model returns, after its head.
type Unsafe struct {
	Conditions []Condition
	Clauses    [][]int // each lists conditions by their index
}

// Condition is met where Weights·outputs is at least Limit or, if it is Strict, over it.
// Proofs take every condition as not strict, which only makes the unsafe set larger.
type Condition struct {
	Weights []float64
	Limit   float64
	Strict  bool
}

// Excess is how far the outputs are past the condition's limit.
func (c Condition) Excess(outputs []float64) float64 { return floats.Dot(c.Weights, outputs) - c.Limit }

// Depth combines the conditions' excesses, or upper bounds on them: the least in each clause, and
// the largest of those. Below 0 it shows the outputs to be safe.
func (u *Unsafe) Depth(excess func(condition int) float64) float64 {
	deepest := math.Inf(-1)
	for _, clause := range u.Clauses {
		least := math.Inf(1)
		for _, c := range clause {
			least = min(least, excess(c))
		}
		deepest = max(deepest, least)
	}
	return deepest
}

// DepthAt is how far the outputs lie inside the unsafe set. It is negative outside.
func (u *Unsafe) DepthAt(outputs []float64) float64 {
	return u.Depth(func(c int) float64 { return u.Conditions[c].Excess(outputs) })
}

// Contains reports whether the outputs are unsafe. Any that are NaN or infinite always are.
func (u *Unsafe) Contains(outputs []float64) bool {
	unmet := func(c int) bool {
		excess := u.Conditions[c].Excess(outputs)
		return excess < 0 || excess == 0 && u.Conditions[c].Strict
	}
	return !allFinite(outputs) || slices.ContainsFunc(u.Clauses, func(clause []int) bool { return !slices.ContainsFunc(clause, unmet) })
}

func allFinite(values []float64) bool {
	return !slices.ContainsFunc(values, func(x float64) bool { return !models.Finite(x) })
}

// Hull is the smallest box that holds every region.
func (p *Property) Hull() models.Box {
	hull := slices.Clone(p.Regions[0].Box)
	for _, region := range p.Regions[1:] {
		for j, v := range region.Box {
			hull[j] = hull[j].Hull(v)
		}
	}
	return hull
}

// Validate checks that the property is about a network of this size, and that it forbids something.
func (p *Property) Validate(inputs, outputs int) error {
	if len(p.Regions) == 0 {
		return errors.New("the property has no region of inputs")
	}
	checked := map[*Unsafe]bool{}
	for _, region := range p.Regions {
		if err := region.Box.Validate(inputs); err != nil {
			return err
		}
		if checked[region.Unsafe] {
			continue
		}
		checked[region.Unsafe] = true
		if err := region.Unsafe.validate(outputs); err != nil {
			return err
		}
	}
	return nil
}

func (u *Unsafe) validate(outputs int) error {
	if u == nil || len(u.Clauses) == 0 {
		return errors.New("the property has no unsafe outputs")
	}
	for _, c := range u.Conditions {
		if len(c.Weights) != outputs {
			return fmt.Errorf("the property is about %d outputs, and the network has %d", len(c.Weights), outputs)
		}
		if !allFinite(c.Weights) || !models.Finite(c.Limit) {
			return errors.New("a condition of the property holds a number that is not finite")
		}
	}
	for _, clause := range u.Clauses {
		if len(clause) == 0 || slices.Min(clause) < 0 || slices.Max(clause) >= len(u.Conditions) {
			return errors.New("a clause of the property has no condition on the outputs")
		}
	}
	return nil
}
