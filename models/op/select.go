package op

import (
	"fmt"
	"slices"

	"ftnet/models"
)

// Select copies values, which is what slices, transposes, concatenations and padding do.
type Select struct {
	In   int
	From []int // for each output, the input that it copies, or Zero
}

// Zero stands for padding in a [Select].
const Zero = -1

// Copy selects all of n values, in order.
func Copy(n int) *Select {
	s := &Select{In: n, From: make([]int, n)}
	for i := range s.From {
		s.From[i] = i
	}
	return s
}

func (s *Select) Kind() string                     { return "select" }
func (s *Select) Role() models.Role                { return models.Routes }
func (s *Select) Size() (in, out int)              { return s.In, len(s.From) }
func (s *Select) Parameters() []*models.Parameter  { return nil }
func (s *Select) Eval(dst, src []float64)          { evalRows(s, dst, src) }
func (s *Select) Offset(int) (value, size float64) { return 0, 0 }

// Copies says that codes pass through it as they are.
func (s *Select) Copies() {}

func (s *Select) Validate() error {
	if slices.ContainsFunc(s.From, func(from int) bool { return from < Zero || from >= s.In }) {
		return fmt.Errorf("it selects a value beyond the %d that it takes", s.In)
	}
	return nil
}

func (s *Select) Row(terms []models.Term, i int) []models.Term {
	if s.From[i] == Zero {
		return terms
	}
	return append(terms, models.Term{At: s.From[i], Weight: 1})
}
