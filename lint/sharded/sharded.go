// Package sharded runs one shard of a command's proofs, stores it, and merges all the shards into ordinary results.
package sharded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"ftnet/configs"
	"ftnet/internal/shard"
	"ftnet/internal/version"
	"ftnet/lint"
	"ftnet/lint/prove"
	"ftnet/lint/rules"
)

// ErrInterrupted is the error of a shard that did not reach its end, and so must not be written.
var ErrInterrupted = errors.New("the shard was interrupted")

// New is a shard with no proofs yet.
func New(part shard.Shard) *File {
	return &File{Format: format, Notice: notice, Build: version.Build(), Shard: part}
}

// Add runs the shard's part of one model's proofs. A listed campaign or failure rate is left for the merge to run whole.
func (f *File) Add(ctx context.Context, path string, settings configs.Lint, options lint.Options) error {
	if _, err := rules.LevelsOf(settings.Rules); err != nil { // or only the merge would find it out
		return err
	}
	own := proof{Path: path, Listing: settings.Listing, Signals: settings.Signals, Campaign: settings.Campaign != nil}
	whole := func() error {
		own.Whole, own.Settings, own.Shared = true, settings.AllValues(), settings.Shared
		f.Proofs = append(f.Proofs, own)
		return nil
	}
	if own.Campaign {
		return whole()
	}
	job, err := lint.Load(path, settings)
	if err != nil {
		return err
	}
	if job.Terms.UpsetRate > 0 && settings.Listing.ID != "" {
		return whole()
	}
	outcome, err := job.RunShard(ctx, f.Shard, options)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if outcome.Stopped == prove.Interrupted {
		return ErrInterrupted
	}
	own.Settings, own.Inputs, own.Outcome = job.Settings.Values(configs.AllFlags), job.Inputs(), *outcome
	f.Proofs = append(f.Proofs, own)
	return nil
}

// Proof is all the shards of one model's proofs.
type Proof struct {
	// Path and Settings are the first shard's. The others may have had the same files in other folders.
	Path     string
	Settings configs.Lint
	Whole    bool // it has no shards to merge, and is yet to be run
	shards   []proof
}

// Read reads every shard of a command, in any order, and gives its proofs in the command's order.
func Read(paths []string) (proofs []Proof, _ error) {
	var files []*File
	var numbers []shard.Shard
	for _, path := range paths {
		f, err := read(path)
		if err != nil {
			return nil, err
		}
		files, numbers = append(files, f), append(numbers, f.Shard)
		if err := f.belongsWith(files[0]); err != nil {
			return nil, err
		}
	}
	if err := shard.CheckAll(numbers); err != nil {
		return nil, err
	}
	slices.SortFunc(files, func(a, b *File) int { return a.Shard.Index - b.Shard.Index })
	for i, first := range files[0].Proofs {
		settings, err := first.settings()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", files[0].path, err)
		}
		whole := Proof{Path: first.Path, Settings: settings, Whole: first.Whole}
		for _, f := range files {
			whole.shards = append(whole.shards, f.Proofs[i])
		}
		proofs = append(proofs, whole)
	}
	return proofs, nil
}

func (p *proof) settings() (configs.Lint, error) {
	if p.Path == "" {
		return configs.Lint{}, errors.New("it names no model")
	}
	settings, err := configs.ParseCampaign(p.Settings, p.Shared)
	settings.Listing, settings.Signals = p.Listing, p.Signals
	if !p.Campaign {
		settings.Campaign = nil
	}
	return settings, err
}

func (f *File) belongsWith(first *File) error {
	if len(f.Proofs) != len(first.Proofs) {
		return fmt.Errorf("%s has other models or requirements than %s: run all shards with one command", f.path, first.path)
	}
	for i, own := range f.Proofs {
		other := first.Proofs[i]
		if own.Listing.ID != other.Listing.ID || own.Whole != other.Whole {
			return fmt.Errorf("%s has other requirements than %s: run all shards with one config", f.path, first.path)
		}
		// Files are compared by their content, and not by their place.
		if name := firstDifference(own.Settings, other.Settings, configs.LintFileOptions); name != "" {
			return fmt.Errorf("%s has --%s %q, and %s has %q: run all shards with the same settings", f.path, name, own.Settings[name], first.path, other.Settings[name])
		}
		if name := firstDifference(own.Inputs, other.Inputs, nil); name != "" {
			return fmt.Errorf("%s and %s differ in the %s, for %s: run all shards on the same files", first.path, f.path, name, own.Path)
		}
	}
	return nil
}

// firstDifference is empty if there is none. The loose keys need only be in both, or in neither.
func firstDifference(a, b map[string]string, loose []string) string {
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(a)), slices.Sorted(maps.Keys(b))) {
		if a[name] != b[name] && (a[name] == "" || b[name] == "" || !slices.Contains(loose, name)) {
			return name
		}
	}
	return ""
}

// Merge gives the proof's result. With an error there is a result too, which holds it.
func (p *Proof) Merge(ctx context.Context, options lint.Options) (*lint.Result, error) {
	job, err := p.load()
	if err != nil {
		return lint.UnreadFor(p.Path, p.Settings.Listing, err), err
	}
	for i := range p.shards {
		options.Shards = append(options.Shards, &p.shards[i].Outcome)
	}
	result, err := job.Run(ctx, options)
	if err != nil {
		err = fmt.Errorf("%s: %w", p.Path, err)
		return lint.UnreadFor(p.Path, p.Settings.Listing, err), err
	}
	return result, nil
}

// load reads the files from the first place, among those that the shards name, where they are what the shards saw.
func (p *Proof) load() (*lint.Job, error) {
	var first error
	tried := map[string]bool{}
	for _, own := range p.shards {
		place := fmt.Sprintf("%q %q", own.Path, own.Settings)
		if tried[place] {
			continue
		}
		tried[place] = true
		job, err := own.load()
		if err == nil {
			return job, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

func (p *proof) load() (*lint.Job, error) {
	settings, err := p.settings()
	if err != nil {
		return nil, err
	}
	job, err := lint.Load(p.Path, settings)
	if err != nil {
		return nil, fmt.Errorf("%w (a merge reads the shards' files again, by the same paths)", err)
	}
	if name := firstDifference(job.Inputs(), p.Inputs, nil); name != "" {
		return nil, fmt.Errorf("%s: the %s is not the one that the shards were run with: run them again", p.Path, name)
	}
	return job, nil
}
