// Package repair takes a lint job through package harden to a new file and its verdict.
package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"ftnet/configs"
	"ftnet/internal/version"
	"ftnet/lint"
	"ftnet/lint/audit"
	"ftnet/lint/harden"
	"ftnet/lint/prove"
	"ftnet/lint/report"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/modelfile"
	"ftnet/models/op"
)

// Options are what a repair takes besides the job's own settings.
type Options struct {
	Output       string // may be the job's own file
	ExtraNeurons *int
	Clip         bool
	Progress     func(prove.Progress)
}

// Load reads a model as its file has it, whatever number format the settings name. With no count it asks about one fault.
func Load(path string, settings configs.Lint) (*lint.Job, error) {
	settings.NumberFormat = ""
	job, err := lint.Open(path, settings)
	if err != nil {
		return nil, err
	}
	if err := job.ReadData(); err != nil {
		return nil, err
	}
	if err := job.Settle(); err != nil {
		return nil, err
	}
	if listed := job.Terms.Protected; listed != nil && listed.Files != nil && !job.Model.Network.Coded() {
		return nil, fmt.Errorf("--protect %s lists single values of %s, which a repair moves and changes: name whole tensors or bit positions, "+
			"such as output-layer or w1^exponent", listed.Files[0].Path, path)
	}
	if job.Terms.Count == nil {
		job.Settings.Faults, job.Terms.Count = fault.Count{1}, fault.Count{1}
	}
	return job, nil
}

// Run hardens a job's model and saves it. The time limit counts from started.
func Run(ctx context.Context, job *lint.Job, started time.Time, options Options) (*report.Hardening, error) {
	h := &hardening{Options: options, job: job, clock: newClock(job, started)}
	return h.run(ctx)
}

// hardening is one such run.
type hardening struct {
	Options
	job   *lint.Job
	clock clock

	revision *modelfile.Revision
	settings configs.Lint // for the new file
}

// run lints the new file's bytes before it saves them, so a run that is interrupted leaves nothing.
func (h *hardening) run(ctx context.Context) (*report.Hardening, error) {
	request, err := h.request()
	if err != nil {
		return nil, err
	}
	repair, err := harden.Harden(ctx, request)
	if err != nil {
		return nil, err
	}
	draft, err := h.revision.Draft(repair.Exact, h.record(repair, request.ConstantOver))
	if err != nil {
		return nil, err
	}
	after, err := lint.LoadModel(h.Output, draft.Model, h.settings)
	if err != nil {
		return nil, err
	}
	summary := &report.Hardening{Repair: repair, Differences: h.differences(draft.Model, repair.Clipping)}
	aimed := request.Budget != nil || request.MinAccuracy != nil || request.Property != nil
	summary.After, err = h.assess(ctx, after, repair.HeldOut, h.clock.forNewFile(aimed && repair.Shortfall == ""))
	if err == nil {
		summary.Before, err = h.assess(ctx, h.job, repair.HeldOut, h.clock.forLint(2.0/3))
	}
	if ctx.Err() != nil {
		return nil, harden.ErrInterrupted
	} else if err != nil {
		return nil, err
	}
	if aimed && summary.After.Result.Verdict() == prove.Certified {
		repair.Shortfall = "" // the lint had longer than the search's proofs
	}
	return summary, draft.Save()
}

// request asks the question that a lint of the new file will ask.
func (h *hardening) request() (harden.Request, error) {
	rewritten, err := h.rewritten()
	if err != nil {
		return harden.Request{}, err
	}
	request := harden.Request{
		Question: rewritten.Question(), ConstantOver: constantOver(rewritten.Terms), ExtraNeurons: h.ExtraNeurons, Time: h.clock.forSearch(),
		Store: func(net *models.Network) (*models.Network, error) {
			draft, err := h.revision.Draft(net, models.Record{})
			if err != nil {
				return nil, err
			}
			return draft.Network, nil
		},
	}
	request.Network, request.BeforeHead = h.job.Model.Network, rewritten.Terms.BeforeHead
	if h.Clip {
		request.Clip = limitSource(rewritten)
	}
	// Each proof on the way gets half of a lint's limit, so that linting the result proves it again with ease.
	request.Limits = prove.Limits{Time: h.clock.forProof(), Work: (h.settings.WorkLimit + 1) / 2, Progress: h.Progress}
	if h.ExtraNeurons != nil && h.settings.Epsilon == nil && h.settings.MinCertifiedAccuracy == nil {
		// The user asked for neurons. A threshold that is only in the record may well be met with none.
		request.Budget, request.MinAccuracy = nil, nil
	}
	return request, nil
}

