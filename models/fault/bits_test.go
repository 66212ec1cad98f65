package fault_test

import (
	"testing"

	"ftnet/models"
	"ftnet/models/fault"
)

func TestAFieldIsOtherBitsInEachFormat(t *testing.T) {
	for text, want := range map[string]map[models.Precision]uint32{
		"sign":        {models.Int8: 0x80, models.Int32: 0x8000_0000, models.Float16: 0x8000, models.Float64: 0x8000_0000},
		"exponent":    {models.Int8: 0, models.Float32: 0x7f80_0000, models.Float16: 0x7c00, models.BFloat16: 0x7f80},
		"0,mantissa":  {models.Int8: 1, models.Float32: 0x7f_ffff, models.BFloat16: 0x7f},
		"1,6-9,30-31": {models.Int8: 0xc2, models.Int32: 0xc000_03c2},
		"0-31,sign":   {models.Uint8: 0xff},
	} {
		bits, err := fault.ParseBits(text)
		if err != nil || bits.String() != text {
			t.Errorf("%q reads as %q, %v", text, bits, err)
		}
		for format, mask := range want {
			if got := bits.Of(format); got != mask {
				t.Errorf("%q of %s is %#x, want %#x", text, format, got, mask)
			}
		}
	}
	for _, text := range []string{",", "32", "-1", "5-2", "top"} {
		if bits, err := fault.ParseBits(text); err == nil {
			t.Errorf("%q reads as %q", text, bits)
		}
	}
}
