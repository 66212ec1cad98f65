package configs

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"ftnet/internal/plain"
)

// Listing says which of a model's listed requirements some settings are. It is zero where the config lists none.
type Listing struct {
	ID    string `json:"id,omitempty"`
	Title string `json:"title,omitempty"`
	// Listed has the IDs of all the model's requirements, in order, and LeftOut those that the run was told to pass over.
	Listed  []string `json:"listed,omitempty"`
	LeftOut []string `json:"left_out,omitempty"`
	Config  string   `json:"config,omitempty"` // the file that lists them
}

// DefaultID stands for the requirement that a model has besides its list: in its record, or elsewhere in the config.
const DefaultID = "default"

// RequirementFlag picks requirements by their IDs. Its value noList sets the list aside.
const RequirementFlag, noList = "requirement", "none"

const campaignKey, gateKey = "campaign", "max-sdc-rate"

// thresholds are what make a requirement. No requirement takes one from outside itself.
var thresholds = []string{"epsilon", "min-certified-accuracy", "spec", "max-fit"}

// effortKeys say how hard to try and what to report. They change no question, so a flag may replace them.
var effortKeys = []string{"time-limit", "work-limit", "baseline", ruleOption, "top"}

// AddRequirementFlag defines the flag that picks from a config's list.
func AddRequirementFlag(flags *pflag.FlagSet, help string) {
	flags.StringSlice(RequirementFlag, nil, help)
}

// listed is one item of a config's requirements.
type listed struct {
	id, title  string
	at         string // its dotted key
	isCampaign bool
	values     map[string]string
}

func requirementsField() reflect.StructField {
	text := reflect.TypeFor[string]()
	item := lintSection(CampaignKeys, keyField("id", text), keyField("title", text), keyField(campaignKey, reflect.TypeFor[*bool]()))
	return keyField("requirements", reflect.SliceOf(item))
}

// readRequirements reads a section's list. taken has those that the same models have already.
func readRequirements(d *Document, at string, section reflect.Value, taken []listed) (all []listed, err error) {
	for i, item := range section.FieldByName(fieldName("requirements")).Seq2() {
		r := listed{at: joinKey(at, fmt.Sprint("requirements.", i.Int())), id: item.FieldByName(fieldName("id")).String()}
		r.title = strings.Join(strings.Fields(item.FieldByName(fieldName("title")).String()), " ")
		r.values, err = sectionValues(d, r.at, item)
		if err != nil {
			return nil, err
		}
		r.isCampaign = r.values[gateKey] != ""
		if stated := item.FieldByName(fieldName(campaignKey)).Interface().(*bool); stated != nil {
			r.isCampaign = *stated
		}
		if err := cmp.Or(r.checkID(d, slices.Concat(taken, all)), r.checkKeys(d)); err != nil {
			return nil, err
		}
		all = append(all, r)
	}
	return all, nil
}

func (r listed) checkID(d *Document, taken []listed) error {
	const longest = 64
	switch {
	case r.id == "":
		return d.Errorf(r.at, "give the requirement an ID, such as id: REQ-1")
	case strings.EqualFold(r.id, DefaultID) || strings.EqualFold(r.id, noList):
		return d.Errorf(r.at+".id", "ftlint keeps %q for itself: choose another ID", r.id)
	case strings.ContainsAny(r.id, `,"`) || plain.Line(r.id) != r.id || utf8.RuneCountInString(r.id) > longest:
		return d.Errorf(r.at+".id", "an ID has at most %d characters, and no comma, double quote or line end: put more in a title", longest)
	case slices.ContainsFunc(taken, func(other listed) bool { return strings.EqualFold(other.id, r.id) }):
		return d.Errorf(r.at+".id", "%q is the ID of an earlier requirement, letter case aside: give each its own", r.id)
	}
	return nil
}

// checkKeys refuses a key that the kind of requirement would ignore, and a proof with nothing to prove.
func (r listed) checkKeys(d *Document) error {
	for _, name := range slices.Sorted(maps.Keys(r.values)) {
		switch slip := checkCampaignValue(name, r.values[name]); {
		case r.values[name] == "":
		case slip != nil:
			return d.Errorf(joinKey(r.at, name), "%w", slip)
		case r.isCampaign && !InCampaigns(name):
			return d.Errorf(joinKey(r.at, name), "this is for a proof, and %s is a campaign: give each a requirement of its own", r.id)
		case !r.isCampaign && slices.Contains(CampaignKeys, name):
			return d.Errorf(joinKey(r.at, name), "this is for a campaign, and %s is a proof: add %s, or \"%s: true\" for a campaign with no limit", r.id, gateKey, campaignKey)
		}
	}
	if !r.isCampaign && !slices.ContainsFunc(thresholds, func(name string) bool { return r.values[name] != "" }) {
		return d.Errorf(r.at, "%s has no threshold of its own: give it %s or %s", r.id, strings.Join(thresholds, ", "), gateKey)
	}
	return nil
}

func optionNamed(name string) lintOption {
	if at := slices.IndexFunc(lintOptions, func(o lintOption) bool { return o.name == name }); at >= 0 {
		return lintOptions[at]
	}
	return lintOption{}
}

// listedFor gives a model's requirements: those at the top, then those of each entry that matches it.
func (f lintFile) listedFor(modelPath string) ([]listed, error) {
	var all []listed
	for _, entry := range f.entriesFor(modelPath) {
		for _, r := range entry.requirements {
			if err := r.checkID(f.document, all); err != nil {
				return nil, err
			}
			all = append(all, r)
		}
	}
	return all, nil
}

