package study

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"ftnet/internal/chart"
)

// RBFOptions sizes the RBF paper's experiments.
type RBFOptions struct {
	Rows          []int // one set of experiments for each size of training set
	Seeds         int
	NoiseVariance float64
	Folder        string
}

// The paper's rates run from 0 to 0.2 in hundredths. Those in shownRates are also printed.
const highestPercent, spectrumRate = 20, 0.1

var shownRates = []float64{0.05, 0.1, 0.2}

func (o RBFOptions) validate() error {
	switch {
	case len(o.Rows) == 0 || slices.Min(o.Rows) < 50 || slices.Max(o.Rows) > 10_000_000:
		return errors.New("--rows: choose from 50 to 10,000,000 rows, for the 37 centres")
	case o.Seeds < 1 || o.Seeds > 10_000:
		return errors.New("--seeds: choose from 1 to 10,000")
	case !(o.NoiseVariance > 0 && o.NoiseVariance <= 1):
		return errors.New("--noise-variance: choose a value above 0 and at most 1")
	}
	return nil
}

// rbfReport collects the tables while the experiments run.
type rbfReport struct {
	RBFOptions
	rates                                    []float64
	errors, sensitivity, eigenvalues         sheet // in full, for files
	errorsShown, sensitivityShown, signsSeen sheet
}

// RBF runs the experiments, prints their main figures, and saves the tables and charts.
func RBF(ctx context.Context, options RBFOptions, stdout io.Writer) error {
	if err := options.validate(); err != nil {
		return err
	}
	r := newRBFReport(options)
	for _, rows := range options.Rows {
		trials, err := runTrials(ctx, rows, options.Seeds, options.NoiseVariance)
		if err != nil {
			return err
		}
		for _, experiment := range []func(int, []trial) error{r.againstRate, r.wrongRate, r.spectra} {
			if err := experiment(rows, trials); err != nil {
				return err
			}
		}
	}
	return r.finish(stdout)
}

func newRBFReport(options RBFOptions) *rbfReport {
	r := &rbfReport{
		RBFOptions:       options,
		errors:           sheet{header: []string{"rows", "rate", "method", "train_mse", "test_mse", "test_mse_lower_quartile", "test_mse_upper_quartile"}},
		sensitivity:      sheet{header: []string{"rows", "assumed_rate", "true_rate", "test_mse"}},
		eigenvalues:      sheet{header: []string{"rows", "method", "eigenvalue"}},
		errorsShown:      sheet{header: append([]string{"rows", "rate"}, methodNames[:]...)},
		sensitivityShown: sheet{header: []string{"rows", "assumed rate", "true 0"}},
		signsSeen:        sheet{header: []string{"rows", "regulariser", "centres kept", "negative", "smallest", "largest"}},
	}
	for percent := range highestPercent + 1 {
		r.rates = append(r.rates, float64(percent)/100)
	}
	for _, rate := range shownRates {
		r.sensitivityShown.header = append(r.sensitivityShown.header, fmt.Sprint("true ", rate))
	}
	return r
}

func (r *rbfReport) finish(stdout io.Writer) error {
	for _, part := range []struct {
		title, file string
		full, shown *sheet
	}{
		{fmt.Sprintf("Expected test MSE under crashes, noise included, median of %d seeds", r.Seeds), "errors.csv", &r.errors, &r.errorsShown},
		{"The same for the multi-node objective when it is given a wrong rate", "sensitivity.csv", &r.sensitivity, &r.sensitivityShown},
		{fmt.Sprintf("Eigenvalues of the regularisers, for seed 1 and rate %v", spectrumRate), "eigenvalues.csv", &r.eigenvalues, &r.signsSeen},
	} {
		fmt.Fprintln(stdout, part.title)
		if err := errors.Join(part.shown.print(stdout), part.full.save(r.Folder, part.file)); err != nil {
			return err
		}
		fmt.Fprintln(stdout)
	}
	return nil
}

func rateChart(title, rateLabel string, rows int) chart.Chart {
	return chart.Chart{
		Title: fmt.Sprintf("%s, %d rows", title, rows),
		X:     chart.Axis{Label: rateLabel}, Y: chart.Axis{Label: "Expected mean squared error", Log: true},
	}
}