// limitSource has a box only if one was stated. The data's extent and a property's regions say nothing of
// other inputs, and the extent's corners would give useless limits.
func limitSource(job *lint.Job) *harden.LimitSource {
	source := &harden.LimitSource{Classifier: job.Classifies()}
	if from := job.Terms.BoxSource; from != audit.Measured && from != audit.OfProperty {
		source.Box = job.Terms.Box
	}
	if job.Data != nil {
		source.Rows = job.Data.Inputs
	}
	return source
}

// rewritten is the job for the new file with no neuron split. It refuses a model that would escape,
// in a new file, something that keeps it from being judged.
func (h *hardening) rewritten() (_ *lint.Job, err error) {
	old, given := h.job.Model, h.job.Settings
	if !h.job.Confirmed() {
		return nil, fmt.Errorf("a hardened file would state that the model is a plain chain, which is not confirmed. %s: "+
			"add --reference FILE with varied rows, or vouch for the chain with --layer-order", old.Doubt)
	}
	if h.job.Terms.Spec != nil && h.job.Unjudged != nil { // the copies would be chosen for what may be another question
		return nil, errors.New("it cannot be judged. " + h.job.Unjudged[0])
	}
	h.revision, err = modelfile.Revise(h.job.Path, old, modelfile.Options{Select: given.Select, InputShape: given.InputShape}, h.Output)
	if err != nil {
		return nil, err
	}
	h.settings = given
	h.settings.Activations, h.settings.Select, h.settings.LayerOrder = nil, h.revision.Select, nil // the new file records them
	h.settings.Reference = ""                                                                      // it has confirmed the old file
	draft, err := h.revision.Draft(old.Network, old.Record)
	if err != nil {
		return nil, err
	}
	draft.Record = h.record(&harden.Repair{Network: draft.Network, Changes: models.PerOutput{0}}, nil)
	job, err := lint.LoadModel(h.job.Path, draft.Model, h.settings)
	if err != nil {
		return nil, err
	}
	if clip := droppedClip(old, draft.Model); clip != nil && !within(job, clip) {
		return nil, fmt.Errorf("it clips its inputs to %.200s, which a state dict cannot do, and the range or the rows reach outside that: "+
			"write .onnx, or give --input-range or --data within it", clip)
	}
	for _, cause := range h.job.Unjudged {
		if !slices.Contains(job.Unjudged, cause) {
			return nil, errors.New("it cannot be judged, and a hardened file would no longer show why. " + cause)
		}
	}
	return job, nil
}

// droppedClip is the box that the old model clips its inputs to, if the new one does not.
func droppedClip(old, written *modelfile.Model) models.Box {
	if _, kept := op.Unclipped(written.Network); kept != nil {
		return nil
	}
	_, clip := op.Unclipped(old.Network)
	return clip
}

// within reports whether the limits hold a job's box and its rows.
func within(job *lint.Job, limits models.Box) bool {
	boxes := []models.Box{job.Terms.Box}
	if job.Data != nil {
		boxes = append(boxes, job.Data.Inputs.Extent())
	}
	return !slices.ContainsFunc(boxes, func(box models.Box) bool { return !slices.Equal(clipped(box, limits), box) })
}

// constantOver is the box on which a neuron must be constant to go. A data set's extent only
// samples the inputs, so it is widened: a neuron that is merely silent on the data stays.
func constantOver(terms audit.Terms) models.Box {
	if terms.BoxSource == audit.OfProperty {
		return nil // the network is used outside the property's regions too
	}
	if terms.BoxSource != audit.Measured {
		return terms.Box
	}
	margin, box := 0.0, make(models.Box, len(terms.Box))
	for _, v := range terms.Box {
		margin = max(margin, 2*v.Width(), v.Magnitude())
	}
	for j, v := range terms.Box {
		box[j] = models.Interval{Lo: v.Lo - margin, Hi: v.Hi + margin}
	}
	return box
}