// Picked is the IDs that --requirement names.
func (s *LintSource) Picked() (ids []string) {
	named, _ := s.flags.GetStringSlice(RequirementFlag) // a command may lack the flag
	for _, id := range named {
		ids = append(ids, strings.TrimSpace(id))
	}
	return ids
}

// SetsListAside reports whether --requirement says to judge a model as if the config listed nothing.
func (s *LintSource) SetsListAside() bool { return slices.Equal(s.Picked(), []string{noList}) }

// ListedIDs gives the IDs in a model's list.
func (s *LintSource) ListedIDs(modelPath string) (ids []string) {
	for _, entry := range s.file.entriesFor(modelPath) {
		for _, r := range entry.requirements {
			ids = append(ids, r.id)
		}
	}
	return ids
}

// Requirements gives the settings of each requirement of a model that the run is to judge. With no list, that
// is what [LintSource.For] gives. recordAsks reports whether the model's record, read so, holds a threshold.
func (s *LintSource) Requirements(modelPath string, recordAsks func(Lint) bool) ([]Lint, error) {
	list, err := s.file.listedFor(modelPath)
	if err != nil {
		return nil, err
	}
	if s.SetsListAside() || list == nil && s.Picked() == nil {
		settings, err := s.For(modelPath)
		return []Lint{settings}, err
	}
	if list == nil {
		return nil, nil
	}
	shared := map[string]string{}
	for _, layer := range s.file.layersFor(modelPath) {
		overlay(shared, layer)
	}
	// A list adds to what the model had to meet without one, and so can drop nothing.
	asked := slices.ContainsFunc(thresholds, func(name string) bool { return shared[name] != "" })
	if base, err := s.For(modelPath); asked || err == nil && recordAsks(base) {
		list = slices.Insert(list, 0, listed{id: DefaultID, title: "Set outside the list, by the config or the model's record"})
	}
	listing := Listing{Config: s.file.path}
	for _, r := range list {
		listing.Listed = append(listing.Listed, r.id)
		if picked := s.Picked(); picked != nil && !HoldsID(picked, r.id) {
			listing.LeftOut = append(listing.LeftOut, r.id)
		}
	}
	var all []Lint
	for _, r := range list {
		if slices.Contains(listing.LeftOut, r.id) {
			continue
		}
		settings, err := s.settle(r, shared)
		if err != nil {
			return nil, fmt.Errorf("requirement %s: %w", r.id, err)
		}
		listing.ID, listing.Title = r.id, r.title
		settings.Listing, settings.Signals = listing, s.file.signalsFor(modelPath)
		all = append(all, settings)
	}
	return all, nil
}

// HoldsID reports whether an ID is among others, in any letter case.
func HoldsID(ids []string, id string) bool {
	return slices.ContainsFunc(ids, func(other string) bool { return strings.EqualFold(other, id) })
}

// overlay lets values replace those before them, except that rules add up.
func overlay(values, stronger map[string]string) {
	for name, text := range stronger {
		if name == ruleOption {
			text = strings.Trim(values[name]+","+text, ",")
		}
		if text != "" {
			values[name] = text
		}
	}
}

// settle lays a requirement's own keys over the config's other settings, and then lets variables and flags in.
func (s *LintSource) settle(r listed, shared map[string]string) (Lint, error) {
	heeded := func(name string) bool {
		return r.isCampaign && InCampaigns(name) || !r.isCampaign && optionNamed(name).name != ""
	}
	values := maps.Clone(shared)
	maps.DeleteFunc(values, func(name, _ string) bool {
		threshold := name == gateKey || slices.Contains(thresholds, name)
		otherRows := name == "labels" && r.values["data"] != ""
		return !heeded(name) || r.id != DefaultID && (threshold || otherRows)
	})
	if r.id != DefaultID {
		values[ignoreRecordedOption] = "true"
	}
	overlay(values, r.values)
	for _, name := range slices.Sorted(maps.Keys(s.outside)) {
		given := s.outside[name]
		// What names the model and the rows may come from outside, unless the requirement has its own.
		subject := optionNamed(name).group&(ModelFlags|FormatFlags|DataFlags) != 0 || name == "seed" || name == "confidence"
		switch {
		case slices.Contains(effortKeys, name) || subject && r.values[name] == "":
			if heeded(name) {
				overlay(values, map[string]string{name: given.text})
			}
		case !heeded(name) && !given.isFlag && !slices.Contains(thresholds, name): // it may be meant for another command
		case !sameSetting(name, values[name], given.text):
			return Lint{}, fmt.Errorf("%s would change it: make the change in %s, or add --%s %s to ask a question of your own", given.from, s.file.path, RequirementFlag, noList)
		}
	}
	settings, err := ParseCampaign(values, nil)
	if !r.isCampaign {
		settings.Campaign = nil
	}
	maps.DeleteFunc(values, func(name, _ string) bool { return r.values[name] != "" || s.outside[name].isFlag })
	settings.Shared = slices.Sorted(maps.Keys(values))
	return settings, err
}

// sameSetting reports whether two texts, such as 3% and 0.03, stand for one value.
func sameSetting(name, a, b string) bool {
	o := optionNamed(name)
	var first, second Lint
	return a == b || a != "" && o.set != nil && o.set(&first, a) == nil && o.set(&second, b) == nil && o.text(&first) == o.text(&second)
}
