package configs

import (
	"maps"
	"slices"
	"strings"
)

// CampaignFlags are the groups that a campaign shares with proofs.
const CampaignFlags = ModelFlags | FormatFlags | DataFlags | FaultFlags | HardwareFlags | RateFlags

// CampaignKeys are the flags of ftlint inject that say which campaign it runs. A listed requirement may set them.
var CampaignKeys = []string{
	"trials", "exhaustive", "weight-faults", "weight-fault-rate", "sites", "layer", "each-layer", "per-row", "noise",
	"margin", "top", "float64", "fault-source", "fault-list", "min-accuracy", gateKey,
}

// InjectKeys are the flags of ftlint inject that a variable or the top of the config file can fill too.
var InjectKeys = slices.Concat(CampaignKeys, []string{"shard", "checkpoint-dir", "trial-log", "critical-bits"})

// ParseCampaign is [ParseLint] for a campaign, whose values may be of [CampaignKeys] too.
func ParseCampaign(values map[string]string, shared []string) (Lint, error) {
	own, rest := map[string]string{}, map[string]string{}
	for name, text := range values {
		if slices.Contains(CampaignKeys, name) {
			own[name] = text
		} else {
			rest[name] = text
		}
	}
	settings, err := ParseLint(rest)
	settings.Campaign, settings.Shared = own, shared
	return settings, err
}

// AllValues is [Lint.Values] of every group, with those of any campaign.
func (l Lint) AllValues() map[string]string {
	values := l.Values(AllFlags)
	maps.Copy(values, l.Campaign)
	return values
}

// InCampaigns reports whether a campaign heeds a setting.
func InCampaigns(name string) bool {
	return slices.Contains(CampaignKeys, name) || optionNamed(name).group&CampaignFlags != 0 ||
		slices.Contains([]string{"before-head", "baseline", ruleOption}, name)
}

// checkCampaignValue finds a slip in a plain value while its line is known. Package campaign reads the others.
func checkCampaignValue(name, text string) (err error) {
	switch name {
	case "trials", "top":
		_, err = scalar[int64](text)
	case "layer":
		_, err = listOf(scalar[int])(text)
	case "margin", "weight-fault-rate":
		_, err = listOf(fraction)(text)
	case "exhaustive", "each-layer", "per-row", "float64":
		_, err = scalar[bool](text)
	case gateKey, "min-accuracy":
		_, err = notNegative(strings.TrimSuffix(text, "%"))
	}
	return err
}
