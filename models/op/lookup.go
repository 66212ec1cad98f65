package op

import (
	"errors"
	"math"
	"slices"

	"ftnet/internal/rounding"
	"ftnet/models"
)

// Codes is the number of 8-bit codes.
const Codes = 256

// Lookup is any function of each value's code, such as an integer tanh. It may also depend on the
// code of a stored constant, as an integer normalisation or PReLU does.
type Lookup struct {
	Repeat   // lays By over the values
	Name     string
	Part     models.Role // Activates, or Adjusts for what only scales or changes the coding
	K        float64     // see [models.Quantised.Gain]
	From, To models.Coding
	By       models.Parameter // has no values, or has one 8-bit coding
	// Table has the output's code for each code of the input, from the least. With By, it has such a
	// row for each code of that.
	Table []int16
}

// Tabulate lists a function's results for all codes of a, in one row for each code of b. Without a
// format in b, there is one row. Results are clipped to the codes of to.
func Tabulate(a, b, to models.Coding, function func(a, b int32) int32) []int16 {
	firstA, _ := a.Limits()
	lo, hi := to.Limits()
	firstB, rows := int32(0), int32(1)
	if b.Format != "" {
		firstB, _ = b.Limits()
		rows = Codes
	}
	table := make([]int16, rows*Codes)
	for i := range int32(len(table)) {
		table[i] = int16(min(max(function(firstA+i%Codes, firstB+i/Codes), lo), hi))
	}
	return table
}

func (l *Lookup) Kind() string          { return l.Name }
func (l *Lookup) Role() models.Role     { return l.Part }
func (l *Lookup) Coding() models.Coding { return l.To }
func (l *Lookup) Gain() float64         { return l.K }

func (l *Lookup) Range() models.Interval {
	if l.By.Values != nil {
		return l.To.Range()
	}
	return tableRange(l.To, l.Table)
}

func tableRange(to models.Coding, table []int16) models.Interval {
	return models.Interval{Lo: to.Value(int32(slices.Min(table))), Hi: to.Value(int32(slices.Max(table)))}
}

func (l *Lookup) Parameters() []*models.Parameter {
	if l.By.Values == nil {
		return nil
	}
	return []*models.Parameter{&l.By}
}

func (l *Lookup) Validate() error {
	if l.By.Values == nil && len(l.Table) != Codes || l.By.Values != nil && (len(l.Table) != Codes*Codes || len(l.By.Codings) != 1) {
		return errors.New("its table does not fit its operands")
	}
	err := errors.Join(validateOutput(l.From), validateOutput(l.To), l.validate(l.Parameters()))
	if l.By.Values != nil {
		err = errors.Join(err, validateOutput(l.By.Codings[0]))
	}
	return err
}

func (l *Lookup) Row(terms []models.Term, i int) []models.Term {
	return append(terms, models.Term{At: i})
}

// Place is the place of a value's code among all codes.
func Place(c models.Coding, value float64) int {
	first, _ := c.Limits()
	return int(c.Code(value) - first)
}

// TableOf is the row of the table that output i uses.
func (l *Lookup) TableOf(i int) []int16 {
	if l.By.Values == nil {
		return l.Table
	}
	return l.Table[Place(l.By.Codings[0], l.of(&l.By, i))*Codes:][:Codes]
}

func (l *Lookup) at(i int, src []float64) float64 {
	return l.To.Value(int32(l.TableOf(i)[Place(l.From, src[i])]))
}

func (l *Lookup) single() func(int, []float64) float64 { return l.at }

func (l *Lookup) Eval(dst, src []float64) {
	for i := range src {
		dst[i] = l.at(i, src)
	}
}

func (l *Lookup) Enclose(dst, x []models.Interval) {
	for i := range x {
		dst[i] = tableRange(l.To, l.TableOf(i)[Place(l.From, x[i].Lo):Place(l.From, x[i].Hi)+1])
	}
}

// Linearise takes the chord's slope, and at a point that of the codes around it.
func (l *Lookup) Linearise(dst []models.Tangent, x []models.Interval) {
	const around = 4
	first, _ := l.From.Limits()
	for i := range x {
		table, lo, hi := l.TableOf(i), Place(l.From, x[i].Lo), Place(l.From, x[i].Hi)
		from, to, slope := lo, hi, 0.0
		if x[i].Lo == x[i].Hi {
			from, to = max(lo-around, 0), min(hi+around, Codes-1)
		}
		if from < to {
			slope = float64(table[to]-table[from]) * l.To.Scale / (float64(to-from) * l.From.Scale)
		}
		rest := models.Interval{Lo: math.Inf(1), Hi: math.Inf(-1)}
		for place := lo; place <= hi; place++ {
			rest = rest.Hull(models.Point(l.To.Value(int32(table[place])) - slope*l.From.Value(first+int32(place))))
		}
		size := l.To.Range().Magnitude() + math.Abs(slope)*l.From.Range().Magnitude()
		dst[i] = models.Tangent{From: i, Slope: slope, Rest: rest.Widen(rounding.Proof.Sum(2, size))}
	}
}

// Spread is at most the steepest step for each code that an input can move by.
func (l *Lookup) Spread(dst, off []float64, x []models.Interval) {
	for i := range x {
		table, steepest := l.TableOf(i)[Place(l.From, x[i].Lo):Place(l.From, x[i].Hi)+1], int16(0)
		for k := 1; k < len(table); k++ {
			steepest = max(steepest, table[k]-table[k-1], table[k-1]-table[k])
		}
		codes := min(math.Round(off[i]/l.From.Scale), Codes)
		dst[i] = spreadUnlessStill(min(tableRange(l.To, table).Width(), codes*float64(steepest)*l.To.Scale), off[i])
	}
}

// Rounding is none, since the operator is the runtime's own arithmetic.
func (l *Lookup) Rounding(dst []float64, _ []models.Interval, _ rounding.Format) { clear(dst) }
