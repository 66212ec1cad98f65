package advice

import (
	"slices"

	"ftnet/configs"
	"ftnet/lint/audit"
	"ftnet/models"
	"ftnet/models/dataset"
	"ftnet/models/op"
)

// TuneFlags are those of ftlint that fttrain tune takes.
const TuneFlags = configs.ModelFlags | configs.DataFlags | configs.FaultFlags | configs.HardwareFlags | configs.RequirementFlags

// Splits reports whether copies of neurons share the faults out. They can drift alike, a share
// of a flipped exponent is still huge, and harden takes no list of single bits and no failure rate.
func Splits(net *models.Network, t *audit.Terms) bool {
	return t.Drift == 0 && t.MaxFIT == nil && (t.Protect != nil || !flipsExponents(net, t)) && (t.Protected == nil || t.Protected.Files == nil)
}

// protectsByName reports whether the terms name tensors or bits of the file, which training does not know.
func protectsByName(t *audit.Terms) bool {
	return slices.ContainsFunc(t.Protect, func(name string) bool { return !slices.Contains([]string{"biases", "weights", "output-layer"}, name) })
}

// TunesOnData reports whether there are rows to learn from. Those that a model records as its test rows are not.
func TunesOnData(t *audit.Terms, given configs.Lint, record models.Record, rows *dataset.Set) bool {
	if rows == nil || given.Data == "" && record.Data.Holdout == 0 {
		return false
	}
	if t.Task == models.Classification {
		return rows.Labels != nil && t.MinCertifiedAccuracy != nil
	}
	return rows.Targets.Cols > 0
}

// TuneObstacle says why fttrain tune cannot work towards the terms, or is empty.
func TuneObstacle(net *models.Network, t *audit.Terms, given configs.Lint, record models.Record, rows *dataset.Set) string {
	onData := TunesOnData(t, given, record, rows)
	switch err := op.Trainable(net); {
	case net.Coded():
		return "it is quantised: tune the float model that it was made from"
	case err != nil:
		return err.Error()
	case t.Spec != nil:
		return "training does not aim at a property: use ftlint harden --spec, or leave --spec out"
	case t.Radius > 0:
		return "training does not aim at a radius: use ftlint harden --radius, or leave --radius out"
	case t.Budget == nil && t.MinCertifiedAccuracy == nil:
		return "there is nothing to aim for: add --epsilon or --min-certified-accuracy"
	case t.Budget != nil && slices.Min(t.Budget) <= 0:
		return "its own error leaves nothing of ε for faults: raise --epsilon, or add --nominal-error 0 if that error is noise in the targets"
	case t.BeforeHead:
		return "training measures what the model returns: leave out --before-head"
	case t.MaxFIT != nil:
		return "training aims at a count of faults, and not at a failure rate"
	case flipsExponents(net, t):
		return "no training limits a flip in a float's exponent: add --bits sign,mantissa, or use ftlint harden --clip"
	case protectsByName(t):
		return "training protects only whole kinds of value: give --protect as biases, weights or output-layer"
	case onData:
		return ""
	case t.MinCertifiedAccuracy != nil || t.Scope == configs.DataScope:
		return "a requirement on rows needs rows to train on: add --data FILE, with targets or labels"
	case net.Head.Softmax != "":
		return "a model that ends in a softmax is trained on labels: add --data FILE and --min-certified-accuracy A"
	case t.Box == nil || !t.Box.Bounded():
		return "there is nothing to train on: add --input-range=LO:HI, or --data FILE with targets"
	}
	return ""
}
