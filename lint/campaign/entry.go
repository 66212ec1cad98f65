package campaign

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/internal/plain"
	"ftnet/lint"
	"ftnet/lint/audit"
	"ftnet/lint/rules"
	"ftnet/models"
)

// Judge runs a listed requirement that is a campaign. A result holds its own error.
func Judge(ctx context.Context, path string, settings configs.Lint, options Options) *audit.Result {
	result, err := judge(ctx, path, settings, options)
	if err != nil && !strings.Contains(err.Error(), path) {
		err = fmt.Errorf("%s: %w", path, err)
	}
	if err != nil {
		return lint.UnreadFor(path, settings.Listing, err)
	}
	return result
}

func judge(ctx context.Context, path string, settings configs.Lint, options Options) (*audit.Result, error) {
	own, err := SettingsOf(settings)
	if err != nil {
		return nil, err
	}
	levels, err := rules.LevelsOf(settings.Rules)
	if err != nil {
		return nil, err
	}
	baseline, err := audit.ReadBaseline(settings.Baseline, path, settings.Listing.ID)
	if err != nil {
		return nil, err
	}
	job, err := lint.Open(path, settings)
	if err == nil {
		err = job.ReadData()
	}
	if err != nil {
		return nil, err
	}
	study, err := Run(ctx, job, own, options)
	if err != nil {
		return nil, err
	}
	result := study.Entry(options.Charts)
	result.Findings = rules.CheckCampaign(result, baseline, levels)
	return result, nil
}

// Question is all that a listed or stored campaign asks of a job's network and rows, wherever each setting came from.
// It is fit for JSON, and names files by their hashes.
func Question(job *lint.Job) (any, error) {
	s, err := SettingsOf(job.Settings)
	if err != nil {
		return nil, err
	}
	if job.Data == nil {
		return nil, errNoRows
	}
	plans, protected, err := s.plans(job)
	if err != nil {
		return nil, err
	}
	if list := plans[0].List; list != nil {
		list.Path = ""
	}
	limit, err := ParseShare("max-sdc-rate", s.MaxSDCRate)
	return map[string]any{
		"plans": plans, "protected": audit.Terms{Protected: protected}.ProtectedItems(), "max_sdc_rate": limit,
		"confidence": job.Confidence(), "head": !job.MeasuredNetwork().Head.None(), "classifier": newSubject(job).Classifier,
	}, err
}

// Entry is a whole study as an entry of a report, which the formats of lint results can write.
func (s *Study) Entry(charts bool) *audit.Result {
	// A shard from 0.1.0 has no outline.
	r := *cmp.Or(s.Outline, &audit.Result{Widths: s.Widths, Activations: s.Activations, InputShape: s.InputShape})
	d := s.Document()
	r.Path, r.SHA256, r.Version, r.Hardened, r.Quantised, r.Chain = s.Model.Path, s.Model.SHA256, s.Tool, s.Hardened, s.Quantised, s.InputShape == nil
	r.Layers, r.Findings = []audit.Layer{}, []audit.Finding{}
	r.Campaign = &audit.Campaign{Verdict: d.Verdict, MaxSDCRate: s.MaxSDCRate, Confidence: s.Confidence, Protected: s.Protected, Shared: s.Shared, Runs: d.Sweep}
	if d.Run != nil {
		r.Campaign.Runs = []*audit.Run{d.Run}
	}
	r.Data = &audit.Data{Path: s.Data.Path, SHA256: s.Data.SHA256, Rows: s.Campaigns[0].Rows}
	if s.Labels != nil {
		r.Data.Labels, r.Data.LabelsSHA256 = s.Labels.Path, s.Labels.SHA256
	}
	if charts {
		r.Harm = d.Harm
	} else {
		r.Graph = nil
	}
	r.Claim, r.Assumptions = s.claim(r.Campaign), append(slices.Clone(s.Assumptions), DescribeStanding(s, s.Campaigns[0].Plan))
	if s.Settings != nil {
		r.Settings = maps.Clone(s.Settings)
		if s.MaxSDCRate != nil {
			r.Settings["max-sdc-rate"] = fmt.Sprint(*s.MaxSDCRate)
		}
		r.Command = command(s.Model.Path, r.Settings, s.Shared)
	}
	return &r
}