// record is the old file's, brought up to date. Removed neurons were proved constant over the box.
func (h *hardening) record(repair *harden.Repair, box models.Box) models.Record {
	old := h.job.Model
	record, notes := old.Record, map[string]string{}
	record.Hardened, record.HeadUnknown = true, h.job.HeadUnknown()
	if (len(repair.Removed) > 0 || repair.Clipping != nil) && h.job.Terms.BoxSource == audit.Given {
		record.Box = box // outside it, the removed neurons may not be constant, and the others may reach their limits
	}
	if t := h.job.Terms; !t.Model.Paper() && t.Spec == nil && t.Radius == 0 { // a record has no place for those
		record.Requirement = requirementOf(h.job)
	}
	if _, clip := op.Unclipped(old.Network); clip != nil {
		record.Box = clipped(record.Box, clip)
	}
	// Limits from rows may change the function anywhere else, so a recorded ε′ is left to show as out of date.
	if record.Nominal != nil && record.Nominal.Fits(old.Network) && (repair.Clipping == nil || repair.Clipping.Proved) {
		nominal := *record.Nominal
		nominal.Error, nominal.Network = slices.Clone(nominal.Error), repair.Network.Digest()
		for k := range old.Network.Outputs() {
			at := k % len(nominal.Error)
			nominal.Error[at] = max(nominal.Error[at], record.Nominal.Error[at]+repair.Changes.Of(k))
		}
		record.Nominal = &nominal
	}
	if record.Provenance != nil {
		maps.Copy(notes, record.Provenance.Notes)
	}
	notes["hardened_from_sha256"] = old.SHA256
	record.Provenance = &models.Provenance{Tool: "ftlint harden", Version: version.Number, Notes: notes}
	return record
}

// requirementOf is what a job asks, with what it takes to be protected.
func requirementOf(job *lint.Job) *models.Requirement {
	terms := job.Terms
	r := terms.Requirement()
	r.Epsilon, r.MinCertifiedAccuracy, r.Scope = terms.Epsilon, terms.MinCertifiedAccuracy, job.Settings.Scope
	if terms.NominalSource == audit.Given {
		r.NominalError = terms.NominalError
	}
	if old := job.Model.Record.Requirement; old != nil {
		r.FaultRate, r.Scope = old.FaultRate, cmp.Or(r.Scope, old.Scope)
	}
	return r
}

// clipped is what clipping makes of a box, of which nil is unlimited.
func clipped(box, limits models.Box) models.Box {
	result := slices.Clone(limits)
	for j, v := range box {
		result[j] = models.Interval{Lo: limits[j].Clamp(v.Lo), Hi: limits[j].Clamp(v.Hi)}
	}
	return result
}

// assess lints a model, and proves its accuracy on the rows that were held out.
func (h *hardening) assess(ctx context.Context, job *lint.Job, heldOut []int, limit time.Duration) (_ report.Assessed, err error) {
	assessed := report.Assessed{Neurons: job.Model.Network.Neurons(), MultiplyAdds: job.Model.Network.MultiplyAdds()}
	assessed.Result, err = job.Run(ctx, lint.Options{Progress: h.Progress, Time: &limit})
	q := job.Question()
	if err != nil || heldOut == nil || q.Labels == nil { // recorded rows may not be found from the new file's folder
		return assessed, err
	}
	labels := q.Labels
	q.Rows, q.Labels, q.Budget, q.MinAccuracy = q.Rows.Pick(heldOut), nil, nil, nil
	for _, row := range heldOut {
		q.Labels = append(q.Labels, labels[row])
	}
	answer, _, err := prove.Decide(ctx, q, prove.Limits{Time: h.clock.forLint(1.0 / 3), Work: h.settings.WorkLimit})
	if err == nil {
		assessed.HeldOutCertified = new(float64(answer.Rows.Certified) / float64(len(heldOut)))
	}
	return assessed, err
}
