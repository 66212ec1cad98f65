package models

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/x448/float16"
)

func TestFlips(t *testing.T) {
	inf := math.Inf(1)
	for _, c := range []struct {
		format  Precision
		x       float64
		bit     int
		flipped float64
	}{
		{Float32, 1, 31, -1}, {Float32, 1, 30, inf}, {Float32, 1, 23, 0.5}, {Float32, 1, 0, 1 + 0x1p-23}, {Float32, 0, 30, 2}, {Float32, 0.5, 30, 0x1p127},
		{Float16, 1, 14, inf}, {Float16, 0.5, 14, 32768}, {Float16, 1, 9, 1.5}, {Float16, 0, 0, 0x1p-24}, {Float16, 1 + 0x1p-11, 15, -1},
		{BFloat16, 1, 14, inf}, {BFloat16, 1, 6, 1.5}, {BFloat16, 1 + 0x1p-8, 15, -1}, {BFloat16, 1 + 3*0x1p-8, 15, -1 - 0x1p-6},
		{Int8, 6, 0, 4}, {Int8, 6.9, 7, 6 - 256}, {Int8, -2, 7, 254}, {Int8, 1000, 0, 252},
	} {
		if got := (Coding{Format: c.format, Scale: 2}).Flip(c.x, 1<<c.bit); got != c.flipped {
			t.Errorf("bit %d of %v as %s gives %v, want %v", c.bit, c.x, c.format, got, c.flipped)
		}
	}
	if got := (Coding{Format: Float32}).Flip(1.5, 1<<30); !math.IsNaN(got) {
		t.Errorf("bit 30 of 1.5 gives %v, want NaN", got)
	}
}

func TestParseBits(t *testing.T) {
	if got, _ := Float16.ParseBits("Sign, exponent,0-1,1"); !slices.Equal(got, []int{0, 1, 10, 11, 12, 13, 14, 15}) {
		t.Errorf("got %v", got)
	}
	for _, text := range []string{"8", "-1", "3-2", "exponent", "1-", "x"} {
		if bits, err := Int8.ParseBits(text); err == nil {
			t.Errorf("%q was read as %v", text, bits)
		}
	}
}

// Every float16 is tried, with the numbers at and beside the midpoint to the next.
func TestFloat16RoundsAsTheLibraryDoes(t *testing.T) {
	for high := range uint32(1 << 20) {
		for _, low := range []uint32{0, 1, 0xfff} {
			x := math.Float32frombits(high<<12 | low)
			if got, want := float16Code(x), float16.Fromfloat32(x).Bits(); got != want && !math.IsNaN(float64(x)) {
				t.Fatalf("%v has the code %#x, want %#x", x, got, want)
			}
		}
	}
}

var flippable = []Coding{{Format: Float32}, {Format: Float16}, {Format: BFloat16}, {Int8, 0.02, -7}, {Uint8, 0.02, 130}, {Int32, 0.001, 0}}

func TestReachIsWhatTheFlipsReach(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for trial := range 3000 {
		c, n := flippable[trial%len(flippable)], 1+rng.IntN(3)
		x, open := c.Flip(rng.NormFloat64()*float64(rng.IntN(3)), 0), uint32(1)<<(c.Format.Bits()-1)*uint32(rng.IntN(2))
		for range 6 {
			open |= 1 << rng.IntN(c.Format.Bits())
		}
		want := Point(x)
		for mask := open; mask != 0; mask = (mask - 1) & open {
			if bits.OnesCount32(mask) <= n {
				want = want.Hull(Point(c.Flip(x, mask)))
			}
		}
		if !want.Bounded() {
			want = Everything()
		}
		if got := c.Reach(x, open, n); got != want {
			t.Fatalf("%d flips of %#x in %v as %v reach %v, not %v", n, open, x, c, want, got)
		}
	}
}

func TestFlippedHoldsEveryFlipOfARange(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for trial := range 6000 {
		c := flippable[trial%len(flippable)]
		lo, bit := rng.NormFloat64()*float64(rng.IntN(3)), rng.IntN(c.Format.Bits())
		v := Interval{lo, lo + math.Pow(10, -8*rng.Float64())*float64(rng.IntN(3))}
		got := c.Flipped(v, bit)
		for _, x := range []float64{v.Lo, v.Hi, v.Clamp(0), v.Lo + v.Width()*rng.Float64()} {
			if flipped := c.Flip(x, 1<<bit); !got.Contains(flipped) && got != Everything() || v.Lo == v.Hi && x != 0 && got.Bounded() && got != Point(flipped) {
				t.Fatalf("bit %d of %v in %v as %v gives %v, and the range is %v", bit, x, v, c, flipped, got)
			}
		}
	}
}

func TestFlipRunIsExact(t *testing.T) {
	for bit := range 6 {
		for lo := range uint32(64) {
			least, greatest := uint32(math.MaxUint32), uint32(0)
			for hi := lo; hi < 64; hi++ {
				least, greatest = min(least, hi^1<<bit), max(greatest, hi^1<<bit)
				if gotLeast, gotGreatest := flipRun(lo, hi, bit); gotLeast != least || gotGreatest != greatest {
					t.Fatalf("bit %d of %d…%d gives %d…%d, not %d…%d", bit, lo, hi, gotLeast, gotGreatest, least, greatest)
				}
			}
		}
	}
}