func (r *rbfReport) againstRate(rows int, trials []trial) error {
	onTrain, onTest := rateChart("Training error under crashes", "Fault rate", rows), rateChart("Test error under crashes", "Fault rate", rows)
	for m, name := range methodNames {
		series := chart.Series{Name: name, Dashed: method(m) == rescaledDecay}
		onTrain.Series, onTest.Series = append(onTrain.Series, series), append(onTest.Series, series)
	}
	for _, rate := range r.rates {
		train, test, err := errorsAt(trials, rate)
		if err != nil {
			return err
		}
		shown := []any{float64(rows), rate}
		for m, name := range methodNames {
			r.errors.add(float64(rows), rate, name, train[m].median, test[m].median, test[m].lower, test[m].upper)
			onTrain.Series[m].Points = append(onTrain.Series[m].Points, chart.Point{X: rate, Y: train[m].median})
			onTest.Series[m].Points = append(onTest.Series[m].Points, chart.Point{X: rate, Y: test[m].median})
			shown = append(shown, test[m].median)
		}
		if slices.Contains(shownRates, rate) {
			r.errorsShown.add(shown...)
		}
	}
	if err := saveChart(r.Folder, fmt.Sprintf("train-error-%d.svg", rows), onTrain); err != nil {
		return err
	}
	return saveChart(r.Folder, fmt.Sprintf("test-error-%d.svg", rows), onTest)
}

func (r *rbfReport) wrongRate(rows int, trials []trial) error {
	picture := rateChart("Test error when the rate is misjudged", "True fault rate", rows)
	right := chart.Series{Name: "fitted for the true rate", Dashed: true}
	for told, assumed := range r.rates {
		spreads, err := misinformed(trials, assumed, r.rates)
		if err != nil {
			return err
		}
		right.Points = append(right.Points, chart.Point{X: assumed, Y: spreads[told].median})
		series, shown := chart.Series{Name: fmt.Sprint("fitted for ", assumed)}, []any{float64(rows), assumed}
		for i, rate := range r.rates {
			r.sensitivity.add(float64(rows), assumed, rate, spreads[i].median)
			series.Points = append(series.Points, chart.Point{X: rate, Y: spreads[i].median})
			if rate == 0 || slices.Contains(shownRates, rate) {
				shown = append(shown, spreads[i].median)
			}
		}
		if slices.Contains(shownRates, assumed) {
			picture.Series = append(picture.Series, series)
			r.sensitivityShown.add(shown...)
		}
	}
	picture.Series = append(picture.Series, right)
	return saveChart(r.Folder, fmt.Sprintf("sensitivity-%d.svg", rows), picture)
}

func (r *rbfReport) spectra(rows int, trials []trial) error {
	spectra, err := trials[0].spectra(spectrumRate)
	if err != nil {
		return err
	}
	picture := chart.Chart{
		Title: fmt.Sprintf("Eigenvalues of the regularisers, %d rows", rows),
		X:     chart.Axis{Label: "Rank, from the lowest", Whole: true}, Y: chart.Axis{Label: "Magnitude", Log: true},
	}
	for _, s := range spectra {
		name := methodNames[s.method]
		positive, negative := chart.Series{Name: name}, chart.Series{Name: name + ", negative", Dashed: true}
		for rank, value := range s.values {
			r.eigenvalues.add(float64(rows), name, value)
			side := &positive
			if value < 0 {
				side = &negative
			}
			side.Points = append(side.Points, chart.Point{X: float64(rank + 1), Y: math.Abs(value)})
		}
		picture.Series = append(picture.Series, positive)
		if len(negative.Points) > 0 {
			picture.Series = append(picture.Series, negative)
		}
		r.signsSeen.add(float64(rows), name, float64(len(s.values)), float64(len(negative.Points)), slices.Min(s.values), slices.Max(s.values))
	}
	return saveChart(r.Folder, fmt.Sprintf("eigenvalues-%d.svg", rows), picture)
}
