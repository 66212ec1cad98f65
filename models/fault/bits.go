package fault

import (
	"fmt"
	"math/bits"
	"strings"

	"ftnet/models"
)

// Bits chooses the bits that can flip. A field is kept by name, since the sign is bit 7 of an int8
// weight and bit 31 of its bias. The zero value chooses them all.
type Bits struct {
	Numbered                 uint32 // a mask
	Sign, Exponent, Mantissa bool
}

// ParseBits reads bits, ranges such as 23-30, and the fields sign, exponent and mantissa, with commas between.
func ParseBits(text string) (b Bits, err error) {
	fields := map[string]*bool{"sign": &b.Sign, "exponent": &b.Exponent, "mantissa": &b.Mantissa}
	for _, part := range strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ',' || r == ' ' }) {
		if field := fields[part]; field != nil {
			*field = true
			continue
		}
		numbers, err := models.Float32.ParseBits(part)
		if err != nil {
			return Bits{}, fmt.Errorf("there is no bit or field %q: bits are 0 to 31, as in 0,23-30, and fields are sign, exponent and mantissa", part)
		}
		for _, bit := range numbers {
			b.Numbered |= 1 << bit
		}
	}
	if b.All() {
		return b, fmt.Errorf("%q names no bit", text)
	}
	return b, nil
}

// All reports whether no choice was made.
func (b Bits) All() bool { return b == Bits{} }

// Of is the mask of the chosen bits that a format has.
func (b Bits) Of(format models.Precision) uint32 {
	all := format.AllBits()
	if b.All() {
		return all
	}
	chosen, magnitude, mantissa := b.Numbered&all, all>>1, uint32(1)<<format.MantissaBits()-1
	if b.Sign {
		chosen |= all &^ magnitude
	}
	if b.Exponent && !format.Integer() {
		chosen |= magnitude &^ mantissa
	}
	if b.Mantissa {
		chosen |= mantissa
	}
	return chosen
}

// Check refuses a bit or a field that none of the formats has.
func (b Bits) Check(formats []models.Precision) error {
	widest, floating := models.Int8, false
	for _, format := range formats {
		if format.Bits() >= widest.Bits() {
			widest = format
		}
		floating = floating || !format.Integer()
	}
	switch highest := bits.Len32(b.Numbered) - 1; {
	case formats == nil:
	case highest >= widest.Bits():
		return fmt.Errorf("%s has no bit %d: its bits are 0 to %d, the sign", widest, highest, widest.Bits()-1)
	case (b.Exponent || b.Mantissa) && !floating:
		return fmt.Errorf("%s has no exponent or mantissa: its bits are 0 to %d, the sign", widest, widest.Bits()-1)
	}
	return nil
}

// String is as [ParseBits] reads it, or empty for all.
func (b Bits) String() string {
	var parts []string
	for rest := uint64(b.Numbered); rest != 0; {
		first := bits.TrailingZeros64(rest)
		run := bits.TrailingZeros64(^(rest >> first))
		part := fmt.Sprint(first)
		if run > 1 {
			part += fmt.Sprint("-", first+run-1)
		}
		parts, rest = append(parts, part), rest>>(first+run)<<(first+run)
	}
	for i, chosen := range []bool{b.Sign, b.Exponent, b.Mantissa} {
		if chosen {
			parts = append(parts, []string{"sign", "exponent", "mantissa"}[i])
		}
	}
	return strings.Join(parts, ",")
}

// MarshalText writes [Bits.String].
func (b Bits) MarshalText() ([]byte, error) { return []byte(b.String()), nil }

// UnmarshalText reads what MarshalText writes.
func (b *Bits) UnmarshalText(text []byte) (err error) {
	*b = Bits{}
	if len(text) > 0 {
		*b, err = ParseBits(string(text))
	}
	return err
}

// FlippedFormats has the format of each tensor, or of each hidden layer's values, whose bits can flip.
func (b Behaviour) FlippedFormats(net *models.Network) (formats []models.Precision) {
	if b.Model.OnStored() {
		for _, t := range NewAtlas(net).Tensors() {
			formats = append(formats, t.Format)
		}
		return formats
	}
	for _, layer := range net.HiddenLayers() {
		formats = append(formats, net.Node(layer.Node).Held().Format)
	}
	return formats
}
