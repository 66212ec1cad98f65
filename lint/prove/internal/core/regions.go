package core

import (
	"ftnet/internal/rounding"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/property"
)

// NewGoal is to make the model return outputs in an unsafe set.
func (p *Problem) NewGoal(unsafe *property.Unsafe) *prepared.Goal {
	if logits := p.Net.Target.BeforeReLU(unsafe); logits != nil {
		return &prepared.Goal{Class: prepared.NoClass, Unsafe: logits}
	}
	return &prepared.Goal{Class: prepared.NoClass, Unsafe: unsafe, Head: p.Net.Head}
}

// NewRegion is a box within the network's own. It also holds the nearest input that the file can take,
// where the box itself has none.
func (p *Problem) NewRegion(box models.Box) *Region {
	held := p.Net.Storable(box)
	for j, v := range box {
		held[j] = held[j].Hull(v)
	}
	return &Region{box: held}
}

// NewRegionCover is for one region alone, and comes with the case that is all of it.
func (p *Problem) NewRegionCover(region *Region, goal *prepared.Goal, count fault.Count) (*Cover, *Case) {
	cover, all := p.NewRowCover(NoRow, goal, count)
	all.region = region
	return cover, all
}

// Cover is the one that the case is part of.
func (c *Case) Cover() *Cover { return c.cover }

// Goal is what the case's bound is about.
func (c *Case) Goal() *prepared.Goal { return c.cover.goal }

// aroundRow is the region that stands for a row, or nil where that is the row alone.
func (p *Problem) aroundRow(row int) *Region {
	if p.Radius == 0 || row == NoRow {
		return nil
	}
	box := make(models.Box, p.Rows.Cols)
	for j, x := range p.Rows.Row(row) {
		box[j] = widened(models.Point(x), p.Radius, p.Net.Box[j])
	}
	return &Region{box: box}
}

// widened moves each end outward by the radius, rounded outward, but no further than the limits.
func widened(v models.Interval, radius float64, limits models.Interval) models.Interval {
	return v.Hull(models.Interval{Lo: max(-rounding.AddUp(-v.Lo, radius), limits.Lo), Hi: min(rounding.AddUp(v.Hi, radius), limits.Hi)})
}