// unrivalled are the settings that mean the same as a flag and as a default.
var unrivalled = []string{
	"activation", "select", "input-shape", "layer-order", "rounding", "reference", "number-format",
	"data", "labels", "target", "task", "input-range", "seed", "confidence", "ignore-recorded", "before-head", "float64", "top",
}

// command runs the campaign again. Defaults go in variables, which give way to rivals as they did.
func command(path string, values map[string]string, shared []string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	variables, arguments := "", []string{"ftlint", "inject", path}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch text := values[name]; {
		case name == "baseline" || name == "rule":
		case slices.Contains(shared, name) && !slices.Contains(unrivalled, name):
			variables += configs.VariableName(name) + "=" + plain.Command(text) + " "
		case text == "true" && name != "data" && name != "target" && name != "select":
			arguments = append(arguments, "--"+name)
		case text == "false" || strings.HasPrefix(text, "-"):
			arguments = append(arguments, "--"+name+"="+text)
		default:
			arguments = append(arguments, "--"+name, text)
		}
	}
	return variables + plain.Command(append(arguments, "--config=")...)
}

// claim says what the campaign that did most harm measured.
func (s *Study) claim(c *audit.Campaign) string {
	r := c.Worst()
	opening, kind := "With "+DescribeSources(r.Plan)+InLayers(r.Plan.Layers), "measured, not proved"
	if len(c.Runs) > 1 {
		opening += fmt.Sprintf(", the worst of %d campaigns", len(c.Runs))
	}
	if r.Sampled {
		kind = "sampled, not proved"
	}
	caveats := []string{kind}
	if s.Rounding != "" {
		caveats = append(caveats, fmt.Sprintf("in int8 with %s rounding", s.Rounding))
	}
	if s.Quantised != nil {
		caveats = append(caveats, "about a copy, not the file")
	}
	if s.Protected != nil {
		caveats = append(caveats, "protected memory does not fail: "+strings.Join(s.Protected.What, ", "))
	}
	return fmt.Sprintf("%s, over %s on the %s, %s (%s).", opening, figure.Count(int(r.Trials), "trial"), figure.Count(r.Rows, "row"), finding(c, r), strings.Join(caveats, "; "))
}

func finding(c *audit.Campaign, r *audit.Run) string {
	within := func(interval *models.Interval, show func(float64) string) string {
		if interval == nil || !interval.Bounded() {
			return ""
		}
		return fmt.Sprintf(" (%s to %s at %.10g%% confidence)", show(interval.Lo), show(interval.Hi), 100*c.Confidence)
	}
	var text string
	switch harm := r.Harm(); {
	case harm == nil && r.Mean == nil:
		return "every row gave NaN or Inf"
	case harm == nil:
		text = fmt.Sprintf("the outputs move by %s on average%s, and by %s at the most seen", figure.Near(*r.Mean), within(r.MeanCI, figure.Rough), figure.Near(*r.Max))
		if *r.NonFinite > 0 {
			text += fmt.Sprintf(", apart from the %s of answers with a NaN", figure.Percent(*r.NonFinite))
		}
	case r.Gated == nil && *r.NonFinite == 0:
		text = fmt.Sprintf("%s of the answers get another class%s", figure.Percent(*harm), within(r.SDCCI, figure.Percent))
	default:
		text = figure.Percent(*harm) + " of the answers get another class or a NaN"
	}
	if r.Gated != nil {
		upper, limit := figure.Beside(100**r.Gated, 100**c.MaxSDCRate)
		if r.Sampled {
			text += fmt.Sprintf(", and up to %s%% at %.10g%% confidence", upper, 100*c.Confidence)
		}
		text += fmt.Sprintf(", which is %s the limit of %s%%", map[audit.Gate]string{audit.Met: "within", audit.NotMet: "over"}[c.Verdict], limit)
	}
	if chips := r.Chips; chips != nil {
		text += fmt.Sprintf("; %s of the chips%s keep an accuracy of %s", figure.Percent(chips.Share), within(chips.ShareCI, figure.Percent), figure.Percent(chips.MinAccuracy))
	}
	return text
}
