package inject

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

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

// flippedFormats lists the formats of the sites whose bits can flip, the widest last.
func (p *Plan) flippedFormats(a *atlas) (formats []models.Precision) {
	for _, source := range p.Sources {
		if source.Model.Effect() != fault.Flip {
			continue
		}
		for _, l := range a.countedLayers(p, source.Model) {
			for _, b := range a.blocks(p, source.Behaviour, l) {
				formats = append(formats, b.coding(0).Format)
			}
		}
	}
	slices.SortFunc(formats, func(a, b models.Precision) int { return cmp.Or(a.Bits()-b.Bits(), cmp.Compare(a, b)) })
	return slices.Compact(formats)
}

// ChooseBits lets each site's bits flip as the network holds them, or all in Format if that is set to a float. text is as [models.Precision.ParseBits]
// reads it. Where the sites differ in format, a field such as the sign is other bits in each, so it is kept by name.
func (p *Plan) ChooseBits(net *models.Network, text string) (err error) {
	p.Format, p.Fields = cmp.Or(p.Format, models.AsFile), nil
	formats := p.flippedFormats(newAtlas(net))
	switch {
	case formats == nil: // the campaign says why nothing can fail
		return nil
	case net.Integer() || len(formats) == 1 && formats[0].Integer():
		p.Format = models.Int8
	case len(formats) == 1:
		p.Format = formats[0]
	}
	var numbers []string
	for _, part := range strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ',' || r == ' ' }) {
		if len(formats) > 1 && isField(part, formats) {
			p.Fields = append(p.Fields, part)
		} else {
			numbers = append(numbers, part)
		}
	}
	p.Fields = slices.Compact(slices.Sorted(slices.Values(p.Fields)))
	p.Bits, err = formats[len(formats)-1].ParseBits(strings.Join(numbers, ","))
	return err
}

func isField(name string, formats []models.Precision) bool {
	return name >= "a" && slices.ContainsFunc(formats, func(format models.Precision) bool {
		_, err := format.ParseBits(name)
		return err == nil
	})
}

// bitsOf lists the bits that may flip in a format.
func (p *Plan) bitsOf(format models.Precision) (bits []int) {
	chosen := slices.Clone(p.Bits)
	for _, field := range p.Fields {
		own, _ := format.ParseBits(field) // none, if the format lacks it
		chosen = append(chosen, own...)
	}
	for bit := range format.Bits() {
		if len(p.Bits)+len(p.Fields) == 0 || slices.Contains(chosen, bit) {
			bits = append(bits, bit)
		}
	}
	return bits
}

func (p *Plan) validateBits(a *atlas) error {
	if !p.Has(fault.Flip) {
		return nil
	}
	if p.Format != models.AsFile && !slices.Contains(fault.Formats(), p.Format) {
		return fmt.Errorf("%q is not a number format", p.Format)
	}
	formats := p.flippedFormats(a)
	if formats == nil {
		return nil
	}
	if p.Format == models.Int8 && slices.ContainsFunc(formats, func(f models.Precision) bool { return !f.Integer() }) {
		return errors.New("the flips are of int8 codes, and the network holds floats: add --number-format int8")
	}
	widest := formats[len(formats)-1]
	for _, bit := range p.Bits {
		if bit < 0 || bit >= widest.Bits() {
			return fmt.Errorf("%s has no bit %d: its bits are 0 to %d, the sign", widest, bit, widest.Bits()-1)
		}
	}
	return nil
}
