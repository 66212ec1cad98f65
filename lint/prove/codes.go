package prove

import (
	"ftnet/lint/prove/internal/attack"
	"ftnet/lint/prove/internal/core/prepared"
)

// codesOverLinear is how many linear bounds' work a listing of input codes may take. Near its end a search
// gains nothing from lines, which allow for half a step of rounding in every neuron.
const codesOverLinear = 30

// listCodes settles a case of an integer network by trying all its input codes, if there are few enough.
func (w *worker) listCodes(c *openCase) (found attack.Found, listed bool) {
	codes, most := w.core.Codes(c.Case), codesOverLinear*w.linearCost(c.Space())
	if codes > most || codes*(w.integerCost(c.Space())+float64(w.net.MultiplyAdds+prepared.CostCall)) > most {
		return found, false
	}
	worst, input := w.core.ListCodes(c.Case)
	if worst.Complete {
		c.next = exhausted
	}
	return attack.Found{Input: input, Faults: worst.Faults, Harm: worst.Harm}, worst.Complete
}
