package study

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"ftnet/configs"
	"ftnet/internal/plain"
	"ftnet/trainer"
	"ftnet/trainer/job"
)

const mostPoints = 1000

// SweepOptions describes a sweep.
type SweepOptions struct {
	Config string
	Set    []string // "key=value", for every point
	Vary   []string // "key=a,b,c"; every combination is a point
	Folder string
}

// axis is a key and the values that it takes, as YAML.
type axis struct {
	key    string
	values []string
}

// point is one training of a sweep.
type point struct {
	values  []string // one for each axis
	config  *configs.Train
	figures *figures // nil unless it ran
	err     error
}

func parseAxis(text string) (axis, error) {
	key, list, _ := strings.Cut(text, "=")
	a := axis{key: strings.TrimSpace(key)}
	var items []yaml.Node
	if err := yaml.Unmarshal([]byte("["+list+"]"), &items); err != nil || len(items) == 0 {
		return a, fmt.Errorf("--vary %q: write key=a,b,c, such as model.k=0.5,1,2 or model.hidden=[32,32],[64,64]", text)
	}
	for _, item := range items {
		value, err := yaml.Marshal(&item)
		if err != nil {
			return a, fmt.Errorf("--vary %q: %w", text, err)
		}
		a.values = append(a.values, strings.TrimSpace(string(value)))
	}
	return a, nil
}

// planPoints lists every combination, with the first axis changing fastest.
func planPoints(options SweepOptions) ([]axis, []point, error) {
	if len(options.Vary) == 0 {
		return nil, nil, errors.New("say what to vary, such as --vary model.k=0.5,1,2")
	}
	var axes []axis
	points := []point{{}}
	for _, text := range options.Vary {
		a, err := parseAxis(text)
		if err != nil {
			return nil, nil, err
		}
		if slices.ContainsFunc(axes, func(other axis) bool { return strings.EqualFold(other.key, a.key) }) {
			return nil, nil, fmt.Errorf("--vary names %s twice: give all its values at once", a.key)
		}
		if len(points)*len(a.values) > mostPoints {
			return nil, nil, fmt.Errorf("the sweep has more than %d points: vary fewer values", mostPoints)
		}
		var combined []point
		for _, value := range a.values {
			for _, p := range points {
				combined = append(combined, point{values: append(slices.Clone(p.values), value)})
			}
		}
		axes, points = append(axes, a), combined
	}
	for i := range points {
		p := &points[i]
		p.config, p.err = configs.LoadTrain(options.Config, slices.Concat(options.Set, assignments(axes, p.values)))
	}
	if !slices.ContainsFunc(points, func(p point) bool { return p.err == nil }) {
		return nil, nil, points[0].err
	}
	return axes, points, nil
}

func assignments(axes []axis, values []string) []string {
	all := make([]string, len(axes))
	for i, a := range axes {
		all[i] = a.key + "=" + values[i]
	}
	return all
}

// Sweep trains and lints every point, and saves the models, sweep.csv and sweep.svg. The last two
// are brought up to date after each point, so a failed point or an interrupt loses no other.
// A point that misses its requirement is a result, and not an error.
func Sweep(ctx context.Context, options SweepOptions, stdout, stderr io.Writer) error {
	axes, points, err := planPoints(options)
	if err != nil {
		return err
	}
	done, failed := 0, 0
	for ; done < len(points) && ctx.Err() == nil; done++ {
		p, label := &points[done], fmt.Sprintf("[%d/%d] ", done+1, len(points))
		fmt.Fprintln(stderr, plain.Line(label+strings.Join(assignments(axes, p.values), " ")))
		if p.err == nil {
			p.figures, p.err = runPoint(ctx, *p.config, filepath.Join(options.Folder, fmt.Sprint("point-", done+1)), job.Options{Log: stderr, Label: label})
		}
		if p.err != nil {
			failed++
			fmt.Fprintln(stderr, plain.Lines(label+"failed: "+p.err.Error()))
		}
		if err := saveSweep(options.Folder, axes, points[:done+1]); err != nil {
			return err
		}
	}
	if err := shownTable(axes, points[:done]).print(stdout); err != nil {
		return err
	}
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("%w: the points so far are in %s", trainer.ErrInterrupted, options.Folder)
	case failed > 0:
		return fmt.Errorf("%d of %d points could not run: see %s", failed, len(points), filepath.Join(options.Folder, sweepTable))
	}
	return nil
}

// runPoint names the point's files after stem.
func runPoint(ctx context.Context, cfg configs.Train, stem string, options job.Options) (*figures, error) {
	cfg.Output, cfg.Train.Checkpoint = stem+filepath.Ext(cfg.Output), ""
	if cfg.Train.Metrics != "" {
		cfg.Train.Metrics = stem + ".csv"
	}
	result, err := job.Run(ctx, cfg, options)
	if err != nil {
		return nil, err
	}
	return figuresOf(ctx, result)
}
