package inject

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"ftnet/models"
	"ftnet/models/fault"
)

// floatCoding is how a float that the file has in a format is held when its bits flip.
func (p *Plan) floatCoding(own models.Precision) models.Coding {
	if p.Format.Format().Unit > 0 {
		return models.Coding{Format: p.Format}
	}
	return models.Coding{Format: models.Float32.Coarser(own)}
}

func (p *Plan) storedCodings(stored *models.Parameter) []models.Coding {
	if stored.Codings != nil {
		return stored.Codings
	}
	return []models.Coding{p.floatCoding(stored.Format)}
}

// valuesCoding is how the values of node i are held.
func (p *Plan) valuesCoding(net *models.Network, i int) models.Coding {
	if coding, coded := net.Coding(i); coded {
		return coding
	}
	file := net.Node(max(i, 1)).File
	if i == 0 || i == len(net.Nodes) { // the last node's activation is the head
		return p.floatCoding(file.Sums)
	}
	return p.floatCoding(file.Sums.Coarser(file.Activation))
}

// heldWithin is the value of the nearest code that is within any capacity. A float stays as it is.
func heldWithin(c models.Coding, value, capacity float64) float64 {
	if !c.Format.Integer() {
		return value
	}
	code := c.Code(value)
	if capacity > 0 && c.Value(code) > capacity {
		code--
	} else if capacity > 0 && c.Value(code) < -capacity {
		code++
	}
	return c.Value(code)
}

// flippedFormats lists the formats of the sites that some sources flip, each once.
func (p *Plan) flippedFormats(a *atlas, sources ...fault.Hypothesis) (formats []models.Precision) {
	for _, source := range sources {
		if source.Model.Effect() != fault.Flip {
			continue
		}
		for _, l := range a.ownLayers(p, source) {
			for _, b := range a.blocks(p, source.Behaviour, l) {
				formats = append(formats, b.coding(0).Format)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(formats)))
}

// NameFormat sets Format to the one in which the network holds the sites that flip, or to
// [models.AsFile] where they differ. Where they are alike, a field such as the sign becomes its bits.
func (p *Plan) NameFormat(net *models.Network) error {
	p.Format = cmp.Or(p.Format, models.AsFile)
	formats := p.flippedFormats(newAtlas(net), p.Sources...)
	switch {
	case net.Integer() || len(formats) == 1 && formats[0].Integer():
		p.Format = models.Int8
	case len(formats) == 1:
		p.Format = formats[0]
	}
	for i := range p.Sources {
		chosen := &p.Sources[i].Bits
		if err := chosen.Check(formats); err != nil {
			return err
		}
		if len(formats) == 1 && !chosen.All() {
			*chosen = fault.Bits{Numbered: chosen.Of(formats[0])}
		}
	}
	return nil
}

func (p *Plan) validateFormat(a *atlas) error {
	formats := p.flippedFormats(a, p.Sources...)
	switch {
	case formats == nil:
	case p.Format != models.AsFile && !slices.Contains(fault.Formats(), p.Format):
		return fmt.Errorf("%q is not a number format", p.Format)
	case p.Format == models.Int8 && slices.ContainsFunc(formats, func(f models.Precision) bool { return !f.Integer() }):
		return errors.New("the flips are of int8 codes, and the network holds floats: add --number-format int8")
	}
	return nil
}
