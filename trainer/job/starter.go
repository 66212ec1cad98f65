package job

import (
	"cmp"
	_ "embed"
	"path/filepath"
	"strconv"
	"strings"
	"text/template"

	"ftnet/configs"
	"ftnet/internal/figure"
	"ftnet/models"
	"ftnet/models/dataset"
)

//go:embed starter.yaml.tmpl
var starterTemplate string

// Starter returns a commented config for a data file, to be saved at configPath. The data gives
// Source, and may give Labels, Target and Task.
func Starter(data configs.TrainData, configPath string) (string, error) {
	set, err := dataset.Load(data.Source, dataset.Options{Labels: data.Labels, Targets: data.Target, Task: data.Task})
	if err != nil {
		return "", err
	}
	task := set.Task
	if task == "" {
		task = models.Regression
		if couldBeClasses(set) {
			task = models.Classification
		}
	}
	if len(data.Target) == 0 && data.Labels == "" {
		data.Target = set.TargetNames
	}
	var epsilons []string
	if task == models.Regression {
		for _, target := range set.Targets.Extent() {
			epsilons = append(epsilons, figure.Near(cmp.Or(target.Width()/2, 1)))
		}
	}
	epsilon := strings.Join(epsilons, ", ")
	if len(epsilons) > 1 {
		epsilon = "[" + epsilon + "]"
	}
	layout := template.Must(template.New("").Funcs(template.FuncMap{
		"quoted": strconv.Quote, // its escapes are also YAML's
		"beside": func(path string) string { return relativeTo(filepath.Dir(configPath), path) },
	}).Parse(starterTemplate))
	var text strings.Builder
	err = layout.Execute(&text, map[string]any{
		"Data": data, "Task": task, "Guessed": set.Task == "", "Classifier": task == models.Classification,
		"Rows": figure.Whole(set.Inputs.Rows), "Inputs": figure.Whole(set.Inputs.Cols), "Classes": figure.Whole(len(set.ClassNames)),
		"Epsilon": epsilon,
	})
	return text.String(), err
}

// relativeTo rewrites a path from the working folder as one from another folder.
func relativeTo(folder, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	from, _ := filepath.Abs(folder) // without a working folder, the data could not have been read
	to, _ := filepath.Abs(path)
	relative, err := filepath.Rel(from, to)
	if err != nil {
		return to
	}
	if strings.EqualFold(relative, configs.HermiteSource) {
		return "./" + relative
	}
	return relative
}
