package prove

import (
	"math/rand/v2"

	"ftnet/lint/prove/internal/attack"
	"ftnet/lint/prove/internal/core"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models/fault"
)

// attackIsDue gives random restarts a share of the work, which shrinks while they find nothing.
func (e *errorSearch) attackIsDue() bool {
	share := 4.0
	if idle := e.attackRounds - 2*e.lastLuckyAttack; idle > 20 {
		share = min(float64(idle)/2, 40)
	}
	return float64(e.attackWork)*share < float64(e.spent)
}

const (
	startsPerAttack = 12
	leastAttackWork = 15 * workUnit // for a bracket that the tree cannot close
	mostAttacks     = 16
	startWeights    = 2 * workUnit // weights, summed over an attack's starts
	// A sweep for each start may cost this many evaluations of the network.
	attackSweepCost = 100
)

// attackBox attacks random points of the box, and refines the most promising of them.
func (e *errorSearch) attackBox() {
	finds, a := make([]attack.Found, min(2+e.attackRounds, mostAttacks)), e.aim()
	sweeps := e.net.Model == fault.Crash && (!e.net.Integer() || e.net.ByRow() != nil) && e.space.Free() == 1 && e.net.Values-e.net.Outputs() <= attackSweepCost*prepared.CostStreamed
	starts := min(startsPerAttack, 3+3*e.attackRounds, 1+int(startWeights/int64(e.net.MultiplyAdds)))
	work := e.spread(len(finds), func(w *worker, i int) {
		rng := rand.New(rand.NewPCG(e.seed(e.attackRounds), uint64(i)))
		w.attacker.Aim(a.goal, a.count)
		best := attack.Nothing()
		for start := 0; start < starts && (start == 0 || !w.meter.Halted()); start++ {
			if input := e.net.Box.Sample(rng); sweeps {
				best = best.Or(w.worstSingle(e.space, e.goal, input))
			} else {
				best = best.Or(w.attacker.Greedy(input, nil))
			}
		}
		finds[i] = best
		if i == 0 || best.Harm > a.known/3 {
			finds[i] = w.refine(best, e.net.Box)
		}
	})
	e.attackRounds, e.attackWork, e.spent = e.attackRounds+1, e.attackWork+work, e.spent+work
	best := attack.Nothing()
	for _, found := range finds {
		best = best.Or(found)
	}
	e.replay(best, core.NoRow)
	if e.witnessed() > a.known*(1+tolerance) {
		e.lastLuckyAttack = e.attackRounds
	}
}
